// Each clip's areas as saved and as edited, with its own history, and the talk with the server.
{
  const { unpacked, titleOf } = salfuse;
  let server = location.href;

  /** Promise the server's result. Lines that come before it are passed to `onProgress`. */
  async function ask(what, question, { signal = null, onProgress = (_) => {} } = {}) {
    const body = JSON.stringify(question, (_, value) => value ?? undefined);
    const reply = await fetch(new URL(what, server), { method: "POST", body, signal }).catch(
      (error) => signal?.aborted && Promise.reject(error),
    );
    if (!reply || reply.status === 403) return askAgain(what, question, { signal, onProgress });
    if (!reply.ok) throw new Error(await reply.text());
    const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
    let rest = "";
    for (let part = await reader.read(); !part.done; part = await reader.read()) {
      const lines = part.value.split("\n");
      lines[0] = rest + lines[0];
      rest = lines.pop();
      for (const line of lines) onProgress(JSON.parse(line).progress);
    }
    const { result, error } = JSON.parse(rest);
    if (error) throw new Error(error);
    return result;
  }

  /** An area as Python takes it. */
  function packed(area) {
    const text = (points) => points?.map((point) => point.map((at) => +at.toFixed(2))).join(" ");
    return { ...area, rows: area.rows.map((row) => ({ ...row, points: text(row.points) })) };
  }

  /** Unsaved work outlives the server, if another takes its port. */
  function askAgain(what, question, options) {
    const trouble = "salfuse draw has stopped.";
    const link = prompt(
      `${trouble} Start it with --port ${location.port}, and paste its link here.`,
    );
    if (!link) throw new Error(`${trouble} Nothing was saved.`);
    server = new URL(new URL(link.trim()).pathname, location.href).href;
    return ask(what, question, options);
  }

  class ClipEdits {
    /** @type {Area[]} */
    saved = [];
    /** An area that is changed becomes a new object, which `isEdited`. */
    now = [];
    past = [];
    future = [];
    version = "";

    get changes() {
      const keys = new Set(this.saved.map((area) => area.key));
      const isSaved = (area) => !area.isEdited && keys.has(area.key);
      const kept = new Set(this.now.filter(isSaved).map((area) => area.key));
      return {
        removed: this.saved.filter((area) => !kept.has(area.key)),
        added: this.now.filter((area) => !isSaved(area)),
      };
    }

    /** In one step, put each pair's second area in place of its first. Either may be null. */
    replace(pairs, where) {
      this.past.push({ areas: this.now, ...where });
      this.future = [];
      const edited = pairs.map(([old, area]) => [old, area && { ...area, isEdited: true }]);
      const replaced = new Map(edited);
      const kept = this.now.map((area) => (replaced.has(area) ? replaced.get(area) : area));
      this.now = [...kept, ...edited.map(([old, area]) => !old && area)].filter(Boolean);
      return edited.map(([, area]) => area);
    }

    /** Step from the `past` to the `future`, or back. Return the `where` of that step. */
    travel(from, to, chosen) {
      const step = from.pop();
      if (step) to.push({ ...step, areas: this.now, chosen });
      if (step) this.now = step.areas;
      return step;
    }

    /** Take the study's areas. Unsaved edits stay on top; return those that met another change. */
    adopt(areas, { versions, isConflict }) {
      const { removed, added } = isConflict ? this.changes : { removed: [], added: [] };
      const [keys, gone] = [areas, removed].map((own) => new Set(own.map((area) => area.key)));
      // Undoing must not take back what somebody else has done.
      if (this.version !== versions[0]) [this.past, this.future] = [[], []];
      [this.saved, this.version] = [areas.map(unpacked), versions[1]];
      this.now = [...this.saved.filter((area) => !gone.has(area.key)), ...added];
      return removed.filter((area) => !keys.has(area.key));
    }
  }

  class Edits {
    /** @type {Map<string, ClipEdits>} */
    clips = new Map();
    #savedNames = [];

    async open(name) {
      if (!this.clips.has(name)) {
        const [reply, own] = [await ask("areas", { clips: [name] }), new ClipEdits()];
        own.adopt(reply.areas[0], reply);
        this.clips.set(name, own);
        this.#savedNames = reply.names;
      }
      return this.clips.get(name);
    }

    /** The latest first. */
    get names() {
      const named = [...this.clips.values()].flatMap((own) => own.now).filter((a) => !a.isUnnamed);
      return [...new Set([...this.#savedNames, ...named.map((area) => area.name)].reverse())];
    }

    get unsavedClips() {
      const isChanged = ({ removed, added }) => removed.length + added.length > 0;
      return [...this.clips].filter(([, own]) => isChanged(own.changes));
    }

    /** Promise what to tell the user. */
    async save() {
      const [clips, changed] = [[...this.clips], this.unsavedClips];
      const reply = await ask("areas", {
        clips: clips.map(([name]) => name),
        removed: Object.fromEntries(
          changed.map(([name, own]) => [name, own.changes.removed.map((area) => area.key)]),
        ),
        added: changed.flatMap(([, own]) => own.changes.added.map(packed)),
      });
      this.#savedNames = reply.names;
      const contested = clips.flatMap(([, own], n) => own.adopt(reply.areas[n], reply));
      if (!reply.isConflict) return reply.notes.join(" ");
      const which = contested.map((area) => `“${titleOf(area)}” in ${area.clip}`).join(", ");
      throw new Error(
        `Nothing was saved, as ${which || "a file"} has been changed in another tab or by hand. That version now shows beside yours: delete the one that you do not want, and save again.`,
      );
    }
  }

  Object.assign(salfuse, { ask, packed, Edits });
}
