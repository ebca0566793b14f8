// One moment of a clip: gathering all that belongs to a frame, and then drawing it at once.
{
  const { view, loadStretch, lastUpTo, range, element, say, placeIn } = salfuse;
  const [GAP, CROWD, SCALE_PX] = [6, 60, 38];
  const BACKDROP = "#3a3f47";
  const heatCanvas = element("canvas");

  /**
   * The groups that colour the gaze: their names, and each viewing's number, or -1.
   * @param {Study} study @param {Clip} clip
   */
  function grouping(study, clip) {
    const column = study.groupings.findIndex(([name]) => name === view.by);
    const names = column < 0 ? ["everyone"] : study.groupings[column][1];
    const of = column < 0 ? clip.viewings.map(() => 0) : clip.groups[column];
    return { names, of, colour: (group) => study.colours.groups[group] ?? study.colours.none };
  }

  /** @param {Study} study @param {Clip} clip */
  async function gazeAt(study, clip, frame) {
    const { buffer, row } = await loadStretch(`${clip.home}/gaze`, clip.gazeStarts, frame);
    const steps = new Uint16Array(buffer, 4 * row * clip.viewings.length, 2 * clip.viewings.length);
    return clip.viewings.map((_, n) =>
      steps[2 * n] === study.positions
        ? null
        : [(steps[2 * n] + 0.5) / study.positions, (steps[2 * n + 1] + 0.5) / study.positions],
    );
  }

  /** @param {Study} study @param {Clip} clip */
  async function mapAt(study, clip, frame) {
    if (!view.overlay.startsWith("map:")) return null;
    const [number, { home, mapStarts }] = [study.maps.indexOf(view.overlay.slice(4)), clip];
    const { values, buffer, row } = await loadStretch(`${home}/map-${number}`, mapStarts, frame);
    const cells = clip.blur[0].length * clip.blur[1].length;
    return new Uint8Array(buffer, values[row] * cells, cells);
  }

  /** @param {Clip} clip */
  async function outlinesAt(clip, frame) {
    if (!view.areas || !clip.mapStarts.length) return [];
    const { values, buffer, row } = await loadStretch(
      `${clip.home}/outlines`,
      clip.mapStarts,
      frame,
    );
    const numbers = new Float32Array(buffer);
    let at =
      2 *
      values
        .slice(0, row)
        .flat()
        .reduce((a, b) => a + b, 0);
    return values[row].map((corners) => range(corners).map(() => [numbers[at++], numbers[at++]]));
  }

  /**
   * Promise everything that is drawn for a frame. Nothing of another frame can slip in.
   * @param {Study} study @param {Clip} clip
   */
  async function gather(study, clip, frame) {
    const first = lastUpTo(clip.edgesMs, clip.edgesMs[frame] - study.trailMs - 1e-6) + 1;
    const picture = view.footage && clip.film?.frame(frame).catch((error) => say(error.message));
    const [trail, map, outlines, areas, pixels] = await Promise.all([
      Promise.all(range(frame - first + 1).map((n) => gazeAt(study, clip, first + n))),
      mapAt(study, clip, frame),
      outlinesAt(clip, frame),
      salfuse.areasOf(clip),
      picture,
    ]).finally(() => picture);
    return { clip, frame, trail, map, outlines, areas, pixels };
  }

  /**
   * A group's gaze, spread by the analysis's own blur. It sums to 1, or to 0 without gaze.
   * @param {Moment} moment
   */
  function density(moment, members) {
    const [down, across] = moment.clip.blur;
    const points = moment.trail.at(-1).filter((point, viewing) => point && members(viewing));
    const cells = new Float32Array(down.length * across.length);
    for (const [x, y] of points) {
      const columns = across[Math.floor(x * across.length)];
      down[Math.floor(y * down.length)].forEach((share, row) => {
        for (let column = 0; share && column < columns.length; column++) {
          cells[row * columns.length + column] += (share * columns[column]) / points.length;
        }
      });
    }
    return cells;
  }

  const peakOf = (maps) =>
    Math.max(...maps.map((map) => map.reduce((a, b) => Math.max(a, b), 1e-30)));
  const channels = (colour) => [1, 3, 5].map((at) => Number.parseInt(colour.slice(at, at + 2), 16));

  /**
   * What each panel shows: a title, which viewings, and a function from a cell to its colour.
   * @param {Study} study
   */
  function panelsOf(study, moment, groups) {
    const { heat } = study.colours;
    const glow = (map, peak) => (cell) => heat[Math.floor((255 * map[cell]) / peak)];
    const inGroup = (group) => (viewing) => groups.of[viewing] === group;
    if (view.overlay === "heat") {
      const maps = groups.names.map((_, group) => density(moment, inGroup(group)));
      const peak = peakOf(maps);
      return groups.names.map((title, n) => ({
        title,
        members: inGroup(n),
        colourAt: glow(maps[n], peak),
      }));
    }
    const panel = {
      members: () => true,
      colourAt: moment.map && glow(moment.map, study.mapLevels),
    };
    return [view.overlay === "difference" ? differencePanel(study, moment, groups) : panel];
  }

  /**
   * The share of one group that looks near each cell, less the other's, on one scale for all frames.
   * @param {Study} study @param {Moment} moment
   */
  function differencePanel(study, moment, groups) {
    const names = [view.first, view.second];
    const pair = names.map((name) => groups.names.indexOf(name));
    const members = (viewing) => moment.clip.viewings[viewing] === view.follow;
    const maps = pair.map((group) => density(moment, (viewing) => groups.of[viewing] === group));
    const empty = maps.findIndex((map) => !map.some(Boolean));
    if (pair[0] === pair[1]) return { members, remark: "Choose two different groups to subtract." };
    if (empty >= 0) {
      const why = groups.of.includes(pair[empty]) ? "has gaze in this frame" : "saw this clip";
      return { members, remark: `No difference to show: nobody in ${names[empty]} ${why}.` };
    }
    // What the middle of the blur holds, if a whole group looks at one cell.
    const [down, across] = moment.clip.blur.map((side) => side[side.length >> 1][side.length >> 1]);
    const colours = pair.map(groups.colour).map(channels);
    const colourOf = (lead) => [
      ...colours[lead > 0 ? 0 : 1],
      study.colours.heat[Math.floor(255 * Math.min(Math.abs(lead), 1))][3],
    ];
    const full = down * across * study.differenceLimit;
    const colourAt = (cell) => colourOf((maps[0][cell] - maps[1][cell]) / full);
    return { members, colourAt, scale: { names, colourOf, limit: 100 * study.differenceLimit } };
  }

  /** A bar of the difference's colours, with words, at the foot of a `rect`. */
  function drawScale(
    context,
    { names, colourOf, limit },
    /** @type {number[]} */ [left, top, width, height],
  ) {
    const [middle, foot, half] = [left + width / 2, top + height, 60];
    context.font = "12px system-ui, sans-serif";
    context.fillStyle = "#1c2430";
    context.fillRect(left, foot - SCALE_PX, width, SCALE_PX);
    context.fillStyle = "#777";
    context.fillRect(middle - half, foot - 32, 2 * half, 12);
    for (let x = -half; x < half; x++) {
      const [red, green, blue, alpha] = colourOf(-(x + 0.5) / half);
      context.fillStyle = `rgb(${red} ${green} ${blue} / ${alpha / 255})`;
      context.fillRect(middle + x, foot - 32, 1, 12);
    }
    const room = width / 2 - half - 12;
    context.fillStyle = "#fff";
    for (const [align, x, y, text, most] of [
      ["right", middle - half - 6, foot - 22, `${names[0]} +${limit}`, room],
      ["left", middle + half + 6, foot - 22, `+${limit} ${names[1]}`, room],
      [
        "center",
        middle,
        foot - 5,
        "Percentage points more of that group look near here",
        width - 8,
      ],
    ]) {
      context.textAlign = align;
      context.fillText(text, x, y, most);
    }
    context.textAlign = "left";
  }

  /** Why the observer who is followed has no dot, if they have none. @param {Moment} moment */
  function absence({ clip, trail }) {
    const viewing = clip.viewings.indexOf(view.follow);
    if (!view.follow || trail.at(-1)[viewing]) return "";
    if (viewing < 0) return `${view.follow} did not see this clip.`;
    return clip.dropped[viewing]
      ? `${view.follow} is left out: ${clip.dropped[viewing]}.`
      : `The gaze of ${view.follow} is lost or off the picture.`;
  }

  /** Give `count` frames cells in which they are as large as can be, and place them there. */
  function arrange(count, size, width, height) {
    const [across, down] = size;
    const scaleWith = (columns) =>
      Math.min(
        (width + GAP) / columns / across - GAP / across,
        (height + GAP) / Math.ceil(count / columns) / down - GAP / down,
      );
    const columns = range(count)
      .map((n) => n + 1)
      .reduce((a, b) => (scaleWith(b) >= scaleWith(a) ? b : a));
    const scale = Math.max(scaleWith(columns), 1e-3);
    const steps = [across * scale + GAP, down * scale + GAP];
    const left = (width - columns * steps[0] + GAP) / 2;
    const top = (height - Math.ceil(count / columns) * steps[1] + GAP) / 2;
    const cellOf = (n) => [
      left + (n % columns) * steps[0],
      top + Math.floor(n / columns) * steps[1],
      across * scale,
      down * scale,
    ];
    if (count > 1) {
      const places = range(count).map((n) => placeIn(cellOf(n), size, scale));
      return { places, used: [left, top, width - 2 * left, height - 2 * top] };
    }
    const place = placeIn([0, 0, width, height], size, scale);
    const [x, y] = [Math.max(place.left, 0), Math.max(place.top, 0)];
    return { places: [place], used: [x, y, width - 2 * x, height - 2 * y] };
  }

  /** Turn the present path grey, so that the picture's colours are not taken for a group's. */
  function drain(context) {
    context.globalCompositeOperation = "saturation";
    context.fillStyle = "#000";
    context.fill();
    context.globalCompositeOperation = "source-over";
  }

  /** @param {Clip} clip */
  function drawHeat(context, clip, colourAt) {
    const [rows, columns] = clip.blur.map((side) => side.length);
    const image = new ImageData(columns, rows);
    for (let cell = 0; cell < rows * columns; cell++) image.data.set(colourAt(cell), 4 * cell);
    [heatCanvas.width, heatCanvas.height] = [columns, rows];
    heatCanvas.getContext("2d").putImageData(image, 0, 0);
    context.drawImage(heatCanvas, ...clip.picture);
  }

  /** Text on a dark tab. `unit` is a pixel of the screen, in the present coordinates. */
  function label(context, text, x, y, unit) {
    context.font = `${12 * unit}px system-ui, sans-serif`;
    context.fillStyle = "#1c2430cc";
    context.fillRect(x, y, context.measureText(text).width + 8 * unit, 17 * unit);
    context.fillStyle = "#fff";
    context.fillText(text, x + 4 * unit, y + 13 * unit);
  }

  /** Stroke the present path so that it shows on any picture. */
  function outline(context, colour, unit) {
    for (const [style, width] of [
      ["#0009", 3.5],
      [colour, 1.5],
    ]) {
      [context.strokeStyle, context.lineWidth] = [style, width * unit];
      context.stroke();
    }
  }

  function trace(context, points) {
    context.beginPath();
    for (const point of points) context.lineTo(...point);
  }

  /** @param {Moment} moment */
  function drawGaze(context, moment, panel, groups, inPixels, unit) {
    const followed = moment.clip.viewings.indexOf(view.follow);
    const now = moment.trail.at(-1);
    const radius = now.length > CROWD ? 3.5 : 5;
    const shown = view.follow ? [followed] : view.gaze ? range(now.length) : [];
    for (const viewing of shown) {
      if (!now[viewing] || !panel.members(viewing)) continue;
      const isFollowed = viewing === followed;
      const colour = groups.colour(groups.of[viewing]);
      const points = moment.trail
        .map((frame) => frame[viewing])
        .filter(Boolean)
        .map(inPixels);
      trace(context, points);
      context.globalAlpha = isFollowed ? 1 : 0.5;
      [context.strokeStyle, context.lineWidth] = [colour, (isFollowed ? 3 : 1) * unit];
      context.stroke();
      context.beginPath();
      context.arc(...points.at(-1), (isFollowed ? 9 : radius) * unit, 0, 2 * Math.PI);
      [context.globalAlpha, context.fillStyle] = [1, colour];
      [context.strokeStyle, context.lineWidth] = ["#fff", (isFollowed ? 2.5 : 1) * unit];
      context.fill();
      context.stroke();
      if (isFollowed)
        label(context, view.follow, points.at(-1)[0] + 13 * unit, points.at(-1)[1], unit);
    }
  }

  /**
   * Draw a moment. Return its panels' `places`, the `used` part of the canvas, and any `remark`.
   * @param {Moment} moment
   */
  function drawMoment(context, width, height, study, moment) {
    const { clip } = moment;
    const groups = grouping(study, clip);
    const panels = panelsOf(study, moment, groups);
    const foot = view.overlay === "difference" ? SCALE_PX : 0;
    const layout = arrange(panels.length, clip.size, width, height - foot);
    layout.used[3] += foot;
    const [left, top, across, down] = clip.picture;
    const inPixels = ([x, y]) => [left + x * across, top + y * down];
    panels.forEach((panel, n) => {
      const place = layout.places[n];
      const unit = 1 / place.scale;
      context.save();
      context.beginPath();
      context.rect(...place.cell);
      context.clip();
      context.transform(place.scale, 0, 0, place.scale, place.left, place.top);
      context.beginPath();
      context.rect(0, 0, ...clip.size);
      context.clip();
      [context.fillStyle, context.lineJoin] = [BACKDROP, "round"];
      if (moment.pixels) clip.film.draw(context, moment.pixels, ...clip.size);
      else context.fill();
      if (view.overlay === "difference") drain(context);
      if (panel.colourAt) drawHeat(context, clip, panel.colourAt);
      for (const polygon of moment.outlines) {
        trace(context, polygon.map(inPixels));
        context.closePath();
        outline(context, "#fff", unit);
      }
      drawGaze(context, moment, panel, groups, inPixels, unit);
      salfuse.drawAreas(context, moment, unit);
      context.restore();
      if (panels.length > 1) label(context, panel.title, place.cell[0], place.cell[1], 1.2);
      if (panel.scale) drawScale(context, panel.scale, layout.used);
    });
    const remark = [panels[0].remark, absence(moment)].filter(Boolean).join(" ");
    const below = panels.length > 1 ? 24 : 0;
    if (remark) label(context, remark, layout.used[0], layout.used[1] + below, 1.2);
    return { ...layout, remark };
  }

  Object.assign(salfuse, { grouping, gather, drawMoment, label, outline, trace });
}
