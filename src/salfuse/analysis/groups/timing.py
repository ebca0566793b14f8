"""Differences in time: the lag of a group's whole gaze, and the onset of an effect."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from salfuse.analysis.groups.contrasts import Course
from salfuse.analysis.groups.design import Design
from salfuse.analysis.groups.scores import Scores
from salfuse.analysis.observers.study_gaze import StudyGaze
from salfuse.quality.lag import MOST_LAG_MS, lag_profiles, peak_lags
from salfuse.stats.bootstrap import Interval, Multipliers, exceeds_zero, resampled_curves
from salfuse.stats.linear_model import Contrast
from salfuse.stats.means import finite_mean, interpolate_rows, ratio
from salfuse.stats.onsets import half_rise_ms, plateaus, rises
from salfuse.stats.permutations import ALPHA
from salfuse.stats.terms import ItemSums, Term, TermFit
from salfuse.stats.unit_sums import Sums

TIMING = dict.fromkeys(["term", "kind", "feature", "first", "second"], "str") | dict.fromkeys(
    ["difference_ms", "low", "high", "p"], float
)
ONSETS = dict.fromkeys(["term", "feature", "effect", "group"], "str") | dict.fromkeys(
    ["onset_ms", "low", "high", "size"], float
)
RESAMPLES = 2000
_LEAST_BASELINE_MS = 200
_COARSEST_MS = 41
"""Curves with longer ticks are interpolated, or onsets would come in steps."""


def lag_range_ms(gaze: StudyGaze) -> float:
    """The longest lag that is sought. Half of the usual clip must be left to tell it by."""
    return min(MOST_LAG_MS, float(np.median([clip.duration_ms for clip in gaze.study.clips])) / 2)


def lags(gaze: StudyGaze, design: Design) -> tuple[pd.DataFrame, np.ndarray]:
    """Return `TIMING`, and for each viewing the ms that would take the significant lags out.

    Everybody is set against one level of a column. Against all, a late group would also agree with
    itself, and a long lag would be missed.
    """
    tables, advances_ms = [_table([], TIMING)], np.zeros(len(gaze.viewings))
    most_ms = lag_range_ms(gaze)
    for term in design.terms:
        is_line = term.kind == "slope" and len(term.levels) == 2  # a square has three
        if term.unit != "observer" or not (term.kind == "groups" or is_line):
            continue
        values = design.columns[term.name]
        is_reference = values <= np.median(values)
        if term.kind == "groups":
            is_reference = values == np.bincount(values.astype(int)).argmax()
        profiles = lag_profiles(list(gaze.clips.values()), len(values), is_reference)
        items = [as_scores(name, clip.viewings, profiles) for name, clip in gaze.clips.items()]
        fit = TermFit(term, items, profiles.shape[1])
        if all(np.isnan(fit.curve(each).value).all() for each in term.differences.values()):
            continue
        random = np.random.default_rng(gaze.analysis.seed)
        multipliers = Multipliers.drawn(RESAMPLES, len(term.unit_names), random)
        peaks_ms, flat = {}, set()
        for label, contrast in term.levels.items():
            curves = resampled_curves(fit, contrast, multipliers)[:, 0]
            curves += fit.level(contrast).value[0] - curves[0]
            if np.isfinite(curves).all():
                peaks_ms[label] = peak_lags(curves, most_ms)
                if not exceeds_zero(curves - np.median(curves, axis=1, keepdims=True)):
                    flat.add(label)
        labels, rows = list(term.levels), []
        for pair in term.differences if term.kind == "groups" else [(labels[0], labels[-1])]:
            if set(pair) <= set(peaks_ms):
                found = Interval.of(peaks_ms[pair[0]] - peaks_ms[pair[1]])
                if not flat.isdisjoint(pair):  # noise too has a highest point
                    found = Interval(
                        found.value, min(found.low, -most_ms), max(found.high, most_ms), 1
                    )
                rows.append((term.name, "lag", "gaze", *pair, *found))
        tables.append(_corrected(_table(rows, TIMING)))
        if (tables[-1]["p"] <= ALPHA).any():
            found_ms = np.array([peaks_ms.get(label, [0])[0] for label in labels])
            if term.kind == "groups":
                advances_ms += found_ms[values.astype(int)]
            else:
                advances_ms += values * (found_ms[-1] - found_ms[0]) / _deciles_apart(values)
    return pd.concat(tables, ignore_index=True), advances_ms - advances_ms.min()


def onsets(scores: Scores) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return `TIMING` and `ONSETS`, for the curves that rise or fall beyond doubt."""
    timing, found = [_table([], TIMING)], []
    if scores.gaze.analysis.clock == "event" and scores.measure.over_time:
        # The highest terms first: an interaction is what such a design is for.
        for term in sorted(scores.design.tested, key=lambda term: term.kind != "interaction"):
            curves, rows = _TermCurves(scores, term), []
            for course in scores.design.courses[term.name]:
                for feature, by_group in curves.onsets(course):
                    for group, (times_ms, size) in by_group.items():
                        labels = term.name, feature, course.effect, group
                        found.append((*labels, *Interval.of(times_ms)[:3], size))
                    for (a, (a_ms, a_size)), (b, (b_ms, b_size)) in combinations(
                        by_group.items(), 2
                    ):
                        if a_size * b_size > 0:
                            names = course.label(a), course.label(b)
                            rows.append(
                                (term.name, "onset", feature, *names, *Interval.of(a_ms - b_ms))
                            )
            timing.append(_corrected(_table(rows, TIMING)))
    return pd.concat(timing, ignore_index=True), _table(found, ONSETS)


