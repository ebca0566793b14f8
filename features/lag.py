"""The eye's lag: gaze goes where things were a moment ago."""

from dataclasses import dataclass

import numpy as np

from salfuse.features.extractor import Extractor, Maps
from salfuse.features.video.footage import Footage

_LAG_MS = 200
"""About the latency of a saccade."""
_FORGOTTEN_MS = 4 * _LAG_MS


@dataclass(frozen=True)
class Lagged:
    """Another map's exponentially fading average over the past of its shot."""

    current: Extractor

    @property
    def key(self) -> str | None:
        return self.current.key and f"lagged 2 {self.current.key}"

    def __call__(self, footage: Footage) -> Maps:
        current = self.current(footage)
        if footage.source.is_still:
            return current
        values = current.values[current.rows(footage.frames)]
        return Maps(footage.frames, faded(footage, values, _LAG_MS, _FORGOTTEN_MS))


def faded(footage: Footage, values: np.ndarray, lag_ms: float, forgotten_ms: float) -> np.ndarray:
    """Average each frame's map, in place, with those before it in its shot.

    A trace ends `forgotten_ms` after the last map, or it would be scaled up to a whole density.
    """
    times_ms, ends_ms = footage.times_ms, footage.ends_ms
    # A frame that stays for long must not keep the past alive for all that time.
    steps_ms = np.maximum(np.diff(times_ms, prepend=times_ms[0]), ends_ms - times_ms)
    kept = np.exp(-steps_ms / lag_ms).astype(np.float32)
    last_seen_ms = np.maximum.accumulate(np.where(values.any(axis=(1, 2)), ends_ms, -np.inf))
    kept[ends_ms - last_seen_ms > forgotten_ms] = 0
    for shot in footage.shots:
        for position in shot[1:]:
            values[position] += kept[position] * (values[position - 1] - values[position])
    return values
