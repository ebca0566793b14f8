"""The smallest difference that `compare` would find, and how many observers one needs."""

from dataclasses import dataclass, field, replace
from math import ceil
from typing import NamedTuple

import numpy as np
import pandas as pd

from salfuse._utils.wording import natural_order
from salfuse.analysis.groups.design import Design
from salfuse.analysis.groups.scores import Scores
from salfuse.analysis.observers.measure import Measure
from salfuse.analysis.observers.study_gaze import StudyGaze
from salfuse.stats.linear_model import Contrast
from salfuse.stats.permutations import ALPHA
from salfuse.stats.power import DetectableEffect
from salfuse.stats.term_tests import TermTests
from salfuse.stats.terms import Term
from salfuse.study.dataset import Dataset

HALVES = "random_half"
_PERMUTATIONS, _DRAWS = 1000, 3
_LEAST_IN_GROUP, _LEAST_WITHIN = 4, 6
"""With fewer in each of two groups, or with fewer signs to flip, no p reaches .05."""


@dataclass(frozen=True, eq=False, repr=False)
class Power:
    """The result of `power`.

    Attributes
    ----------
    table : DataFrame
        `term, first, second, feature, duration_ms, unit, units, smallest` and, if a difference was
        given, `needed`. `duration_ms` is empty for a difference that lasts, and `smallest` if none
        would be found so often.
    findings : list of str
        The same in sentences.
    """

    table: pd.DataFrame
    findings: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        return "\n".join(self.findings)


class Goal(NamedTuple):
    measure: Measure
    power: float
    duration_ms: float
    difference: float | None


def in_halves(study: Dataset) -> Dataset:
    """Add a column that deals the observers at random to two groups of one size."""
    names = sorted(
        study.viewings["observer"][study.quality["dropped"] == ""].unique(), key=natural_order
    )
    dealt = np.random.default_rng(study.settings.analysis.seed).permutation(len(names)) % 2
    halves = study.viewings["observer"].map(
        dict(zip(names, np.array(["A", "B"])[dealt], strict=True))
    )
    return replace(study, viewings=study.viewings.assign(**{HALVES: halves.fillna("")}))


def power_table(gaze: StudyGaze, design: Design, goal: Goal) -> pd.DataFrame:
    scores, analysis, tables = Scores(gaze, goal.measure, design, _DRAWS), gaze.analysis, []
    features = scores.features
    for term in design.tested:
        whole, timed = (
            TermTests(term, items.matched, len(features), _PERMUTATIONS, analysis.seed)
            for items in (scores.whole(term), scores.over_time(term))
        )
        bins = min(max(round(goal.duration_ms / gaze.bin_ms), 1), timed.n_bins)
        durations_ms = [np.nan, bins * gaze.bin_ms][: 1 + goal.measure.over_time]
        for (first, second), contrast in term.differences.items():
            smallest = np.full((len(durations_ms), len(features)), np.nan)
            if whole.least_p[first, second] <= ALPHA:
                smallest[0] = DetectableEffect(whole, contrast, scores.gains, goal.power).lasting()
                if goal.measure.over_time:
                    effect = DetectableEffect(timed, contrast, scores.gains, goal.power)
                    smallest[1] = effect.brief(bins)
            least = _least_units(term, contrast, analysis.min_observers)
            for duration_ms, size in zip(durations_ms, smallest, strict=True):
                labels = {"term": term.name, "first": first, "second": second, "feature": features}
                sizes = {
                    "duration_ms": duration_ms,
                    "unit": term.unit,
                    "units": len(term.unit_names),
                }
                table = pd.DataFrame(labels | sizes | {"smallest": size * contrast.scale})
                if goal.difference is not None:
                    needed = np.ceil(table["units"] * (table["smallest"] / goal.difference) ** 2)
                    table["needed"] = needed.clip(least, 2**53).astype("Int64")
                tables.append(table)
    return pd.concat(tables, ignore_index=True)


def _least_units(term: Term, contrast: Contrast, min_observers: int) -> int:
    """Return the smallest study, in these proportions, in which anything can be significant."""
    least = _LEAST_WITHIN if contrast.between[0] else _LEAST_IN_GROUP
    least, units = max(least, 0 if term.between_items else min_observers), len(term.unit_names)
    return max(ceil(least * units / min(term.sizes.values(), default=units / 2)), least)
