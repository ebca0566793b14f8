"""Who speaks when, as a table to correct and give back."""

import pandas as pd

from salfuse.analysis.weights.by_id import hidden_ids
from salfuse.maps.face_tracks import drawn_areas
from salfuse.maps.plan import Plan
from salfuse.study.dataset import Dataset
from salfuse.study.speaking import COLUMNS

FILE = "speaking.csv"


def speaking_table(study: Dataset, plan: Plan, anonymous: bool) -> pd.DataFrame | None:
    """A clip in which nobody speaks has a row with only its name."""
    rows, hidden = list[tuple](), hidden_ids(study, plan) if anonymous else {}
    for clip, speech in plan.speech.items():
        table = drawn_areas(plan.speech_sources[clip].faces)
        names = hidden if table and table.has_ids else {}
        own = [(clip, names.get(face, face), *times) for face, *times in speech.intervals.values]
        rows += own or [(clip, "", None, None)]
    types = dict(zip(COLUMNS, ["str", "str", float, float], strict=True))
    return pd.DataFrame(rows, columns=COLUMNS).astype(types) if rows else None
