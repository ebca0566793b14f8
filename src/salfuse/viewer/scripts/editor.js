// The editor's panel, its keys, and what they do to the chosen area.
{
  const { view, byId, element, setOptions, say, isFace, isPart, titleOf, personOf } = salfuse;
  const { outlineOf, moved, grown, Edits, isMoving, keyframesOf, spansOf, shotAt, rowAt } = salfuse;
  const { withShape, withoutKeyframe, endingAt, byHand } = salfuse;
  const OFFERED_NAMES = 12;
  const HINTS = {
    box: "Drag on the picture, or press Enter.",
    ellipse: "Drag on the picture, or press Enter.",
    polygon: "Click each corner, and then the first again or press Enter.",
    correction: "Drag a box around the thing, and then choose Follow.",
    none: "Drag to draw a box, or click an area to choose it.",
    still: "Drag it or its corners. Add a keyframe to make it move.",
    moving: "Choose Follow, or go to another frame and drag it, which sets a keyframe.",
    face: "Type who this is. If it is misplaced, drag it; if it is no face, delete it.",
    followed: "Play it through. Where it strays, correct it with a box.",
  };
  const [canvas, nameField] = [byId("picture"), byId("area-name")];
  const edits = new Edits();
  /** pen.js, following.js and people.js add to this. @type {Undeclared} */
  const editor = { edits, chosen: null, tool: "", isSaving: false, panels: [] };
  let listed = {};
  let savedNote = "";

  const own = () => edits.clips.get(editor.clip.name);
  const isFollowed = (area) => area.rows.some((row) => row.followed_with);

  /** An area's shape here or, where it does not show, at its nearest keyframe. */
  function nearestShape(area) {
    const { clip, frame } = editor;
    const away = (row) => Math.abs(row.time_ms - clip.edgesMs[frame]);
    return (
      rowAt(area, clip, frame) ??
      area.rows.filter((row) => row.shape).reduce((a, b) => (away(b) < away(a) ? b : a))
    );
  }

  /** A face with its eyes and mouth, which share its id and time, or any other area alone. */
  function withParts(area) {
    const [start, end] = extent(area);
    const belongs = (part) =>
      isPart(part) && part.id === area.id && extent(part)[0] < end && extent(part)[1] > start;
    return [area, ...(isFace(area) && area.id ? own().now.filter(belongs) : [])];
  }

  function extent(area) {
    const spans = spansOf(area, editor.clip);
    return [spans[0]?.[0] ?? 0, spans.at(-1)?.[1] ?? 0];
  }

  /** In one step, put each pair's second area in place of its first, in the clip that they are of. */
  function replace(pairs) {
    if (editor.isSaving || !pairs.length) return [];
    const { chosen, frame } = editor;
    const { clip } = pairs[0][0] ?? pairs[0][1];
    const where = clip === editor.clip.name ? { chosen, frame } : {};
    const made = edits.clips.get(clip).replace(pairs, where);
    const place = pairs.findIndex(([old]) => old && old === chosen);
    if (place >= 0) editor.chosen = made[place];
    savedNote = "";
    show();
    return made;
  }

  /** Change the chosen area, and with `partsToo` a face's eyes and mouth. */
  function edit(change, partsToo = false) {
    if (!editor.chosen) return;
    editor.pause();
    replace(
      (partsToo ? withParts(editor.chosen) : [editor.chosen]).map((area) => {
        const changed = change(area, nearestShape(area));
        return [area, changed?.rows.some((row) => row.shape) ? changed : null];
      }),
    );
  }

  const keyed = (area, shape, force) => withShape(area, editor.clip, editor.frame, shape, force);
  const remove = () => edit(() => null, true);
  const reshape = (change) => edit((area, shape) => keyed(area, byHand(change(shape))));
  const addKeyframe = () => edit((area, shape) => keyed(area, shape, true));
  const end = (side) =>
    edit((area, shape) => endingAt(area, editor.clip, editor.frame, shape, side), true);

  /** A new area fills its shot, and has its first keyframe where it was drawn. */
  function add(shape) {
    const { clip, frame } = editor;
    const [start_ms, end_ms] = shotAt(clip, frame).map((edge) => clip.edgesMs[edge]);
    const times = clip.film?.about.isStill
      ? {}
      : { time_ms: clip.edgesMs[frame], start_ms, end_ms };
    const names = new Set([...edits.names, ...own().now.map((area) => area.name)]);
    let number = 1;
    while (names.has(`area ${number}`)) number++;
    const area = { name: `area ${number}`, clip: clip.name, id: "", key: "", isUnnamed: true };
    [editor.chosen = null] = replace([[null, { ...area, rows: [{ ...shape, ...times }] }]]);
    setTool("");
    nameField.focus();
  }

  function choose(area) {
    canvas.focus(); // a name that is being typed belongs to the area that was chosen until now
    editor.chosen = own().now.find((each) => each.rows === area?.rows) ?? null;
    show();
  }

  function setTool(name) {
    if (name) canvas.focus();
    Object.assign(editor, { tool: name, draft: null });
    if (name) editor.pause();
    if (!view.areas) editor.change({ areas: true });
    show();
  }

  function rename(name) {
    const area = editor.chosen;
    if (area && name && (name !== area.name || area.isUnnamed)) {
      // A new name takes a new id, or the area could run into another of that name.
      const fresh = isFace({ name }) && !isFace(area) ? { id: "", key: "" } : {};
      edit((same) => ({ ...same, ...fresh, name, isUnnamed: false }));
    }
  }

  function travel(isBack) {
    if (editor.draft && editor.tool) return isBack && editor.undoCorner();
    const { past, future } = own();
    const [from, to] = isBack ? [past, future] : [future, past];
    const step = !editor.isSaving && own().travel(from, to, editor.chosen);
    if (!step) return;
    editor.chosen = step.chosen ?? null;
    editor.pause();
    editor.go(step.frame ?? editor.frame);
    show();
  }

  async function save() {
    if (nameField === document.activeElement) canvas.focus();
    if (editor.isSaving || editor.following || !edits.unsavedClips.length) return;
    const { chosen } = editor;
    // Saving makes new objects, among which the chosen one is known by its name, time and place.
    const traits = (area) => [area.name, area.clip, ...extent(area)].join();
    const offset = (area) => Math.hypot(...middleOf(area).map((at, n) => at - middleOf(chosen)[n]));
    editor.isSaving = true;
    show();
    try {
      savedNote = await edits.save();
      say("");
    } catch (error) {
      say(error.message);
    }
    const alike = own().now.filter((area) => chosen && traits(area) === traits(chosen));
    editor.chosen = alike.sort((a, b) => offset(a) - offset(b))[0] ?? null;
    editor.isSaving = false;
    show();
  }

  function show() {
    update(editor);
    editor.refresh();
  }

  /** @param {Moment} moment */
  function update({ clip, frame }) {
    if (clip !== editor.clip) editor.draft = null;
    Object.assign(editor, { clip, frame });
    const { now, past, future } = own();
    if (!now.includes(editor.chosen)) editor.chosen = null;
    const { chosen: area, tool } = editor;
    if (listed.now !== now) listAreas(now);
    if (listed.area !== area) {
      nameField.value = area && !area.isUnnamed ? area.name : "";
      nameField.placeholder = area?.name ?? "";
      byId("person").value = area ? personOf(area) : "";
    }
    Object.assign(listed, { now, area });
    canvas.style.cursor = tool || !area ? "crosshair" : "";
    for (const button of document.querySelectorAll("[data-tool]")) {
      button.ariaPressed = button.dataset.tool === tool;
    }
    const kind = area && (isFollowed(area) ? "followed" : isMoving(area) ? "moving" : "still");
    byId("hint").textContent = HINTS[tool || (area ? (isFace(area) ? "face" : kind) : "none")];
    byId("area-list").value = now.indexOf(area);
    byId("area").disabled = !area;
    byId("person").parentElement.hidden = !(area && isFace(area));
    byId("correct").hidden = kind !== "followed";
    byId("key-remove").disabled = !(area && keyframesOf(area, clip).includes(frame));
    byId("undo").disabled = !past.length && !editor.draft;
    byId("redo").disabled = !future.length;
    byId("editor").ariaBusy = String(editor.isSaving || Boolean(editor.following));
    byId("save").disabled = byId("editor").ariaBusy === "true" || !listed.unsaved.length;
    const where = listed.unsaved.some((name) => name !== clip.name) && listed.unsaved.join(", ");
    byId("unsaved").textContent = listed.unsaved.length
      ? `Not saved${where ? `: ${where}` : "."}`
      : savedNote;
    for (const updatePanel of editor.panels) updatePanel();
  }

  function listAreas(areas) {
    const { clip } = editor;
    const { added } = own().changes;
    const entry = (area) => {
      const times = extent(area).map((edge) => (clip.edgesMs[edge] / 1000).toFixed(1));
      const title = isPart(area) ? `${area.name} ${area.id}` : titleOf(area);
      return `${title} · ${times.join(" to ")} s${added.includes(area) ? " •" : ""}`;
    };
    const pairs = areas.map((area, n) => [n, entry(area)]).filter(([n]) => extent(areas[n])[1]);
    const starts = areas.map((area) => extent(area)[0]);
    pairs.sort(([a], [b]) => starts[a] - starts[b]);
    setOptions(byId("area-list"), pairs, -1);
    const names = edits.names.filter((name) => !isPart({ name }));
    const button = (name) =>
      element("button", { type: "button", onclick: () => rename(name) }, name);
    byId("name-choices").replaceChildren(...names.slice(0, OFFERED_NAMES).map(button));
    byId("names").replaceChildren(...names.map((name) => new Option(name)));
    listed = { ...listed, unsaved: edits.unsavedClips.map(([name]) => name) };
  }

  /** Return whether the key was the editor's. No letter is a shortcut here: it starts a name. */
  function onKey(event) {
    const { key, shiftKey, altKey, target } = event;
    const isTyping = target.type === "text";
    const { chosen, tool, clip } = editor;
    const way = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[
      key
    ];
    let action;
    if (event.ctrlKey || event.metaKey) {
      const history = { z: () => travel(!shiftKey), y: () => travel(false) };
      const hasText = isTyping && target.value !== "" && target.value !== chosen?.name;
      action = { s: save, enter: editor.follow, ...(hasText ? {} : history) }[key.toLowerCase()];
    } else if (isTyping) {
      return false;
    } else if (/^\p{L}$/u.test(key)) {
      if (!chosen || tool || altKey) return false;
      const field = isFace(chosen) ? byId("person") : nameField;
      field.focus();
      field.select();
      return false;
    } else if (way && altKey && chosen) {
      const pixels = way.map((sign) => sign * Math.max(1, Math.round(clip.size[0] / 400)));
      action = () => reshape((shape) => (shiftKey ? grown : moved)(shape, pixels, clip.picture));
    } else {
      action = {
        1: () => setTool("box"),
        2: () => setTool("ellipse"),
        3: () => setTool("polygon"),
        Escape: () => (tool ? setTool("") : choose(null)),
        Enter: tool && target === canvas && editor.finishShape,
        Delete: !tool && remove,
      }[key];
    }
    if (action) action();
    return Boolean(action);
  }

  function start(player) {
    Object.assign(editor, player);
    for (const button of document.querySelectorAll("[data-tool]")) {
      button.onclick = () =>
        setTool(editor.tool === button.dataset.tool ? "" : button.dataset.tool);
    }
    const clicks = {
      save,
      undo: () => travel(true),
      redo: () => travel(false),
      "key-add": addKeyframe,
      "key-remove": () => edit((area) => withoutKeyframe(area, editor.clip, editor.frame)),
      "area-start": () => end(-1),
      "area-end": () => end(1),
      "area-delete": remove,
    };
    for (const [id, onclick] of Object.entries(clicks)) byId(id).onclick = onclick;
    nameField.onblur = () => rename(nameField.value.trim());
    nameField.onkeydown = (event) => {
      if (event.isComposing || event.ctrlKey || !["Enter", "Escape"].includes(event.key)) return;
      if (event.key === "Escape")
        nameField.value = editor.chosen.isUnnamed ? "" : editor.chosen.name;
      canvas.focus();
    };
    byId("area-list").onchange = () => {
      const area = own().now[byId("area-list").value];
      editor.chosen = area;
      if (!rowAt(area, editor.clip, editor.frame)) editor.go(extent(area)[0]);
      show();
    };
    addEventListener("beforeunload", (event) => {
      if (edits.unsavedClips.length || editor.following) event.preventDefault();
    });
  }

  /** The frames that the keys [ and ] stop at. */
  function marks() {
    const { chosen, clip } = editor;
    if (!chosen) return [];
    const keys = keyframesOf(chosen, clip).filter((_, n) => !chosen.rows[n].followed_with);
    return [...keys, ...spansOf(chosen, clip, (row) => row.unsure).map(([first]) => first)];
  }

  function middleOf(area) {
    const points = outlineOf(nearestShape(area));
    return [0, 1].map(
      (axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length,
    );
  }

  const focalPoint = () => editor.chosen && middleOf(editor.chosen);
  const areasOf = async (clip) => (await edits.open(clip.name)).now;
  Object.assign(editor, { own, isFollowed, nearestShape, withParts, extent, replace, reshape });
  Object.assign(editor, { add, choose, setTool, show, update, onKey, start, marks, focalPoint });
  Object.assign(editor, { areasOf });
  Object.assign(salfuse, { editor });
}
