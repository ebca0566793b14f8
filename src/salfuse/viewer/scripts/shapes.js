// The geometry of a box, an ellipse or a polygon, given as a row of the areas table.
{
  const { range, clamp } = salfuse;
  const LEAST_PX = 2;

  /** Turn a point clockwise about the middle of a box or ellipse. */
  function turned(row, /** @type {number[]} */ [x, y], sign = 1) {
    const angle = (sign * (row.angle_deg ?? 0) * Math.PI) / 180;
    const [left, top] = [row.x + row.width / 2, row.y + row.height / 2];
    const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
    return [left + (x - left) * cos - (y - top) * sin, top + (x - left) * sin + (y - top) * cos];
  }

  /** The points that resize a shape. */
  function cornersOf(row) {
    const { x, y, width, height } = row;
    return (
      row.points ??
      [
        [x, y],
        [x + width, y],
        [x + width, y + height],
        [x, y + height],
      ].map((point) => turned(row, point))
    );
  }

  function outlineOf(row) {
    if (row.shape !== "ellipse") return cornersOf(row);
    const angles = range(64).map((n) => (n * Math.PI) / 32);
    return angles.map((a) =>
      turned(row, [
        row.x + (row.width * (1 + Math.cos(a))) / 2,
        row.y + (row.height * (1 + Math.sin(a))) / 2,
      ]),
    );
  }

  function spanning(shape, a, b) {
    const [width, height] = [0, 1].map((axis) => Math.max(Math.abs(a[axis] - b[axis]), LEAST_PX));
    return { ...shape, x: Math.min(a[0], b[0]), y: Math.min(a[1], b[1]), width, height };
  }

  /** Move a shape, but not its middle off the picture: the study would refuse it. */
  function moved(shape, way, picture) {
    const [dx, dy] = way.map((wanted, axis) => {
      const places = cornersOf(shape).map((point) => point[axis]);
      const middle = (Math.min(...places) + Math.max(...places)) / 2 - picture[axis];
      return clamp(wanted, Math.min(-middle, 0), Math.max(picture[2 + axis] - middle, 0));
    });
    return shape.points
      ? { ...shape, points: shape.points.map(([x, y]) => [x + dx, y + dy]) }
      : { ...shape, x: shape.x + dx, y: shape.y + dy };
  }

  function withCorner(shape, corner, point) {
    if (shape.points) return { ...shape, points: shape.points.with(corner, point) };
    const opposite = cornersOf(shape)[(corner + 2) % 4];
    const pivot = { ...spanning(shape, opposite, point), angle_deg: shape.angle_deg };
    return spanning(shape, turned(pivot, opposite, -1), turned(pivot, point, -1));
  }

  function grown(shape, way) {
    if (!shape.points)
      return spanning(
        shape,
        [shape.x, shape.y],
        [shape.x + shape.width + way[0], shape.y + shape.height + way[1]],
      );
    const [first] = shape.points;
    return {
      ...shape,
      points: shape.points.map((point) =>
        point.map((at, axis) => first[axis] + (at - first[axis]) * (1 + way[axis] / 100)),
      ),
    };
  }

  Object.assign(salfuse, { cornersOf, outlineOf, spanning, moved, withCorner, grown });
}
