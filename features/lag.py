"""The eye's lag: gaze goes where things were a moment ago."""

from dataclasses import dataclass

import numpy as np

from features.extractor import Extractor, Maps
from features.footage import Footage

_LAG_MS = 200
"""About the latency of a saccade."""
_FORGOTTEN_MS = 4 * _LAG_MS


@dataclass(frozen=True)
class Lagged:
    """Another map's exponentially fading average over the past of its shot."""

    current: Extractor

    @property
    def key(self) -> str | None:
        return self.current.key and f"lagged 1 {self.current.key}"

    def __call__(self, footage: Footage) -> Maps:
        current = self.current(footage)
        values, times_ms = current.values[current.rows(footage.frames)], footage.times_ms
        last_seen_ms = np.maximum.accumulate(np.where(values.any(axis=(1, 2)), times_ms, -np.inf))
        kept = np.exp(-np.diff(times_ms, prepend=0) / _LAG_MS).astype(np.float32)
        # A trace that has all but faded would be scaled back up to a whole density.
        kept[times_ms - last_seen_ms > _FORGOTTEN_MS] = 0
        for shot in footage.shots:
            for position in shot[1:]:
                values[position] += kept[position] * (values[position - 1] - values[position])
        return Maps(footage.frames, values)
