"""Whatever a file holds, reading gives sound data or an `InputError`."""

import gzip
import io
import os
import random
import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from salfuse import InputError, read_study

from . import exports
from .lab import write_study

ROUNDS = int(os.environ.get("SALFUSE_FUZZ_ROUNDS", "12"))
WORDS = [
    b"",
    b".",
    b"-1",
    b"0",
    b"1e308",
    b"-1e308",
    b"1e-320",
    b"nan",
    b"inf",
    b"9" * 25,
    b'"',
    b"1,5",
    b"x",
    b"\xff",
    b"\0",
    b"\n",
    b"\t",
    b";",
    b"START",
    b"END",
    b"MSG",
    b"[]",
    b"null",
    b"1e12",
]


def damaged(data, rng):
    start = rng.choice([rng.randrange(len(data)), rng.randrange(min(len(data), 300))])
    match rng.randrange(6):
        case 0:
            return data[:start]
        case 1:
            return data[:start] + data[start + rng.randrange(1, 200) :]
        case 2:
            return data[:start] + data[rng.randrange(len(data)) :]
        case 3:
            return data[:start] + rng.randbytes(1) + data[start + 1 :]
        case 4:
            return data[:start] + re.sub(rb"[\w.]+", rng.choice(WORDS), data[start:], count=1)
    word = re.search(rb"[\w.]+|$", data[start:])[0]
    return data.replace(word, rng.choice(WORDS)) if word else data


def assert_sound_or_refused(study):
    with suppress(InputError):
        dataset = read_study(study)
        for clip in dataset.clips:
            gaze = dataset.gaze[clip.name]
            assert len(gaze) and np.all(np.diff(gaze.frame) >= 0)
            assert gaze.frame[0] >= 0 and gaze.frame[-1] < clip.frames
            assert all(axis.min() >= 0 and axis.max() < 1 for axis in (gaze.x, gaze.y))
            assert len({*zip(gaze.frame, gaze.viewing, strict=True)}) == len(gaze)
            assert 0 < clip.width_deg < np.inf and 0 < clip.height_deg < np.inf


@pytest.mark.parametrize("writer", exports.WRITERS, ids=lambda writer: writer.__name__)
def test_a_damaged_study(writer, tmp_path):
    files, *rest = exports.study_parts(writer)
    # One observer's files are as good a test as six, and quicker.
    files = {name: data for name, data in files.items() if not re.search(r"(^|/|-)[2-6]\b", name)}
    study, rng = write_study(tmp_path, files, *rest), random.Random(writer.__name__)
    for _ in range(ROUNDS):
        path = tmp_path / rng.choice([*rng.choices(list(files), k=8), "clips.csv", "study.toml"])
        original = path.read_bytes()
        if path.suffix == ".gz" and rng.random() < 0.8:
            path.write_bytes(gzip.compress(damaged(gzip.decompress(original), rng)))
        else:
            path.write_bytes(damaged(original, rng))
        assert_sound_or_refused(study)
        path.write_bytes(original)


@pytest.mark.parametrize("kind", ["workbook", "matlab 7.3"])
def test_a_damaged_binary_file(kind, tmp_path):
    stream = io.BytesIO()
    if kind == "workbook":
        row = {"observer": 1, "clip": "a", "frame": 0, "x": 9, "y": 9}
        pd.DataFrame([row]).to_excel(stream, index=False)
        name, original = "g.xlsx", stream.getvalue()
    else:
        h5py = pytest.importorskip("h5py")
        with h5py.File(stream, "w", userblock_size=512) as file:
            file["Data/fixdata"], file["Data/VideoSize"] = [[1], [0], [99], [9], [9]], [640, 480]
        name, original = "a/Data.mat", b"MATLAB 7.3" + stream.getvalue()[10:]
    assert len(read_study(write_study(tmp_path, {name: original})).gaze["a"]) >= 1
    rng = random.Random(kind)
    for _ in range(ROUNDS):
        assert_sound_or_refused(write_study(tmp_path, {name: damaged(original, rng)}))


@given(
    name=st.sampled_from(["g.csv", "g.asc", "g.mat", "g.csv.gz", "g_physio.tsv", "P1_Trail1.txt"]),
    start=st.sampled_from([b"", b"observer,clip,frame,x,y\n1,a,", b"START 1 LEFT\n1", b"PK\3\4"]),
    data=st.binary(max_size=60) | st.lists(st.sampled_from([*WORDS, b",", b" "])).map(b"".join),
)
def test_arbitrary_bytes(tmp_path_factory, name, start, data):
    assert_sound_or_refused(write_study(tmp_path_factory.mktemp("bytes"), {name: start + data}))


def test_a_matlab_file_that_crashes_its_parser(tmp_path):
    files, *rest = exports.study_parts(exports.ledov)
    sound = files["001/Data.mat"]
    tag = b"\x0c\0\0\0\x10\0\0\0"  # the type and length of VideoSize's two numbers
    assert tag in sound
    broken = files | {"001/Data.mat": sound.replace(tag, b"\x0c\x7f" + tag[2:])}
    with pytest.raises(InputError, match=r"Data.mat is not a MATLAB file, or is damaged"):
        read_study(write_study(tmp_path, broken, *rest))
    assert len(read_study(write_study(tmp_path, files, *rest)).viewings) == 12
