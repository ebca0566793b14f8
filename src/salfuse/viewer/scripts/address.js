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
   * A report's link names a `result` and what was found there, and `at` when, on its clock.
   * @param {Study} study
   */
  function readAddress(study) {
    const given = new URLSearchParams(location.hash.slice(1));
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
    if (!given.has("result")) return;
    const fits = (/** @type {Chart} */ { result, about }) =>
      Object.entries({ result, ...about }).every(([key, own]) => (given.get(key) ?? own) === own);
    const chart = study.charts.find(fits);
    if (!chart) say("This viewer lacks that result. Repeat salfuse view to add it.");
    const clips = chart?.clips ?? [view.clip];
    view.chart = chart?.title ?? "";
    view.at = { ms: Number(given.get("at") ?? Number.NEGATIVE_INFINITY), clips };
  }

  function writeAddress(study) {
    const usual = defaults(study);
    const changed = Object.keys(usual).filter((key) => view[key] !== usual[key]);
    const query = new URLSearchParams(changed.map((key) => [key, view[key]]));
    history.replaceState(null, "", `#${query}`);
  }

  Object.assign(salfuse, { readAddress, writeAddress });
}
