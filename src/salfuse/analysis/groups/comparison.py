"""What a comparison returns: its tables, and how they are saved and opened again."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from salfuse._utils.arguments import checked
from salfuse._utils.errors import InputError
from salfuse._utils.files import result_folder
from salfuse._utils.long_form import long_table
from salfuse.analysis.groups.design import Design
from salfuse.analysis.groups.term_tests import ALPHA, Effect, TermTests
from salfuse.analysis.observers.observations import Observations
from salfuse.analysis.observers.study_gaze import StudyGaze
from salfuse.analysis.observers.tracking_quality import (
    by_observer,
    group_quality,
    observer_quality,
    viewing_quality,
)
from salfuse.analysis.older import upgrade
from salfuse.analysis.provenance import write_methods, write_provenance
from salfuse.io.saved import data_file, read_data, save_data
from salfuse.io.tables import write_table
from salfuse.stats.linear_model import Estimates
from salfuse.study.settings import AnalysisSettings

FORMAT_VERSION = 1
_TABLES = {
    "group_curves.csv": "curves",
    "differences.csv": "differences",
    "clusters.csv": "clusters",
    "overall.csv": "overall",
    "group_quality.csv": "quality",
    "observer_quality.csv": "observer_quality",
    "observer_weights.csv": "observer_weights",
    "clusters_matched.csv": "clusters_matched",
    "overall_matched.csv": "overall_matched",
}
_METHODS, _PROVENANCE = "comparison_methods.txt", "comparison_provenance.json"
FILES = (*_TABLES, _METHODS, _PROVENANCE, data_file("compare"))
_SUPPORT = {"robust": str, "rests_on": str, "rests_on_clip": str}
_CLUSTERS = (
    {"feature": str, "start_ms": float, "end_ms": float, "p": float, "first": str, "second": str}
    | {"difference": float, "mass": float, "term": str, "low": float, "high": float}
    | _SUPPORT
)
_MOST_SUPPORTED = 20
"""Robustness is worked out for so many of a term's heaviest significant clusters."""


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The result of `compare`, as plain data. A difference is `first` less `second`.

    Attributes
    ----------
    curves, differences : DataFrame
        Each group's values and each difference over time, with 95% bands.
    clusters : DataFrame
        Every stretch of time in which a difference stands out, each term's heaviest first.
    overall : DataFrame
        The tests of the whole period.
    quality, observer_quality : DataFrame
        Tracking by group, and by observer.
    observer_weights : DataFrame or None
        Each observer's weights, if weights were compared.
    terms : DataFrame
        `term, kind, unit, group, size`: what was tested, and over how many observers or scenes.
    findings, notes : list and tuple of str
        The significant differences, and what a reader should know.
    methods : str
        A paragraph for a paper, with its `references`.
    clusters_matched, overall_matched : DataFrame or None
        The second tests of version 0.1, in a folder that it wrote.
    """

    curves: pd.DataFrame
    differences: pd.DataFrame
    clusters: pd.DataFrame
    overall: pd.DataFrame
    quality: pd.DataFrame
    terms: pd.DataFrame
    bin_ms: float
    provenance: dict[str, Any]
    observer_quality: pd.DataFrame | None = None
    observer_weights: pd.DataFrame | None = None
    clusters_matched: pd.DataFrame | None = None
    overall_matched: pd.DataFrame | None = None
    findings: list[str] = field(default_factory=list)
    notes: tuple[str, ...] = ()
    methods: str = ""
    references: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        return f"<Comparison of {self.measure} by {self.by}>"

    @property
    def by(self) -> str:
        """The formula."""
        return self.provenance["settings"]["comparison"]["by"]

    @property
    def measure(self) -> str:
        """`weight`, `dwell` or `synchrony`."""
        return self.provenance["settings"]["comparison"]["measure"]

    @property
    def analysis(self) -> AnalysisSettings:
        """The settings under `[analysis]`."""
        return AnalysisSettings(**self.provenance["settings"]["analysis"])

    @checked
    def save(self: Any, folder: str | Path) -> None:
        """Write the tables and all that `read_comparison` needs, without figures or report.

        Parameters
        ----------
        folder : str or Path
            Only files that an earlier `save` wrote there are replaced.
        """
        with result_folder(Path(folder), "Comparison.save", FILES) as staging:
            write_comparison(self, staging)


def compare_gaze(gaze: StudyGaze, design: Design, provenance: dict[str, Any]) -> Comparison:
    """Test every term. The measure and the permutations are those that `provenance` states."""
    asked, analysis = provenance["settings"]["comparison"], gaze.study.settings.analysis
    measure, permutations = asked["measure"], asked["permutations"]
    features, matched = (
        gaze.features(measure),
        gaze.matched(measure, design.balance, asked["resamples"]),
    )
    tables, baseline = [], round(-gaze.first_bin_ms / gaze.bin_ms)
    for term in design.terms:
        tests, recorded = (
            TermTests(term, clips, len(features), permutations, analysis.seed, baseline)
            for clips in (matched.clips, matched.recorded)
        )
        own = _TermTables(tests, features, analysis.bin_starts_ms(tests.bins + 1, gaze.bin_ms))
        tables.append((own.curves(), own.differences(), own.clusters(), own.overall(recorded)))
    curves, differences, clusters, overall = (
        pd.concat([each for each in kind if each is not None], ignore_index=True)
        for kind in zip(*tables, strict=True)
    )
    if overall["difference"].isna().all():
        raise InputError(
            f"At no time do the groups of {asked['by']} share a frame with "
            f"{analysis.min_observers} observers. Name groups that saw the same clips, or lower "
            "min_observers under [analysis]."
        )
    observations = Observations(gaze, design.balance.owners)
    labels = design.viewings[["observer", "group"]]
    # A measure such as age makes no groups, whose dispersion could be taken.
    is_grouped = design.terms[0].kind == "groups"
    quality = viewing_quality(observations, labels["group"].factorize()[0] if is_grouped else None)
    sizes = [
        (term.name, term.kind, term.unit, group, size)
        for term in design.terms
        for group, size in (term.sizes or {"": len(term.unit_names)}).items()
    ]
    return Comparison(
        curves=curves,
        differences=differences,
        clusters=clusters,
        overall=overall,
        quality=group_quality(gaze, quality, matched, design.terms, permutations),
        terms=pd.DataFrame(sizes, columns=["term", "kind", "unit", "group", "size"]),
        bin_ms=gaze.bin_ms,
        provenance=provenance,
        observer_quality=observer_quality(quality, labels),
        observer_weights=_own_weights(observations, design) if measure == "weight" else None,
    )


@dataclass(frozen=True, eq=False)
class _TermTables:
    tests: TermTests
    features: Sequence[str]
    edges_ms: np.ndarray

    def curves(self) -> pd.DataFrame | None:
        tables = [
            self._over_time(
                {"group": [group]}, "mean", self.tests.level(contrast), n=self.tests.clips[:, None]
            )
            for group, contrast in self.tests.term.levels.items()
        ]
        return pd.concat(tables) if tables else None

    def differences(self) -> pd.DataFrame:
        tables = []
        for (first, second), contrast in self.tests.term.differences.items():
            found, labels = self.tests.curve(contrast), {"first": [first], "second": [second]}
            z = np.where(np.isnan(found.value), np.nan, self.tests.z[first, second])
            tables.append(self._over_time(labels, "difference", found, z=z))
        return pd.concat(tables)

    def clusters(self) -> pd.DataFrame:
        rows, supported = [], 0
        for effect in self.tests.clusters:
            supported += effect.p <= ALPHA
            bins = effect.bins or slice(0)
            times = {"start_ms": self.edges_ms[bins.start], "end_ms": self.edges_ms[bins.stop]}
            own = self._row(effect, supported <= _MOST_SUPPORTED)
            rows.append(own | times | {"p": effect.p, "mass": effect.statistic})
        return pd.DataFrame(rows, columns=list(_CLUSTERS)).astype(_CLUSTERS)

    def overall(self, recorded: TermTests) -> pd.DataFrame:
        rows, levels = [], self.tests.term.levels
        for effect, plain in zip(self.tests.overall, recorded.overall, strict=True):
            row = self._row(effect, True) | {"p": effect.p_alone, "p_corrected": effect.p}
            for side, group in zip(("first", "second"), effect.pair, strict=True):
                own = (
                    recorded.level(levels[group], whole=True).value[0, effect.feature]
                    if group in levels
                    else np.nan
                )
                row[f"recorded_{side}"] = own
            rows.append(row | {"recorded_difference": plain.estimate.value, "recorded_p": plain.p})
        first = [
            "first",
            "second",
            "feature",
            "difference",
            "low",
            "high",
            "p",
            "p_corrected",
            "term",
        ]
        table = pd.DataFrame(rows)
        return table[[*first, *table.columns.drop(first)]]

    def _row(self, effect: Effect, with_support: bool) -> dict[str, Any]:
        value, reach = effect.estimate.value, effect.estimate.reach
        row = dict(zip(("first", "second"), effect.pair, strict=True)) | dict.fromkeys(_SUPPORT, "")
        if effect.p <= ALPHA and with_support:
            units, clip = self.tests.support(effect)
            row |= {"robust": "no" if units or clip else "yes", "rests_on": " and ".join(units)}
            row["rests_on_clip"] = clip or ""
        labels = {"feature": self.features[effect.feature], "term": self.tests.term.name}
        return row | labels | {"difference": value, "low": value - reach, "high": value + reach}

    def _over_time(
        self, labels: dict[str, list[str]], name: str, found: Estimates, **others: np.ndarray
    ) -> pd.DataFrame:
        times_ms = self.edges_ms[:-1]
        columns = {
            name: found.value,
            "low": found.value - found.reach,
            "high": found.value + found.reach,
        }
        values = {k: np.broadcast_to(v, found.value.shape).T for k, v in (columns | others).items()}
        table = long_table(labels | {"feature": self.features, "time_ms": times_ms}, **values)
        return table.assign(term=self.tests.term.name)


def _own_weights(observations: Observations, design: Design) -> pd.DataFrame:
    table = observations.by_period(observations.measured("weight"))
    who = design.viewings[["observer", "group", "category"]].take(table["viewing"])
    table = who.reset_index(drop=True).join(table).assign(total=table["value"] * table["points"])
    sums = table.groupby([*who, "period", "feature"], sort=False)[["total", "points"]].sum()
    sums.insert(0, "weight", sums.pop("total") / sums["points"])
    return by_observer(sums.reset_index())


def write_comparison(comparison: Comparison, folder: Path) -> None:
    for file, name in _TABLES.items():
        if (table := getattr(comparison, name)) is not None:
            write_table(table, folder / file)
    write_methods(comparison.methods, comparison.references, folder / _METHODS)
    write_provenance(comparison.provenance, folder / _PROVENANCE)
    values = {each.name: getattr(comparison, each.name) for each in fields(comparison)}
    save_data(folder, "compare", FORMAT_VERSION, values)


def read_saved(folder: Path) -> Comparison | None:
    """Open what `write_comparison` wrote, or return None if the folder has no data file."""
    return read_data(folder, "compare", FORMAT_VERSION, _from_values)


def _from_values(values: dict[str, Any], version: int) -> Comparison:
    upgrade("compare", version, values)
    values["notes"] = tuple(values["notes"])
    return Comparison(**values)
