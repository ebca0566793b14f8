"""From a study's gaze and a design to the tables of a `Comparison`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from salfuse._utils.errors import InputError
from salfuse._utils.long_form import long_table
from salfuse.analysis.groups.comparison import Comparison
from salfuse.analysis.groups.design import Design, Question
from salfuse.analysis.groups.group_values import group_means, observer_values, side_values
from salfuse.analysis.groups.margins import margins_table
from salfuse.analysis.groups.scores import Scores
from salfuse.analysis.groups.timing import as_scores, lag_range_ms, lags, onsets
from salfuse.analysis.observers.catalogue import MEASURES
from salfuse.analysis.observers.measure import Measure
from salfuse.analysis.observers.observations import Observations
from salfuse.analysis.observers.study_gaze import StudyGaze
from salfuse.analysis.observers.tracking_quality import (
    ObserverTracking,
    by_observer,
    observer_quality,
    unsquared,
)
from salfuse.analysis.observers.trial_outcomes import OUTCOMES, trial_outcomes
from salfuse.stats.linear_model import Estimates
from salfuse.stats.permutations import ALPHA, p_values
from salfuse.stats.robustness import clearest_item, support
from salfuse.stats.term_tests import Effect, TermTests, interval
from salfuse.stats.terms import Term
from salfuse.study.variables import MOST_GROUPS

_SUPPORT = {"robust": str, "rests_on": str, "rests_on_clip": str, "robust_among": float}
_SUPPORT |= {"clearest_clip": str}
_SIDES = ["first_value", "second_value"]
_WITHOUT_LAG = ["without_lag", "p_without_lag"]
_CLUSTERS = (
    {"feature": str, "start_ms": float, "end_ms": float, "p": float, "first": str, "second": str}
    | {"difference": float, "mass": float, "term": str, "low": float, "high": float}
    | {"if_behaviour": float}
    | dict.fromkeys(_SIDES, float)
    | _SUPPORT
    | dict.fromkeys(_WITHOUT_LAG, float)
)
_OVERALL = ["first", "second", "feature", "difference", "low", "high", "p", "p_corrected", "term"]
_MOST_SUPPORTED = 20
"""Robustness is worked out for so many of a term's heaviest significant clusters."""


def compare_gaze(
    gaze: StudyGaze, design: Design, question: Question, provenance: dict[str, Any]
) -> Comparison:
    """Test every term. The `provenance` is passed on to the result, with what was fitted."""
    measure, analysis = MEASURES[question.measure], gaze.analysis
    tracking = ObserverTracking(gaze, design.balance.owners)
    labels = design.viewings[["observer", "group"]]
    # A covariate such as age makes no groups, whose dispersion could be taken.
    is_grouped = all(term.kind == "groups" for term in design.terms[:1])
    quality = tracking.by_viewing(labels["group"].factorize()[0] if is_grouped else None)
    scores = Scores(gaze, measure, design, question.resamples)
    (lag_rows, advances_ms), (onset_rows, onset_times) = lags(gaze, design), onsets(scores)
    in_step = (
        Scores(gaze, measure, design, question.resamples, advances_ms)
        if advances_ms.any()
        else None
    )
    by_term = [_term_tables(term, scores, in_step, question) for term in design.tested]
    curves, differences, clusters, clusters_recorded, overall, means, values = (
        pd.concat([table for table in kind if table is not None], ignore_index=True).assign(
            method=measure.estimator
        )
        for kind in zip(*by_term, strict=True)
    )
    if design.trials is not None:
        clips = dict(zip(design.trials["item"], design.trials["clip"], strict=True))
        clusters, overall = (t.replace({"clearest_clip": clips}) for t in (clusters, overall))
    # Only noise takes a group's estimate out of bounds. Differences stay as they are, unbiased.
    for table, columns in (
        (curves, ["mean", "low", "high", "recorded"]),
        (means, ["mean", "low", "high"]),
        (overall, ["recorded_first", "recorded_second"]),
    ):
        table[columns] = table[columns].clip(*measure.bounds)
    if overall["difference"].isna().all():
        raise InputError(
            f"At no time do the groups of {question.by} share a frame with "
            f"{analysis.min_observers} observers. Name groups that saw the same clips, or lower "
            "min_observers under [analysis]."
        )
    sizes = [
        (term.name, term.kind, term.unit, group, size)
        for term in design.tested
        for group, size in (term.sizes or {"": len(term.unit_names)}).items()
    ]
    return Comparison(
        curves=curves,
        differences=differences,
        clusters=clusters,
        clusters_recorded=clusters_recorded,
        overall=overall,
        means=means,
        observer_values=values,
        margins=margins_table(gaze, measure, design, question),
        quality=_group_quality(scores, quality.drop(columns="lag_ms"), question.permutations),
        terms=pd.DataFrame(sizes, columns=["term", "kind", "unit", "group", "size"]),
        bin_ms=gaze.bin_ms,
        question=question,
        provenance=provenance | gaze.fitted([measure]) | {"lag_range_ms": lag_range_ms(gaze)},
        timing=pd.concat([onset_rows, lag_rows], ignore_index=True),
        onsets=onset_times,
        trials=_outcome_counts(gaze, measure, design) if measure.has_outcomes else None,
        observer_quality=observer_quality(quality, labels),
        observer_weights=_observer_values(Observations(measure, tracking), design)
        if measure.corrects_observers
        else None,
    )


