"""Making equal what breaks up a visit: gaps in the gaze, and jitter from frame to frame.

Neither changes a share of gaze much, but a gap can hide a first look, and both split visits. So the
better gaze is given the jitter and the gaps of the worse. Allowing for them as covariates would not
do: people who are hard to track also look differently.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from salfuse._utils.compiled import compiled
from salfuse.analysis.observers.visits import Runs
from salfuse.quality.clip_gaze import ClipGaze, Positions
from salfuse.quality.matching import Balance
from salfuse.quality.spatial_error import squared_jitters

SACCADE_DEG = 1.0
_LEAST_LOST, _LEAST_JITTER_DEG2 = 0.02, 0.01
"""What differs less than this over a design is left as it is."""
_MOST_GAPS = 2000


class Interruptions(NamedTuple):
    """What each viewing is given."""

    jitter_deg2: np.ndarray
    """(viewings,): a variance on each axis, drawn anew in every frame."""
    lost: np.ndarray
    """(viewings,): the share of its gaze that is taken away."""
    gaps_ms: np.ndarray
    """The lengths of real gaps, to draw from."""
    between_saccades: float
    """The share of gaps that take whole fixations, as when gaze leaves the tracker's range."""

    @classmethod
    def none(cls, viewings: int) -> "Interruptions":
        return cls(np.zeros(viewings), np.zeros(viewings), np.zeros(0), 0)

    @classmethod
    def matching(cls, clips: Collection[ClipGaze], balance: Balance) -> "Interruptions":
        """Bring every viewing to the worst level that the design predicts."""
        lost = np.zeros(len(balance.weights))
        for clip in clips:
            lost[clip.viewings] = 1 - clip.positions.exists.mean(axis=0)
        usual = _predicted(lost, balance, _LEAST_LOST).clip(0, 0.9)
        further = (usual.max() - usual) / (1 - usual)
        gaps = _gaps(clips, further < further.max() / 2) if further.any() else (np.zeros(0), 0)
        return cls(_jitter_to_add(clips, balance), further * bool(len(gaps[0])), *gaps)

    def take(self, viewings: np.ndarray) -> "Interruptions":
        return self._replace(jitter_deg2=self.jitter_deg2[viewings], lost=self.lost[viewings])

    def drawn(
        self, recorded: Positions, frame_ms: float, draws: int, random: np.random.Generator
    ) -> np.ndarray:
        """Return (draws, frames, viewings, 2): steps in degrees, which are NaN in the new gaps."""
        steps = np.zeros((draws, *recorded.x.shape, 2), np.float32)
        if self.jitter_deg2.any():
            steps += random.standard_normal(steps.shape, np.float32)
            steps *= np.sqrt(self.jitter_deg2)[:, None]
        if not self.lost.any():
            return steps
        lengths = np.maximum(np.round(self.gaps_ms / frame_ms), 1).astype(np.int64)
        opens = np.tile(opens_fixation(recorded).T, (draws, 1))
        shares = np.tile(self.lost, draws)
        # Snapping to saccades changes the lengths, so the rate is set again from a first try.
        rates = shares / (1 - shares) / lengths.mean()
        for _ in range(3):
            is_lost = _laid_gaps(
                opens, rates, lengths, self.between_saccades, random.integers(2**31)
            )
            found = np.clip(is_lost.mean(), 1e-6, 0.999)
            rates = rates * shares.mean() / found * (1 - found) / (1 - shares.mean())
        steps[is_lost.reshape(draws, -1, opens.shape[1]).swapaxes(1, 2)] = np.nan
        return steps


def opens_fixation(positions: Positions) -> np.ndarray:
    """Return (frames, viewings): whether gaze has jumped since the frame before, or was lost."""
    return ~(np.abs(np.diff(positions.degrees(), axis=0, prepend=np.nan)) < SACCADE_DEG)


def _jitter_to_add(clips: Collection[ClipGaze], balance: Balance) -> np.ndarray:
    """Saccades inflate an estimate of jitter, so the amounts are tried and corrected."""
    added_deg2, found_deg2 = np.zeros((2, len(balance.weights)))
    for attempt in range(3):
        random = np.random.default_rng(0)
        for clip in clips:
            noise = random.standard_normal((*clip.positions.x.shape, 2), np.float32)
            noisy = clip.positions.moved(noise * np.sqrt(added_deg2[clip.viewings, None]))
            found_deg2[clip.viewings] = squared_jitters(noisy.degrees()) / 2
        added_deg2 -= _predicted(found_deg2, balance, 0 if attempt else _LEAST_JITTER_DEG2)
        added_deg2 -= added_deg2.min()
        if not added_deg2.any():
            break
    return added_deg2


def _predicted(values: np.ndarray, balance: Balance, least: float) -> np.ndarray:
    """Regress on the design. The result is constant unless it varies by the `least`."""
    design, known = np.column_stack([np.ones(len(values)), balance.design]), np.isfinite(values)
    fitted = design @ np.linalg.lstsq(design[known], values[known])[0]
    # The ends of a covariate are too unsure to bring everybody there.
    fitted = fitted.clip(*np.quantile(fitted, [0.05, 0.95]))
    return fitted * (np.ptp(fitted) > least)


def _gaps(clips: Collection[ClipGaze], is_worse: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the lengths of some viewings' gaps, and the share that lie between saccades.

    If gaps come at any moment, gaze is then where it was as often as after so long without one.
    """
    lengths_ms, stayed, expected = [], 0.0, 1e-9
    for clip in clips:
        points = clip.positions.degrees()[:, is_worse[clip.viewings]].T
        gaps = Runs.of(np.isnan(points))
        lengths_ms.append(gaps.lengths_ms(clip.edges_ms))
        viewing, start, stop = gaps.take((gaps.start > 0) & (gaps.stop < points.shape[1]))
        stays = np.abs(points[viewing, stop] - points[viewing, start - 1]) < SACCADE_DEG
        for length in np.unique(stop - start)[:12]:
            steps = np.abs(points[:, length + 1 :] - points[:, : -length - 1])
            alike = stop - start == length
            stayed += length * stays[alike].sum()
            expected += (
                length * alike.sum() * (steps < SACCADE_DEG).sum() / np.isfinite(steps).sum()
            )
    all_ms = np.sort(np.concatenate(lengths_ms))
    return all_ms[:: -(-len(all_ms) // _MOST_GAPS) or 1], float(
        np.clip(1 - stayed / expected, 0, 1)
    )


@compiled
def _laid_gaps(
    opens: np.ndarray, rates: np.ndarray, lengths: np.ndarray, between_saccades: float, seed: int
) -> np.ndarray:
    """Return (sequences, frames): gaps that begin at these `rates` for each frame that is kept."""
    np.random.seed(seed)  # noqa: NPY002
    is_lost, frames = np.zeros(opens.shape, np.bool_), opens.shape[1]
    for row in range(len(opens)):
        per_saccade, frame = frames / opens[row].sum(), 0
        while frame < frames and rates[row] > 0:
            chance, plain = np.random.random(), rates[row] * (1 - between_saccades)  # noqa: NPY002
            snapped = rates[row] * between_saccades * per_saccade * opens[row, frame]
            if chance < plain + snapped:
                stop = min(frame + lengths[np.random.randint(len(lengths))], frames)  # noqa: NPY002
                before = after = stop
                while chance >= plain and after < frames and not opens[row, after]:
                    after += 1
                while chance >= plain and frame < before < frames and not opens[row, before]:
                    before -= 1
                stop = before if frame < before and stop - before < after - stop else after
                is_lost[row, frame:stop] = True
                frame = stop
            frame += 1
    return is_lost
