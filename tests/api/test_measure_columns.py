"""A user's column never takes the place of a result's."""

from dataclasses import replace

import pandas as pd

import salfuse

CLASHING = ["category", "points", "observer_points", "value", "period", "time_ms", "feature"]


def test_columns_named_like_results_are_kept_beside_them(small_study, tmp_path):
    study, how = salfuse.read_study(small_study), {"measures": "dwell", "features": "face"}
    plain = salfuse.measure(study, jobs=1, **how)
    viewings = study.viewings.assign(**{name: f"my {name}" for name in CLASHING})
    found = salfuse.measure(replace(study, viewings=viewings), tmp_path, jobs=1, **how)
    names = {name: f"observer_{name}" for name in CLASHING}
    names |= {"points": "observer_observer_points", "observer_points": "observer_points"}
    for kind in ("observations", "observer_curves"):
        table, expected = getattr(found, kind), getattr(plain, kind)
        pd.testing.assert_frame_equal(table[expected.columns], expected)
        assert all(set(table[new]) == {f"my {old}"} for old, new in names.items())
    assert any("'category' is 'observer_category'" in note for note in found.notes)
