// One moment of a clip: gathering all that belongs to a frame, and then drawing it at once.
{
  const { view, loadStretch, lastUpTo, range, element, say } = salfuse;
  const [GAP, CROWD] = [6, 60];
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
    const [trail, map, outlines, pixels] = await Promise.all([
      Promise.all(range(frame - first + 1).map((n) => gazeAt(study, clip, first + n))),
      mapAt(study, clip, frame),
      outlinesAt(clip, frame),
      picture,
    ]).finally(() => picture);
    return { clip, frame, trail, map, outlines, pixels };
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
    if (view.overlay === "difference") {
      const pair = [view.first, view.second].map((name) => groups.names.indexOf(name));
      const [first, second] = pair.map((group) => density(moment, inGroup(group)));
      const [peak, colours] = [peakOf([first, second]), pair.map(groups.colour).map(channels)];
      if (first.some(Boolean) && second.some(Boolean)) {
        panel.colourAt = (cell) => {
          const lead = (first[cell] - second[cell]) / peak;
          return [...colours[lead > 0 ? 0 : 1], heat[Math.floor(255 * Math.abs(lead))][3]];
        };
      }
    }
    return [panel];
  }

  /** Place `count` frames as large as they can be. `scale` turns video pixels into the canvas's. */
  function arrange(count, [across, down], width, height) {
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
    const used = [columns * steps[0] - GAP, Math.ceil(count / columns) * steps[1] - GAP];
    const places = range(count).map((n) => ({
      left: (width - used[0]) / 2 + (n % columns) * steps[0],
      top: (height - used[1]) / 2 + Math.floor(n / columns) * steps[1],
      scale,
    }));
    return { places, used };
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
    const others = view.gaze ? range(now.length).filter((n) => n !== followed) : [];
    for (const viewing of [...others, followed]) {
      if (!now[viewing] || !panel.members(viewing)) continue;
      const isFollowed = viewing === followed;
      const colour = groups.colour(groups.of[viewing]);
      const opacity = followed < 0 || isFollowed ? 1 : 0.35;
      const points = moment.trail
        .map((frame) => frame[viewing])
        .filter(Boolean)
        .map(inPixels);
      trace(context, points);
      context.globalAlpha = isFollowed ? 1 : 0.5 * opacity;
      [context.strokeStyle, context.lineWidth] = [colour, (isFollowed ? 3 : 1) * unit];
      context.stroke();
      context.beginPath();
      context.arc(...points.at(-1), (isFollowed ? 9 : radius) * unit, 0, 2 * Math.PI);
      [context.globalAlpha, context.fillStyle] = [opacity, colour];
      [context.strokeStyle, context.lineWidth] = ["#fff", (isFollowed ? 2.5 : 1) * unit];
      context.fill();
      context.stroke();
      if (isFollowed)
        label(context, view.follow, points.at(-1)[0] + 13 * unit, points.at(-1)[1], unit);
    }
    context.globalAlpha = 1;
  }

  /**
   * Draw a moment, with the editor's areas, and return where its panels are.
   * @param {Moment} moment
   */
  function drawMoment(context, width, height, study, moment, { drawAreas }) {
    const { clip } = moment;
    const groups = grouping(study, clip);
    const panels = panelsOf(study, moment, groups);
    const layout = arrange(panels.length, clip.size, width, height);
    const [left, top, across, down] = clip.picture;
    const inPixels = ([x, y]) => [left + x * across, top + y * down];
    panels.forEach((panel, n) => {
      const place = layout.places[n];
      const unit = 1 / place.scale;
      context.save();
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
      drawAreas(context, unit);
      if (panel.title && panels.length > 1) label(context, panel.title, 0, 0, 1.2 * unit);
      context.restore();
    });
    return layout;
  }

  Object.assign(salfuse, { grouping, gather, drawMoment, label, outline, trace });
}
