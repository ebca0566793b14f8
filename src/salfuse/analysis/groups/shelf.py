"""The comparisons that lie side by side in a result folder, each in a folder of its own."""

import hashlib
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from salfuse.io.saved import data_file

FOLDER = "comparisons"
_PRECISION = ("permutations", "resamples")
"""These make an answer more exact, and leave the question as it is."""


def comparison_name(provenance: Mapping[str, Any]) -> str:
    """Name a question, so that asking it again replaces its answer and no other.

    >>> asked = {"by": "group * age", "measure": "dwell", "permutations": 99}
    >>> comparison_name({"settings": {"comparison": asked, "features": [], "analysis": {}}})
    'dwell-by-group-age-...'
    """
    settings = provenance["settings"]
    asked = {key: value for key, value in settings["comparison"].items() if key not in _PRECISION}
    words = re.findall("[a-z0-9]+", f"{asked['measure']} by {asked['by']}".lower())
    asked["by"] = "".join(asked["by"].casefold().split())
    clock = [settings["analysis"].get(key) for key in ("clock", "event")]
    return "-".join(words)[:40].rstrip("-") + "-" + _hash([asked, settings["features"], clock])[:6]


def comparison_stamp(provenance: Mapping[str, Any]) -> str:
    """Tell one answer from any other, even to the same question, for links into the viewer."""
    return _hash(provenance)[:10]


def _hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=float).encode()).hexdigest()


def shelved(folder: Path) -> list[Path]:
    return sorted(path.parent for path in (folder / FOLDER).glob(f"*/{data_file('compare')}"))
