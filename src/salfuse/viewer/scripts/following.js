// The Follow buttons: an area's own keyframes go to the server, and come back as outlines.
{
  const { byId, say, ask, packed, unpacked, editor, isFace, isPart } = salfuse;

  const isSeed = (row) => row.shape && !row.followed_with;
  const canFollow = (area) => area?.rows.some(isSeed) && editor.clip.film;
  /** Drawn since the last save, or corrected since it was followed. */
  const isWaiting = (area) =>
    canFollow(area) && (editor.isFollowed(area) || !(area.key || isFace(area) || isPart(area)));

  /** The rows that stay, and the seeds of the others. A correction counts from its frame on. */
  function seeded(area) {
    if (!editor.isFollowed(area)) return { kept: [], seeds: area.rows };
    const [first, last] = [area.rows.findIndex(isSeed), area.rows.at(-1)];
    const seeds = area.rows.filter(isSeed).map((row) => ({ ...row, start_ms: null, end_ms: null }));
    seeds[0].start_ms = seeds[0].time_ms;
    // An area that was ended by hand stays so.
    if (last.shape && last.followed_with) {
      seeds.at(-1).end_ms = editor.clip.edgesMs[editor.extent(area)[1]];
    }
    return { kept: area.rows.slice(0, first), seeds };
  }

  async function follow(areas) {
    if (editor.following || editor.isSaving || !areas.length) return;
    const [own, plans] = [editor.own(), areas.map(seeded)];
    editor.following = new AbortController();
    const { signal } = editor.following;
    byId("progress").removeAttribute("value");
    say("");
    editor.show();
    try {
      const question = { areas: areas.map((area, n) => packed({ ...area, rows: plans[n].seeds })) };
      const onProgress = (share) => Object.assign(byId("progress"), { value: share });
      const found = await ask("follow", question, { signal, onProgress });
      // An area may have been named meanwhile. One that was moved or deleted is left so.
      const pairs = areas.flatMap(({ rows }, n) => {
        const area = own.now.find((each) => each.rows === rows);
        const followed = unpacked({ ...area, rows: found[n] }).rows;
        return area && followed.length
          ? [[area, { ...area, rows: [...plans[n].kept, ...followed] }]]
          : [];
      });
      editor.replace(pairs);
      if (found.flat().some((row) => row.unsure)) {
        say(
          "Orange marks where following was unsure. With an area chosen, ] goes to the next place.",
        );
      }
    } catch (error) {
      if (!signal.aborted) say(error.message);
    }
    editor.following = null;
    editor.show();
  }

  editor.follow = () => {
    byId("picture").focus();
    follow([editor.chosen].filter(canFollow));
  };
  byId("follow").onclick = editor.follow;
  byId("follow-all").onclick = () => follow(editor.own().now.filter(isWaiting));
  byId("follow-stop").onclick = () => editor.following.abort();
  editor.panels.push(() => {
    const waiting = editor.own().now.filter(isWaiting);
    byId("follow").disabled = Boolean(editor.following) || !canFollow(editor.chosen);
    byId("follow-all").hidden = editor.following || waiting.every((area) => area === editor.chosen);
    byId("follow-all").textContent = `Follow all new (${waiting.length})`;
    byId("progress").parentElement.hidden = !editor.following;
  });
}
