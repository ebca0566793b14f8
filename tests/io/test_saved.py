import numpy as np
import pandas as pd
import pytest

from salfuse import InputError
from salfuse.io.saved import read_data, read_written_table, save_data
from salfuse.io.tables import write_table

TABLE = pd.DataFrame(
    {
        "clip": ["011", "NA", "=1+1", "'=2", "", "a,\n顔"],
        "n": np.arange(6),
        "mean": [0.5, np.nan, 1, 2, 3, 4],
    }
)


def test_tables_arrays_and_plain_values_come_back_as_they_were(tmp_path):
    values = {"table": TABLE, "deep": [{"map": np.eye(2, dtype="f4")}]}
    save_data(tmp_path, "run", 1, values | {"count": np.int64(3), "none": None})
    save_data(tmp_path, "compare", 4, {"by": "group"})
    read = read_data(tmp_path, "run", 1, lambda values, _: values)
    pd.testing.assert_frame_equal(read["table"], TABLE)
    np.testing.assert_array_equal(read["deep"][0]["map"], np.eye(2, dtype="f4"), strict=True)
    assert (read["count"], read["none"]) == (3, None)
    assert read_data(tmp_path, "compare", 4, lambda values, _: values) == {"by": "group"}
    assert read_data(tmp_path, "measure", 1, lambda values, _: values) is None


def test_a_newer_or_damaged_file_is_refused(tmp_path):
    save_data(tmp_path, "run", 2, {"table": TABLE})
    with pytest.raises(InputError, match=r"format 2.*newer salfuse"):
        read_data(tmp_path, "run", 1, lambda values, _: values)
    path = tmp_path / "run_data.zip"
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match="is damaged"):
        read_data(tmp_path, "run", 2, lambda values, _: values)


def test_a_written_table_keeps_its_text(tmp_path):
    write_table(TABLE, tmp_path / "table.csv")
    pd.testing.assert_frame_equal(read_written_table(tmp_path / "table.csv", ["clip"]), TABLE)
    with pytest.raises(InputError, match="as salfuse wrote it"):
        read_written_table(tmp_path / "table.csv", [])
