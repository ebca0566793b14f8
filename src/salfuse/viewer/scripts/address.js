// The view in the page's address, and the links that reports make to a result.
{
  const { view, say } = salfuse;

  /** @param {Study} study */
  function defaults({ clips, opening: { gaze, areas, heat, map, by } }) {
    const shown = { footage: true, gaze, areas, overlay: map ? `map:${map}` : heat };
    const chosen = { first: "", second: "", chart: "", follow: "", sort: 1 };
    return { clip: clips[0], frame: 0, by, ...shown, ...chosen };
  }

  /**
   * A report's link names a `result` and what was found there, and `at` when, on its clock. With no
   * address at all, the page opens on the main finding.
   * @param {Study} study
   */
  function readAddress(study, hash) {
    const given = new URLSearchParams(hash.slice(1) || study.mainFinding);
    for (const [key, usual] of Object.entries(defaults(study))) {
      const text = given.get(key) ?? String(usual);
      const read = {
        boolean: text === "true",
        number: Math.trunc(Number(text)) || 0,
        string: text,
      };
      view[key] = read[typeof usual];
    }
    view.at = null;
    say(study.clips.includes(view.clip) ? "" : `This viewer has no clip named ${view.clip}.`);
    // An interaction is no grouping, but its parts may be.
    const isGrouping = (name) => study.groupings.some(([column]) => column === name);
    if (view.by && !isGrouping(view.by))
      view.by = view.by.split(":").find(isGrouping) ?? study.opening.by;
    if (given.has("result") && !openResult(study, given) && hash.length > 1)
      say("This viewer lacks that result. Repeat salfuse view to add it.");
  }

  /** Return whether there is such a result. @param {Study} study */
  function openResult(study, given) {
    const isGiven = ([key, own]) => (given.get(key) ?? own) === own;
    const chart = study.charts.find(({ result, about }) =>
      Object.entries({ result, ...about }).every(isGiven),
    );
    const ms = Number(given.get("at") ?? Number.NEGATIVE_INFINITY);
    const cluster = chart?.clusters.find(
      ({ start_ms, first, second }) =>
        Math.abs(start_ms - ms) < 0.01 && Object.entries({ first, second }).every(isGiven),
    );
    const [clips, clearest] = [chart?.clips ?? [view.clip], cluster?.clip ?? chart?.clearest];
    view.chart = chart?.title ?? "";
    view.at = { chart, ms, clips: clips.includes(clearest) ? [clearest, ...clips] : clips };
    return Boolean(chart);
  }

  function writeAddress(study) {
    const usual = defaults(study);
    const changed = Object.keys(usual).filter((key) => key === "clip" || view[key] !== usual[key]);
    const query = new URLSearchParams(changed.map((key) => [key, view[key]]));
    history.replaceState(null, "", `#${query}`);
  }

  Object.assign(salfuse, { readAddress, writeAddress });
}