def _term_tables(
    term: Term, scores: Scores, in_step: Scores | None, question: Question
) -> tuple[pd.DataFrame | None, ...]:
    """Return four tables over time, and three of the whole period."""
    gaze, features = scores.gaze, scores.features
    options = len(features), question.permutations, gaze.analysis.seed

    @cache
    def tested(scored: Scores, is_whole: bool, as_recorded: bool = False) -> _TermTables:
        items = scored.whole(term) if is_whole else scored.over_time(term)
        if is_whole and items is scored.over_time(term):
            return tested(scored, False, as_recorded)
        baseline = int((items.edges_ms[1:] <= 1e-6).sum())
        own, rival = (items.recorded(), None) if as_recorded else (items.matched, items.rival)
        tests = TermTests(term, own, *options, baseline, rival, scores.has_few_trials)
        return _TermTables(tests, features, items.edges_ms, scores.measure)

    tables, plain = tested(scores, False, False), tested(scores, False, True)
    clusters = tables.clusters(_MOST_SUPPORTED)
    overall = tested(scores, True, False).overall(tested(scores, True, True).tests)
    if in_step and term.unit == "observer":
        timed, whole = (tested(in_step, is_whole, False).tests for is_whole in (False, True))
        if len(clusters):
            reach = int(np.ceil(in_step.lags_ms.max() / gaze.bin_ms))
            clusters[_WITHOUT_LAG] = [_again(e, timed, reach) for e in tables.tests.clusters]
        overall[_WITHOUT_LAG] = [(float(e.estimate.value), e.p_corrected) for e in whole.overall]
    return (
        tables.curves(plain.tests),
        tables.differences(plain.tests),
        clusters,
        plain.clusters(0).drop(columns=[*_SUPPORT, "if_behaviour", *_WITHOUT_LAG]),
        overall,
        group_means(tested(scores, True, False).tests, features),
        observer_values(tested(scores, True, False).tests, features),
    )


def _again(effect: Effect, tests: TermTests, reach: int) -> tuple[float, float]:
    """Return a cluster's difference in other tests, and the p of their best one within `reach`."""
    bins = effect.bins or slice(0)
    again = tests.curve(tests.term.differences[effect.pair], tests.values.during(bins))
    alike = [
        other.p_corrected
        for other in tests.clusters
        if other[:2] == effect[:2] and other.sign == effect.sign and other.bins
        if other.bins.start < bins.stop and other.bins.stop > bins.start - reach
    ]
    return again.value[0, effect.feature], min(alike, default=1.0)


def _outcome_counts(gaze: StudyGaze, measure: Measure, design: Design) -> pd.DataFrame:
    table = trial_outcomes(gaze, measure)
    viewings = gaze.trials.table["viewing"].to_numpy()[table["trial"]]
    table["group"] = design.viewings["group"].to_numpy()[viewings]
    if len(groups := table["group"].unique()) > MOST_GROUPS:
        table["group"], groups = "all", np.array(["all"])
    cells = {"group": groups, "feature": gaze.features(measure), "outcome": OUTCOMES}
    counts = table.value_counts(list(cells))
    index = pd.MultiIndex.from_product(list(cells.values()), names=list(cells))
    return counts.reindex(index, fill_value=0).reset_index(name="trials")


