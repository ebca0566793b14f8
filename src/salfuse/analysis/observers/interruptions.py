"""Making equal what breaks up a visit: gaps in the gaze, and jitter from frame to frame.

Neither changes a share of gaze much, but a gap can hide a first look, and both split visits. So the
better gaze is given the jitter and the gaps of the worse. Allowing for them as covariates would not
do: people who are hard to track also look differently.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from salfuse.analysis.observers.visits import Runs
from salfuse.quality.clip_gaze import ClipGaze, Positions
from salfuse.quality.matching import Balance
from salfuse.quality.spatial_error import squared_jitters

SACCADE_DEG = 1.0
_FORGOTTEN_MS = 1000
_LEAST_LOST, _LEAST_JITTER_DEG2 = 0.02, 0.01
"""What differs less than this over a design is left as it is."""


class Interruptions(NamedTuple):
    """What each viewing is given."""

    jitter_deg2: np.ndarray
    """(viewings,): a variance on each axis, drawn anew in every frame."""
    lost: np.ndarray
    """(viewings,): the share of its gaze that is taken away."""
    donors: list[np.ndarray]
    """For each viewing, (frames, donors): when the worse viewings of its clip are lost."""
    donor_loss: float
    """The share that all of those lose."""
    between_saccades: float
    """The share of gaps that take whole fixations, as when gaze leaves the tracker's range."""

    @classmethod
    def none(cls, viewings: int) -> "Interruptions":
        return cls(np.zeros(viewings), np.zeros(viewings), [], 0, 0)

    @classmethod
    def matching(cls, clips: Collection[ClipGaze], balance: Balance) -> "Interruptions":
        """Bring every viewing to the worst level that the design predicts."""
        lost = np.zeros(len(balance.weights))
        for clip in clips:
            lost[clip.viewings] = 1 - clip.positions.exists.mean(axis=0)
        usual = _predicted(lost, balance, _LEAST_LOST).clip(0, 0.9)
        further = (usual.max() - usual) / (1 - usual)
        jitter_deg2, is_worse = _jitter_to_add(clips, balance), further < further.max() / 2
        if not further.any():
            return cls(jitter_deg2, further, [], 0, 0)
        own = [~clip.positions.exists[:, is_worse[clip.viewings]] for clip in clips]
        donors, anywhere = [own[0]] * len(lost), np.concatenate([each.T.ravel() for each in own])
        for clip, gaps in zip(clips, own, strict=True):
            if not gaps.size:  # none of the worse saw this clip
                gaps = np.resize(anywhere, clip.positions.x.shape[::-1]).T
            for viewing in clip.viewings:
                donors[viewing] = gaps
        snapped = _between_saccades(clips, is_worse, further.max())
        return cls(jitter_deg2, further, donors, lost[is_worse].mean(), snapped)

    def take(self, viewings: np.ndarray) -> "Interruptions":
        """Return those of one clip's viewings."""
        donors = [self.donors[viewing] for viewing in viewings] if self.donors else []
        return self._replace(
            jitter_deg2=self.jitter_deg2[viewings], lost=self.lost[viewings], donors=donors
        )

    def drawn(self, recorded: Positions, draws: int, random: np.random.Generator) -> np.ndarray:
        """Return (draws, frames, viewings, 2): steps in degrees, which are NaN in the new gaps."""
        steps = np.zeros((draws, *recorded.x.shape, 2), np.float32)
        if self.jitter_deg2.any():
            steps += random.standard_normal(steps.shape, np.float32)
            steps *= np.sqrt(self.jitter_deg2)[:, None]
        if self.lost.any():
            for own, by_fixation in zip(
                steps, self._lost_fixations(recorded, draws, random), strict=True
            ):
                is_snapped = random.random(len(self.lost)) < self.between_saccades
                own[np.where(is_snapped, by_fixation, self._borrowed_gaps(random))] = np.nan
        return steps

    def _borrowed_gaps(self, random: np.random.Generator) -> np.ndarray:
        """Return (frames, viewings): enough of donors' gaps, with their lengths and spacing."""
        donors, viewings = self.donors[0], len(self.lost)
        is_lost, wanted = np.zeros((len(donors), viewings), bool), self.lost
        for _ in range(2):  # the worst end of a covariate loses more than its usual donor
            gaps = donors[:, random.integers(donors.shape[1], size=viewings)]
            numbers = np.cumsum(np.diff(gaps, axis=0, prepend=False), axis=0)
            chances = random.random((numbers.max() + 1, viewings))[numbers, np.arange(viewings)]
            is_lost |= gaps & (chances * self.donor_loss < wanted)
            wanted = (wanted - self.donor_loss) / (1 - self.donor_loss)
        return is_lost

    def _lost_fixations(
        self, recorded: Positions, draws: int, random: np.random.Generator
    ) -> np.ndarray:
        """Return (draws, frames, viewings): a Markov chain's runs, as long as the donors' gaps."""
        donors, opens = self.donors[0], opens_fixation(recorded) & recorded.exists
        gap_frames = donors[:-1].sum() / max((donors[:-1] & ~donors[1:]).sum(), 1)
        fixation_frames = recorded.exists[1:].sum() / max(opens[1:].sum(), 1)
        odds, numbers = self.lost / (1 - self.lost), np.cumsum(opens, axis=0)
        ends = np.minimum(fixation_frames / max(gap_frames, 1), 1 / np.maximum(odds, 1))
        chances = random.random((draws, numbers.max() + 1, len(self.lost)))
        is_lost = chances < self.lost
        for number in range(1, is_lost.shape[1]):
            is_lost[:, number] = chances[:, number] < np.where(
                is_lost[:, number - 1], 1 - ends, ends * odds
            )
        return is_lost[:, numbers, np.arange(len(self.lost))]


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


