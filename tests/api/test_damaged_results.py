"""Opening the wrong archive, or a damaged one, gives a message."""

import shutil
from itertools import permutations

import numpy as np
import pandas as pd
import pytest

import salfuse
from salfuse.io.saved import read_data, save_data

READERS = {
    "run": salfuse.read_results,
    "compare": salfuse.read_comparison,
    "measure": salfuse.read_measures,
}


def test_another_commands_archive_is_refused(small_study, written, tmp_path):
    how = {"features": "center,face", "jobs": 1}
    shutil.copy(written[1] / "run_data.zip", tmp_path)
    salfuse.measure(small_study, tmp_path, measures="dwell", **how)
    salfuse.compare(small_study, "category", permutations=19, **how).save(tmp_path)
    (folder := tmp_path / "mixed").mkdir()
    for writer, reader in permutations(READERS, 2):
        shutil.copy(tmp_path / f"{writer}_data.zip", folder / f"{reader}_data.zip")
        with pytest.raises(salfuse.InputError, match=f"not hold the results of salfuse {reader}"):
            READERS[reader](folder)


def test_any_changed_byte_gives_the_same_values_or_a_message(tmp_path):
    table, path = pd.DataFrame({"n": [1, 2]}), tmp_path / "run_data.zip"
    save_data(tmp_path, "run", 1, {"table": table, "map": np.eye(2)})
    whole, refused = path.read_bytes(), 0
    # The last bytes are the archive's directory, which no checksum covers.
    for place in [*range(60), *range(len(whole) - 200, len(whole))]:
        for flip in (1, 128):
            path.write_bytes(whole[:place] + bytes([whole[place] ^ flip]) + whole[place + 1 :])
            try:
                values = read_data(tmp_path, "run", 1, lambda values, _: values)
            except salfuse.InputError:
                refused += 1
            else:
                assert values["table"].equals(table)
                assert np.array_equal(values["map"], np.eye(2))
    assert refused > 100
