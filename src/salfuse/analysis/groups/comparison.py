"""What a comparison returns: its tables, and how they are saved and opened again."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import pandas as pd

from salfuse._utils.arguments import checked
from salfuse._utils.files import result_folder
from salfuse.analysis.groups.design import Question
from salfuse.analysis.groups.shelf import comparison_name
from salfuse.analysis.older import upgrade
from salfuse.analysis.provenance import write_methods, write_provenance
from salfuse.io.saved import data_file, read_data, save_data
from salfuse.io.tables import write_table
from salfuse.maps.catalogue import divides_face, own_maps
from salfuse.study.settings import AnalysisSettings

FORMAT_VERSION = 1
_TABLES = {
    "group_curves.csv": "curves",
    "differences.csv": "differences",
    "clusters.csv": "clusters",
    "clusters_recorded.csv": "clusters_recorded",
    "overall.csv": "overall",
    "group_means.csv": "means",
    "observer_values.csv": "observer_values",
    "timing.csv": "timing",
    "onsets.csv": "onsets",
    "trial_counts.csv": "trials",
    "margins.csv": "margins",
    "group_quality.csv": "quality",
    "observer_quality.csv": "observer_quality",
    "observer_weights.csv": "observer_weights",
    "clusters_matched.csv": "clusters_matched",
    "overall_matched.csv": "overall_matched",
}
_METHODS, _PROVENANCE = "comparison_methods.txt", "comparison_provenance.json"
FILES = (*_TABLES, _METHODS, _PROVENANCE, data_file("compare"))


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The result of `compare`, as plain data. A difference is `first` less `second`.

    Attributes
    ----------
    curves, differences : DataFrame
        Each group's values and each difference over time, with 95% bands.
    clusters : DataFrame
        Every stretch of time in which a difference stands out, each term's heaviest first.
    clusters_recorded : DataFrame or None
        The same for the gaze as it was recorded, before tracking was made equal.
    overall : DataFrame
        The tests of the whole period.
    means, observer_values : DataFrame or None
        Each group's and each observer's value over that period, adjusted as the tests are.
    timing : DataFrame or None
        `term, kind, feature, first, second, difference_ms, low, high, p`: how much later `first`
        is, in its whole gaze (`lag`) or in the `onset` of an effect.
    onsets : DataFrame or None
        When each effect, or each group's response to the event, is halfway to its plateau.
    trials : DataFrame or None
        For `latency`, how many trials had each outcome.
    margins : DataFrame or None
        For dwell, the same with margins of 0° to 2° around all areas.
    quality, observer_quality : DataFrame
        Tracking by group, and by observer.
    observer_weights : DataFrame or None
        Each observer's weights, if weights were compared.
    terms : DataFrame
        `term, kind, unit, group, size`: what was tested, and over how many observers or scenes.
    question : named tuple
        The arguments of `compare` that decided the results, such as `by` and `permutations`.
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
    question: Question
    provenance: dict[str, Any]
    means: pd.DataFrame | None = None
    observer_values: pd.DataFrame | None = None
    observer_quality: pd.DataFrame | None = None
    observer_weights: pd.DataFrame | None = None
    clusters_recorded: pd.DataFrame | None = None
    timing: pd.DataFrame | None = None
    onsets: pd.DataFrame | None = None
    trials: pd.DataFrame | None = None
    margins: pd.DataFrame | None = None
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
        return self.question.by

    @property
    def measure(self) -> str:
        """The name of what was compared."""
        return self.question.measure

    @property
    def analysis(self) -> AnalysisSettings:
        """The settings under `[analysis]`."""
        return AnalysisSettings(**self.provenance["settings"]["analysis"])

    @property
    def name(self) -> str:
        """Its own folder within `comparisons`, which follows from the question."""
        return comparison_name(self.provenance)

    @property
    def divides_face(self) -> bool:
        """Whether `face` stands for the face without its eyes or mouth."""
        return divides_face(self.provenance["settings"]["features"], own_maps(self.provenance))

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


def write_comparison(comparison: Comparison, folder: Path) -> None:
    for file, name in _TABLES.items():
        if (table := getattr(comparison, name)) is not None:
            write_table(table, folder / file)
    write_methods(comparison.methods, comparison.references, folder / _METHODS)
    write_provenance(comparison.provenance, folder / _PROVENANCE)
    values = {each.name: getattr(comparison, each.name) for each in fields(comparison)}
    del values["question"]  # the provenance records it
    save_data(folder, "compare", FORMAT_VERSION, values)


def read_saved(folder: Path) -> Comparison | None:
    """Open what `write_comparison` wrote, or return None if the folder has no data file."""
    return read_data(folder, "compare", FORMAT_VERSION, _from_values)


def _from_values(values: dict[str, Any], version: int) -> Comparison:
    upgrade("compare", version, values)
    values["notes"] = tuple(values["notes"])
    return Comparison(**values, question=Question.recorded_in(values["provenance"]))
