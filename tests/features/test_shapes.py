"""Ellipses, polygons and turned boxes, against matplotlib's own test of a point."""

import numpy as np
import pytest
from matplotlib.patches import Ellipse, Rectangle
from matplotlib.path import Path

from salfuse.features.margins import Layer, with_margins
from salfuse.features.outlines import (
    box_outlines,
    boxes,
    ellipses,
    gather,
    mask_outlines,
    polygons,
    traced,
)

SIZE = np.array([320, 180])
FIRST = np.array([0])


def _drawn(outlines, points):
    return sum(Path(each).contains_points(points) for each in outlines.polygons(0)) % 2 == 1


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("make", [boxes, ellipses])
def test_shapes_turn_clockwise_in_pixels(make, seed):
    rng = np.random.default_rng(seed)
    corner, size, angle = rng.uniform(40, 90, 2), rng.uniform(30, 120, 2), rng.uniform(-180, 180)
    patch = Rectangle(corner, *size, angle=angle, rotation_point="center")
    if make is ellipses:
        patch = Ellipse(corner + size / 2, *size, angle=angle)
    points = rng.random((4000, 2))
    unit = patch.get_patch_transform().inverted().transform(points * SIZE)
    expected = np.hypot(*unit.T) < 1 if make is ellipses else (abs(unit - 0.5) < 0.5).all(axis=1)
    rects = np.append(corner / SIZE, size / SIZE)[None]
    outlines = gather(1, [(FIRST, make(rects, angle, 320 / 180))])
    assert expected.any()
    assert (outlines.inside(0, *points.T) == expected).all()
    assert (_drawn(outlines, points) != expected).mean() < 0.002


@pytest.mark.parametrize("seed", range(5))
def test_a_polygon_may_be_concave_and_cross_itself(seed):
    rng = np.random.default_rng(seed)
    corners, points = rng.random((7, 2)), rng.random((2000, 2))
    outlines = gather(1, [(FIRST, polygons(corners[None]))])
    assert (outlines.inside(0, *points.T) == Path(corners).contains_points(points)).all()


def test_a_square_polygon_has_the_edges_of_a_box():
    square = np.array([[[0.1, 0.1], [0.3, 0.1], [0.3, 0.3], [0.1, 0.3]]])
    x, y = np.meshgrid([0.1, 0.2, 0.3], [0.1, 0.2, 0.3])
    assert (gather(1, [(FIRST, polygons(square))]).inside(0, x, y) == (x < 0.3) & (y < 0.3)).all()


def _random_boxes(rng, count):
    """Boxes that do not overlap, one in each of some cells of a grid."""
    cells = np.column_stack(np.divmod(rng.permutation(16)[:count], 4)) / 4
    return np.hstack([cells + rng.uniform(0, 0.1, (count, 2)), rng.uniform(0.03, 0.14, (count, 2))])


@pytest.mark.parametrize("seed", range(5))
def test_a_margin_gives_each_point_to_the_nearest_area_that_reaches_it(seed):
    rng, size_deg, margins_deg = np.random.default_rng(seed), (30, 20), np.array([2, 2, 0, 3.5])
    by_frame = [_random_boxes(rng, 8).reshape(4, 2, 4) for _ in range(3)]
    layers = [Layer(box_outlines([f[area] for f in by_frame]), np.arange(3)) for area in range(4)]
    widened, points = with_margins(layers, margins_deg, size_deg), rng.random((3000, 2))
    for frame, rects in enumerate(by_frame):
        low, size = rects[..., None, :2], rects[..., None, 2:]
        steps = np.maximum(np.maximum(low - points, points - low - size), 0) * size_deg
        distances = np.linalg.norm(steps, axis=-1).min(axis=1)
        reached = np.where(distances <= margins_deg[:, None], distances, np.inf)
        for area, (outlines, sets) in enumerate(widened):
            expected = np.isfinite(reached[area]) & (reached.argmin(axis=0) == area)
            assert (outlines.inside(sets[frame], *points.T) == expected).all()


def test_margins_follow_ellipses_and_polygons_and_leave_nested_areas_alone():
    square = polygons(np.array([[[0.4, 0.4], [0.6, 0.4], [0.6, 0.6], [0.4, 0.6]]]))
    circle = ellipses(np.array([[0.45, 0.45, 0.1, 0.1]]))
    layers = [Layer(gather(1, [(FIRST, shapes)]), FIRST) for shapes in (square, circle)]
    (outer, _), (inner, _) = with_margins(layers, [1, 1], (10, 10))
    points = np.random.default_rng(0).random((4000, 2))
    expected = np.hypot(*np.maximum(abs(points - 0.5) - 0.1, 0).T) < 0.1
    assert (outer.inside(0, *points.T) == expected).all()
    assert (_drawn(outer, points) != expected).mean() < 0.005
    assert (inner.inside(0, *points.T) != (np.hypot(*(points - 0.5).T) < 0.15)).mean() < 0.001


def test_kinds_are_dealt_out_to_their_sets():
    rects = np.array([[0, 0, 0.5, 0.5], [2, 2, 1, 1], [0.5, 0.5, 0.5, 0.5]])
    triangle = polygons(np.array([[[0.5, 0], [1, 0], [1, 0.5]]]))
    outlines = gather(4, [(np.array([2, 1, 0]), ellipses(rects)), (FIRST, triangle)])
    assert outlines.showing.tolist() == [True, False, True, False]
    x, y = [0.25, 0.75, 0.9], [0.25, 0.75, 0.1]
    assert outlines.inside(0, x, y).tolist() == [False, True, True]
    assert outlines.between(2, 4).inside(0, x, y).tolist() == [True, False, False]
    assert not gather(1, []).showing.any()


def test_a_mask_is_drawn_with_its_holes():
    mask = np.zeros((10, 20))
    mask[2:8, 4:16], mask[4:6, 8:12] = 1, 0
    outlines = mask_outlines([traced(mask)], np.array([True]), np.array([0.0, 0, 1, 1]))
    points = np.random.default_rng(0).random((4000, 2))
    assert len(outlines.polygons(0)) == 2
    assert (_drawn(outlines, points) != outlines.inside(0, *points.T)).mean() < 0.01
