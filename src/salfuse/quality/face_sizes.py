"""Whether faces are large enough for a study's tracking to tell their eyes from their mouths."""

from functools import partial
from typing import NamedTuple

import numpy as np

from salfuse._utils.workers import Workers
from salfuse.features.people.parts import eyes_to_mouth
from salfuse.maps.by_chunk import by_chunk
from salfuse.maps.catalogue import FACE_PARTS
from salfuse.maps.plan import Plan
from salfuse.maps.stack import Chunk, Stack
from salfuse.quality.clip_gaze import ClipGaze
from salfuse.quality.gaze_core import GazeCores
from salfuse.study.dataset import Dataset

LEAST_ERROR_DEG = 0.5
"""An error that all observers share cannot be seen in their gaze, so none is taken for less."""
_MOST_CLIPS = 12


class FaceSizes(NamedTuple):
    """A face is too small if an error can carry gaze half the way from its eyes to its mouth."""

    error_deg: float
    largest_too_small: float
    """This and the next are shares of the time with a face."""
    any_too_small: float


def face_sizes(study: Dataset, plan: Plan, workers: Workers) -> FaceSizes | None:
    """Return None unless `eyes` and `mouth` are among the maps, and show at some time."""
    if not set(FACE_PARTS) <= set(plan.all_chunks[0].extractors) - plan.own:
        return None
    sizes_deg = {clip.name: (clip.width_deg, clip.height_deg) for clip in study.clips}
    found = by_chunk(
        "Sizes of faces",
        plan.chunks,
        workers,
        lambda chunk: partial(_extremes_deg, chunk, sizes_deg[chunk.source.name]),
        cached=True,
    )
    extremes = np.concatenate([found[clip.name] for clip in study.clips])
    frame_ms = np.concatenate([np.diff(c.times_ms, append=c.duration_ms) for c in study.clips])
    if not (shown := np.isfinite(extremes[:, 0])).any():
        return None
    error_deg = max(_error_deg(study), LEAST_ERROR_DEG)
    return FaceSizes(error_deg, *np.average(extremes[shown] < 2 * error_deg, 0, frame_ms[shown]))


def _extremes_deg(chunk: Chunk, size_deg: tuple[float, float]) -> np.ndarray:
    """Return each frame's longest and shortest way from eyes to mouth; NaN without a face."""
    stack = Stack(chunk.only(FACE_PARTS))
    frames = np.arange(chunk.start, chunk.stop)
    ways = eyes_to_mouth(stack.maps_of("eyes"), stack.maps_of("mouth"), frames, size_deg)
    return np.column_stack([end.reduce(ways, 1, initial=np.nan) for end in (np.fmax, np.fmin)])


def _error_deg(study: Dataset) -> float:
    """Return offset and scatter together, in the median observer of some clips; 0 if unknown."""
    observers, clips, rows = study.observer_of_viewing, [], study.viewings.index.to_numpy()
    for clip in study.clips[:: -(-len(study.clips) // _MOST_CLIPS)]:
        gaze = study.gaze[clip.name]
        clips.append(ClipGaze.of(clip, gaze, np.unique(gaze.viewing), rows, observers))
    cores = GazeCores(clips, observers, np.zeros(len(rows)), study.settings.analysis.seed)
    squares = (np.square(cores.offsets) + cores.fit().variances).mean(axis=1)[cores.known()]
    return float(np.sqrt(np.median(squares))) if len(squares) else 0.0
