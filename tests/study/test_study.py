import io
import os
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from salfuse import InputError, make_study, read_study
from salfuse.study.config import StudyConfig
from salfuse.study.settings import Settings

from ..io.lab import BLANK_CLIP, DEGREES, load, points, rows, write_clip, write_study

GAZE = "observer,clip,frame,x,y\n1,a,0,9,9\n"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            "observer = 'o.csv'",
            r"study.toml: observer is an unknown setting. Did you mean observers",
        ),
        ("[display]\nvideo_width = 3", r"\[display\] video_width is an unknown.*video_width_deg"),
        ("[display]\nvideo_width_deg = -3", r"video_width_deg cannot be -3: .*greater than 0"),
        ("[display]\nvideo = 'middle'", r"\[display\] video cannot be 'middle'.*'centered'"),
        ("[display]\nvideo = [0, 0, 0, 0]", r"\[display\] video cannot be \[0, 0, 0, 0\]"),
        ("[recording]\nonset_message = '('", "not a regular expression"),
        ("[recording]\nencoding = 'hex'", "such as"),
        ("[recording]\ncolumns = { z = 'a' }", r"columns cannot be 'z'.*'observer'"),
        ("observers = \u201co.csv\u201d", "curly quotes"),
        ("[faces]\ndetector = 'dlib'", "'yunet' or 'viola-jones'"),
        ("[display", r"study.toml: it is not sound TOML.*(line 3|end of document)"),
        (r'observers = "C:\Users\lab\o.csv"', r"line 3.*single quotes round a Windows path"),
        (r'observers = "C:\temp\new.csv"', r"observers cannot be 'C:\\temp.*single quotes"),
        ('observers = "data\\"\n', "single quotes"),
        ('[maps]\nmine = "maps\\faces"', r"\[maps\] mine cannot be .*single quotes"),
        ('[faces]\nmodel = "D:\\best.onnx"', r"\[faces\] model cannot be .*single quotes"),
        ('[recording]\nframe_message = "F(\\d+)"', "single quotes round .* a pattern"),
        ("[recording]\nonset_message = 'a{99999999999999999999}'", "not a regular expression"),
        pytest.param("a = " + "[" * 9000 + "]" * 9000, "nested too deeply", id="lists"),
        pytest.param("a = " + "[" * 90 + "]" * 90, "nested too deeply", id="fewer lists"),
        pytest.param("a" + ".a" * 900_000 + " = 1", "nested too deeply", id="keys"),
        pytest.param("[analysis]\nseed = " + "9" * 9000, "thousands of digits", id="decimal"),
        pytest.param("[select]\nexclude = 0x" + "f" * 9000, "exclude .* too large", id="hex"),
        ("[analysis]\nmin_observers = 99999999999999999999", "min_observers cannot be"),
        ("", "size in degrees is unknown"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, GAZE, settings)


@pytest.mark.parametrize(
    ("gaze", "message"),
    [
        ("observer,clip,frame,x\n1,a,0,9", "gaze.csv has no column 'y'; it has observer, clip"),
        ("clip,frame,x,y\na,0,9,9", "no column 'observer'"),
        ("observer,clip,start_ms,x,y\n1,a,0,9,9", "no column duration_ms"),
        ("observer,clip,x,y\n1,a,9,9", "time_ms or frame"),
        (GAZE + "1,a,1,left,9", "gaze.csv, line 3, column x: 'left' is not a number"),
        pytest.param(GAZE + "1,a,1,9," + "9" * 400, "line 3, column y: .* too large", id="huge"),
        (GAZE + "1,a,,9,9", "line 3, column frame: a position has no time"),
        (GAZE + ",a,1,9,9", "line 3, column observer: the observer is empty"),
        (GAZE + "1,a,1.5,9,9", "must be whole"),
        ("observer,clip,start_ms,duration_ms,x,y\n1,a,0,-5,9,9", "line 2.*negative"),
        ("observer,clip,frame,x,y\n", "no rows"),
        ("", "is empty"),
    ],
)
def test_a_wrong_gaze_table_is_named(tmp_path, gaze, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, gaze)


def test_missing_files_are_named(tmp_path):
    with pytest.raises(InputError, match=r"nothing.toml: no such file"):
        read_study(tmp_path / "nothing.toml")
    with pytest.raises(InputError, match=r"No gaze file matches .*eyes"):
        load(tmp_path, GAZE, gaze="eyes/*.asc")