@dataclass(frozen=True, eq=False)
class _TermTables:
    tests: TermTests
    features: Sequence[str]
    edges_ms: np.ndarray
    measure: Measure

    def curves(self, recorded: TermTests) -> pd.DataFrame | None:
        tables = []
        for group, contrast in self.tests.term.levels.items():
            columns = _with_interval("mean", self.tests.level(contrast))
            columns |= {"n": self.tests.n_items[:, None]}
            columns |= {"recorded": recorded.level(contrast).value}
            tables.append(self._over_time({"group": [group]}, columns))
        return pd.concat(tables) if tables else None

    def differences(self, recorded: TermTests) -> pd.DataFrame:
        tables = []
        for (first, second), contrast in self.tests.term.differences.items():
            curve, labels = self.tests.curve(contrast), {"first": [first], "second": [second]}
            columns = _with_interval("difference", curve, self.tests.rival_curve((first, second)))
            columns["z"] = np.where(np.isnan(curve.value), np.nan, self.tests.z[first, second])
            columns["recorded"] = recorded.curve(contrast).value
            tables.append(self._over_time(labels, columns))
        return pd.concat(tables)

    def clusters(self, most_supported: int) -> pd.DataFrame:
        rows, significant = [], 0
        for effect in self.tests.clusters if self.measure.over_time else ():
            significant += effect.p_corrected <= ALPHA
            bins = effect.bins or slice(0)
            row = self._row(effect, with_support=significant <= most_supported)
            row |= {"start_ms": self.edges_ms[bins.start], "end_ms": self.edges_ms[bins.stop]}
            rows.append(row | {"p": effect.p_corrected, "mass": effect.statistic})
        return pd.DataFrame(rows, columns=list(_CLUSTERS)).astype(_CLUSTERS)

    def overall(self, recorded: TermTests) -> pd.DataFrame:
        rows, levels = [], self.tests.term.levels
        means = {group: recorded.level(at, whole=True).value[0] for group, at in levels.items()}
        for effect, plain in zip(self.tests.overall, recorded.overall, strict=True):
            row = self._row(effect, with_support=True)
            row |= {"p": effect.p_uncorrected, "p_corrected": effect.p_corrected}
            for side, group in zip(("first", "second"), effect.pair, strict=True):
                row[f"recorded_{side}"] = means[group][effect.feature] if group in means else np.nan
            row |= {"recorded_difference": plain.estimate.value, "recorded_p": plain.p_corrected}
            rows.append(row)
        table = pd.DataFrame(rows)
        return table[[*_OVERALL, *table.columns.drop(_OVERALL)]]

    def _row(self, effect: Effect, with_support: bool) -> dict[str, Any]:
        row: dict[str, Any] = dict(zip(("first", "second"), effect.pair, strict=True))
        row |= dict.fromkeys(_SUPPORT, "")
        row["robust_among"] = np.nan
        if effect.p_corrected <= ALPHA and with_support:
            units, clip, row["robust_among"] = support(self.tests, effect)
            row |= {"robust": "no" if units or clip else "yes", "rests_on": " and ".join(units)}
            row["rests_on_clip"] = clip
            row["clearest_clip"] = clearest_item(self.tests, effect)
        row |= zip(_SIDES, side_values(self.tests, effect, self.measure.bounds), strict=True)
        labels = {"feature": self.features[effect.feature], "term": self.tests.term.name}
        sizes = _with_interval("difference", effect.estimate, effect.rival)
        return (
            row
            | labels
            | sizes
            | {"if_behaviour": (effect.rival or effect.estimate).value}
            | dict.fromkeys(_WITHOUT_LAG, np.nan)
        )

    def _over_time(
        self, labels: dict[str, list[str]], columns: dict[str, np.ndarray]
    ) -> pd.DataFrame:
        shape = self.tests.n_bins, len(self.features)
        values = {name: np.broadcast_to(column, shape).T for name, column in columns.items()}
        axes = labels | {"feature": self.features, "time_ms": self.edges_ms[: shape[0]]}
        return long_table(axes, **values).assign(term=self.tests.term.name)


def _with_interval(
    name: str, estimates: Estimates, rival: Estimates | None = None
) -> dict[str, np.ndarray]:
    low, high = interval(estimates, rival)
    return {name: estimates.value, "low": low, "high": high}


def _observer_values(observations: Observations, design: Design) -> pd.DataFrame:
    table = observations.by_period()
    who = design.viewings[["observer", "group", "category"]].take(table["viewing"])
    table = who.reset_index(drop=True).join(table).assign(total=table["value"] * table["points"])
    sums = table.groupby([*who, "period", "feature"], sort=False)[["total", "points"]].sum()
    sums.insert(0, observations.measure.name, sums.pop("total") / sums["points"])
    return by_observer(sums.reset_index()).assign(method=observations.measure.estimator)


def _group_quality(
    scores: Scores,
    by_viewing: pd.DataFrame,
    permutations: int,
) -> pd.DataFrame:
    """Return `measure, group, value, p, term`, adjusted for the design as the scores are."""
    gaze, terms = scores.gaze, scores.design.terms
    applied = {"added_error_deg": scores.correction.added_deg2.mean(axis=1)}
    if scores.measure.by_trial:
        added = scores.interruptions
        applied |= {"added_jitter_deg": added.jitter_deg2, "added_loss": added.lost}
    rows = []
    for column, values in by_viewing.assign(**applied).items():
        clips = [
            as_scores(name, c.viewings, values.to_numpy()[:, None])
            for name, c in gaze.clips.items()
        ]
        for term in (term for term in terms if term.levels):
            tests, p = TermTests(term, clips, 1, permutations, gaze.analysis.seed), np.nan
            if column not in applied and values.notna().any():
                p = p_values(max(effect.statistic for effect in tests.overall), tests.null_max_z)
            for group, contrast in term.levels.items():
                value = unsquared(str(column), tests.level(contrast, whole=True).value[0, 0])
                rows.append((column, group, value, p, term.name))
    return pd.DataFrame(rows, columns=["measure", "group", "value", "p", "term"])
