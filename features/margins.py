"""Margins around areas, for dwell: gaze that only just misses an area counts for the nearest one.

This is the limited-radius Voronoi method of Hessels, Kemner, van den Boomen and Hooge (2016), with
distances taken from outlines in place of centres.

The numbers of a `WIDENED` shape are the picture's size in degrees, and then blocks: a margin, a
count of corners, and the corners. The first block is the shape. The others are its neighbours.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from salfuse._utils.compiled import compiled
from salfuse.features.outlines import WIDENED, Outlines, runs

FACE_MARGIN_DEG = 1.0
"""Of detected faces, and not of their eyes and mouths, unless the study sets another."""


class Layer(NamedTuple):
    """One area's outlines, and the set that each frame has."""

    outlines: Outlines
    sets: np.ndarray


def with_margins(
    layers: Sequence[Layer], margins_deg: Sequence[float], size_deg: tuple[float, float]
) -> list[Layer]:
    """Widen each layer by its margin. Shapes keep their order, and masks stay as they are.

    A margin stops where another shape, or its margin, is nearer. Shapes that lie on one another,
    such as eyes and their face, leave each other alone.

    >>> from salfuse.features.outlines import box_outlines
    >>> boxes = [np.array([[x, 0.4, 0.2, 0.2]]) for x in (0.2, 0.5)]
    >>> layers = [Layer(box_outlines([box]), np.array([0])) for box in boxes]
    >>> left, _ = with_margins(layers, [1, 1], (10, 10))
    >>> left.outlines.inside(0, [0.05, 0.15, 0.44, 0.46], 0.5).tolist()
    [False, True, True, False]
    """
    if not any(margins_deg):
        return list(layers)
    changes = np.diff([layer.sets for layer in layers], prepend=-1).any(axis=0)
    sets, count = np.cumsum(changes) - 1, changes.sum()
    taken = [layer.outlines.take(layer.sets[changes]) for layer in layers]
    sizes = [len(each.kinds) for each in taken]
    frame = np.concatenate([np.arange(count).repeat(np.diff(each.sets)) for each in taken])
    bounds = np.concatenate([each.bounds for each in taken])
    starts, corners = zip(*(each.corners() for each in taken), strict=True)
    counts = np.concatenate(list(map(np.diff, starts)))
    margins = np.repeat(margins_deg, sizes) * (counts > 0)
    wider = (bounds + margins[:, None] / np.tile(size_deg, 2) * (-1, -1, 1, 1)).astype(np.float32)

    # One pool has every block, and then the picture's size and the numbers of shapes that stay.
    heads = np.column_stack([margins, counts])
    blocks = np.insert(np.concatenate(corners), np.cumsum(counts) - counts, heads, axis=0).ravel()
    pool = np.concatenate([blocks, size_deg, *(each.numbers for each in taken)])
    stops = 2 * np.cumsum(counts + 1)
    lengths = np.concatenate([np.diff(each.starts) for each in taken])
    old_stops, widens = len(blocks) + 2 + np.cumsum(lengths), margins > 0
    order = np.flatnonzero(counts)[np.argsort(frame[counts > 0], kind="stable")]
    shape, source = _blocks(order, frame, bounds, wider, widens).T
    owner = np.append(np.arange(len(frame)), shape)
    first = np.append(
        np.where(widens, len(blocks), old_stops - lengths), (stops - 2 * counts - 2)[source]
    )
    stop = np.append(np.where(widens, len(blocks) + 2, old_stops), stops[source])
    by_owner = np.argsort(owner, kind="stable")
    numbers = pool[runs(first[by_owner], stop[by_owner])[1]]
    ends = np.append(0, np.cumsum(np.bincount(owner, stop - first)).astype(np.int64))
    kinds = np.where(widens, WIDENED, np.concatenate([each.kinds for each in taken]))
    together = Outlines(
        np.append(0, np.cumsum(sizes)), kinds.astype(np.uint8), wider, ends, numbers
    )
    return [
        Layer(together.between(index, index + 1)._replace(sets=each.sets), sets)
        for index, each in enumerate(taken)
    ]


@compiled
def _blocks(
    order: np.ndarray, frame: np.ndarray, bounds: np.ndarray, wider: np.ndarray, widens: np.ndarray
) -> np.ndarray:
    """Return rows of a shape and a block of it: its own, and then those that its margin may meet.

    `order` sorts the shapes by `frame`.
    """
    found, first = [(0, 0)], 0
    for place, shape in enumerate(order):
        first = first if frame[order[first]] == frame[shape] else place
        if not widens[shape]:
            continue
        found.append((shape, shape))
        for other in order[first:]:
            if frame[other] != frame[shape]:
                break
            a, b = wider[shape], wider[other]
            meets = a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]
            if meets and not _nested(bounds[shape], bounds[other]):
                found.append((shape, other))
    return np.array(found)[1:]


@compiled
def _nested(a: np.ndarray, b: np.ndarray) -> bool:
    """Whether most of the smaller of two bounds lies within the other."""
    across, down = min(a[2], b[2]) - max(a[0], b[0]), min(a[3], b[3]) - max(a[1], b[1])
    smaller = min((a[2] - a[0]) * (a[3] - a[1]), (b[2] - b[0]) * (b[3] - b[1]))
    return across >= 0 and down >= 0 and across * down >= 0.5 * smaller
