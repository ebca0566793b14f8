"""Each study among the reference cases gives the gaze that its own description states."""

import re
from importlib.util import find_spec

import pytest

from salfuse import read_study

from ..io.lab import points

_STATED = r"Frames 0 to 4 have x = ([\d, ]+) and y = (\d+), in video pixels"


def test_every_case_of_an_export_gives_its_stated_gaze(shared):
    folders = [path.parent for path in sorted(shared.glob("cases/*/study.toml"))]
    folders = [
        folder for folder in folders if (folder / "dot.mp4").exists() and "mp4" not in folder.name
    ]
    assert len(folders) >= 12
    for folder in folders:
        if any(folder.glob("*.hdf5")) and not find_spec("h5py"):
            continue  # test_formats reports that skip
        xs, y = re.search(_STATED, (folder / "expected.md").read_text(encoding="utf-8")).groups()
        dataset = read_study(folder / "study.toml")
        found = points(dataset)
        assert (list(found.index), sum(dataset.quality["dropped"] == "")) == ([0, 1, 2, 3, 4], 1), (
            folder.name
        )
        assert list(found["x"]) == pytest.approx([*map(int, xs.split(","))], abs=0.011), folder.name
        assert list(found["y"]) == pytest.approx([int(y)] * 5, abs=0.011), folder.name
