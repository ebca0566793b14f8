// The present frame as a picture, with a line that says what it shows.
{
  const { element, download, grouping, drawMoment, editor } = salfuse;
  const [SIDE, CAPTION, SHARPNESS, INK] = [1000, 30, 2, "#1c2430"];

  const caption = ({ clip, frame }) =>
    `${(clip.edgesMs[frame] / 1000).toFixed(3)} s · frame ${frame}`;

  function paint(study, moment, width, height) {
    const [across, down] = [width, height + CAPTION].map((side) => Math.round(side * SHARPNESS));
    const context = element("canvas", { width: across, height: down }).getContext("2d");
    context.scale(SHARPNESS, SHARPNESS);
    context.fillStyle = "#fff";
    context.fillRect(0, 0, across, down);
    return { context, ...drawMoment(context, width, height, study, moment, editor) };
  }

  /** @param {Moment} moment */
  function savePicture(study, moment, overlay) {
    const { context, used } = paint(study, moment, ...paint(study, moment, SIDE, SIDE).used);
    const { names, colour } = grouping(study, moment.clip);
    const words = [
      [`${[moment.clip.name, caption(moment), overlay].filter(Boolean).join(" · ")}  `, INK],
      ...names.flatMap((name, n) => [
        ["  ● ", colour(n)],
        [name, INK],
      ]),
    ];
    context.font = "14px system-ui, sans-serif";
    const needed = context.measureText(words.map(([text]) => text).join("")).width;
    context.font = `${14 * Math.min(1, (used[0] - 16) / needed)}px system-ui, sans-serif`;
    let left = 8;
    for (const [text, ink] of words) {
      context.fillStyle = ink;
      context.fillText(text, left, used[1] + 20);
      left += context.measureText(text).width;
    }
    context.canvas.toBlob((blob) =>
      download(blob, `${moment.clip.name}-frame-${moment.frame}.png`),
    );
  }

  Object.assign(salfuse, { caption, savePicture });
}
