import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import salfuse
from salfuse import InputError
from salfuse.study.variables import covariate_values, factor_levels, tidy_variables


def tidy(cells, **others):
    table, notes = tidy_variables(pd.DataFrame({"v": cells, **others}, dtype="str"))
    return table["v"], notes


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["asd", "ASD", "asd", "td"], ["asd", "asd", "asd", "td"]),
        (["high  risk", "High risk", "low"], ["High risk", "High risk", "low"]),
        (["0", "0.0", "1", "1,0", "-0"], ["0", "0", "1", "1", "0"]),
        (["asd", "td.", "td"], ["asd", "td", "td"]),
        (["0", "0.0", "high"], ["0", "0", "high"]),
        (["1,400", "1400", "807"], ["1400", "1400", "807"]),
        (["asd", "td", "n/a", "N/A", "#N/A", "NaN"], ["asd", "td", "", "", "", ""]),
        (["1", "2", "NA", "-"], ["1", "2", "", ""]),
        (["011", "NA"], None),
        (["011", "11", "NA"], None),
        (["EU", "NA"], None),
        (["+", "-"], None),
        (["none", "5", "10"], None),
        (["AA", "Aa", "aa"], None),
        (["12345678901234567890", "12345678901234567891"], None),
        (["1.500", "2.250", "0.5"], None),
    ],
)
def test_a_level_has_one_spelling_and_a_missing_value_none(cells, expected):
    assert tidy(cells)[0].tolist() == (expected or cells)
    assert factor_levels(tidy(cells)[0]) == factor_levels(tidy(cells[::-1])[0])


def test_what_was_assumed_is_noted():
    assert "'ASD' as 'asd'" in tidy(["asd", "ASD", "asd", "td"])[1][0]
    assert "'NA' is taken as a name" in tidy(["asd", "td", "NA"])[1][0]
    assert tidy(["asd", "td", "n/a"])[1] == []


@pytest.mark.parametrize(
    ("cells", "others", "expected"),
    [
        (["1,400", "807"], {"age": ["23.5", "30"]}, [1400, 807]),
        (["1,400", "807"], {"age": ["23,5", "30"]}, [1.4, 807]),
        (["1.400", "807"], {"age": ["23,5", "30"]}, [1400, 807]),
        (["1,400", "807.5"], {}, [1400, 807.5]),
        (["1,400", "2,000,000"], {}, [1400, 2e6]),
        (["1,400", "0,807"], {}, [1.4, 0.807]),
        (["1.400,5", "1 400", "1'400"], {}, [1400.5, 1400, 1400]),
        (["1.400", "2.125", "3"], {}, [1.4, 2.125, 3]),
        (["1,5", "2.5", "\N{MINUS SIGN}3", "1e3"], {}, [1.5, 2.5, -3, 1000]),
        (["08", "09", "NA", "n/a"], {}, [8, 9, np.nan, np.nan]),
    ],
)
def test_numbers_are_read_as_the_table_shows_them(cells, others, expected):
    np.testing.assert_array_equal(covariate_values(tidy(cells, **others)[0], True), expected)


@pytest.mark.parametrize("cell", ["1,400", "1.400", "inf", "unknown"])
def test_a_doubtful_number_is_refused_only_as_a_covariate(cell):
    assert covariate_values(tidy([cell, "807"])[0]) is None
    with pytest.raises(InputError, match=f"v holds .*'{cell}'"):
        covariate_values(tidy([cell, *map(str, range(800, 807))])[0])


@given(st.lists(st.integers(-(10**9), 10**9), min_size=1), st.sampled_from([0, 1, 2, 3]))
def test_a_number_with_marks_for_thousands_is_right_or_refused(whole, decimals):
    numbers = [number / 10**decimals for number in whole]
    cells = tidy([f"{number:,.{decimals}f}" for number in numbers])[0]
    try:
        assert covariate_values(cells, True).tolist() == numbers
    except InputError:
        assert decimals == 0


def test_a_study_is_tidied_before_it_is_selected_from():
    clips = pd.DataFrame([{"clip": "a", "frames": 5, "fps": 25, "width": 64, "height": 48}])
    gaze = pd.DataFrame({"observer": list("pqrs"), "clip": "a", "frame": 0, "x": 20, "y": 20})
    study = salfuse.make_study(
        clips,
        gaze.assign(dose=["0", "0.0", "5", "n/a"], group=["ASD", "asd", "TD", ""]),
        observers=gaze[["observer"]].assign(group=["asd", "ASD", "td", "n/a"]),
        video_width_deg=20,
        select={"where": {"group": ["asd"], "dose": 0.0}},
    )
    assert study.viewings["group"].tolist() == ["ASD", "ASD", "td", ""]
    assert study.viewings["dose"].tolist() == ["0", "0", "5", ""]
    assert (study.quality["dropped"] == "").tolist() == [True, True, False, False]
