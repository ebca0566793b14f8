"""Finding hard cuts between shots."""

import cv2
import numpy as np

_LEAST_CHANGE = 8.0
"""Mean change in grey level, of 255."""
_SUDDENNESS = 2.0
_NEIGHBOURS = 3
_SAME_PICTURE = 0.8


class CutFinder:
    """Watches grey frames go by.

    A cut is a change of the coarse picture that is large, and much larger than those of the frames
    around it, which rules out fast motion and flashes. The two pictures must also correlate
    poorly, which rules out changes of light. Dissolves are not cuts.
    """

    def __init__(self) -> None:
        self._previous: np.ndarray | None = None
        self._changes: list[float] = []
        self._candidates: list[int] = []

    def add(self, gray: np.ndarray) -> bool:
        """Take the next frame; return whether it opens a shot, as far as can be told yet."""
        size = (max(1, gray.shape[1] // 4), max(1, gray.shape[0] // 4))
        after = cv2.resize(gray, size, interpolation=cv2.INTER_AREA)
        before, self._previous = after if self._previous is None else self._previous, after
        change = cv2.norm(before, after, cv2.NORM_L1) / after.size
        sudden = change > max(_LEAST_CHANGE, _SUDDENNESS * max(self._changes[-_NEIGHBOURS:] or [0]))
        self._changes.append(change)
        if not sudden or _alike(before, after):
            return False
        self._candidates.append(len(self._changes) - 1)
        return True

    def cuts(self) -> np.ndarray:
        """Return whether each frame so far opens a shot."""
        found = np.zeros(len(self._changes), bool)
        for at in self._candidates:
            following = self._changes[at + 1 : at + 1 + _NEIGHBOURS]
            found[at] = self._changes[at] > _SUDDENNESS * max(following or [0])
        return found


def _alike(before: np.ndarray, after: np.ndarray) -> bool:
    one, other = (frame.ravel() - frame.mean() for frame in (before, after))
    return bool(one @ other > _SAME_PICTURE * np.linalg.norm(one) * np.linalg.norm(other))
