"""Scoring gaze against a reference as a function of spatial shift and of time lag."""

from dataclasses import dataclass

import numpy as np

from fusion.grid import Points
from salfuse.dataset import Clip, Gaze
from salfuse.maps.stack import Part, Stack

FEATURES = ("static", "dynamic", "face")
SHIFTS_DEG = np.arange(-20, 21) / 2
LAGS_MS = np.arange(-40, 41) * 50.0
_STEP_MS = 100
_MAX_MOMENTS = 150
_MIN_OTHERS = 3


@dataclass(frozen=True, eq=False)
class Profile:
    """Sums of a standardised map at gaze points; divided by their counts they are NSS."""

    by_shift: np.ndarray
    """(down, right): with gaze taken to lie so far from where it belongs."""
    points: int
    by_lag: np.ndarray
    """With gaze taken to come so long after its frame."""
    lag_points: np.ndarray

    def __add__(self, other: "Profile") -> "Profile":
        return Profile(
            self.by_shift + other.by_shift,
            self.points + other.points,
            self.by_lag + other.by_lag,
            self.lag_points + other.lag_points,
        )

    @property
    def shift_nss(self) -> np.ndarray:
        return self.by_shift / max(self.points, 1)

    @property
    def lag_nss(self) -> np.ndarray:
        """NaN at lags that leave little of the gaze within its clip."""
        enough = self.lag_points > 0.4 * self.points
        return np.where(enough, self.by_lag / np.maximum(self.lag_points, 1), np.nan)


def part_profiles(part: Part, clip: Clip, gaze: Gaze) -> dict[tuple[str, int], Profile]:
    """Score each viewing against the `video` and the `others`, at some frames of the part."""
    times_ms = clip.times_ms[part.start : part.stop]
    count = int(np.clip(np.ptp(times_ms) / _STEP_MS + 1, 1, _MAX_MOMENTS))
    frames = part.start + np.unique(np.linspace(0, part.frames - 1, count).astype(int))
    grid = part.grid
    video = _video_maps(part, frames) if clip.video else None
    cells = grid.cells(gaze.x, gaze.y)
    sampled = np.isin(gaze.frame, frames) & (cells >= 0)

    def looked_at(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        points = Points.of(np.searchsorted(frames, gaze.frame[rows]), cells[rows], len(frames))
        return grid.densities(points) * points.counts[:, None].astype(np.float32), points.counts

    everybody, present = looked_at(sampled)
    profiles = {}
    for viewing in np.unique(gaze.viewing[sampled]).tolist():
        own, own_count = looked_at(sampled & (gaze.viewing == viewing))
        track = np.full((clip.frames + 1, 2), np.nan)  # the last row stands for other times
        mine = gaze.take(gaze.viewing == viewing)
        track[mine.frame] = np.column_stack([mine.x, mine.y])
        if video is not None:
            profiles["video", viewing] = _profile(video, frames, track, clip)
        if (usable := present - own_count >= _MIN_OTHERS).any():
            others = grid.unflatten(_standardised((everybody - own)[usable]))
            profiles["others", viewing] = _profile(others, frames[usable], track, clip)
    return profiles


def _standardised(maps: np.ndarray) -> np.ndarray:
    spread = maps.std(axis=-1, keepdims=True)
    return (maps - maps.mean(axis=-1, keepdims=True)) / np.where(spread > 1e-9, spread, np.inf)


def _video_maps(part: Part, frames: np.ndarray) -> np.ndarray:
    stack, grid = Stack(part), part.grid
    maps = np.concatenate([stack.batch(row, row + 1).maps for row in frames - part.start])
    scores = _standardised(grid.blur(maps[:, : len(FEATURES)].copy()))
    return grid.unflatten(_standardised(scores.sum(axis=1)))


def _profile(maps: np.ndarray, frames: np.ndarray, track: np.ndarray, clip: Clip) -> Profile:
    # Beyond the picture, gaze scores 0: the mean of a standardised map.
    padded = np.pad(maps, ((0, 0), (0, 1), (0, 1)))

    def cells(fractions: np.ndarray, axis: int) -> np.ndarray:
        inside = (fractions >= 0) & (fractions < 1)
        return np.where(inside, fractions * maps.shape[axis], -1).astype(int)

    seen = np.flatnonzero(np.isfinite(track[frames, 0]))
    x, y = track[frames[seen]].T
    rows = cells(y[:, None] - SHIFTS_DEG / clip.height_deg, 1)
    columns = cells(x[:, None] - SHIFTS_DEG / clip.width_deg, 2)
    by_shift = padded[seen[:, None, None], rows[:, :, None], columns[:, None, :]].sum(axis=0)

    edges_ms = np.append(clip.times_ms, clip.duration_ms)
    middles_ms = (edges_ms[frames] + edges_ms[frames + 1]) / 2
    later = track[np.searchsorted(edges_ms, middles_ms[:, None] + LAGS_MS) - 1]
    moments = np.arange(len(frames))[:, None]
    by_lag = padded[moments, cells(later[..., 1], 1), cells(later[..., 0], 2)].sum(axis=0)
    return Profile(by_shift, len(seen), by_lag, np.isfinite(later[..., 0]).sum(axis=0))
