"""Areas of interest: shapes, keyframes, margins, and other programs' files."""

import json

import numpy as np
import pandas as pd
import pytest

import salfuse
from salfuse.io.movie import write_movie
from salfuse.io.tables import write_table
from salfuse.maps.plan import plan_study
from salfuse.maps.stack import Stack

SIZE = np.array([640, 360])
HEAD = "name,id,frame,x,y,width,height\n"


@pytest.fixture
def study_with(watched, tmp_path):
    """Return a study of two clips of a second, at 16 pixels to a degree, with a file of areas."""

    def make(text, file="areas.csv", pattern=None, **settings):
        (tmp_path / file).parent.mkdir(exist_ok=True)
        (tmp_path / file).write_text(text, encoding="utf-8")
        clips = pd.DataFrame({"clip": ["a", "b"], "width": 640, "height": 360})
        gaze, areas = watched(clips["clip"], 25, SIZE), tmp_path / (pattern or file)
        clips = clips.assign(frames=25, fps=25)
        return salfuse.make_study(clips, gaze, video_width_deg=40, areas=areas, **settings)

    return make


def stack(study, name="toy", clip="a"):
    return Stack(plan_study(study, name).parts[clip][0])


def extents(study, name="toy", clip="a"):
    """Return the left, top, right and bottom of each shape, by the frames that have any."""
    found = stack(study, name, clip)
    return {
        int(frame): [
            np.round([*each.min(axis=0), *each.max(axis=0)] * np.tile(SIZE, 2), 1).tolist()
            for each in found.polygons(name, frame)
        ]
        for frame in np.flatnonzero(found.showing(name))
    }


def lefts(study, **which):
    return {frame: shapes[0][0] for frame, shapes in extents(study, **which).items()}


def test_keyframes_are_interpolated_by_id_in_any_order(study_with):
    rows = "toy,1,6,140,50,80,20\nToy,2,4,0,0,9,9\ntoy,1,2,100,50,40,20\n"
    found = extents(study_with(HEAD + rows))
    assert list(found) == [2, 3, 4, 5, 6]
    assert found[3] == [[110, 50, 160, 70]]
    assert sorted(found[4]) == [[0, 0, 9, 9], [120, 50, 180, 70]]


def test_an_empty_keyframe_hides_and_a_window_holds(study_with):
    rows = "80,0,,10,5,9,9\n160,,,30,5,9,9\n240,,,,,,\n400,,480,50,5,9,9\n"
    text = "time_ms,start_ms,end_ms,x,y,width,height,name\n" + rows.replace("\n", ",toy\n")
    expected = {0: 10, 1: 10, 2: 10, 3: 20, 4: 30, 5: 30, 10: 50, 11: 50}
    assert lefts(study_with(text)) == expected


def test_polygons_move_by_their_corners_and_boxes_turn_the_short_way(study_with):
    text = 'name,frame,points\ntoy,0,"0,0 40,0 0,40"\ntoy,2,"20,0 80,0 20,60"\n'
    text += 'toy,4,"5,5 9,5 9,9 5,9"\n'
    assert lefts(study_with(text)) == {0: 0, 1: 10, 2: 20, 3: 20, 4: 5}
    text = "name,frame,angle_deg,x,y,width,height\ntoy,0,350,9,99,80,20\ntoy,4,190,9,99,80,20\n"
    assert extents(study_with(text))[2] == [[39, 69, 59, 149]]
    assert extents(study_with(text.replace("190", "30")))[1] == [[9, 99, 89, 119]]


@pytest.mark.parametrize(
    ("row", "area_px"),
    [
        ("box,103,51,100,60,", 6000),
        ("ellipse,103,51,100,60,", np.pi * 1500),
        ('polygon,,,,,"103,51 203,51 103,111"', 3000),
        ("ellipse,103,51,2,2,", np.pi),
    ],
)
def test_a_map_covers_its_shape_and_a_margin_widens_it(study_with, row, area_px):
    text = f"name,shape,x,y,width,height,points\ntoy,{row}\n"
    (part,) = plan_study(study_with(text), "toy").parts["b"]
    covered = part.extractors["toy"].outlines(np.array([0])).covered((36, 64))
    assert covered.sum() * 100 == pytest.approx(area_px, rel=0.05)
    (widened,) = extents(study_with(text, area_margin_deg=1))[0]
    assert widened[:2] == pytest.approx([87, 35], abs=0.6)


