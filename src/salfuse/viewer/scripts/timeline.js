// The curves under the clip. The axis is always the clip's own time: curves that count from a cut
// or an event are laid out again after each one.
{
  const { view, load, lastUpTo, range, clamp, byId, element, setLegend, fitCanvas } = salfuse;
  const { grouping, timeShare } = salfuse;
  const MARGIN = { left: 44, right: 10, top: 16, bottom: 20 };
  const [INK, SOFT, RULE, CLUSTER] = ["#1c2430", "#566171", "#e2e6eb", "#f0e44240"];
  const DASHES = { solid: [], dashed: [6, 3], dotted: [2, 3], dashdot: [6, 3, 2, 3] };
  const canvas = byId("timeline");
  const backdrop = element("canvas");
  let drawn = {};

  /** Round numbers from `low` to `high`, about `count` of them. */
  function ticks(low, high, count) {
    const rough = (high - low) / Math.max(count, 1);
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.999);
    const first = Math.ceil(low / step);
    return range(Math.floor(high / step) - first + 1).map(
      (n) => +((first + n) * step).toPrecision(10),
    );
  }

  /** Each frame's time as a chart counts it. @param {Chart} chart @param {Clip} clip */
  function clockOf(chart, { edgesMs, clockMs, eventClockMs }) {
    if (chart?.clock === "clip") return clockMs.map((_, n) => (edgesMs[n] + edgesMs[n + 1]) / 2);
    return (chart?.clock === "event" && eventClockMs) || clockMs;
  }

  /**
   * The runs of frames, as [first, last], in which a clock is within a cluster.
   * @param {number[]} clockMs @param {Cluster} cluster
   */
  function framesOf(clockMs, cluster) {
    const runs = [];
    clockMs.forEach((ms, frame) => {
      if (!(ms >= cluster.start_ms && ms < cluster.end_ms)) return;
      if (runs.at(-1)?.[1] === frame - 1) runs.at(-1)[1] = frame;
      else runs.push([frame, frame]);
    });
    return runs;
  }

  /**
   * Each line's value and band, frame by frame.
   * @param {Chart} chart @param {Clip} clip
   */
  async function linesOf(study, chart, clip) {
    if (!chart) return [];
    const { values, buffer } = await load(chart.file);
    const all = new Float32Array(buffer);
    const bins = clockOf(chart, clip).map((ms, frame) =>
      values.startsMs ? lastUpTo(values.startsMs, ms) : frame,
    );
    const row = (n) => all.subarray(n * values.times, (n + 1) * values.times);
    const line = (name, colour, dashes, ...rows) => {
      const [value, low = [], high = []] = rows.map((own) =>
        bins.map((bin) => own[bin] ?? Number.NaN),
      );
      return { name, colour, dashes, value, low, high };
    };
    if (!values.hasViewings) {
      return values.lines.map((look, n) => line(...look, ...range(3).map((k) => row(3 * n + k))));
    }
    const viewings = clip.viewings.map((_, n) => row(3 * values.lines.length + n));
    const { names, of, colour } = grouping(study, clip);
    const lines = names.map((name, group) => {
      const own = viewings.filter((_, n) => of[n] === group);
      const means = range(values.times).map((bin) => mean(own.map((each) => each[bin])));
      return line(name, colour(group), "solid", means);
    });
    const followed = viewings[clip.viewings.indexOf(view.follow)];
    return followed ? [...lines, line(view.follow, INK, "solid", followed)] : lines;
  }

  function mean(values) {
    const known = values.filter(Number.isFinite);
    return known.reduce((a, b) => a + b, 0) / known.length;
  }

  /** Average frames that share a few pixels, which would otherwise draw as a blot. */
  function pooled(values, columns) {
    const sums = new Map();
    values.forEach((value, frame) => {
      const sum = sums.get(columns[frame]) ?? [0, 0];
      sums.set(columns[frame], Number.isFinite(value) ? [sum[0] + value, sum[1] + 1] : sum);
    });
    return [...sums].map(([x, [sum, count]]) => [x, sum / count]);
  }

  function drawLine(context, line, yOf) {
    [context.strokeStyle, context.fillStyle, context.lineWidth] = [
      line.colour,
      line.colour,
      line.colour === INK ? 0.8 : 1.6,
    ];
    context.beginPath();
    line.low.forEach(([x, low], n) => {
      const [nextX, nextLow] = line.low[n + 1] ?? [];
      if (!Number.isFinite(low + nextLow)) return;
      context.moveTo(x, yOf(low));
      context.lineTo(nextX, yOf(nextLow));
      context.lineTo(nextX, yOf(line.high[n + 1][1]));
      context.lineTo(x, yOf(line.high[n][1]));
    });
    context.globalAlpha = 0.16;
    context.fill();
    context.globalAlpha = 1;
    context.beginPath();
    line.value.forEach(([x, value], n) => {
      if (Number.isFinite(line.value[n - 1]?.[1])) context.lineTo(x, yOf(value));
      else context.moveTo(x, yOf(value));
    });
    context.setLineDash(DASHES[line.dashes]);
    context.stroke();
    context.setLineDash([]);
  }

  /** @param {Chart} chart @param {Clip} clip */
  function drawBackdrop(chart, clip, lines, runs, width, height) {
    [backdrop.width, backdrop.height] = [canvas.width, canvas.height];
    const context = backdrop.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = "11px system-ui, sans-serif";
    const [xOf, bottom] = [timeAxis(clip, width), height - MARGIN.bottom];
    const columns = range(clip.frames).map((frame) => 3 * Math.round(xOf(frame + 0.5) / 3));
    const shown = lines.map((line) => {
      const [value, low, high] = [line.value, line.low, line.high].map((own) =>
        pooled(own, columns),
      );
      return { ...line, value, low, high };
    });
    const ends = (parts) => {
      const values = shown.flatMap((line) => parts.flatMap((part) => line[part].map(([, y]) => y)));
      const known = values.filter(Number.isFinite);
      return [
        known.reduce((a, b) => Math.min(a, b), 0),
        known.reduce((a, b) => Math.max(a, b), 0.01),
      ];
    };
    // A few wide bands must not flatten the lines.
    const [lineEnds, bandEnds] = [ends(["value"]), ends(["value", "low", "high"])];
    const room = (lineEnds[1] - lineEnds[0]) / 4;
    const low = 1.04 * Math.max(bandEnds[0], lineEnds[0] - room);
    const high = 1.04 * Math.min(bandEnds[1], lineEnds[1] + room);
    const yOf = (value) => bottom - ((value - low) / (high - low)) * (bottom - MARGIN.top);
    context.fillStyle = CLUSTER;
    for (const [first, last] of runs) {
      context.fillRect(
        xOf(first),
        MARGIN.top,
        Math.max(xOf(last + 1) - xOf(first), 2),
        bottom - MARGIN.top,
      );
    }
    context.textAlign = "right";
    const hasScale = lines.length && chart.ticks !== "none";
    for (const value of hasScale ? ticks(low, high, 4) : [0]) {
      context.fillStyle = value ? RULE : SOFT;
      context.fillRect(MARGIN.left, Math.round(yOf(value)), xOf(clip.frames) - MARGIN.left, 1);
      context.fillStyle = SOFT;
      const text = chart?.ticks === "percent" ? `${+(100 * value).toPrecision(10)}%` : value;
      if (hasScale) context.fillText(text, MARGIN.left - 6, yOf(value) + 4);
    }
    context.textAlign = "center";
    const seconds = clip.edgesMs.at(-1) / 1000;
    for (const value of ticks(0, seconds, width / 80)) {
      const x = MARGIN.left + (value / seconds) * (xOf(clip.frames) - MARGIN.left);
      context.fillText(`${value} s`, Math.min(x, width - 18), height - 5);
    }
    context.textAlign = "left";
    let free = 0;
    for (const [frame, name] of marksOf(clip)) {
      context.fillStyle = "#56617166";
      context.fillRect(Math.round(xOf(frame)), 3, 1, bottom - 3);
      if (xOf(frame) < free) continue;
      context.fillStyle = SOFT;
      context.fillText(name, xOf(frame) + 3, 11);
      free = xOf(frame) + context.measureText(name).width + 8;
    }
    context.beginPath();
    context.rect(0, MARGIN.top, width, bottom - MARGIN.top + 1);
    context.clip();
    for (const line of shown) drawLine(context, line, yOf);
  }

  /** Return the function from a frame, or a place within one, to the canvas. */
  function timeAxis(/** @type {Clip} */ clip, width) {
    return (place) => MARGIN.left + (width - MARGIN.left - MARGIN.right) * timeShare(clip, place);
  }

  /** @param {Chart} chart */
  function listClusters(chart, clip, lines, go) {
    const buttons = (chart?.clusters ?? []).flatMap((cluster) => {
      const [run] = framesOf(clockOf(chart, clip), cluster);
      const since = chart.clock === "clip" ? "" : ` since ${chart.origin}`;
      const when = `${cluster.start_ms / 1000} to ${cluster.end_ms / 1000} s${since}`;
      const title = `${cluster.first} against ${cluster.second}`;
      const p = `p ${cluster.p.startsWith("<") ? "" : "= "}${cluster.p}`;
      const text = `${lines.length > 2 ? `${title}: ` : ""}${when}, ${p}`;
      return run
        ? [element("button", { type: "button", title, onclick: () => go(run[0]) }, text)]
        : [];
    });
    byId("clusters").replaceChildren(...buttons);
  }

  /** @param {Chart} chart @param {Clip} clip */
  function pooling(chart, clip) {
    if (!(chart?.pooled > 1)) return "";
    const isClearest = [chart.clearest, ...chart.clusters.map((each) => each.clip)].includes(
      clip.name,
    );
    const best = isClearest ? " This clip is among its clearest cases." : "";
    return `The curve pools ${chart.pooled} clips.${best}`;
  }

  /** The events that the followed observer gets or, without one, that anybody does. */
  function targetsOf(/** @type {Clip} */ clip) {
    const followed = clip.viewings.indexOf(view.follow);
    return clip.targets.filter(
      ({ viewings }) => followed < 0 || !viewings || viewings.includes(followed),
    );
  }

  /** Every cut and event that all who are shown have, as [frame, name]. */
  function marksOf(/** @type {Clip} */ clip) {
    const counted = targetsOf(clip)
      .filter(({ viewings }) => !viewings || clip.viewings.includes(view.follow))
      .map(({ frames, event, target }) => [frames[0], target ? `${event} → ${target}` : event]);
    const isUnmarked = ([frame]) => !counted.some(([own]) => own === frame);
    const others = [...clip.cuts.map((frame) => [frame, "cut"]), ...clip.events];
    return [...counted, ...others.filter(isUnmarked)].sort((a, b) => Number(a[0]) - Number(b[0]));
  }

  /**
   * Draw the chart if it has changed, and the playhead. Return the frames at which clusters start.
   * @param {Chart} chart
   */
  async function drawTimeline(study, chart, /** @type {Moment} */ { clip, frame }, go) {
    const now = {
      chart,
      clip,
      follow: view.follow,
      by: view.by,
      size: `${canvas.clientWidth} ${canvas.clientHeight} ${devicePixelRatio}`,
    };
    const lines =
      Object.keys(now).some((key) => now[key] !== drawn[key]) &&
      (await linesOf(study, chart, clip));
    const { context, width, height } = fitCanvas(canvas);
    if (lines) {
      const runs = (chart?.clusters ?? []).flatMap((each) => framesOf(clockOf(chart, clip), each));
      drawn = { ...now, runs };
      drawBackdrop(chart, clip, lines, drawn.runs, width, height);
      setLegend(
        byId("lines"),
        lines.map((line) => [line.name, line.colour, line.dashes]),
      );
      listClusters(chart, clip, lines, go);
      byId("pooled").textContent = pooling(chart, clip);
    }
    const xOf = timeAxis(clip, width);
    context.drawImage(backdrop, 0, 0, width, height);
    context.fillStyle = INK;
    context.fillRect(xOf(frame + 0.5) - 1, 0, 2, height - MARGIN.bottom + 4);
    canvas.ariaValueMax = clip.frames - 1;
    canvas.ariaValueNow = frame;
    return drawn.runs.map(([first]) => first);
  }

  /** A click or a drag calls `go` with the frame under it. */
  function listenToTimeline(go) {
    let isHeld = false;
    const follow = (event) => {
      isHeld &&= event.buttons > 0;
      if (!isHeld || !drawn.clip) return;
      const [{ edgesMs }, { left, width }] = [drawn.clip, canvas.getBoundingClientRect()];
      const share = (event.clientX - left - MARGIN.left) / (width - MARGIN.left - MARGIN.right);
      go(lastUpTo(edgesMs, clamp(share, 0, 1) * edgesMs.at(-1)));
    };
    for (const holder of [canvas, byId("bars")]) {
      holder.onpointermove = follow;
      holder.onpointerdown = (event) => {
        isHeld = true;
        holder.setPointerCapture(event.pointerId);
        follow(event);
      };
    }
  }

  Object.assign(salfuse, { drawTimeline, listenToTimeline, clockOf, targetsOf, marksOf });
}
