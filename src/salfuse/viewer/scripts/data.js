// Loading the study's files, the state of the view, and a few helpers. Each later script takes
// what it needs from `salfuse`, and adds its own names to it.
Object.assign(window, { salfuse: {} });
{
  const KEPT_FILES = 48;
  const files = new Map();

  /** What is shown. All of it is also in the page's address. */
  const view = {};

  /** Each data file calls this. */
  function receive(values, packed) {
    Object.assign(document.currentScript, { received: { values, packed } });
  }

  async function unpack(packed) {
    const text = atob(packed);
    const bytes = new Uint8Array(text.length);
    for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    return new Response(stream).arrayBuffer();
  }

  async function read(name) {
    const script = element("script", { src: `viewer/${name}.js` });
    await new Promise((resolve) => {
      script.onload = script.onerror = resolve;
      document.head.append(script);
    });
    script.remove();
    if (!script.received) {
      throw new Error(
        `viewer/${name}.js is missing or damaged. Keep the whole folder viewer beside this page, and unpack a zip file before you open it.`,
      );
    }
    return { values: script.received.values, buffer: await unpack(script.received.packed) };
  }

  /** Promise a file's `values` and `buffer`. The files that were used last are kept. */
  function load(name) {
    const file = files.get(name) ?? read(name);
    file.catch(() => files.delete(name));
    files.delete(name);
    files.set(name, file);
    if (files.size > KEPT_FILES) files.delete(files.keys().next().value);
    return file;
  }

  /** Load the stretch that holds `index`, and start on the next. `row` is its place there. */
  async function loadStretch(prefix, starts, index) {
    const number = lastUpTo(starts, index);
    const file = await load(`${prefix}-${starts[number]}`);
    if (number + 1 < starts.length) load(`${prefix}-${starts[number + 1]}`).catch(() => {});
    return { ...file, row: index - starts[number] };
  }

  /** The place of the last of the ascending `values` that is not above `value`, or -1. */
  function lastUpTo(values, value) {
    let [low, high] = [0, values.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (values[middle] <= value) low = middle + 1;
      else high = middle;
    }
    return low - 1;
  }

  const range = (stop, step = 1) =>
    Array.from({ length: Math.ceil(stop / step) }, (_, n) => n * step);
  const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
  /** How far through its clip a frame's start, or a place within the frame, lies. */
  const timeShare = ({ edgesMs }, place) =>
    (edgesMs[Math.floor(place)] + edgesMs[Math.ceil(place)]) / 2 / edgesMs.at(-1);
  const byId = (id) => document.getElementById(id);

  /** Children that are strings become text, never markup. */
  function element(tag, properties = {}, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
  }

  /** Fill a select from pairs of value and text. */
  function setOptions(select, pairs, chosen) {
    select.replaceChildren(...pairs.map(([value, text]) => new Option(text, value)));
    select.value = chosen;
  }

  function setLegend(holder, entries) {
    const items = entries.map(([name, colour, dashes = "solid"]) => {
      const swatch = element("i");
      swatch.style.borderTopColor = colour;
      swatch.style.borderTopStyle = dashes === "dashdot" ? "double" : dashes;
      return element("span", {}, swatch, name);
    });
    holder.replaceChildren(...items);
  }

  /** Give a canvas a pixel for each of the screen's; return its context, in the page's units. */
  function fitCanvas(canvas) {
    const [width, height] = [canvas.clientWidth, canvas.clientHeight];
    const pixels = [width, height].map((side) => Math.max(1, Math.round(side * devicePixelRatio)));
    if (canvas.width !== pixels[0] || canvas.height !== pixels[1]) {
      [canvas.width, canvas.height] = pixels;
    }
    const context = canvas.getContext("2d");
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.clearRect(0, 0, width, height);
    return { context, width, height };
  }

  function download(blob, name) {
    const href = URL.createObjectURL(blob);
    element("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  function say(text) {
    byId("message").textContent = text;
  }

  Object.assign(salfuse, {
    view,
    receive,
    load,
    loadStretch,
    lastUpTo,
    range,
    clamp,
    timeShare,
    byId,
    element,
    setOptions,
    setLegend,
    fitCanvas,
    download,
    say,
  });
}
