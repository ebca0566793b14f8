// The pointer on the paused frame. A click chooses an area; a drag moves that one, or draws another.
{
  const { view, clamp, byId, element, trace, editor, placeAt, pointIn, drawShape, titleOf } =
    salfuse;
  const { cornersOf, outlineOf, spanning, moved, withCorner, rowAt, shotAt } = salfuse;
  /** In pixels of the screen. A hand that clicks may slip by less than `SLIP`. */
  const [REACH, SLIP] = [9, 5];
  const canvas = byId("picture");
  const tracer = element("canvas").getContext("2d");

  const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
  const tenth = (value) => Math.round(10 * value) / 10;
  const handlesOf = (shape) => (shape.followed_with ? [] : cornersOf(shape));

  /** The pointer in video pixels, kept on the picture. */
  function pointAt(event, place) {
    const { picture } = editor.clip;
    return pointIn(place, event).map((at, n) =>
      tenth(clamp(at, picture[n], picture[n] + picture[2 + n])),
    );
  }

  function contains(shape, point) {
    trace(tracer, shape ? outlineOf(shape) : []);
    return tracer.isPointInPath(...point);
  }

  /** The chosen area's shape that can be taken hold of. In its own shots it always has one. */
  function heldShape() {
    const { chosen, clip, frame } = editor;
    if (!chosen || !view.areas) return null;
    const [[start, stop], [first, end]] = [shotAt(clip, frame), editor.extent(chosen)];
    return first < stop && end > start ? editor.nearestShape(chosen) : null;
  }

  /** The smallest area under a point or, with each further click, the next larger. */
  function areaAt(point) {
    const shapeOf = (area) => rowAt(area, editor.clip, editor.frame);
    const size = (area) => {
      const corners = outlineOf(shapeOf(area));
      return Math.max(...corners.map((corner) => distance(corner, corners[0])));
    };
    const under = editor.own().now.filter((area) => view.areas && contains(shapeOf(area), point));
    under.sort((a, b) => size(a) - size(b));
    return under[(under.indexOf(editor.chosen) + 1) % under.length];
  }

  function press(event) {
    if (event.button || event.shiftKey || !editor.clip || editor.isSaving) return;
    canvas.focus(); // commits a name that is being typed
    editor.pause();
    const place = placeAt(event);
    const [point, reach] = [pointAt(event, place), REACH / place.scale];
    const isNear = (other) => distance(point, other) < reach;
    const { tool } = editor;
    const held = !tool && heldShape();
    const corner = held ? handlesOf(held).findIndex(isNear) : -1;
    let next = (to) => spanning({ shape: tool === "ellipse" ? tool : "box" }, point, to);
    let corners = null;
    if (tool === "polygon") {
      corners = editor.draft?.corners ?? [];
      if (corners.length > 2 && (isNear(corners[0]) || isNear(corners.at(-1)))) {
        event.preventDefault(); // or the canvas would take the focus from the name
        return finishShape();
      }
      corners = [...corners, point];
      next = (to) => ({ shape: tool, points: [...editor.draft.corners, to] });
    } else if (corner >= 0) {
      next = (to) => withCorner(held, corner, to);
    } else if (held && contains(held, point)) {
      next = (to) => moved(held, [to[0] - point[0], to[1] - point[1]], editor.clip.picture);
    }
    const isEdit = tool === "correction" || corner >= 0 || (held && contains(held, point));
    const shape = corners && { shape: tool, points: corners };
    editor.draft = { place, point, next, corners, isEdit, shape };
    canvas.setPointerCapture(event.pointerId);
    editor.show();
  }

  function drag(event) {
    const { draft } = editor;
    if (!draft) return;
    const point = pointAt(event, draft.corners ? placeAt(event) : draft.place);
    if (!draft.shape && distance(point, draft.point) * draft.place.scale < SLIP) return;
    draft.shape = draft.next(point);
    editor.refresh();
  }

  function release() {
    const { draft } = editor;
    if (!draft || draft.corners) return;
    editor.draft = null;
    if (!draft.shape) {
      if (!editor.tool) editor.choose(areaAt(draft.point));
    } else if (draft.isEdit) {
      editor.reshape(({ points, angle_deg, ...cells }) => ({ ...cells, ...draft.shape }));
      editor.setTool("");
    } else editor.add(draft.shape);
  }

  /** Close the polygon, or else place the tool's shape in the middle. */
  function finishShape() {
    const { tool, draft } = editor;
    const [left, top, width, height] = editor.clip.picture;
    const at = (share) => [left + share * width, top + share * height];
    const box = spanning({ shape: tool }, at(0.4), at(0.6));
    if (tool === "box" || tool === "ellipse") editor.add(box);
    else if (tool === "polygon" && !draft) editor.add({ shape: tool, points: cornersOf(box) });
    else if (draft?.corners?.length > 2) editor.add({ shape: tool, points: draft.corners });
  }

  function undoCorner() {
    const { draft } = editor;
    draft.corners = draft.corners?.slice(0, -1);
    if (draft.corners?.length) draft.shape = { shape: "polygon", points: draft.corners };
    else editor.draft = null;
    editor.show();
  }

  function drawPen(context, colour, unit) {
    const { chosen, clip, frame, draft } = editor;
    const dragged = draft?.isEdit && draft.shape;
    const shape = dragged || heldShape();
    if (shape) {
      const isHidden = !dragged && !rowAt(chosen, clip, frame);
      context.setLineDash(isHidden ? [5 * unit, 5 * unit] : []);
      drawShape(context, shape, colour, titleOf(chosen) + (isHidden ? " · not shown" : ""), unit);
      context.setLineDash([]);
      context.fillStyle = colour;
      for (const [x, y] of handlesOf(shape)) {
        context.fillRect(x - 3 * unit, y - 3 * unit, 6 * unit, 6 * unit);
      }
    }
    if (draft?.shape && !draft.isEdit) drawShape(context, draft.shape, colour, "", unit);
  }

  Object.assign(canvas, { onpointerdown: press, onpointermove: drag, onpointerup: release });
  Object.assign(editor, { finishShape, undoCorner, drawPen });
}
