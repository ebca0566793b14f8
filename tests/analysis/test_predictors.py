import pandas as pd
import pytest

from salfuse import InputError
from salfuse.analysis.groups.formula import read_predictor
from salfuse.study.variables import tidy_variables


def predictor(cells, kind="", groups=None, **others):
    table, _ = tidy_variables(pd.DataFrame({"v": cells, **others}, dtype="str"))
    return read_predictor(table["v"], kind, groups)


@pytest.mark.parametrize(
    ("cells", "groups", "levels"),
    [
        (["011", "NA"], None, ("011", "NA")),
        (["011", "NA"], ["NA", "011"], ("NA", "011")),
        (["1", "2", "NA"], None, ("1", "2")),
        (["asd", "ASD", "asd", "td", "n/a"], ["TD", "ASD"], ("td", "asd")),
        (["0", "0.0", "1"], ["1.0", "0"], ("1", "0")),
    ],
)
def test_groups_are_the_levels_that_were_meant(cells, groups, levels):
    assert predictor(cells, groups=groups).levels == levels


def test_a_mark_for_thousands_is_never_taken_for_decimals():
    cells = ["1,400", *map(str, range(800, 807))]
    assert predictor(cells, age="23.5").values.tolist() == [1400, *range(800, 807)]
    with pytest.raises(InputError, match="for decimals or for thousands"):
        predictor(cells)