def test_a_point_counts_for_every_name_and_face_replaces_the_detector(study_with):
    text = "name,shape,x,y,width,height\nFace,ellipse,100,100,99,99\ntoy,,100,100,60,60\n"
    study = study_with(text)
    both = Stack(plan_study(study, "face,toy").parts["a"][0])
    x, y = np.array([[150, 101], [150, 101]]) / SIZE[:, None]
    assert both.inside("face", 0, x, y).tolist() == [True, False]
    assert both.inside("toy", 0, x, y).tolist() == [True, True]


@pytest.mark.parametrize("seed", range(3))
def test_the_clean_table_gives_the_same_areas_back(study_with, tmp_path, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.integers(5, 200, (12, 4)), columns=["x", "y", "width", "height"])
    table = table.assign(name="toy", id=rng.integers(2, size=12), frame=rng.permutation(25)[:12])
    table["shape"] = rng.choice(["box", "ellipse"], 12)
    study = study_with(table.to_csv(index=False))
    write_table(study.areas, tmp_path / "clean.csv")
    again = study_with((tmp_path / "clean.csv").read_text())
    assert extents(again) == extents(study)
    pd.testing.assert_frame_equal(again.areas, study.areas)


def test_a_row_without_a_position_says_that_a_clip_lacks_the_area(study_with):
    text = "name,clip,x,y,width,height\nface,a,5,5,9,9\nface,b,,,,\ntoy,a,,,,\n"
    study = study_with(text)
    assert study.areas["shape"].tolist() == ["box", "none", "none"]
    assert (len(extents(study, "face")), extents(study, "face", "b"), extents(study)) == (
        25,
        {},
        {},
    )
    assert not any("area" in note for note in study.notes)
    pd.testing.assert_frame_equal(study_with(study.areas.to_csv(index=False)).areas, study.areas)
    drawn_since = study_with(text + "Toy,a,5,5,9,9\n")
    assert drawn_since.areas["shape"].tolist() == ["box", "box", "none"]
    assert any("In 'a', a row without a position" in note for note in drawn_since.notes)


def test_keyframes_of_a_whole_file_run_through_its_clips(watched, tmp_path):
    write_movie(tmp_path / "film.mp4", np.full((50, 360, 640, 3), 128, np.uint8), rate=25)
    clips = pd.DataFrame({"clip": ["a", "b"], "start_ms": [0, 1000], "end_ms": [1000, 2000]})
    clips["video"] = str(tmp_path / "film.mp4")
    areas = pd.DataFrame({"name": "toy", "video": "film.mp4", "frame": [23, 27], "x": [10, 50]})
    areas, gaze = areas.assign(y=5, width=9, height=9), watched(clips["clip"], 25, SIZE)
    study = salfuse.make_study(clips, gaze, video_width_deg=40, areas=areas)
    assert (lefts(study), lefts(study, clip="b")) == ({23: 10, 24: 20}, {0: 30, 1: 40, 2: 50})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y,width,height\n5,5,9,9\n", "no column 'name'"),
        (HEAD + ",,,5,5,9,9\n", "line 2: the area has no name"),
        (HEAD + "toy,,,,,,\n", "line 2: the area has no position"),
        (HEAD + "toy,,3,5,5,9,9\ntoy,,3,50,5,9,9\n", "line 3: .*its own id"),
        (HEAD + "toy,,30,5,5,9,9\n", "line 2: the clip has only 25 frames"),
        (HEAD + "toy,,1,700,5,9,9\ntoy,,2,800,5,9,9\n", "off the picture"),
        ("name,time_ms,x,y,width,height\ntoy,0,5,5,9,9\ntoy,0.8,9,5,9,9\n", "to be seconds"),
        ("name,start_ms,end_ms,x,y,width,height\ntoy,-99,1,5,5,9,9\n", "holds no frame"),
        ("name,clip,x,y,width,height\ntoy,a,5,5,9,9\ntoy,c.png,5,5,9,9\n", "line 3: .*'c.png'"),
        ("name,time_ms,x,y,width,height\ntoy,5000,5,5,9,9\n", "outside the clip"),
        ("name,time,x,y,width,height\ntoy,5,5,5,9,9\n", "'time' would be ignored"),
        ("name,rotation,x,y,width,height\ntoy,5,5,5,9,9\n", "'rotation' would be ignored"),
        ('name,points\ntoy,"5,5 9,9"\n', "three corners"),
        ('name,points\ntoy,"5,5,9,5 20,5,9,5 9,5,30,5"\n', "three corners"),
        ('name,points\ntoy,"0.1,0.1 0.9,0.1 0.5,0.9"\n', "fractions"),
        ('name,x,y,width,height,points\ntoy,5,5,9,9,"5,5 9,9 5,9"\n', "points would be ignored"),
    ],
)
def test_what_cannot_be_honoured_is_refused(study_with, text, message):
    with pytest.raises(salfuse.InputError, match=message):
        study_with(text)