def test_every_broken_clip_is_named_at_once(tmp_path):
    video = write_clip(tmp_path / "good.mp4").read_bytes()
    (tmp_path / "cut.mp4").write_bytes(video[: len(video) // 2])
    clips = "clip,video,faces,end_ms\na,good.mp4,,\nb,gone.mp4,,\nc,cut.mp4,,\nd,gaze.csv,,\n"
    with pytest.raises(InputError) as caught:
        load(tmp_path, GAZE, clips=clips + "e,good.mp4,boxes.csv,\nf,good.mp4,,9000\ng,,,")
    lines = str(caught.value).splitlines()
    assert [line.split("clip '")[1][0] for line in lines] == list("bcdefg")
    assert "clips.csv, line 3" in lines[0]


@pytest.mark.parametrize("names", [("a", "a"), ("a", "A"), ("\u00e9", "e\u0301")])
def test_clip_names_must_differ_as_file_names(tmp_path, names):
    clips = "clip,width,height,frames,fps\n" + "".join(f"{name},9,9,9,9\n" for name in names)
    with pytest.raises(InputError, match="lines 2 and 3: two clips are named"):
        load(tmp_path, GAZE, clips=clips)


@pytest.mark.parametrize(
    ("cell", "cuts_ms"), [("", None), ("None", ()), ("1200 400.5", (400.5, 1200)), ("80", (80,))]
)
def test_cuts(tmp_path, cell, cuts_ms):
    clips = f"clip,width,height,frames,fps,cuts_ms\na,64,48,50,25,{cell}"
    assert load(tmp_path, GAZE, clips=clips).clips[0].cuts_ms == cuts_ms


@pytest.mark.parametrize("cell", ["9000", '"400,800"', "soon"])
def test_wrong_cuts(tmp_path, cell):
    with pytest.raises(InputError, match="cuts_ms"):
        load(tmp_path, GAZE, clips=f"clip,width,height,frames,fps,cuts_ms\na,64,48,50,25,{cell}")


def test_paths_are_relative_to_the_study(tmp_path, monkeypatch):
    write_clip(tmp_path / "lab/films/a.mp4", 2)
    settings = DEGREES + "[faces]\nmodel = 'm.onnx'"
    write_study(
        tmp_path / "lab", GAZE, settings, "clip,video\na,films\\a.mp4", ["*.csv", "gaze.csv"]
    )
    monkeypatch.chdir(tmp_path)
    dataset = read_study("lab/study.toml")
    assert type(dataset.settings) is Settings
    assert dataset.settings.faces.model == tmp_path / "lab/m.onnx"
    assert [path.name for path in dataset.inputs] == ["study.toml", "clips.csv", "gaze.csv"]


def test_data_frames_give_what_files_give(tmp_path):
    gaze = pd.DataFrame({"Observer": [7, 7, 8], "clip": "a", "frame": [0, 1, 0], "y": 5})
    gaze["x"] = [1 / 3, np.nan, 600]
    observers = pd.DataFrame({"observer": [7.0, 8.0], "group": pd.Categorical(["x", None])})
    clips = pd.DataFrame({"clip": ["a"], "width": 640, "height": 480, "frames": 50, "fps": 25})
    made = make_study(
        clips, gaze, video_width_deg=30, observers=observers, analysis={"sigma_deg": 2}
    )
    files = {"gaze.csv": gaze.to_csv(index=False), "observers.csv": "observer,group\n7,x\n8,"}
    read = load(tmp_path, files, clips=BLANK_CLIP)
    assert points(made).equals(points(read))
    assert made.viewings.equals(read.viewings)
    assert (len(points(made)), made.settings.analysis.sigma_deg) == (2, 2)
    with pytest.raises(InputError, match="the gaze table has no column 'x'"):
        make_study(clips, gaze.drop(columns="x"), video_width_deg=30)
    with pytest.raises(InputError, match=r"\[select\] exlude is an unknown setting"):
        make_study(clips, gaze, video_width_deg=30, select={"exlude": [7]})


@pytest.mark.parametrize("column", ["onset", "Onset (ms)", "onset_s", "catgory", "end"])
def test_a_misspelt_clips_column_is_not_ignored(tmp_path, column):
    with pytest.raises(InputError, match=r"would be ignored. Name it (onset_ms|category|end_ms)"):
        load(tmp_path, GAZE, clips=f"clip,width,height,frames,fps,{column}\na,64,48,50,25,5")


def test_empty_cells_as_r_writes_them(tmp_path):
    clips = "clip,width,height,frames,fps,scene,faces,onset_ms,n_faces\na,64,48,50,25,NA,NA,NA,2"
    (clip,) = load(tmp_path, GAZE, clips=clips).clips
    assert (clip.scene, clip.faces) == ("a", None)


def test_three_decimals_are_not_thousands_in_a_position_or_rate(tmp_path):
    clips = "clip;width;height;frames;fps\na\N{NO-BREAK SPACE}b;640;480;24;23,976"
    dataset = load(tmp_path, "observer;clip;frame;x;y\n1;a b;0;512,250;9,000", clips=clips)
    assert (round(dataset.clips[0].duration_ms), points(dataset)["x"][0]) == (1001, 512.25)


@pytest.mark.parametrize("of_gaze", ["", "cp850"])
def test_one_encoding_covers_every_table_unless_gaze_has_its_own(tmp_path, of_gaze):
    clips = BLANK_CLIP.replace("\na,", "\nété,").encode("cp1252")
    files = {
        "gaze.csv": GAZE.replace("1,a", "Zoë,été").encode(of_gaze or "cp1252"),
        "observers.csv": "observer,group\nZoë,bébé".encode("cp1252"),
    }
    settings = DEGREES + (f"[recording]\nencoding = '{of_gaze}'" if of_gaze else "")
    with pytest.raises(InputError, match=r"clips.csv is not UTF-8.*top of the study.*encoding"):
        load(tmp_path, files, settings, clips)
    dataset = load(tmp_path, files, "encoding = 'cp1252'\n" + settings, clips)
    assert list(dataset.viewings.loc[0]) == ["Zoë", "été", "1", "bébé"]
    assert dataset.settings.encoding == "cp1252"


def test_numpy_values_and_paths_serve_in_sections_and_cells(tmp_path):
    ids = np.array([2**60 + 1, 2**60 + 2])
    clips = pd.DataFrame({"clip": [np.str_("a")], "video": [write_clip(tmp_path / "a.mp4", 2)]})
    gaze = pd.DataFrame({"observer": ids, "clip": "a", "frame": np.uint8(0), "y": np.float32(5)})
    gaze["x"], gaze[7] = pd.array([20, 30], "Int64"), [[1], [2]]
    dataset = make_study(
        clips,
        gaze,
        display={"video_width_deg": np.int64(30), "video": np.array([10, 0, 96, 64])},
        picture={"exclude": np.array([[80, 0, 9, 9]])},
        recording={"repeats": np.True_, "first_frame": np.int32(0)},
        select={"observers": gaze["observer"][:1], "where": {7: {"[1]"}}},
        analysis={"grid_cells": np.int16(32)},
        maps={"mine": tmp_path / "{clip}.npy"},
    )
    assert points(dataset).to_numpy().tolist() == [[str(ids[0]), 10, 5]]
    assert dataset.settings.maps == {"mine": str(tmp_path / "{clip}.npy")}
    assert dataset.settings.analysis.grid_cells == 32


ODD_VALUES = [
    None,
    "",
    "a\0",
    "\ud800",
    b"a",
    -1,
    10**400,
    1e308,
    1e-320,
    np.nan,
    np.inf,
    True,
    1j,
    [],
    [[1]],
    {},
    {1: 2},
    (1, 2),
    np.zeros((2, 2)),
    np.datetime64("2020"),
    pd.Timedelta(1),
    pd.NA,
    object(),
    Path("a"),
    np.ndarray,
    pd.DataFrame({"a": [1]}),
]
SECTIONS = {
    name: list(field.annotation.model_fields)
    for name, field in StudyConfig.model_fields.items()
    if hasattr(field.annotation, "model_fields")
}


@pytest.mark.parametrize("seed", range(int(os.environ.get("SALFUSE_FUZZ_ROUNDS", "3"))))
def test_odd_frames_and_sections_give_a_study_or_an_input_error(seed):
    rng, refused = random.Random(seed), 0
    for _ in range(50):
        tables = {
            "clips": pd.read_csv(io.StringIO(BLANK_CLIP)),
            "gaze": pd.read_csv(io.StringIO(GAZE + "1,a,1,9,9")),
            "observers": pd.DataFrame({"observer": [1], "group": "old"}),
        }
        sections = {"display": {"video_width_deg": 30}}
        name, value = rng.choice([*tables]), rng.choice(ODD_VALUES)
        table = tables[name]
        column = rng.choice([*table.columns, "video", "faces", "onset_ms", "time_ms", "valid"])
        match rng.randrange(8):
            case 0:
                tables[name] = rng.choice([table[:0], table[[]], pd.DataFrame(), table.T])
            case 1:
                tables[name] = pd.concat([table, table], axis=rng.randrange(2))
            case 2:
                table.columns = pd.Index([value, *table.columns[1:]], object, tupleize_cols=False)
            case 3:
                kind = rng.choice(["category", "object", "str", "Int8", "Float32", "Sparse[int]"])
                numbers = table.select_dtypes("number").clip(upper=99).astype(kind)
                table[numbers.columns] = numbers
            case 4 | 5:
                table[column] = pd.Series([value] * len(table), dtype=object)
            case _:
                section = rng.choice([*SECTIONS])
                key = rng.choice(SECTIONS[section])
                sections[section] = sections.get(section, {}) | {key: value}
        try:
            assert len(make_study(**tables, **sections).gaze) == 1
        except InputError:
            refused += 1
    assert 0 < refused < 50


def test_a_trackers_message_file_is_an_input(tmp_path):
    header = "gaze_timestamp,x_norm,y_norm,confidence"
    files = {
        "surfaces/P1.csv": rows(header, [(5 + row / 100, 0.5, 0.5, 1) for row in range(200)]),
        "annotations.csv": "timestamp,label\n5,PLAY a.mp4\n",
    }
    settings = DEGREES + "[recording]\nonset_message = 'PLAY'\npositions = 'video_fraction'"
    dataset = load(tmp_path, files, settings, gaze="surfaces/*.csv")
    assert (tmp_path / "annotations.csv").resolve() in [path.resolve() for path in dataset.inputs]
