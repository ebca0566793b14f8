// Drawing and moving areas on the paused frame, with the pointer or the keys.
{
  const { view, clamp, byId, element, setOptions, download, label, outline, trace } = salfuse;
  const { cornersOf, outlineOf, spanning, moved, withCorner, grown } = salfuse;
  const { Areas, isMoving, keyframesOf, rowAt, withShape, withoutKeyframe, endingAt } = salfuse;
  const [REACH, CHOSEN] = [9, "#f0e442"];
  const HINTS = {
    box: "Drag on the picture, or press Enter.",
    ellipse: "Drag on the picture, or press Enter.",
    polygon: "Click each corner, and then the first again or press Enter.",
    none: "Choose a shape to draw, or click an area to change it.",
    still: "Drag it or its corners. Add a keyframe to make it move.",
    moving: "Go to another frame and drag it: that sets a keyframe.",
  };
  const canvas = byId("picture");
  const areas = new Areas();
  const editor = { places: [] };
  let player;
  /** @type {Clip} */
  let clip;
  let frame;
  /** This clip's areas, as [key, area]. */
  let own = [];
  let listed = {};
  let tool = "";
  let chosen = "";
  /** The shape under the pointer, until it is let go. `next` gives it from the pointer's place. */
  let draft = null;

  const isOpen = () => !byId("editor").hidden;
  const chosenArea = () => own.find(([key]) => key === chosen)?.[1];
  const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
  const tenth = (value) => Math.round(10 * value) / 10;

  /** The chosen area's shape here or, where it does not show, at its nearest keyframe. */
  function nearestShape(area) {
    const away = (row) => Math.abs(row.time_ms - clip.edgesMs[frame]);
    return (
      rowAt(area, clip, frame) ??
      area.rows.filter((row) => row.shape).reduce((a, b) => (away(b) < away(a) ? b : a))
    );
  }

  /** Change the chosen area and, if `withParts`, the eyes and mouth of a detected face. */
  function edit(change, withParts = false) {
    if (!chosenArea()) return;
    player.pause();
    const pairs = withParts ? areas.withParts(chosen) : [[chosen, chosenArea()]];
    areas.set(
      pairs.map(([key, area]) => {
        const changed = change(area, nearestShape(area));
        return [key, changed?.rows.some((row) => row.shape) ? changed : null];
      }),
    );
    show();
  }

  const remove = () => edit(() => null, true);
  const end = (side) => edit((area, shape) => endingAt(area, clip, frame, shape, side), true);
  const reshape = (change) => edit((area, shape) => withShape(area, clip, frame, change(shape)));
  const addKeyframe = () => edit((area, shape) => withShape(area, clip, frame, shape, true));

  function add(shape) {
    const names = new Set([...areas.all.values()].map((area) => area.name));
    let number = 1;
    while (names.has(`area ${number}`)) number++;
    chosen = `new ${Date.now()} ${Math.random()}`;
    areas.set([[chosen, { name: `area ${number}`, clip: clip.name, id: "", rows: [shape] }]]);
    setTool("");
    byId("area-name").select();
  }

  function setTool(name) {
    [tool, draft] = [name, null];
    if (name) open(true);
    if (name) canvas.focus();
    show();
  }

  function open(wanted) {
    [byId("editor").hidden, byId("observers").hidden] = [!wanted, wanted];
    [byId("tab-editor").ariaPressed, byId("tab-observers").ariaPressed] = [wanted, !wanted];
    if (wanted) player.pause();
    else [tool, draft] = ["", null];
    player.change(wanted ? { areas: true } : {});
  }

  function show() {
    update({ clip, frame });
    player.refresh();
  }

  function update(moment) {
    if (clip !== moment.clip) draft = null;
    ({ clip, frame } = moment);
    if (listed.all !== areas.all || listed.clip !== clip) {
      listed = { all: areas.all, clip };
      const isHere = (area) => area.clip === clip.name && area.rows[0].shape !== "none";
      own = [...areas.all].filter(([, area]) => isHere(area));
      setOptions(
        byId("area-list"),
        own.map(([key, { name, id }]) => [key, id ? `${name} (${id})` : name]),
        chosen,
      );
    }
    canvas.style.cursor = tool && "crosshair";
    if (isOpen()) updatePanel(chosenArea());
  }

  function updatePanel(area) {
    const keys = editor.keyframes();
    const kind = area && (isMoving(area) ? "moving" : "still");
    for (const button of document.querySelectorAll("[data-tool]"))
      button.ariaPressed = button.dataset.tool === tool;
    byId("hint").textContent = HINTS[tool || kind || "none"];
    byId("area-list").value = chosen;
    byId("area").disabled = !area;
    if (listed.area !== area) byId("area-name").value = area?.name ?? "";
    listed.area = area;
    const where = area && !rowAt(area, clip, frame) ? " It does not show in this frame." : "";
    byId("area-span").textContent = area
      ? (keys.length ? `Keyframes: ${keys.length}.` : "It stays still.") + where
      : "";
    byId("key-remove").disabled = !keys.includes(frame);
    [byId("undo").disabled, byId("redo").disabled] = [!areas.canUndo, !areas.canRedo];
    const risk = areas.isKept
      ? "This browser keeps the changes meanwhile."
      : "This browser cannot keep the changes, so save them now.";
    byId("unsaved").textContent = areas.isSaved ? "" : `Not saved. ${risk}`;
  }

  editor.update = update;
  editor.keyframes = () => (isOpen() && chosenArea() ? keyframesOf(chosenArea(), clip) : []);

  editor.drawAreas = (context, unit) => {
    const shapes = view.areas
      ? own.map(([key, area]) => [key === chosen && isOpen(), area, rowAt(area, clip, frame)])
      : [];
    if (draft && tool) shapes.push([true, {}, draft.shape]);
    for (const [isChosen, area, stored] of shapes) {
      const shape = isChosen && draft && !tool ? draft.shape : stored;
      if (!shape) continue;
      const points = outlineOf(shape);
      trace(context, points);
      context.closePath();
      outline(context, isChosen ? CHOSEN : "#fff", unit);
      const [left, top] = [0, 1].map((axis) => Math.min(...points.map((point) => point[axis])));
      if (area.name && (isChosen || !areas.isDetected(area))) {
        label(context, area.name, Math.max(left, 0), Math.max(top - 19 * unit, 0), unit);
      }
      context.fillStyle = CHOSEN;
      for (const [x, y] of isChosen ? cornersOf(shape) : [])
        context.fillRect(x - 4 * unit, y - 4 * unit, 8 * unit, 8 * unit);
    }
  };

  /** The pointer in video pixels of `place`, kept on the picture. */
  function pointAt({ offsetX, offsetY }, place) {
    const [left, top, width, height] = clip.picture;
    const [x, y] = [(offsetX - place.left) / place.scale, (offsetY - place.top) / place.scale];
    return [tenth(clamp(x, left, left + width)), tenth(clamp(y, top, top + height))];
  }

  /** The smallest area under a point, so that one within another can be reached. */
  function areaAt(point) {
    const context = element("canvas").getContext("2d");
    const sizes = own.flatMap(([key, area]) => {
      const shape = rowAt(area, clip, frame);
      trace(context, shape ? outlineOf(shape) : []);
      return context.isPointInPath(...point)
        ? [[key, distance(cornersOf(shape)[0], cornersOf(shape)[2])]]
        : [];
    });
    return sizes.sort((a, b) => a[1] - b[1])[0]?.[0] ?? "";
  }

  function press(event) {
    if (!isOpen() || event.button) return;
    player.pause();
    const place =
      editor.places.findLast(({ left, top }) => event.offsetX >= left && event.offsetY >= top) ??
      editor.places[0];
    const [point, reach] = [pointAt(event, place), REACH / place.scale];
    const start = (shape, next) => {
      draft = { shape, place, next };
      canvas.setPointerCapture(event.pointerId);
    };
    if (tool === "polygon") {
      const points = draft?.corners ?? [];
      const isNear = (other) => distance(point, other) < reach;
      if (points.length > 2 && (isNear(points[0]) || isNear(points.at(-1)))) {
        event.preventDefault();
        return add({ shape: tool, points });
      }
      const corners = [...points, point];
      start({ shape: tool, points: corners }, (to) => ({
        shape: "polygon",
        points: [...corners, to],
      }));
      draft.corners = corners;
    } else if (tool) {
      const shape = { shape: tool };
      start(null, (to) => (distance(point, to) < reach / 2 ? null : spanning(shape, point, to)));
    } else {
      const shapeNow = () => chosenArea() && rowAt(chosenArea(), clip, frame);
      const corner = shapeNow()
        ? cornersOf(shapeNow()).findIndex((each) => distance(each, point) < reach)
        : -1;
      if (corner < 0) chosen = areaAt(point);
      const shape = shapeNow();
      if (shape)
        start(shape, (to) =>
          corner < 0
            ? moved(shape, [to[0] - point[0], to[1] - point[1]], clip.picture)
            : withCorner(shape, corner, to),
        );
    }
    show();
  }

  function drag(event) {
    if (!draft) return;
    Object.assign(draft, { shape: draft.next(pointAt(event, draft.place)), hasMoved: true });
    player.refresh();
  }

  function release() {
    if (!draft || tool === "polygon") return;
    const { shape, hasMoved } = draft;
    draft = null;
    if (shape && hasMoved && tool) add(shape);
    else if (shape && hasMoved) reshape(() => shape);
  }

  /** Finish the polygon, or else place the tool's shape in the middle. */
  function enter() {
    const [left, top, width, height] = clip.picture;
    const box = {
      shape: tool,
      x: left + 0.4 * width,
      y: top + 0.4 * height,
      width: width / 5,
      height: height / 5,
    };
    if (tool !== "polygon") add(box);
    else if (!draft) add({ shape: tool, points: cornersOf(box) });
    else if (draft.corners.length > 2) add({ shape: tool, points: draft.corners });
  }

  function rename() {
    const input = byId("area-name");
    const name = input.value.trim();
    input.setCustomValidity(
      areas.mayBeNamed(name) ? "" : "Choose a name that none of your own maps has.",
    );
    if (input.reportValidity() && name !== chosenArea().name) edit((area) => ({ ...area, name }));
  }

  function save() {
    download(new Blob([areas.save()], { type: "text/csv" }), "areas.csv");
    show();
  }

  function travel(way) {
    areas[way]();
    show();
  }

  /** Return whether the key was the editor's. */
  editor.onKey = (event) => {
    if (!player) return false;
    const { key, shiftKey, altKey, target } = event;
    const way = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[
      key
    ];
    const pixels = way?.map((sign) => sign * Math.max(1, Math.round(clip.size[0] / 400)));
    let action = {
      b: () => setTool("box"),
      e: () => setTool("ellipse"),
      l: () => setTool("polygon"),
    }[key];
    if (event.ctrlKey || event.metaKey) {
      action =
        isOpen() &&
        { z: () => travel(shiftKey ? "redo" : "undo"), y: () => travel("redo"), s: save }[
          key.toLowerCase()
        ];
    } else if (tool) {
      action ??= { Escape: () => setTool(""), Enter: target === canvas && enter }[key];
    } else if (isOpen() && chosenArea()) {
      action ??= { k: addKeyframe, Delete: remove, Backspace: remove }[key];
      if (way && altKey)
        action = () => reshape((shape) => (shiftKey ? grown : moved)(shape, pixels, clip.picture));
    }
    if (action) action();
    return Boolean(action);
  };

  editor.start = async (controls) => {
    await areas.open();
    player = controls;
    for (const button of document.querySelectorAll("[data-tool]")) {
      button.onclick = () => setTool(tool === button.dataset.tool ? "" : button.dataset.tool);
    }
    const clicks = {
      "tab-observers": () => open(false),
      "tab-editor": () => open(true),
      save,
      undo: () => travel("undo"),
      redo: () => travel("redo"),
      "key-add": addKeyframe,
      "key-remove": () => edit((area) => withoutKeyframe(area, clip, frame)),
      "area-start": () => end(-1),
      "area-end": () => end(1),
      "area-delete": remove,
    };
    for (const [id, onclick] of Object.entries(clicks)) byId(id).onclick = onclick;
    byId("area-name").onchange = rename;
    byId("area-name").onkeydown = ({ key }) => {
      if (key === "Enter" || key === "Escape") canvas.focus();
    };
    byId("area-list").onchange = () => {
      chosen = byId("area-list").value;
      show();
    };
    Object.assign(canvas, { onpointerdown: press, onpointermove: drag, onpointerup: release });
    // A press takes the focus when it ends, which would commit a name to the area that it chose.
    canvas.addEventListener("pointerdown", () => canvas.focus(), { capture: true });
    addEventListener(
      "beforeunload",
      (event) => !areas.isKept && !areas.isSaved && event.preventDefault(),
    );
  };

  Object.assign(salfuse, { editor });
}
