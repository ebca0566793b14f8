"""Links between the pages of a result folder, and to a moment in its viewer."""

from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import urlencode

from salfuse.analysis.groups.comparison import Comparison
from salfuse.analysis.groups.shelf import comparison_stamp

INDEX, VIEWER = "index.html", "viewer.html"
PAGES = {
    INDEX: "Overview",
    "report.html": "What and when",
    "comparison.html": "Comparison",
    "measures.html": "Observers",
    VIEWER: "Viewer",
    "check.html": "Data check",
    "schemes.html": "Fusion schemes",
}
NAVIGATION = "navigation.css"
"""Every page has links to all `PAGES`, and this style sheet shows those that exist."""


def viewer_link(**view: object) -> str:
    """Return the address of a view. `docs/viewer.md` lists its parts.

    >>> viewer_link(clip="a&b", frame=3)
    'viewer.html#clip=a%26b&frame=3'
    """
    return f"{VIEWER}#{urlencode(view)}"


def difference_link(row: Mapping[Any, Any], comparison: Comparison) -> str:
    """Open a row of `clusters` or `overall` at its start, with the groups side by side."""
    found = {key: row[key] for key in ("term", "feature", "first", "second")}
    when = {"at": f"{row['start_ms']:.10g}"} if "start_ms" in row else {}
    own = {"result": "compare", "comparison": comparison_stamp(comparison.provenance)}
    return viewer_link(**own, **found, **when, by=row["term"], overlay="heat")


def run_link(lead_in: str, categories: Iterable[str]) -> str:
    """Open what a finding of a run is about, or return "" if the viewer has no such thing."""
    if lead_in == "Prediction":
        return viewer_link(result="run", overlay="map:prediction")
    if lead_in in ("Recovery", "Time", "Fit"):
        return ""
    own = [name for name in categories if lead_in.startswith(f"Category “{name}” (")]
    measure = "dwell" if lead_in == "Where gaze falls" else "weight"
    return viewer_link(result="run", measure=measure, **({"category": own[0]} if own else {}))
