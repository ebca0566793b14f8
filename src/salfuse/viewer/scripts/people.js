// Naming a person: their face takes the name as its id, and so do the others that are ticked.
{
  const { byId, element, say, Footage, editor, isFace, personOf, rowAt, spansOf } = salfuse;
  const { outlineOf, drawShape } = salfuse;
  /** A portrait's side in pixels, and in heights of its face. */
  const [SIDE, CONTEXT] = [96, 2];
  const [dialog, field] = [byId("people"), byId("person")];

  const overlap = (a, b) => {
    const [own, other] = [a, b].map(editor.extent);
    return own[0] < other[1] && other[0] < own[1];
  };

  /** Paint each face where its longest showing is half over. Decoding goes forwards. */
  async function paintPortraits(cards, /** @type {Clip} */ clip, isWanted) {
    const film = new Footage(clip.home, clip.film.about);
    try {
      for (const { face, frame, canvas } of cards.toSorted((a, b) => a.frame - b.frame)) {
        if (!isWanted()) return;
        const points = outlineOf(rowAt(face, clip, frame));
        const [[left, right], [top, bottom]] = [0, 1].map((axis) =>
          [Math.min, Math.max].map((end) => end(...points.map((point) => point[axis]))),
        );
        const [context, scale] = [canvas.getContext("2d"), SIDE / CONTEXT / (bottom - top)];
        context.translate(SIDE / 2, 0.45 * SIDE);
        context.scale(scale, scale);
        context.translate(-(left + right) / 2, -(top + bottom) / 2);
        film.draw(context, await film.frame(frame), ...clip.size);
        drawShape(context, rowAt(face, clip, frame), "#fff", "", 0.6 / scale);
      }
    } finally {
      film.close();
    }
  }

  function cardOf(face, isTicked) {
    const { clip } = editor;
    const [first, stop] = spansOf(face, clip).reduce((a, b) => (b[1] - b[0] > a[1] - a[0] ? b : a));
    const canvas = element("canvas", { width: SIDE, height: SIDE });
    const box = element("input", { type: "checkbox", checked: isTicked });
    const time = ` ${(clip.edgesMs[editor.extent(face)[0]] / 1000).toFixed(1)} s`;
    const label = element("label", {}, canvas, element("span", {}, box, time));
    return { face, frame: (first + stop - 1) >> 1, canvas, box, label };
  }

  function name(faces, id) {
    const areas = [...new Set(faces.flatMap(editor.withParts))];
    editor.replace(areas.map((area) => [area, { ...area, id }]));
  }

  function askWhoElse(chosen, id) {
    const faces = editor.own().now.filter((area) => isFace(area) && editor.extent(area)[1]);
    const isNamedSo = (face) => face !== chosen && face.id.toLowerCase() === id.toLowerCase();
    const named = faces.filter(isNamedSo);
    if (named.some((face) => overlap(face, chosen))) {
      field.value = personOf(chosen);
      return say(`Another face at that time is already ${id}.`);
    }
    const isOpen = (face) =>
      (!personOf(face) || face.id === chosen.id) &&
      ![chosen, ...named].some((known) => overlap(face, known));
    const cards = [chosen, ...faces.filter(isOpen)].map((face) =>
      cardOf(face, face.id === chosen.id),
    );
    if (cards.length < 2) return name([chosen], id);
    // Nobody is in two places at once.
    const update = () => {
      const ticked = cards.filter(({ box }) => box.checked);
      for (const { face, box } of cards) {
        box.disabled =
          face === chosen || (!box.checked && ticked.some((on) => overlap(on.face, face)));
      }
    };
    update();
    byId("people-question").textContent = `Which other faces in this clip are ${id}?`;
    byId("portraits").replaceChildren(...cards.map(({ label }) => label));
    Object.assign(dialog, { returnValue: "", onchange: update });
    dialog.onclose = () => {
      field.value = personOf(chosen);
      const ticked = cards.filter(({ box }) => box.checked).map(({ face }) => face);
      if (dialog.returnValue) name(ticked, id);
      byId("picture").focus();
    };
    dialog.showModal();
    if (!editor.clip.film) return;
    dialog.ariaBusy = "true";
    paintPortraits(cards, editor.clip, () => dialog.open && cards[0].label.isConnected)
      .catch((error) => say(error.message))
      .finally(() => dialog.removeAttribute("aria-busy"));
  }

  field.onkeydown = (event) => {
    if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
    event.preventDefault();
    if (event.key === "Escape") field.value = personOf(editor.chosen);
    byId("picture").focus();
  };
  field.onblur = () => {
    const [{ chosen }, id] = [editor, field.value.trim()];
    if (chosen && id && id !== chosen.id && !dialog.open) askWhoElse(chosen, id);
  };
  field.onfocus = () => {
    const areas = [...editor.edits.clips.values()].flatMap((own) => own.now);
    const people = [...new Set(areas.map(personOf))].filter(Boolean);
    byId("persons").replaceChildren(...people.map((person) => new Option(person)));
  };
}
