"""Learning what a prediction needs besides weights: the scatter, and the choice among faces."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from salfuse.analysis.weights.sampled_frames import SampledChoices
from salfuse.analysis.weights.scatter import ScatterProfile
from salfuse.fusion.choice import Choices, fit_rule
from salfuse.fusion.heldout import Unit
from salfuse.maps.readout import Readout
from salfuse.study.dataset import Dataset

_GROUPS = 5
"""Folds are left out of a rule in so many groups, which keeps the time linear in their number."""
_MOST_FRAMES = 2000


class ReadoutLearner:
    def __init__(
        self,
        study: Dataset,
        units: Sequence[Unit],
        profile: ScatterProfile,
        choices: Mapping[str, Sequence[tuple[str, SampledChoices]]],
    ) -> None:
        """`choices` has, for each feature, the samples of every chunk with its clip's name."""
        folds = {clip.name: np.zeros(clip.frames, int) for clip in study.clips}
        for unit in units:
            folds[study.clips[unit.clip].name][unit.start : unit.stop] = unit.fold
        self._profile, self._samples = profile, {}
        self._profile_folds = np.array(
            [folds[clip][frame] for clip, frame in zip(profile.clips, profile.frames, strict=True)]
        )
        self._side_deg = float(np.median([max(c.width_deg, c.height_deg) for c in study.clips]))
        for feature, samples in choices.items():
            # A map may have outlines in some clips only, and is an attribute in the others.
            names = [n for n in samples[0][1].names if all(n in s.names for _, s in samples)]
            pieces = [
                (
                    s.choices.attributes[..., list(map(s.names.index, names))],
                    *s.choices[1:],
                    folds[clip][s.frames],
                )
                for clip, s in samples
            ]
            arrays = list(map(np.concatenate, zip(*pieces, strict=True)))
            kept = np.s_[:: len(arrays[0]) // _MOST_FRAMES + 1]
            used = arrays[1].any(axis=0)
            self._samples[feature] = names, [a[kept][:, used] for a in arrays[:3]], arrays[3][kept]
        self._rules = cache(self._rules_without)

    def without(self, fold: int | None = None) -> Readout:
        """Learn from the gaze of every other fold, or from all."""
        scatter_deg = self._profile.best_deg(self._profile_folds != fold)
        group = None if fold is None else fold % _GROUPS
        return Readout(scatter_deg / self._side_deg, self._rules(group))

    def _rules_without(self, group: int | None) -> dict[str, dict[str, float]]:
        rules = {}
        for feature, (names, arrays, folds) in self._samples.items():
            kept = folds % _GROUPS != group
            rule = fit_rule(Choices(*(array[kept] for array in arrays)))
            rules[feature] = dict(zip(names, rule.round(5).tolist(), strict=True))
        return rules
