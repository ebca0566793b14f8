// A clip's areas over the picture, and their times under it.
{
  const { view, load, byId, element, label, outline, trace, outlineOf, rowAt, spansOf } = salfuse;
  const { keyframesOf, timeShare } = salfuse;
  const [PARTS, CHOSEN, UNSURE] = [["eyes", "mouth"], "#f0e442", "#ff7a3d"];
  const [TARGET, SPEAKER] = ["#ff66e0", "#3df08c"];
  const LANE_PX = 17;
  let drawn = {};

  const lower = (area) => area.name.toLowerCase();
  const isFace = (area) => lower(area) === "face";
  const isPart = (area) => PARTS.includes(lower(area));
  /** The detector numbers its faces. */
  const personOf = (area) => (isFace(area) && /\D/.test(area.id) ? area.id : "");
  const titleOf = (area) => personOf(area) || (isFace(area) ? `face ${area.id}` : area.name);

  /** Take an area as Python gives it. @param {Area} area */
  function unpacked(area) {
    const corners = (text) => text.split(" ").map((point) => point.split(",").map(Number));
    const rows = area.rows.map((row) =>
      row.points ? { ...row, points: corners(row.points) } : row,
    );
    return { ...area, rows };
  }

  const unpackedFiles = new WeakMap();
  /** @param {Clip} clip */
  async function areasOf(clip) {
    if (salfuse.editor) return salfuse.editor.areasOf(clip);
    const { values } = await load(`${clip.home}/areas`);
    if (!unpackedFiles.has(values)) unpackedFiles.set(values, values.map(unpacked));
    return unpackedFiles.get(values);
  }

  function drawShape(context, shape, colour, text, unit) {
    const points = outlineOf(shape);
    trace(context, points);
    context.closePath();
    outline(context, shape.unsure ? UNSURE : colour, unit);
    // The name stands over the highest corners, as a slanted shape is far from its box's corner.
    const top = Math.min(...points.map(([, y]) => y));
    const left = Math.min(...points.filter(([, y]) => y < top + 8 * unit).map(([x]) => x));
    const words = [text, shape.unsure && "unsure"].filter(Boolean).join(" · ");
    if (words) label(context, words, Math.max(left, 0), Math.max(top - 19 * unit, 0), unit);
  }

  /** Whether an event means this area by a name, an id, or both as in `mouth:2`. */
  function isMeant(area, text) {
    const [wanted, id] = [text, area.id].map((each) => each.toLowerCase());
    const name = wanted.replace(/^whole_face/, "face").replace(/\s*:\s*/, ":");
    return (
      [lower(area), `${lower(area)}:${id}`].includes(name) || (id && id === wanted && !isPart(area))
    );
  }

  /** What an area is in the present events. If those differ between viewings, for how many. */
  function rolesOf(area, /** @type {Clip} */ clip, events) {
    return ["target", "distractor"].flatMap((role) => {
      const own = events.filter((event) => isMeant(area, event[role]));
      const isForAll = clip.viewings.includes(view.follow) || own.some(({ viewings }) => !viewings);
      const count = own.flatMap(({ viewings }) => viewings).length;
      return own.length ? [isForAll ? role : `${role} for ${count}`] : [];
    });
  }

  const speechCache = new WeakMap();
  /** The runs of frames, as [first, stop], in which an area is a face that speaks. */
  function speechOf(area, /** @type {Clip} */ clip) {
    if (!speechCache.has(area)) {
      const own = clip.speaking.filter(([id]) => isFace(area) && id === area.id);
      const shared = (own.length ? spansOf(area, clip) : []).flatMap(([start, end]) =>
        own.map(([, first, stop]) => [Math.max(first, start), Math.min(stop, end)]),
      );
      speechCache.set(
        area,
        shared.filter(([first, stop]) => stop > first),
      );
    }
    return speechCache.get(area);
  }

  function drawAreas(context, /** @type {Moment} */ { clip, frame, areas }, unit) {
    const { editor, targetsOf } = salfuse;
    const events = targetsOf(clip).filter(({ frames }) => frame >= frames[0] && frame < frames[1]);
    for (const area of view.areas ? areas : []) {
      const shape = area !== editor?.chosen && rowAt(area, clip, frame);
      if (!shape) continue;
      const speaks = speechOf(area, clip).some(([first, stop]) => frame >= first && frame < stop);
      const roles = [...rolesOf(area, clip, events), speaks && "speaking"].filter(Boolean);
      const title = isFace(area) && !editor ? personOf(area) : !isPart(area) && titleOf(area);
      const colour = roles[0]?.startsWith("target") ? TARGET : speaks ? SPEAKER : "#fff";
      drawShape(context, shape, colour, [title, ...roles].filter(Boolean).join(" · "), unit);
    }
    editor?.drawPen(context, CHOSEN, unit);
  }

  /** Lay the areas in as few lanes as they fit in, with those of one name together. */
  function lanesOf(areas, clip) {
    const lanes = new Map();
    const timed = areas
      .map((area) => ({ area, spans: spansOf(area, clip) }))
      .filter(({ spans }) => spans.length)
      .sort((a, b) => a.spans[0][0] - b.spans[0][0]);
    for (const entry of timed) {
      const name = personOf(entry.area) || lower(entry.area);
      if (!lanes.has(name)) lanes.set(name, []);
      const lane = lanes.get(name).find((own) => own.at(-1).spans.at(-1)[1] <= entry.spans[0][0]);
      if (lane) lane.push(entry);
      else lanes.get(name).push([entry]);
    }
    const isFacial = ([{ area }]) => Number(isFace(area) || isPart(area));
    return [...lanes.values()].flat().sort((a, b) => isFacial(a) - isFacial(b));
  }

  /** @param {Moment} moment */
  function listLanes({ clip, frame, areas }) {
    const chosen = salfuse.editor?.chosen;
    byId("playhead").style.left = `${100 * timeShare(clip, frame + 0.5)}%`;
    if (drawn.areas === areas && drawn.chosen === chosen) return;
    drawn = { areas, chosen };
    const bar = (lane, className, [first, stop], properties = {}, text = "") => {
      const made = element("span", { className, ...properties }, text);
      const [left, right] = [first, stop].map((edge) => 100 * timeShare(clip, edge));
      const top = `${LANE_PX * lane}px`;
      Object.assign(made.style, { top, left: `${left}%`, width: `${right - left}%` });
      return made;
    };
    const listed = areas.filter((area) => !isPart(area) || area === chosen);
    const lanes = lanesOf(listed, clip);
    const bars = lanes.flatMap((lane, n) =>
      lane.flatMap(({ area, spans }) => {
        const [title, kind] = [titleOf(area), area === chosen ? "shows chosen" : "shows"];
        const onpointerdown = () => salfuse.editor?.choose(area);
        const keys = area === chosen ? keyframesOf(area, clip) : [];
        const ownKeys = keys.filter(
          (key, row) => key < clip.frames && !area.rows[row].followed_with,
        );
        return [
          ...spans.map((span) => bar(n, kind, span, { title, onpointerdown }, title)),
          ...speechOf(area, clip).map((span) => bar(n, "speaks", span)),
          ...spansOf(area, clip, (row) => row.unsure).map((span) => bar(n, "unsure", span)),
          ...ownKeys.map((key) => bar(n, "key", [key, key + 1])),
        ];
      }),
    );
    byId("bars").replaceChildren(byId("playhead"), ...bars);
    byId("bars").style.height = `${LANE_PX * lanes.length}px`;
    byId("bars").querySelector(".chosen")?.scrollIntoView({ block: "nearest" });
  }

  Object.assign(salfuse, { isFace, isPart, personOf, titleOf, unpacked, areasOf });
  Object.assign(salfuse, { drawShape, drawAreas, listLanes });
}
