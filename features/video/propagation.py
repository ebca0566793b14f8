"""Maps for every frame from maps of a few stills, carried along the motion between them."""

from collections.abc import Callable
from itertools import pairwise

import cv2
import numpy as np

from salfuse.features.video.flow import positions, sampled
from salfuse.features.video.footage import Footage

Look = Callable[[np.ndarray], np.ndarray]
"""From RGB stills to a map of any size for each, which may have channels."""
Stills = dict[int, np.ndarray]
"""Maps on the grid, by position."""
_BATCH = 8
"""The stills that a network is shown at once."""
_ALWAYS = 4
"""A costly look is taken at every so many stills, whatever they show."""
_MISMATCH, _NOVELTY = 0.45, 1.5
"""In standard deviations of a still's grey levels; see `_differs`."""


def carried(footage: Footage, look: Look) -> np.ndarray:
    """Look at every still, and blend each frame's two neighbours in its shot."""
    stills = [at for shot in footage.shots for at in footage.stills(shot)]
    return between_stills(footage, _look_at(footage, look, stills))


def carried_sparingly(footage: Footage, look: Look) -> np.ndarray:
    """As `carried`, with only the stills that `look_sparingly` chooses."""
    return between_stills(footage, look_sparingly(footage, look))


def look_sparingly(footage: Footage, look: Look) -> Stills:
    """Look at a still a second, then halfway between those wherever the flow cannot fill in."""
    numbers, step = footage.still_numbers, _ALWAYS
    stills = [(shot, at) for shot in footage.shots for at in footage.stills(shot)]
    always = [at for shot, at in stills if at == shot.start or numbers[at] % step == 0]
    seen = _look_at(footage, look, always)
    while step := step // 2:
        new = [
            at
            for shot, at in stills
            if numbers[at] % (2 * step) == step and at != shot.start
            if _differs(footage, seen, at, shot)
        ]
        seen |= _look_at(footage, look, new)
    return seen


def between_stills(footage: Footage, seen: Stills) -> np.ndarray:
    """Return every frame's map from those `seen`, which include each shot's first."""
    values = np.zeros((len(footage.frames), *footage.shape), np.float32)
    for shot in footage.shots:
        stills = sorted(at for at in seen if at in shot)
        for before, after in pairwise(stills):
            progress = np.linspace(0, 1, after - before + 1, dtype=np.float32)[:, None, None]
            forward = _along(footage, seen[before], before, after)
            backward = _along(footage, seen[after], after, before)[::-1]
            values[before : after + 1] = (1 - progress) * forward + progress * backward
        last = stills[-1]
        values[last : shot.stop] = _along(footage, seen[last], last, shot.stop - 1)
    return values


def _look_at(footage: Footage, look: Look, stills: list[int]) -> Stills:
    """Half are shown mirrored, so that blending averages out some of a network's errors."""
    numbers, seen = footage.still_numbers, {}
    ways = np.where((numbers + numbers // _ALWAYS) % 2, -1, 1)
    for first in range(0, len(stills), _BATCH):
        batch = stills[first : first + _BATCH]
        pictures = np.array([footage.picture(at)[:, :: ways[at]] for at in batch])
        for at, found in zip(batch, look(pictures), strict=True):
            seen[at] = on_grid(found, footage.shape)[:, :: ways[at]].astype(np.float32)
    return seen


def _differs(footage: Footage, seen: Stills, at: int, shot: range) -> bool:
    """Whether a still is unlike its neighbours among `seen`, once the flow has moved them onto it.

    It is if they miss it where their maps are high, or if it shows something that neither has.
    """

    def gray(position: int) -> np.ndarray:
        return on_grid(footage.gray[position].astype(np.float32), footage.shape)

    known = sorted(each for each in seen if each in shot)
    following, here, errors, mismatches = int(np.searchsorted(known, at)), gray(at), [], []
    for origin in known[following - 1 : following + 1]:
        highest = np.atleast_3d(seen[origin]).max(axis=2)
        moved = sampled(np.dstack([gray(origin), highest]), _origins(footage, origin, at)[-1])
        errors.append(np.abs(moved[..., 0] - here))
        mismatches.append(np.average(errors[-1], weights=moved[..., 1] + 1e-30))
    novelty = cv2.blur(np.min(errors, axis=0), (3, 3)).max()
    return max(np.mean(mismatches) / _MISMATCH, novelty / _NOVELTY) > max(here.std(), 1)


def on_grid(values: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    method = cv2.INTER_AREA if values.shape[1] > shape[1] else cv2.INTER_LINEAR
    return cv2.resize(values, shape[::-1], interpolation=method)


def _along(footage: Footage, values: np.ndarray, origin: int, target: int) -> np.ndarray:
    """Move a map with the flow, forwards or backwards; return it at each frame from `origin`."""
    return np.array([values, *(sampled(values, at) for at in _origins(footage, origin, target))])


def _origins(footage: Footage, origin: int, target: int) -> list[np.ndarray]:
    """Return where each cell was at `origin`, for each further frame up to `target`."""
    way = 1 if target >= origin else -1
    cells = positions(footage.shape)
    offsets, places = np.zeros_like(cells), []
    for position in range(origin + way, target + way, way):
        step = way * footage.flow.total[position + (way < 0)]
        # Offsets are chained, not maps, which would blur a little more with each step.
        offsets = step + sampled(offsets, cells + step)
        places.append(cells + offsets)
    return places