def test_seconds_are_noticed_in_a_long_clip(watched):
    clips = pd.DataFrame({"clip": ["a"], "width": 640, "height": 360, "frames": 1500, "fps": 25})
    areas = pd.DataFrame({"name": "toy", "time_ms": [0, 25, 55], "x": 5, "y": 5, "width": 9})
    with pytest.raises(salfuse.InputError, match="to be seconds"):
        salfuse.make_study(
            clips, watched(["a"], 1500, SIZE), video_width_deg=40, areas=areas.assign(height=9)
        )


def test_gaps_in_an_area_that_is_given_frame_by_frame_are_noted(study_with):
    def noted(frames, more=""):
        rows = "".join(f"toy,,{frame},5,5,9,9\n" for frame in frames)
        return any("with gaps" in note for note in study_with(HEAD + rows + more).notes)

    assert noted([*range(12), *range(20, 25)])
    assert not noted([*range(12), *range(20, 25)], "toy,,12,,,,\n")
    assert not noted([0, 1, 12, 24])


def test_a_file_of_areas_is_never_taken_for_gaze(watched, tmp_path):
    clips = "clip,width,height,frames,fps\na,640,360,25,25\n"
    (tmp_path / "clips.csv").write_text(clips)
    (tmp_path / "areas.csv").write_text('name,points\ntoy,"5,5 90,5 5,90"\n')
    watched(["a"], 25, SIZE).to_csv(tmp_path / "gaze.csv", index=False)
    path = salfuse.init_study(tmp_path)
    text = path.read_text("utf-8").replace("\n[display]", "\n[display]\nvideo_width_deg = 40")
    assert '\nareas = "areas.csv"' in text
    text = text.replace('"areas.csv"', '"are*.csv"').replace('"gaze.csv"', '"*.csv"')
    path.write_text(text, "utf-8")
    assert extents(salfuse.read_study(path))[0] == [[5, 5, 90, 90]]


def test_eyelink_areas_are_moved_from_the_screen_and_follow_their_times(study_with):
    lines = ["# made by hand", "RECTANGLE 1 200 100 300 200 big sign", ""]
    lines += ["FREEHAND\t3\t200,100\t400, 100\t200,300"]
    lines += [
        f"{-at}\t{-at - 9}\tELLIPSE\t2\t{200 + at}\t100\t400\t200\ttoy" for at in range(0, 80, 10)
    ]
    text = "\n".join(lines)
    study = study_with(text, "a.ias", "*.ias", display={"video": [0, 0, 640, 360]})
    assert extents(study, "big sign")[24] == [[200, 100, 300, 200]]
    assert extents(study, "area 3")[0] == [[200, 100, 400, 300]]
    assert lefts(study) == {0: 220, 1: 260}
    assert "These clips have no areas: 'b'." in study.notes
    moved = study_with(text, "a.ias", display={"video": [-9, -20, 1280, 720]})
    assert extents(moved, "big sign")[0] == [[104.5, 60, 154.5, 110]]
    with pytest.raises(salfuse.InputError, match="pixels of the screen"):
        study_with(text, "a.ias")


