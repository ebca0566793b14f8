"""The curves that run under a replayed clip, gathered from a study's gaze and its results."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from salfuse.analysis.groups.comparison import Comparison
from salfuse.analysis.groups.shelf import comparison_stamp
from salfuse.analysis.observers.catalogue import MEASURES
from salfuse.analysis.summaries import with_t_band
from salfuse.analysis.weights.results import Results
from salfuse.fusion.trajectory import as_shares
from salfuse.maps.catalogue import divides_face, own_maps
from salfuse.stats.permutations import ALPHA
from salfuse.study.dataset import Clip
from salfuse.viewer.replay import Replay

_STEPS = 200


class Curves(NamedTuple):
    """Lines that share an axis."""

    kind: str
    """`gaze`, `weights`, `category`, `groups`, `latency`, `difference` or `observers`."""
    about: dict[str, str]
    """Those of `category`, `measure`, `feature`, `comparison`, `term`, `first` and `second`."""
    clips: list[str]
    names: list[str]
    values: np.ndarray
    """(lines, 3, times): the value, and the ends of its band."""
    starts_ms: np.ndarray | None = None
    """When each bin starts on the analysis's clock, and the last ends. None means by frame."""
    clusters: tuple[dict[str, Any], ...] = ()
    by_viewing: np.ndarray | None = None
    """(viewings of the clip, times)."""
    clearest: str = ""
    """Where a significant difference over the whole period is clearest."""
    divided: bool = False
    """Whether `face` is what eyes and mouth leave."""


def all_curves(replay: Replay) -> Iterator[Curves]:
    """Yield the most telling first."""
    run, compared, measured, _, same_observers, earlier = replay.saved
    clips = replay.study.clips
    for each in filter(None, (compared, *earlier)):
        yield from _ranked(each, clips)
    if run:
        yield from (each._replace(divided=run.divides_face) for each in _of_run(run, clips))
    if measured:
        table = measured.observer_curves
        if replay.locked is None:
            table = table[
                ~table["measure"].isin([n for n, m in MEASURES.items() if m.needs_events])
            ]
        record = measured.provenance
        divided = divides_face(record["settings"]["features"], own_maps(record))
        by_clip = dict(iter(table.groupby("clip", sort=False)))
        for clip in clips:
            if clip.name in by_clip:
                viewings = replay.own_viewings(clip) if "measure" in same_observers else None
                for curves in _measured(by_clip[clip.name], clip, viewings):
                    yield curves._replace(divided=divided)
    for clip in clips:
        counts = np.bincount(replay.study.gaze[clip.name].frame, minlength=clip.frames)
        yield Curves("gaze", {}, [clip.name], ["viewings"], _without_bands(counts[None]))


def _ranked(compared: Comparison, clips: tuple[Clip, ...]) -> list[Curves]:
    whole = compared.overall.groupby(["term", "feature"])["p"].min()

    def rank(curves: Curves) -> tuple[float, bool, float]:
        best_p = min((each["p"] for each in curves.clusters), default=np.inf)
        return best_p, not curves.clearest, whole[curves.about["term"], curves.about["feature"]]

    return sorted(_compared(compared, clips), key=rank)


def _without_bands(values: np.ndarray) -> np.ndarray:
    return np.stack([values, *np.full((2, *values.shape), np.nan)], axis=1)


def _edges(times_ms: np.ndarray, bin_ms: float) -> np.ndarray:
    return np.append(times_ms, times_ms[-1] + bin_ms)


def _lines(
    table: pd.DataFrame, line: str, value: str, bin_ms: float
) -> tuple[list[str], np.ndarray, np.ndarray]:
    names, columns = table[line].unique().tolist(), [value, "low", "high"]
    wide = table.pivot(index="time_ms", columns=line, values=columns)
    values = np.stack([wide[column][names].to_numpy(float).T for column in columns], axis=1)
    return names, values, _edges(wide.index.to_numpy(float), bin_ms)


def _of_run(run: Results, clips: tuple[Clip, ...]) -> Iterator[Curves]:
    tables = {"weight": run.curves[run.curves["method"] == "lasso"]}
    if run.dwell_curves is not None:
        showing = run.dwell_curves.groupby(["category", "feature"])["n"].transform("any")
        tables["dwell"] = with_t_band(run.dwell_curves[showing])
    for measure, whole in tables.items():
        for category, table in whole.groupby("category", sort=False):
            names = [clip.name for clip in clips if clip.category == category]
            lines = _lines(table, "feature", "mean", run.analysis.bin_ms)
            yield Curves("category", {"category": str(category), "measure": measure}, names, *lines)
    for clip in clips:
        shares = _without_bands(as_shares(run.frame_weights[clip.name][:, 0]).T)
        yield Curves("weights", {"measure": "weight"}, [clip.name], list(run.features), shares)