def _between_saccades(clips: Collection[ClipGaze], is_worse: np.ndarray, further: float) -> float:
    """Return the share of the worse viewings' extra gaps that lie between saccades.

    They have the better ones' gaps too, such as blinks, in what their `further` loss leaves.
    """
    worse, better = (_stays_in_gaps(clips, some) for some in (is_worse, ~is_worse))
    stayed, expected = worse - (1 - further) * better
    return float(np.clip(1 - stayed / expected, 0, 1)) if expected > 0 else 0


def _stays_in_gaps(clips: Collection[ClipGaze], viewings: np.ndarray) -> np.ndarray:
    """Return, per frame, how often gaze is where it was before a gap, and how often that is due.

    If gaps come at any moment, gaze is then where it was as often as after so long without one.
    If they take whole fixations, it is there only by chance, as it is long afterwards.
    """
    stayed = expected = frames = 0.0
    for clip in clips:
        points = clip.positions.degrees()[:, viewings[clip.viewings]].T
        frames += points.size
        gaps = Runs.of(np.isnan(points))
        viewing, start, stop = gaps.take((gaps.start > 0) & (gaps.stop < points.shape[1]))
        stays = np.abs(points[viewing, stop] - points[viewing, start - 1]) < SACCADE_DEG
        if not len(stays):
            continue
        frame_ms = np.diff(clip.edges_ms).mean()
        chance = _still_share(points, int(min(_FORGOTTEN_MS / frame_ms + 1, points.shape[1] / 2)))
        for length in np.unique(stop - start)[:12]:
            alike = stop - start == length
            stayed += length * (stays[alike] - chance).sum()
            expected += length * alike.sum() * (_still_share(points, length + 1) - chance)
    return np.array([stayed, expected]) / max(frames, 1)


def _still_share(points: np.ndarray, frames: int) -> float:
    """Return how often gaze, (viewings, frames), is where it was so many frames before."""
    steps = np.abs(points[:, frames:] - points[:, :-frames])
    return (steps < SACCADE_DEG).sum() / max(np.isfinite(steps).sum(), 1)
