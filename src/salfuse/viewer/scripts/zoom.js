// Looking closer: which part of the frame each panel shows, and the pointer's place in it.
{
  const { clamp, byId } = salfuse;
  const [MOST, STEP] = [16, Math.SQRT2];
  const canvas = byId("picture");
  /** `middle` is in fractions of the frame. */
  const camera = { zoom: 1, middle: [0.5, 0.5], size: [1, 1], places: [] };
  let refresh;

  /** Where a frame of `size` lies in a panel's `cell`, in which it would fit at `fitted` scale. */
  function placeIn(cell, size, fitted) {
    const scale = fitted * camera.zoom;
    const [left, top] = size.map((side, axis) => {
      const [start, room, length] = [cell[axis], cell[2 + axis], side * scale];
      if (length <= room) return start + (room - length) / 2;
      return start + clamp(room / 2 - camera.middle[axis] * length, room - length, 0);
    });
    return { cell, left, top, scale };
  }

  function placeAt({ offsetX, offsetY }) {
    const { places } = camera;
    return places.findLast(({ cell }) => offsetX >= cell[0] && offsetY >= cell[1]) ?? places[0];
  }

  /** The pointer in video pixels. */
  const pointIn = ({ left, top, scale }, { offsetX, offsetY }) => [
    (offsetX - left) / scale,
    (offsetY - top) / scale,
  ];

  /** Show `point` of the frame under the pointer, at `zoom`. */
  function hold(place, point, { offsetX, offsetY }, zoom) {
    const scale = (place.scale * zoom) / place.zoom;
    camera.zoom = zoom;
    camera.middle = [offsetX, offsetY].map((offset, axis) => {
      const away = (place.cell[axis] + place.cell[2 + axis] / 2 - offset) / scale;
      return clamp((point[axis] + away) / camera.size[axis], 0, 1);
    });
    refresh();
  }

  /** Zoom by some steps, or with none show the whole frame. `point` comes to the middle. */
  function zoomBy(steps, point = salfuse.editor?.focalPoint()) {
    camera.zoom = steps ? clamp(camera.zoom * STEP ** steps, 1, MOST) : 1;
    if (point) camera.middle = point.map((at, axis) => at / camera.size[axis]);
    refresh();
  }

  function listenToZoom(onChange) {
    refresh = onChange;
    let grip = null;
    canvas.onwheel = (event) => {
      const place = placeAt(event);
      if (!place) return;
      event.preventDefault();
      const notches = event.deltaY / (event.deltaMode ? 3 : 100);
      hold(place, pointIn(place, event), event, clamp(camera.zoom * STEP ** -notches, 1, MOST));
    };
    canvas.oncontextmenu = (event) => camera.zoom > 1 && event.preventDefault();
    canvas.addEventListener("pointerdown", (event) => {
      const place = placeAt(event);
      if (!place || (salfuse.editor && !event.button && !event.shiftKey)) return;
      grip = { place, point: pointIn(place, event) };
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", (event) => {
      if (!event.buttons) grip = null;
      if (grip) hold(grip.place, grip.point, event, camera.zoom);
    });
    canvas.addEventListener("pointerup", () => {
      grip = null;
    });
    byId("zoom-in").onclick = () => zoomBy(1);
    byId("zoom-out").onclick = () => zoomBy(-1);
  }

  /** Remember where the panels were drawn on the screen. */
  function setPlaces(places, size) {
    Object.assign(camera, {
      size,
      places: places.map((place) => ({ ...place, zoom: camera.zoom })),
    });
    [byId("zoom-in").disabled, byId("zoom-out").disabled] = [camera.zoom >= MOST, camera.zoom <= 1];
  }

  Object.assign(salfuse, { placeIn, placeAt, pointIn, zoomBy, listenToZoom, setPlaces });
}
