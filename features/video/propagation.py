"""Maps for every frame from maps of a few stills, carried along the motion between them."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import cv2
import numpy as np

from salfuse.features.video.flow import positions, sampled
from salfuse.features.video.footage import Footage

Look = Callable[[np.ndarray], np.ndarray]
"""From RGB stills to a map of any size for each."""
_BATCH = 8
"""The stills that a network is shown at once."""
_ALWAYS = 4
"""A costly look is taken at every so many stills, whatever they show."""
_MISMATCH, _NOVELTY = 0.45, 1.5
"""In standard deviations of a still's grey levels; see `_differs`."""


def carried(footage: Footage, look: Look) -> np.ndarray:
    """Look at every still, and blend each frame's two neighbours in its shot."""
    values = np.zeros((len(footage.frames), *footage.shape), np.float32)
    stills = [at for shot in footage.shots for at in footage.stills(shot)]
    _in_batches(lambda batch: _look_at(footage, look, batch, values), stills)
    between_stills(footage, values, stills)
    return values


def carried_sparingly(footage: Footage, look: Look) -> np.ndarray:
    """As `carried`, with only the stills that `look_sparingly` chooses."""
    values = np.zeros((len(footage.frames), *footage.shape), np.float32)
    seen = look_sparingly(footage, lambda batch: _look_at(footage, look, batch, values), values)
    between_stills(footage, values, seen)
    return values


def look_sparingly(
    footage: Footage, look_at: Callable[[list[int]], None], values: np.ndarray
) -> list[int]:
    """Look at a still a second, then halfway between those wherever the flow cannot fill in.

    `look_at` puts the maps of a batch of positions into `values`. Returns all that it was given.
    """
    numbers, step = footage.still_numbers, _ALWAYS
    stills = [(shot, at) for shot in footage.shots for at in footage.stills(shot)]
    seen = [at for shot, at in stills if at == shot.start or numbers[at] % step == 0]
    _in_batches(look_at, seen)
    while step := step // 2:
        new = [
            at
            for shot, at in stills
            if numbers[at] % (2 * step) == step and at != shot.start
            if _differs(footage, values, at, [each for each in seen if each in shot])
        ]
        _in_batches(look_at, new)
        seen = sorted([*seen, *new])
    return seen


def between_stills(footage: Footage, values: np.ndarray, seen: Sequence[int]) -> None:
    """Fill in the maps between the ascending positions `seen`, which include each shot's first."""
    for shot in footage.shots:
        stills = [at for at in seen if at in shot]
        for before, after in pairwise(stills):
            progress = np.linspace(0, 1, after - before + 1, dtype=np.float32)[:, None, None]
            forward = _along(footage, values[before], before, after)
            backward = _along(footage, values[after], after, before)[::-1]
            values[before : after + 1] = (1 - progress) * forward + progress * backward
        last = stills[-1]
        values[last : shot.stop] = _along(footage, values[last], last, shot.stop - 1)


def _in_batches(look_at: Callable[[list[int]], None], stills: list[int]) -> None:
    for first in range(0, len(stills), _BATCH):
        look_at(stills[first : first + _BATCH])


def _look_at(footage: Footage, look: Look, batch: list[int], values: np.ndarray) -> None:
    """Half are shown mirrored, so that blending averages out some of a network's errors."""
    numbers = footage.still_numbers
    mirrored = (numbers + numbers // _ALWAYS) % 2
    ways = [-1 if mirrored[at] else 1 for at in batch]
    pictures = [footage.picture(at)[:, ::way] for at, way in zip(batch, ways, strict=True)]
    for at, way, seen in zip(batch, ways, look(np.array(pictures)), strict=True):
        values[at] = on_grid(seen, footage.shape)[:, ::way]


def _differs(footage: Footage, values: np.ndarray, at: int, seen: list[int]) -> bool:
    """Whether a still is unlike its neighbours among `seen`, once the flow has moved them onto it.

    It is if they miss it where their maps are high, or if it shows something that neither has.
    """

    def gray(position: int) -> np.ndarray:
        return on_grid(footage.gray[position].astype(np.float32), footage.shape)

    following, here, errors, mismatches = int(np.searchsorted(seen, at)), gray(at), [], []
    for origin in seen[following - 1 : following + 1]:
        moved = _along(footage, np.dstack([gray(origin), values[origin]]), origin, at)[-1]
        errors.append(np.abs(moved[..., 0] - here))
        mismatches.append(np.average(errors[-1], weights=moved[..., 1] + 1e-30))
    novelty = cv2.blur(np.min(errors, axis=0), (3, 3)).max()
    return max(np.mean(mismatches) / _MISMATCH, novelty / _NOVELTY) > max(here.std(), 1)


def on_grid(values: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    method = cv2.INTER_AREA if values.shape[1] > shape[1] else cv2.INTER_LINEAR
    return cv2.resize(values, shape[::-1], interpolation=method)


def _along(footage: Footage, values: np.ndarray, origin: int, target: int) -> np.ndarray:
    """Move a map with the flow, forwards or backwards; return it at each frame from `origin`."""
    way = 1 if target >= origin else -1
    cells = positions(footage.shape)
    offsets, moved = np.zeros_like(cells), [values]
    for position in range(origin + way, target + way, way):
        step = way * footage.flow.total[position + (way < 0)]
        # Offsets are chained, not maps, which would blur a little more with each step.
        offsets = step + sampled(offsets, cells + step)
        moved.append(sampled(values, cells + offsets))
    return np.array(moved)
