"""A frame's weights, drawn towards those of the frames around it by empirical Bayes.

A few gaze points can always be fitted better with a little of every map, and no weight may be
negative. Fitted frame by frame, maps that draw no gaze would so take a fifth of it. Each frame
therefore has a Dirichlet prior, centred on the strengths that fit its whole block of frames.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from salfuse.fusion.components import allocate
from salfuse.fusion.em import fit_choices, fit_em
from salfuse.fusion.grid import Points, normalise

PRIOR_POINTS = 1.5
"""The prior counts as so many points, times the root of the frame's: the noise grows as that."""
_POOLED_POINTS, _LENT_POINTS = 2000, 10
_POOLED_TOLERANCE = 2e-4
_LEAST_UNIFORM, _LEAST_RIVAL = 0.01, 0.001


@dataclass(frozen=True, eq=False)
class Mixtures:
    """Gaze points with their likelihoods under each frame's maps. The uniform map is last."""

    likelihoods: np.ndarray
    """(points, maps), as multiples of the uniform density."""
    frame: np.ndarray
    """(points,), ascending."""
    present: np.ndarray
    """(frames, maps)."""
    block: np.ndarray
    """(frames,), ascending from 0. No gaze informs the weights of another block."""
    rivals: tuple[int, ...] = ()
    """Maps among which gaze moves from frame to frame, as it does among faces. Were their shares
    pooled, a map that lies on all of them, such as contrast, would do as well as they."""

    def of_points(self, kept: np.ndarray) -> "Mixtures":
        return replace(self, likelihoods=self.likelihoods[kept], frame=self.frame[kept])

    def of_frames(self, frames: np.ndarray) -> "Mixtures":
        """Keep some ascending frames, numbered from 0 again."""
        kept = np.isin(self.frame, frames)
        frame = np.searchsorted(frames, self.frame[kept])
        return Mixtures(
            self.likelihoods[kept], frame, self.present[frames], self.block[frames], self.rivals
        )

    def among(self, allowed: np.ndarray) -> "Mixtures":
        """Keep only the `allowed` maps: (maps,), or (frames, maps)."""
        present = self.present & allowed
        return replace(self, likelihoods=self.likelihoods * present[self.frame], present=present)

    def with_map(self, index: int, likelihoods: np.ndarray, present: np.ndarray) -> "Mixtures":
        """Put another map in the place of one."""
        swapped = replace(self, likelihoods=self.likelihoods.copy(), present=self.present.copy())
        swapped.likelihoods[:, index], swapped.present[:, index] = likelihoods, present
        return swapped

    @cached_property
    def starts(self) -> np.ndarray:
        return np.searchsorted(self.frame, np.arange(len(self.block) + 1))

    @cached_property
    def pooled(self) -> np.ndarray:
        """(frames, maps): the prior's mean. `rivals` share their total as the frame's gaze does."""
        if self._merged is None:
            return self._by_choice_set
        merged, shares = self._merged
        weights = merged._by_choice_set.copy()
        weights[:, self.rivals] = weights[:, self.rivals[:1]] * shares
        return weights

    @cached_property
    def _merged(self) -> tuple["Mixtures", np.ndarray] | None:
        """Make the `rivals` components of the first, with their shares. None if they never meet."""
        if not (self.present[:, self.rivals].sum(axis=1) > 1).any():
            return None
        prior = self._by_choice_set[:, self.rivals] + _LEAST_RIVAL * self.present[:, self.rivals]
        prior = normalise(prior)
        found = allocate(self.likelihoods[:, self.rivals], prior, Points(self.starts, self.frame))
        others = self.among(~np.isin(range(self.present.shape[1]), self.rivals))
        present = prior.sum(axis=1) > 0
        merged = others.with_map(self.rivals[0], found.likelihoods.sum(axis=1), present)
        return merged, found.shares

    @cached_property
    def _by_choice_set(self) -> np.ndarray:
        """(frames, maps): the weights that fit the frames of a block that have the same maps.

        Where those frames are few, the choice rule lends them the strengths of the whole block.
        """
        (frames, maps), blocks = self.present.shape, self.block.max(initial=0) + 1
        labels = np.column_stack([self.block, np.packbits(self.present, axis=1)])
        opens_run = np.append(True, (labels[1:] != labels[:-1]).any(axis=1))
        numbers: dict[bytes, int] = {}
        pool = np.array(
            [numbers.setdefault(row.tobytes(), len(numbers)) for row in labels[opens_run]]
        )
        firsts = np.flatnonzero(opens_run)[np.unique(pool, return_index=True)[1]]
        pool, choice_sets = pool[np.cumsum(opens_run) - 1], self.present[firsts]
        # Whole frames, so that every observer counts alike.
        stride = len(self.frame) // (_POOLED_POINTS * blocks) + 1
        kept = np.flatnonzero((np.arange(frames) % stride == 0)[self.frame])
        kept = kept[np.argsort(pool[self.frame[kept]], kind="stable")]
        likelihoods, points = (
            self.likelihoods[kept],
            np.bincount(pool[self.frame[kept]], None, len(firsts)),
        )
        exposure = (self.block[firsts] == np.arange(blocks)[:, None]) * points
        starts, ones = np.append(0, exposure.sum(axis=1).cumsum()), np.ones((blocks, maps))
        strengths = fit_choices(
            likelihoods, starts, 0 * ones, choice_sets, exposure, ones, _POOLED_TOLERANCE
        )
        weights = _scaled(np.maximum(strengths, 1e-9)[self.block[firsts]] * choice_sets)
        if len(firsts) > blocks:
            starts, lent = np.append(0, points.cumsum()), _LENT_POINTS * weights
            shares = np.nan_to_num(fit_em(likelihoods, starts, _POOLED_TOLERANCE, lent))
            weights = _scaled(points[:, None] * shares + lent)
        weights[:, -1] += _LEAST_UNIFORM
        return _scaled(weights)[pool]

    def weights(self, selected: np.ndarray | None = None, tolerance: float = 3e-4) -> np.ndarray:
        """Return the share of each frame's points that each map explains, (frames, maps).

        Only the `selected` maps (frames, maps) take part, if given. Without points, it is NaN.
        """
        prior, likelihoods = self.pooled, self.likelihoods
        if selected is not None:
            prior, likelihoods = _scaled(prior * selected), likelihoods * selected[self.frame]
        return fit_em(likelihoods, self.starts, tolerance, self.prior_points * prior)

    @property
    def prior_points(self) -> np.ndarray:
        return PRIOR_POINTS * np.sqrt(np.diff(self.starts))[:, None]

    def log_likelihoods(self) -> np.ndarray:
        """Return each point's log density under `pooled`, over the uniform one, in nats."""
        merged = self._merged[0] if self._merged else self
        return np.log(np.vecdot(merged.likelihoods, merged._by_choice_set[self.frame]))


def _scaled(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(axis=1, keepdims=True)
