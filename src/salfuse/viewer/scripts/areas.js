// The study's areas and detected faces under the user's edits: undoing these, keeping them in the
// browser, and writing all as a table.
{
  const { load, range } = salfuse;
  const STORE = `salfuse areas ${location.pathname}`;
  const FACIAL = ["face", "eyes", "mouth"];
  const keyOf = ({ clip, name, id }, repeat = 0) => JSON.stringify([clip, name, id, repeat]);
  const lower = (area) => area.name.toLowerCase();

  /** Gather the keyframes that share a clip, a name and an id. Any other row is an area by itself. */
  function fromTable(columns, table) {
    const [areas, repeats] = [{}, {}];
    for (const cells of table) {
      const { name, clip, id, points, ...row } = Object.fromEntries(
        columns.map((column, n) => [column, cells[n]]),
      );
      if (points) row.points = points.split(" ").map((point) => point.split(",").map(Number));
      else if (row.x === null && row.shape !== "none") row.shape = ""; // it hides the area
      const area = { name, clip, id, rows: [] };
      let key = keyOf(area);
      if (row.time_ms === null) {
        repeats[key] = (repeats[key] ?? 0) + 1;
        key = keyOf(area, repeats[key]);
      }
      areas[key] ??= area;
      areas[key].rows.push(row);
    }
    return areas;
  }

  function asTable(columns, areas, formulaStart) {
    const formula = new RegExp(`^(?:${formulaStart})`);
    const number = (value) => String(+value.toFixed(4));
    const quoted = (text) => `"${text.replaceAll('"', '""')}"`;
    const cell = (value) => {
      if (value == null || value === "") return "";
      if (typeof value === "number") return number(value);
      if (Array.isArray(value)) return quoted(value.map((point) => point.map(number)).join(" "));
      return quoted(formula.test(value) ? `'${value}` : value);
    };
    const lines = areas.flatMap((area) =>
      area.rows.map((row) => columns.map((column) => cell(area[column] ?? row[column]))),
    );
    return `\ufeff${[columns, ...lines].join("\n")}\n`;
  }

  class Areas {
    #past = [];
    #future = [];
    #given = {};
    /** By key: the area as it is now, or null if it is deleted. */
    #edits = {};
    /** @type {AreasTable} */
    #table;
    all = new Map();
    isSaved = true;
    /** Whether the browser has agreed to store the edits. */
    isKept = true;

    async open() {
      this.#table = (await load("areas-table")).values;
      this.#given = fromTable(this.#table.columns, this.#table.rows);
      try {
        const stored = JSON.parse(localStorage.getItem(STORE));
        // Once the study's areas have changed, they stand for all that was saved.
        if (stored?.digest === this.#table.digest) this.#edits = stored.edits;
        else if (stored && !stored.isSaved) this.#edits = this.#carriedOver(stored.edits);
        this.isSaved = stored?.isSaved ?? true;
      } catch {
        this.isKept = false;
      }
      this.#merge();
    }

    get canUndo() {
      return this.#past.length > 0;
    }

    get canRedo() {
      return this.#future.length > 0;
    }

    isDetected = (area) => this.#table.detected.includes(lower(area));

    /** Whether the study would accept an area of this name. */
    mayBeNamed = (name) => name !== "" && !this.#table.taken.includes(name.toLowerCase());

    /** A face with its detected eyes and mouth, or any other area alone, as [key, area]. */
    withParts(key) {
      const face = this.all.get(key);
      const isPart = (area) =>
        area.clip === face.clip && area.id === face.id && this.isDetected(area);
      const parts = lower(face) === "face" && [...this.all].filter(([, area]) => isPart(area));
      return parts?.length ? parts : [[key, face]];
    }

    /** Replace, add or (with null) delete some areas, given as [key, area], in one step. */
    set(pairs) {
      const edits = pairs.map(([key, area]) => [key, area && { ...area, id: this.#id(key, area) }]);
      this.#past.push(this.#edits);
      this.#future = [];
      this.#keep({ ...this.#edits, ...Object.fromEntries(edits) }, false);
    }

    undo() {
      this.#travel(this.#past, this.#future);
    }

    redo() {
      this.#travel(this.#future, this.#past);
    }

    /**
     * Return the table's text, which then counts as saved. It has all the detected faces or, while
     * none is corrected, none. A clip without a row of faces would be left to the detector.
     */
    save() {
      const touched = Object.entries(this.#edits).flatMap(([key, now]) => [now, this.#given[key]]);
      const isCorrected = touched.some((area) => area && this.isDetected(area));
      const areas = [...this.all.values()].filter((area) => isCorrected || !this.isDetected(area));
      const placeOf = (area) => JSON.stringify([area.clip, lower(area)]);
      const listed = new Set(areas.map(placeOf));
      const emptied = Object.values(this.#given)
        .filter((area) => FACIAL.includes(lower(area)) && (isCorrected || !this.isDetected(area)))
        .filter((area) => !listed.has(placeOf(area)))
        .map(({ name, clip }) => [placeOf({ name, clip }), { name, clip, rows: [{}] }]);
      areas.push(...Object.values(Object.fromEntries(emptied)));
      this.#keep(this.#edits, true);
      return asTable(this.#table.columns, areas, this.#table.formulaStart);
    }

    /** No two areas of one name keep the same id. */
    #id(key, area) {
      const isAlike = ([own, other]) =>
        own !== key && other.clip === area.clip && lower(other) === lower(area);
      const ids = new Set([...this.all].filter(isAlike).map(([, other]) => other.id));
      const numbers = range(ids.size + 1).map((n) => `${n + 1}`);
      return [area.id, ...numbers].find((each) => !ids.has(each));
    }

    /** An edited area takes the place of any earlier state of itself that the study now has. */
    #carriedOver(edits) {
      const keyIn = (area) => [keyOf(area), keyOf(area, 1)].find((key) => key in this.#given);
      const pairs = Object.entries(edits).map(([key, area]) => [
        (area && keyIn(area)) ?? key,
        area,
      ]);
      return Object.fromEntries(pairs);
    }

    #travel(from, to) {
      if (!from.length) return;
      to.push(this.#edits);
      this.#keep(from.pop(), false);
    }

    #keep(edits, isSaved) {
      [this.#edits, this.isSaved] = [edits, isSaved];
      this.#merge();
      try {
        localStorage.setItem(STORE, JSON.stringify({ edits, isSaved, digest: this.#table.digest }));
        this.isKept = true;
      } catch {
        this.isKept = false;
      }
    }

    #merge() {
      const entries = Object.entries({ ...this.#given, ...this.#edits });
      this.all = new Map(entries.filter(([, area]) => area));
    }
  }

  Object.assign(salfuse, { Areas });
}
