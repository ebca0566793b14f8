// Where an area is in a frame, and changing it there. An area is { name, clip, id, rows }, and stays
// still if its one row has no time_ms. A test holds `rowAt` to the rules of the analysis.
{
  const { lastUpTo } = salfuse;
  const BOX = ["x", "y", "width", "height"];

  const isMoving = (area) => area.rows[0].time_ms != null;
  const between = (a, b, share) => a + share * (b - a);

  /** The first frame whose middle is not before `ms`. */
  function frameFrom(/** @type {Clip} */ { edgesMs, frames }, ms) {
    const frame = lastUpTo(edgesMs, ms);
    return frame < 0
      ? 0
      : Math.min(frame + Number(ms > (edgesMs[frame] + edgesMs[frame + 1]) / 2), frames);
  }

  const keyframeCache = new WeakMap();
  function keyframesOf(area, /** @type {Clip} */ clip) {
    if (!keyframeCache.has(area)) {
      keyframeCache.set(
        area,
        isMoving(area) ? area.rows.map((row) => frameFrom(clip, row.time_ms)) : [],
      );
    }
    return keyframeCache.get(area);
  }

  /** The first frame of a row, and the one after its last. */
  function rowFrames(area, /** @type {Clip} */ clip, number) {
    const [keys, row] = [keyframesOf(area, clip), area.rows[number]];
    const [start, end] = [row.start_ms, row.end_ms].map((ms) =>
      ms == null ? null : frameFrom(clip, ms),
    );
    const first = number ? Math.max(keys[number], start) : (start ?? keys[0] ?? 0);
    const stop =
      number + 1 < keys.length
        ? Math.min(keys[number + 1], end ?? clip.frames)
        : (end ?? (keys[number] ?? clip.frames) + 1);
    return [first, row.shape && row.shape !== "none" ? Math.min(stop, clip.frames) : 0];
  }

  /** The runs of frames, as [first, stop], in which an area shows by a row that `counts`. */
  function spansOf(area, /** @type {Clip} */ clip, counts = (_) => true) {
    const spans = [];
    area.rows.forEach((row, number) => {
      const [first, stop] = rowFrames(area, clip, number);
      if (stop <= first || !counts(row)) return;
      if (spans.at(-1)?.[1] === first) spans.at(-1)[1] = stop;
      else spans.push([first, stop]);
    });
    return spans;
  }

  /** The first frame of a frame's shot, and the one after its last. */
  function shotAt(/** @type {Clip} */ { cuts, frames }, frame) {
    const number = lastUpTo(cuts, frame);
    return [cuts[number] ?? 0, cuts[number + 1] ?? frames];
  }

  /** A shape that the user has changed is no longer the network's. */
  const byHand = ({ followed_with, unsure, ...shape }) => shape;

  /** The area's shape and position in a frame, or null if it does not show. */
  function rowAt(area, /** @type {Clip} */ clip, frame) {
    const keys = keyframesOf(area, clip);
    const number = Math.max(lastUpTo(keys, frame), 0);
    const [row, next] = [area.rows[number], area.rows[number + 1]];
    const [first, stop] = rowFrames(area, clip, number);
    if (frame < first || frame >= stop) return null;
    if (next?.shape !== row.shape || next.points?.length !== row.points?.length) return row;
    const share = Math.min(
      Math.max((clip.edgesMs[frame] - row.time_ms) / (next.time_ms - row.time_ms), 0),
      1,
    );
    if (row.points) {
      return {
        ...row,
        points: row.points.map((point, n) =>
          point.map((own, axis) => between(own, next.points[n][axis], share)),
        ),
      };
    }
    const turn = (next.angle_deg ?? 0) - (row.angle_deg ?? 0);
    const angle_deg = (row.angle_deg ?? 0) + share * (turn - 360 * Math.round(turn / 360));
    return {
      ...row,
      angle_deg,
      ...Object.fromEntries(BOX.map((key) => [key, between(row[key], next[key], share)])),
    };
  }

  /** The area with `shape` in this frame: a keyframe if it moves, or is to start moving. */
  function withShape(area, /** @type {Clip} */ clip, frame, shape, startMoving = false) {
    if (!isMoving(area) && !startMoving) return { ...area, rows: [shape] };
    const ms = clip.edgesMs[frame];
    if (!isMoving(area)) {
      const [start_ms, end_ms] = [shape.start_ms ?? 0, shape.end_ms ?? clip.edgesMs.at(-1)];
      const window = {
        start_ms: Math.min(start_ms, ms),
        end_ms: Math.max(end_ms, clip.edgesMs[frame + 1]),
      };
      return { ...area, rows: [{ ...shape, time_ms: ms, ...window }] };
    }
    const keys = keyframesOf(area, clip);
    const [before, after] = [-1, 1].map((side) =>
      area.rows.filter((_, n) => side * (keys[n] - frame) > 0),
    );
    // An area that is taken beyond its end lasts until there, unless it was seen to be hidden.
    while (!after.length && before.length && !before.at(-1).shape && !before.at(-1).followed_with) {
      before.pop();
    }
    return withRows(area, [
      ...before,
      { ...shape, time_ms: ms, start_ms: null, end_ms: null },
      ...after,
    ]);
  }

  /** Other keyframes for an area. What held it before its first and after its last goes on doing so. */
  function withRows(area, given) {
    const [first, last] = [area.rows[0], area.rows.at(-1)];
    const rows = given.map((row) => ({
      ...row,
      start_ms: row === first ? null : row.start_ms,
      end_ms: row === last ? null : row.end_ms,
    }));
    if (first.start_ms != null) rows[0].start_ms = Math.min(first.start_ms, rows[0].time_ms);
    if (last.end_ms > rows.at(-1).time_ms) rows.at(-1).end_ms = last.end_ms;
    return { ...area, rows };
  }

  function withoutKeyframe(area, /** @type {Clip} */ clip, frame) {
    const rows = area.rows.filter((_, n) => keyframesOf(area, clip)[n] !== frame);
    if (rows.length) return withRows(area, rows);
    const [row] = area.rows;
    const window = {
      start_ms: row.start_ms ?? clip.edgesMs[frame],
      end_ms: row.end_ms ?? clip.edgesMs[frame + 1],
    };
    return { ...area, rows: [{ ...row, time_ms: null, ...window }] };
  }

  /** The area, starting (`side` -1) or ending (1) with this frame, in which it has `shape`. */
  function endingAt(area, /** @type {Clip} */ clip, frame, shape, side) {
    const [start, end] = clip.edgesMs.slice(frame, frame + 2);
    if (!isMoving(area)) {
      const start_ms = side < 0 ? start : shape.start_ms && Math.min(shape.start_ms, start);
      const end_ms = side > 0 ? end : shape.end_ms && Math.max(shape.end_ms, end);
      return { ...area, rows: [{ ...shape, start_ms, end_ms }] };
    }
    const rows = withShape(area, clip, frame, shape).rows.filter(
      (row) => side * (row.time_ms - start) <= 0,
    );
    const limit = side < 0 ? "start_ms" : "end_ms";
    return {
      ...area,
      rows: rows.map((row) => (row.time_ms === start ? { ...row, [limit]: null } : row)),
    };
  }

  Object.assign(salfuse, { isMoving, keyframesOf, spansOf, shotAt, rowAt });
  Object.assign(salfuse, { byHand, withShape, withoutKeyframe, endingAt });
}
