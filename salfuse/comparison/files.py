"""Writing a comparison to a folder, which it may share with a run."""

from pathlib import Path

from salfuse.analysis.methods import Methods
from salfuse.analysis.provenance import write_provenance
from salfuse.comparison.result import Comparison
from salfuse.tables import write_table

_TABLES = {
    "group_curves.csv": "curves",
    "differences.csv": "differences",
    "clusters.csv": "clusters",
    "overall.csv": "overall",
    "group_quality.csv": "quality",
    "observer_weights.csv": "observer_weights",
    "clusters_matched.csv": "clusters_matched",
    "overall_matched.csv": "overall_matched",
}
_METHODS, _PROVENANCE, PAGE = (
    "comparison_methods.txt",
    "comparison_provenance.json",
    "comparison.html",
)
FILES = (*_TABLES, _METHODS, _PROVENANCE, PAGE)


def write_comparison(comparison: Comparison, folder: Path) -> None:
    from salfuse.comparison.page import write_comparison_page  # matplotlib is slow to import

    for file, name in _TABLES.items():
        if (table := getattr(comparison, name)) is not None:
            write_table(table, folder / file)
    Methods(comparison.methods, comparison.references).save(folder / _METHODS)
    write_provenance(comparison.provenance, folder / _PROVENANCE)
    write_comparison_page(comparison, folder / PAGE)
