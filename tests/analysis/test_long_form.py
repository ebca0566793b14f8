import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from salfuse._utils.long_form import by_label, long_table


def _table(shape):
    axes = {name: [f"{name} {i}" for i in range(n)] for name, n in zip("abc", shape, strict=False)}
    axes["frame"] = np.arange(shape[-1])
    return axes, long_table(axes, value=np.arange(np.prod(shape)).reshape(shape))


@pytest.mark.parametrize(
    "shape", [(2, 3, 2, 5), (1, 2, 3, 9001), (3001, 2, 3, 1), (2, 1, 5, 1700), (2, 0, 2, 9000)]
)
def test_a_long_table_is_the_product_of_its_axes(shape):
    axes, table = _table(shape)
    assert list(table[list(axes)].itertuples(False, None)) == list(
        pd.MultiIndex.from_product(axes.values())
    )
    assert table["value"].tolist() == list(range(np.prod(shape)))


def test_repeated_labels_take_next_to_no_memory_and_can_be_changed_singly():
    before = pa.total_allocated_bytes()
    _, table = _table((1, 2, 3, 100_000))
    assert pa.total_allocated_bytes() - before < 2 * len(table)
    table.loc[5, "a"] = "other"
    assert np.flatnonzero(table["a"] == "other").tolist() == [5]


@pytest.mark.parametrize("column", "abc")
def test_splitting_by_a_label_agrees_with_pandas(column):
    _, table = _table((2, 3, 2, 4))
    found, expected = by_label(table, column), dict(iter(table.groupby(column, sort=False)))
    assert list(found) == list(expected)
    assert all(found[name].equals(expected[name]) for name in expected)
    assert by_label(table[:0], column) == {}