def _as_steps(curves: Curves, start_ms: float, end_ms: float) -> Curves:
    """Lay mean latencies on the time axis: a line steps up at its own, within its interval."""
    edges_ms = np.linspace(start_ms, end_ms, _STEPS + 1)
    times_ms = curves.values[:, [0, 2, 1]]  # the band is low until the interval's late end
    steps = np.where(np.isnan(times_ms), np.nan, edges_ms[:-1] >= times_ms)
    return curves._replace(kind="latency", values=steps, starts_ms=edges_ms)


def _compared(compared: Comparison, clips: tuple[Clip, ...]) -> Iterator[Curves]:
    category, stamp = compared.question.category, comparison_stamp(compared.provenance)
    names = [clip.name for clip in clips if category in (None, clip.category)]
    names = [name for name in names if name in compared.provenance.get("geometry", names)]
    significant = _with_clip(compared.clusters[compared.clusters["p"] <= ALPHA], names)
    overall = _with_clip(compared.overall[compared.overall["p_corrected"] <= ALPHA], names)
    bin_ms = compared.bin_ms
    if not MEASURES[compared.measure].over_time:  # its one value holds for the whole period
        analysis, longest_ms = compared.analysis, max(clip.duration_ms for clip in clips)
        whole_ms = 0, analysis.after_ms if analysis.clock == "event" else longest_ms
        start_ms, end_ms = compared.question.window_ms or whole_ms
        bin_ms = end_ms - start_ms
    kinds = (
        ("groups", compared.curves, ["term", "feature"], "group", "mean"),
        ("difference", compared.differences, ["term", "feature", "first", "second"], "first", ""),
    )
    for kind, table, keys, line, value in kinds:
        for labels, own in table.groupby(keys, sort=False):
            about = dict(zip(keys, map(str, labels), strict=True))
            timed, whole = (
                each[(each[keys] == list(labels)).all(axis=1)] for each in (significant, overall)
            )
            clusters = timed[["start_ms", "end_ms", "p", "first", "second", "clip"]]
            curves = Curves(
                kind,
                about | {"measure": compared.measure, "comparison": stamp},
                names,
                *_lines(own, line, value or kind, bin_ms),
                clusters=tuple(clusters.to_dict("records")),
                clearest=next(iter(whole.sort_values("p")["clip"]), ""),
                divided=compared.divides_face,
            )
            is_time = kind == "groups" and MEASURES[compared.measure].has_outcomes
            yield _as_steps(curves, 0, end_ms) if is_time else curves


def _with_clip(findings: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Add the `clip` in which each is clearest, or the first if an older result does not say."""
    items = findings.get("clearest_clip", [""] * len(findings))
    # Where trials are compared, an item is one event of a clip.
    choices = ([item, item.rpartition(", event ")[0], *names] for item in items)
    return findings.assign(clip=[next(filter(names.__contains__, each), "") for each in choices])


def _measured(table: pd.DataFrame, clip: Clip, viewings: pd.DataFrame | None) -> Iterator[Curves]:
    """Without `viewings` that the table's rows can be matched to, there is only the mean."""
    who, times_ms = ["observer", "viewing"], np.unique(table["time_ms"])
    bin_ms = np.diff(times_ms).min(initial=clip.duration_ms)
    bins = np.rint((table["time_ms"].to_numpy() - times_ms[0]) / bin_ms).astype(int)
    starts_ms = times_ms[0] + bin_ms * np.arange(bins.max() + 2)
    by_viewing = table.groupby(who, sort=False)
    rows, named = by_viewing.ngroup().to_numpy(), by_viewing.size().index
    listed = (
        None if viewings is None else named.get_indexer(pd.MultiIndex.from_frame(viewings[who]))
    )
    for (measure, feature), own in table.groupby(
        ["measure", "feature"], sort=False
    ).indices.items():
        values = np.full((len(named) + 1, bins.max() + 1), np.nan)  # the last row is for the absent
        values[rows[own], bins[own]] = table["value"].to_numpy()[own]
        mean = np.ma.masked_invalid(values).mean(axis=0, keepdims=True).filled(np.nan)
        about = {"measure": str(measure), "feature": str(feature)}
        each = None if listed is None else values[listed]
        lines = ["everyone"], _without_bands(mean), starts_ms
        yield Curves("observers", about, [clip.name], *lines, by_viewing=each)
