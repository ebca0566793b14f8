// The list of a clip's viewings with their data quality, to sort and to pick one from.
{
  const { view, range, byId, element, grouping } = salfuse;
  let scrolledTo;

  /**
   * `change` takes the parts of the view to alter. A column's number from 1 sorts; minus reverses.
   * @param {Clip} clip
   */
  function listObservers(study, clip, change) {
    const [head, body] = byId("observers").firstElementChild.children;
    const groups = grouping(study, clip);
    const order = range(clip.viewings.length);
    /** @type {Partial<Clip["quality"][0]>[]} */
    const columns = [{ heading: "Observer", values: [...order] }, ...clip.quality];
    const texts = groups.of.map((n) => groups.names[n] ?? "");
    if (view.by)
      columns.splice(1, 0, { heading: "Group", title: view.by, values: groups.of, texts });
    const { values } = columns[Math.abs(view.sort) - 1] ?? columns[0];
    const isMissing = (n) => Number(Number.isNaN(values[n]));
    order.sort(
      (a, b) => isMissing(a) - isMissing(b) || Math.sign(view.sort) * (values[a] - values[b]) || 0,
    );

    const button = (id, text, more) => element("button", { type: "button", id, ...more }, text);
    const headings = columns.map(({ heading, title = "" }, n) => {
      const onclick = () => change({ sort: view.sort === n + 1 ? -n - 1 : n + 1 });
      const ariaSort = { [n + 1]: "ascending", [-n - 1]: "descending" }[view.sort] ?? "none";
      return element(
        "th",
        { scope: "col", ariaSort },
        button(`sort-${n}`, heading, { onclick, title }),
      );
    });
    const rows = order.map((n) => {
      const name = clip.viewings[n];
      const dot = element("i");
      dot.style.background = groups.colour(groups.of[n]);
      const properties = {
        className: clip.dropped[n] && "dropped",
        title: clip.dropped[n] && `Left out: ${clip.dropped[n]}`,
        onclick: () => change({ follow: view.follow === name ? "" : name }),
      };
      const first = element(
        "td",
        {},
        dot,
        button(`viewing-${n}`, name, { title: name, ariaPressed: view.follow === name }),
      );
      return element(
        "tr",
        properties,
        first,
        ...columns.slice(1).map(({ texts }) => element("td", { title: texts[n] }, texts[n])),
      );
    });
    const focused = document.activeElement?.id;
    head.replaceChildren(element("tr", {}, ...headings));
    body.replaceChildren(...rows);
    if (focused) byId(focused)?.focus({ preventScroll: true });
    const place = [clip.name, view.follow, view.sort].join();
    if (place !== scrolledTo)
      body.querySelector("[aria-pressed=true]")?.scrollIntoView({ block: "nearest" });
    scrolledTo = place;
  }

  Object.assign(salfuse, { listObservers });
}
