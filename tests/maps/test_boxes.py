"""No row of a table of boxes is dropped, and no column ignored, without a word."""

import numpy as np
import pandas as pd
import pytest

import salfuse
from salfuse.io.movie import write_movie

BOX = "100,50,40,20"


def described(watched, **sections):
    clips = pd.DataFrame({"clip": ["Café", "011"], "stimulus": ["trial A", ""]})
    clips = clips.assign(width=640, height=360, frames=25, fps=25)
    gaze = watched(clips["clip"], 25, (640, 360))
    return salfuse.make_study(clips, gaze, video_width_deg=40, **sections)


@pytest.fixture
def frames_with(watched, tmp_path):
    """Return the frames of a clip in which a table's map is present."""

    def read(text, clip="Café", name="sign", study=None, encoding="utf-8"):
        (tmp_path / "areas.csv").write_text(text, encoding=encoding)
        maps = {name: tmp_path / "areas.csv"}
        found = salfuse.clip_maps(study or described(watched), clip, name, maps=maps)[name]
        return np.flatnonzero(found.any(axis=(1, 2))).tolist()

    return read


@pytest.mark.parametrize("column", ["clip", "Video", "stimulus", "File name"])
@pytest.mark.parametrize(
    "name", ["Café", "CAFÉ", " café ", "café.mp4", r"C:\v\Café.avi", "trial a"]
)
def test_clips_are_matched_as_in_gaze(frames_with, column, name):
    text = f"{column},frame,x,y,width,height\n{name},3,{BOX}\n011,5,{BOX}\n"
    assert (frames_with(text), frames_with(text, "011")) == ([3], [5])


def test_a_window_limits_a_box(frames_with):
    rows = f"200,400,{BOX}\n,40,{BOX}\n920,,{BOX}\n"
    assert frames_with(f"start_ms,end_ms,x,y,width,height\n{rows}") == [0, 5, 6, 7, 8, 9, 23, 24]


def test_a_map_takes_the_areas_of_its_name(frames_with, watched, tmp_path):
    text = f"name,frame,x,y,width,height\nEyes,1,{BOX}\nmouth,2,{BOX}\nhand,3,{BOX}\n"
    assert (frames_with(text, name="eyes"), frames_with(text, name="mouth")) == ([1], [2])
    maps = dict.fromkeys(["eyes", "mouth"], tmp_path / "areas.csv")
    notes = salfuse.run(described(watched), features="eyes,mouth", maps=maps, jobs=1).notes
    assert "No map is named after the areas 'hand' of areas.csv." in notes


def test_the_study_says_what_to_ignore_and_how_text_is_encoded(frames_with, watched):
    study = described(watched, recording={"ignore": ["practice*"]}, encoding="cp1252")
    text = f"clip,frame,x,y,width,height\npractice1,1,{BOX}\nCafé,2,{BOX}\n"
    assert frames_with(text, study=study, encoding="cp1252") == [2]


def test_a_file_s_name_counts_frames_and_times_in_the_file(frames_with, watched, tmp_path):
    write_movie(tmp_path / "film.mp4", np.full((50, 180, 320, 3), 128, np.uint8), rate=25)
    clips = pd.DataFrame({"clip": ["one", "two"], "start_ms": [0, 1000], "end_ms": [1000, 2000]})
    clips["video"] = str(tmp_path / "film.mp4")
    study = salfuse.make_study(clips, watched(clips["clip"], 25, (320, 180)), video_width_deg=40)
    text = f"clip,frame,x,y,width,height\nfilm.mp4,3,{BOX}\nfilm.mp4,30,{BOX}\ntwo,7,{BOX}\n"
    assert [frames_with(text, clip, study=study) for clip in clips["clip"]] == [[3], [5, 7]]
    text = f"video,start_ms,end_ms,x,y,width,height\nfilm,920,1080,{BOX}\n"
    assert [frames_with(text, clip, study=study) for clip in clips["clip"]] == [[23, 24], [0, 1]]


@pytest.mark.parametrize(
    ("header", "rows", "message"),
    [
        ("clip", ["Café", "Cafe"], "line 3: .*unknown clips, 'Cafe'"),
        ("clip", ["Café", "cat.jpg"], "line 3: .*unknown clips, 'cat.jpg'"),
        ("clip", ["11"], "'011', a spreadsheet has dropped its zeros"),
        ("clip", ["Café", ""], "line 3: .*unknown clips, ''"),
        ("shown", ["Café"], "column 'shown' seems to name clips"),
        ("name", ["eyes", "mouth"], "holds the areas 'eyes', 'mouth', and none is 'sign'"),
        ("AOI", ["eyes", "mouth"], "holds the areas"),
        ("start,end", ["0,1"], "column 'start' would be ignored"),
        ("start_ms,duration_ms", ["0,100"], "column 'duration_ms' would be ignored"),
        ("time_ms", ["40"], "column 'time_ms' would be ignored"),
        ("frame_number", ["4"], "column 'frame_number' would be ignored"),
        ("shape", ["box", "star"], "line 3: a shape is box, ellipse or polygon"),
        ("start_ms,end_ms", ["0.2,0.9"], "line 2: start_ms to end_ms holds no frame"),
        ("start_ms,end_ms", ["0,200", "5000,6000"], "line 3: start_ms to end_ms holds no frame"),
    ],
)
def test_what_cannot_be_honoured_is_refused(frames_with, header, rows, message):
    with pytest.raises(salfuse.InputError, match=message):
        frames_with(f"{header},x,y,width,height\n" + "".join(f"{row},{BOX}\n" for row in rows))


@pytest.mark.parametrize("box", ["640,10,50,50", "10,400,50,50", "-50,10,50,50", "10,-60,50,50"])
def test_a_box_off_the_frame_is_refused_but_one_across_its_edge_is_not(frames_with, box):
    assert len(frames_with("x,y,width,height,confidence\n620,-10,50,50,0.9\n")) == 25
    with pytest.raises(salfuse.InputError, match=r"line 3: the box lies off the picture.*640x360"):
        frames_with(f"x,y,width,height\n{BOX}\n{box}\n")
