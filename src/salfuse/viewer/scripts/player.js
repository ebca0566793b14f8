// The page as a whole: its controls, keys and address, and playing.
{
  const { view, load, lastUpTo, range, clamp, byId, setOptions, setLegend, fitCanvas } = salfuse;
  const { say, Footage, grouping, gather, drawMoment, caption, savePicture, editor } = salfuse;
  const { clockOf, marksOf, listLanes, zoomBy, listenToZoom, setPlaces } = salfuse;
  const { drawTimeline, listenToTimeline, listObservers, readAddress, writeAddress } = salfuse;
  const SWITCHES = ["footage", "gaze", "areas"];
  const CHOICES = ["clip", "by", "overlay", "first", "second", "chart"];
  /** Safari refuses to change the address much more often. */
  const ADDRESS_MS = 350;
  const canvas = byId("picture");
  /** @type {Study} */
  let study;
  /** @type {Clip} */
  let clip;
  let moment;
  let clusterStarts = [];
  /** While playing: the page's time at which the clip's was `ms`. */
  let playing = null;
  /** What keys have asked for while a clip was loading. */
  const waiting = [];
  let isLoading = true;
  let isBusy = false;
  let isStale = false;
  let areControlsStale = true;
  let addressTimer = null;

  async function openClip() {
    const home = `clip-${Math.max(study.clips.indexOf(view.clip), 0)}`;
    if (home === clip?.home) return;
    const { values } = await load(`${home}/clip`);
    const frames = values.clockMs.length;
    const film = values.footage && new Footage(home, values.footage);
    if (clip) zoomBy(0, null);
    clip?.film?.close();
    moment = null;
    clip = { ...values, home, frames, film, gazeStarts: range(frames, study.stretch) };
  }

  /** Go to the first clip that reaches a time of a chart's clock, or else to the first of all. */
  async function find({ chart, ms, clips }) {
    for (view.clip of [...clips, clips[0]]) {
      await openClip();
      view.frame = clockOf(chart, clip).findIndex((own) => own >= ms);
      if (view.frame >= 0) return;
    }
  }

  /** Offer what this clip has, and put the first choice in place of one that it lacks. */
  function updateControls() {
    const offer = (key, pairs, usual = 0) => {
      if (!pairs.some(([value]) => value === view[key]))
        view[key] = (pairs[usual] ?? pairs[0])?.[0] ?? "";
      setOptions(byId(key), pairs, view[key]);
    };
    const plain = (names) => names.map((name) => [name, name]);
    offer("clip", plain(study.clips));
    offer("by", [["", "none"], ...plain(study.groupings.map(([name]) => name))]);
    const { names, colour } = grouping(study, clip);
    const heat =
      names.length > 1
        ? [
            ["heat", "Heat maps, side by side"],
            ["difference", "Difference of heat maps"],
          ]
        : [["heat", "Heat map"]];
    offer("overlay", [
      ["", "none"],
      ...heat,
      ...study.maps.map((name) => [`map:${name}`, `Map: ${name}`]),
    ]);
    offer("first", plain(names));
    offer("second", plain(names), 1);
    offer(
      "chart",
      plain(
        study.charts.filter((each) => each.clips.includes(view.clip)).map((each) => each.title),
      ),
    );
    for (const key of SWITCHES) byId(key).checked = view[key];
    byId("footage").disabled = !clip.film;
    byId("pair").hidden = view.overlay !== "difference";
    setLegend(
      byId("legend"),
      names.map((name, n) => [name, colour(n)]),
    );
    byId("gaze").disabled = view.overlay === "difference" || Boolean(view.follow);
    if (!editor) listObservers(study, clip, change);
  }

  async function draw() {
    if (view.at) await find(view.at);
    view.at = null;
    await openClip();
    if (study.clips.includes(view.clip) && view.clip !== clip.name) return;
    if (areControlsStale) updateControls();
    areControlsStale = false;
    view.frame = clamp(view.frame, 0, clip.frames - 1);
    const chart = study.charts.find(
      (each) => each.title === view.chart && each.clips.includes(clip.name),
    );
    moment = await gather(study, clip, view.frame);
    if (areControlsStale) return;
    const { context, width, height } = fitCanvas(canvas);
    editor?.update(moment);
    const { places, remark } = drawMoment(context, width, height, study, moment);
    setPlaces(places, clip.size);
    canvas.setAttribute("aria-description", remark);
    listLanes(moment);
    byId("time").value = caption(moment);
    clusterStarts = await drawTimeline(study, chart, moment, go);
    // Captions, lanes and legends may have taken room, and the pointer must not meet a stale picture.
    isStale ||= canvas.clientWidth !== width || canvas.clientHeight !== height;
  }

  /** Draw the view. Requests that come meanwhile are answered together, by the newest state. */
  async function refresh() {
    isStale = true;
    if (isBusy) return;
    [document.body.ariaBusy, isBusy] = ["true", true];
    while (isStale) {
      isStale = false;
      await draw().catch((error) => {
        say(error.message);
        pause();
      });
      if (isStale) continue;
      isLoading = false;
      while (waiting.length && !isLoading) waiting.shift()();
    }
    [document.body.ariaBusy, isBusy] = ["false", false];
    if (addressTimer) return;
    addressTimer = setTimeout(() => {
      addressTimer = null;
      writeAddress(study);
    }, ADDRESS_MS);
  }

  function change(parts) {
    if ("clip" in parts) {
      pause();
      say("");
      isLoading = true;
    }
    Object.assign(view, "clip" in parts ? { frame: 0 } : {}, parts);
    areControlsStale = true;
    return refresh();
  }

  function go(frame) {
    if (!clip) return;
    view.frame = clamp(frame, 0, clip.frames - 1);
    if (playing) playing = { since: performance.now(), ms: clip.edgesMs[view.frame] };
    refresh();
  }

  function step(frames) {
    pause();
    go(view.frame + frames);
  }

  function pause() {
    playing = null;
    byId("play").textContent = "Play";
  }

  function togglePlay() {
    if (playing || !clip) return pause();
    playing = {};
    byId("play").textContent = "Pause";
    go(view.frame === clip.frames - 1 ? 0 : view.frame);
  }

  /** Frames that come too late are passed over, so the clip keeps its own time. */
  function tick() {
    requestAnimationFrame(tick);
    if (!playing || isBusy) return;
    const ms = playing.ms + (performance.now() - playing.since) * byId("speed").value;
    const frame = Math.min(lastUpTo(clip.edgesMs, ms), clip.frames - 1);
    if (frame === clip.frames - 1) pause();
    if (frame === view.frame) return;
    view.frame = frame;
    refresh();
  }

  function jump(direction) {
    const marks = [
      ...marksOf(clip).map(([frame]) => frame),
      ...clusterStarts,
      ...(editor?.marks() ?? []),
    ];
    const ways = marks.map((frame) => direction * (frame - view.frame)).filter((way) => way > 0);
    if (ways.length) step(direction * ways.reduce((a, b) => Math.min(a, b)));
  }

  function cycle(key, direction) {
    const values = key === "clip" ? study.clips : [...byId(key).options].map(({ value }) => value);
    change({ [key]: values.at((values.indexOf(view[key]) + direction) % values.length) });
  }

  async function exportPicture() {
    pause();
    while (isBusy) await new Promise(requestAnimationFrame);
    if (moment) savePicture(study, moment);
  }

  /** By the time of its event, the page may have written its former view over a new address. */
  function openAddress({ newURL }) {
    pause();
    readAddress(study, new URL(newURL).hash);
    isLoading = true;
    return change({});
  }

  function onKey(event) {
    const { key, target } = event;
    if (document.querySelector("dialog[open]")) return;
    if (editor?.clip && editor.onKey(event)) return event.preventDefault();
    if (target.type === "text" || (editor && /^\p{L}$/u.test(key))) return;
    // Controls keep the keys that work them.
    const isOwn = target.matches("select")
      ? key.length > 1 && key !== "Escape"
      : key === " " && target.matches("button, input, summary");
    if (isOwn || event.ctrlKey || event.metaKey || event.altKey) return;
    const move = (sign) => () =>
      step(
        event.shiftKey
          ? lastUpTo(clip.edgesMs, clip.edgesMs[view.frame] + 1000 * sign + 0.5) - view.frame
          : sign,
      );
    const action = {
      " ": togglePlay,
      ArrowLeft: move(-1),
      ArrowRight: move(1),
      Home: () => step(-clip.frames),
      End: () => step(clip.frames),
      PageUp: () => cycle("clip", -1),
      PageDown: () => cycle("clip", 1),
      "[": () => jump(-1),
      "]": () => jump(1),
      v: () => change({ footage: !view.footage }),
      g: () => change({ gaze: !view.gaze }),
      a: () => change({ areas: !view.areas }),
      o: () => cycle("overlay", 1),
      p: exportPicture,
      "+": () => zoomBy(1),
      "=": () => zoomBy(1),
      "-": () => zoomBy(-1),
      0: () => zoomBy(0),
      "?": () => byId("keys").showModal(),
      Escape: () => change({ follow: "" }),
    }[key];
    if (!action) return;
    event.preventDefault();
    if (isLoading) waiting.push(action);
    else action();
  }

  async function start() {
    addEventListener("keydown", onKey);
    study = (await load("study")).values;
    for (const key of SWITCHES) byId(key).onchange = () => change({ [key]: byId(key).checked });
    for (const key of CHOICES) byId(key).onchange = () => change({ [key]: byId(key).value });
    byId("back").onclick = () => step(-1);
    byId("forward").onclick = () => step(1);
    byId("play").onclick = togglePlay;
    byId("speed").onchange = () => go(view.frame);
    byId("export").onclick = exportPicture;
    byId("help").onclick = () => byId("keys").showModal();
    // Once the pointer has worked a control, the keys are the player's again.
    let isByPointer = false;
    const release = (controls) => (event) => {
      if (isByPointer && event.target.matches(controls)) event.target.blur();
    };
    for (const kind of ["pointerdown", "keydown"]) {
      addEventListener(kind, () => {
        isByPointer = kind === "pointerdown";
      });
    }
    addEventListener("click", release("button, [type=checkbox]"));
    addEventListener("change", release("select"));
    addEventListener("hashchange", openAddress);
    listenToTimeline(go);
    listenToZoom(refresh);
    editor?.start({ refresh, pause, change, go });
    await openAddress({ newURL: location.href });
    new ResizeObserver(refresh).observe(byId("stage"));
    tick();
  }

  start().catch((error) => say(error.message));
}
