// The present frame as a picture, laid out as on the screen, with a line that says what it shows.
{
  const { view, byId, element, download, grouping, drawMoment } = salfuse;
  const [PIXELS, CAPTION, INK] = [2000, 30, "#1c2430"];

  const caption = ({ clip, frame }) =>
    `${(clip.edgesMs[frame] / 1000).toFixed(3)} s · frame ${frame}`;

  function overlayName() {
    if (view.overlay === "difference")
      return `Heat map of ${view.first} less that of ${view.second}`;
    return view.overlay && byId("overlay").selectedOptions[0].text;
  }

  /** @param {Moment} moment */
  function savePicture(study, moment) {
    const { clientWidth, clientHeight } = byId("picture");
    const context = element("canvas", { width: 1, height: 1 }).getContext("2d");
    const paint = () => drawMoment(context, clientWidth, clientHeight, study, moment);
    const [left, top, width, height] = paint().used;
    const sharpness = PIXELS / width;
    const size = { width: PIXELS, height: Math.round((height + CAPTION) * sharpness) };
    Object.assign(context.canvas, size);
    context.fillStyle = "#fff";
    context.fillRect(0, 0, size.width, size.height);
    context.setTransform(sharpness, 0, 0, sharpness, -left * sharpness, -top * sharpness);
    paint();
    const { names, colour } = grouping(study, moment.clip);
    const parts = [moment.clip.name, caption(moment), overlayName(), view.follow];
    const words = [
      [`${parts.filter(Boolean).join(" · ")}  `, INK],
      ...names.flatMap((name, n) => [
        ["  ● ", colour(n)],
        [name, INK],
      ]),
    ];
    context.font = "14px system-ui, sans-serif";
    const needed = context.measureText(words.map(([text]) => text).join("")).width;
    context.font = `${14 * Math.min(1, (width - 16) / needed)}px system-ui, sans-serif`;
    let at = left + 8;
    for (const [text, ink] of words) {
      context.fillStyle = ink;
      context.fillText(text, at, top + height + 20);
      at += context.measureText(text).width;
    }
    context.canvas.toBlob((blob) =>
      download(blob, `${moment.clip.name}-frame-${moment.frame}.png`),
    );
  }

  Object.assign(salfuse, { caption, savePicture });
}