def test_tobii_areas_are_scaled_and_switch_on_and_off(study_with):
    def keyframe(seconds, active, left):
        corners = [{"X": left, "Y": 20}, {"X": left + 80, "Y": 20}, {"X": left, "Y": 100}]
        return {"IsActive": active, "Seconds": seconds, "Vertices": corners}

    steps = [(0, False, 0), (0.08, True, 20), (0.16, False, 100), (0.92, True, 200)]
    areas = [{"Name": "toy", "KeyFrames": [keyframe(*each) for each in steps]}]
    areas += [{"Name": "sign", "Vertices": keyframe(0, True, 40)["Vertices"]}]
    text = json.dumps({"Aois": areas, "Media": {"Width": 1280, "Height": 720}})
    study = study_with(text, "a.mp4.aois")
    assert lefts(study) == {2: 10, 3: 30, 23: 100, 24: 100}
    assert extents(study, "sign")[24] == [[20, 10, 60, 50]]


CVAT = """<annotations><meta><task><original_size><width>1280</width><height>720</height>
</original_size></task></meta><track id="0" label="toy">
<box frame="1" outside="0" occluded="1" xtl="20" ytl="20" xbr="60" ybr="80"/>
<box frame="2" outside="1" occluded="0" xtl="20" ytl="20" xbr="60" ybr="80"/></track>
<track id="1" label="toy"><ellipse frame="5" cx="200" cy="200" rx="80" ry="40" rotation="90"/>
</track>
<track id="2" label="toy"><polygon frame="7" points="20,20;80.5,20;100,60"/></track>
</annotations>"""


def test_cvat_tracks(study_with):
    study = study_with(CVAT, "b/annotations.xml", "{clip}/annotations.xml")
    expected = {1: [[10, 10, 30, 40]], 5: [[80, 60, 120, 140]], 7: [[10, 10, 50, 30]]}
    assert (extents(study), extents(study, clip="b")) == ({}, expected)


def test_cvat_images_are_each_scaled_from_their_own_size(study_with):
    image = '<image name="{}" width="{}" height="{}"><box label="toy" {}/></image>'
    box = 'xtl="20" ytl="20" xbr="60" ybr="80"'
    images = image.format("a", 1280, 720, box) + image.format("b", 320, 360, box)
    study = study_with(f"<annotations>{images}</annotations>", "annotations.xml")
    assert extents(study)[0] == [[10, 10, 30, 40]]
    assert extents(study, clip="b")[0] == [[40, 20, 120, 80]]
    assert any("areas of 'b' were drawn on a picture of other" in note for note in study.notes)


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("annotations.xml", CVAT, "Name the file after its clip"),
        ("a.xml", CVAT.replace("<polygon", "<polyline"), "it has a polyline"),
        ("a.xml", CVAT[:200], "cannot be read as CVAT's"),
        ("a.aois", "[1]", "not as Tobii Pro Lab"),
        ("a.aois", '{"Aois": [{"Name": "toy", "KeyFrames": [{"Seconds": NaN}]}]}', "has no time"),
        ("a.ias", "RECTANGLE 1 5 5 9", "line 1: .* is no interest area"),
        ("a.ias", "5000 6000 RECTANGLE 1 5 5 9 9", "line 1: positive times"),
    ],
)
def test_other_programs_faulty_files_are_refused(study_with, file, text, message):
    with pytest.raises(salfuse.InputError, match=message):
        study_with(text, file)