class _TermCurves:
    """Resamples a term's curves, tick by tick."""

    def __init__(self, scores: Scores, term: Term) -> None:
        self._features, self._edges_ms = scores.features, scores.finest(True).edges_ms
        self._centred, self._plain = (
            TermFit(term, scores.finest(is_centred).matched, len(scores.features))
            for is_centred in (True, False)
        )
        random = np.random.default_rng([scores.gaze.analysis.seed, 2])
        self._multipliers = Multipliers.drawn(RESAMPLES, len(term.unit_names), random)

    def onsets(self, course: Course) -> Iterator[tuple[str, dict[str, tuple[np.ndarray, float]]]]:
        """Yield each feature with, by group, its real and resampled onsets, and its plateau."""
        curves = {group: self._curves(contrast) for group, contrast in course.contrasts.items()}
        tick_ms = self._edges_ms[1] - self._edges_ms[0]
        steps = int(np.ceil(tick_ms / _COARSEST_MS))
        bin_ms = tick_ms / steps
        for index, feature in enumerate(self._features):
            own = {group: each[..., index] for group, each in curves.items()}
            own = {group: each for group, each in own.items() if np.isfinite(each[0]).any()}
            known = np.flatnonzero(np.all([np.isfinite(each[0]) for each in own.values()], axis=0))
            if len(known) < 3:
                continue
            bins = (np.arange(known[0] * steps, (known[-1] + 1) * steps) + 0.5) / steps - 0.5
            start_ms = self._edges_ms[known[0]]
            places = np.interp(bins, known, np.arange(len(known)))[:, None]
            # The later half of the time before an event may hold its anticipation.
            baseline = max(round(max(-start_ms / 2, _LEAST_BASELINE_MS) / bin_ms), 1)
            found = {}
            for group, each in own.items():
                each = interpolate_rows(each[:, known], np.arange(len(known)), places).T
                if not course.effect:
                    each = each - each[:, : baseline if start_ms < 0 else 1].mean(axis=1)[:, None]
                size, sign = max((plateaus(s * each[:1], bin_ms)[0], s) for s in (1, -1))
                if rises(sign * each, bin_ms):
                    found[group] = start_ms + half_rise_ms(sign * each, bin_ms), sign * size
            yield feature, found

    def _curves(self, contrast: Contrast) -> np.ndarray:
        """People are compared within events, but what they all share belongs to the curve too."""
        curves = resampled_curves(self._centred, contrast, self._multipliers)
        if not self._centred.term.between_items:
            plain, centred = (
                f.values.responses(contrast.within) for f in (self._plain, self._centred)
            )
            weights = centred.weights[..., None]
            totals = (weights * (plain.values - centred.values)).sum(axis=0)
            shared = ratio(totals, weights.sum(axis=0)).swapaxes(0, 1).reshape(curves.shape[1:])
            curves += contrast.between[0] * contrast.scale * np.nan_to_num(shared)
        return curves


def as_scores(clip: str, viewings: np.ndarray, values: np.ndarray) -> ItemSums:
    """Make an item with one bin from the values, (all viewings, outcomes), that a clip's have."""
    scores = values[viewings][:, None, None]
    counts = np.isfinite(scores[..., 0]).astype(np.float32)
    means = np.nan_to_num(finite_mean(scores))[None]
    shared = Sums(counts.sum(axis=0, keepdims=True), means * counts.sum())
    return ItemSums(clip, viewings, Sums(counts, np.nan_to_num(scores - means)), shared)


def _deciles_apart(values: np.ndarray) -> float:
    return float(np.ptp(np.percentile(values, [10, 90]))) or np.inf


def _corrected(table: pd.DataFrame) -> pd.DataFrame:
    """By Bonferroni's rule, for all the rows."""
    return table.assign(p=(table["p"] * len(table)).clip(upper=1))


def _table(rows: list[tuple], kinds: dict) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=list(kinds)).astype(kinds)
