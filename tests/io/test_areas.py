"""Areas of interest: shapes, keyframes, margins, and other programs' files."""

import json

import numpy as np
import pandas as pd
import pytest

import salfuse
from salfuse.analysis.observers import dwell
from salfuse.io.areas.points import may_have_decimal_commas
from salfuse.io.movie import write_movie
from salfuse.io.tables import write_table
from salfuse.maps.plan import plan_study
from salfuse.maps.stack import Stack
from salfuse.study.areas.read import study_areas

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
    return Stack(plan_study(study, name).chunks[clip][0])


def extents(study, name="toy", clip="a"):
    """Return the left, top, right and bottom of each shape, by the frames that have any."""
    found = stack(study, name, clip)
    return {
        int(frame): [
            np.round([*each.min(axis=0), *each.max(axis=0)] * np.tile(SIZE, 2), 1).tolist()
            for each in found.polygons(name, frame)
        ]
        for frame in np.flatnonzero(dwell.showing(found.outlines(name)))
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
def test_a_map_covers_its_shape_whatever_the_margin(study_with, row, area_px):
    text = f"name,shape,x,y,width,height,points\ntoy,{row}\n"
    (part,) = plan_study(study_with(text), "toy").chunks["b"]
    covered = part.extractors["toy"].outlines(np.array([0])).covered((36, 64))
    assert covered.sum() * 100 == pytest.approx(area_px, rel=0.05)
    assert extents(study_with(text, area_margin_deg=1)) == extents(study_with(text))


def test_a_point_counts_for_every_name_and_face_replaces_the_detector(study_with):
    text = "name,shape,x,y,width,height\nFace,ellipse,100,100,99,99\ntoy,,100,100,60,60\n"
    study = study_with(text)
    both = Stack(plan_study(study, "face,toy").chunks["a"][0])
    x, y = np.array([[150, 101], [150, 101]]) / SIZE[:, None]
    assert dwell.inside(both.outlines("face"), 0, x, y).tolist() == [True, False]
    assert dwell.inside(both.outlines("toy"), 0, x, y).tolist() == [True, True]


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
        ('name,points\ntoy,"10,5 20,5 90,5 20,5 50,5 80,5"\n', "line 2: .* decimal commas"),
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
        ("a.xml", CVAT.replace("<polygon", "<mask"), "it has a mask"),
        ("a.xml", CVAT[:200], "cannot be read as CVAT's"),
        ("a.aois", "[1]", "not as Tobii Pro Lab"),
        ("a.aois", '{"Aois": [{"Name": "toy", "KeyFrames": [{"Seconds": NaN}]}]}', "has no time"),
        ("a.ias", "RECTANGLE 1 5 5 9", "line 1: .* is no interest area"),
        ("a.ias", "5000 RECTANGLE 1 5 5 9 9", "line 1: positive times"),
        ("a.ias", "type id x y width height\nRECTANGLE 1 5 5 9 9", "line 1: .* no interest area"),
        ("a.ias", "RECTANGLE 1 5 5 9 9\nsome words", "line 2: .* is no interest area"),
        ("a.ias", "some words", "line 1: .* is no interest area"),
        ("a.json", '[{"data": {}, "annotations": []}]', "does not name exactly one video"),
        ("a.ias", "5000 6000 RECTANGLE 1 5 5 9 9", "line 1: positive times"),
    ],
)
def test_other_programs_faulty_files_are_refused(study_with, file, text, message):
    with pytest.raises(salfuse.InputError, match=message):
        study_with(text, file)


def test_eyelink_areas_are_on_the_screen_whatever_the_gaze_is_in(study_with):
    text, recording = "RECTANGLE 1 200 100 300 200 toy", {"positions": "video_px"}
    display = {"screen_px": [1280, 720], "video": "fit"}
    study = study_with(text, "a.ias", recording=recording, display=display)
    assert extents(study)[0] == [[100, 50, 150, 100]]
    with pytest.raises(salfuse.InputError, match="pixels of the screen"):
        study_with(text, "a.ias", recording=recording)


def test_eyelink_lines_may_have_one_time_and_a_header(study_with):
    lines = ["Areas of trial 3", "offset\ttype\tid\tx1\ty1\tx2\ty2\tlabel"]
    lines += ["3 RECTANGLE 1 5 5 50 50 sign", "-800 ELLIPSE 2 10 5 90 50 toy"]
    lines += ["-880 ELLIPSE 2 20 5 90 50 toy"]
    study = study_with("\n".join(lines), "a.ias", display={"video": [0, 0, 640, 360]})
    assert len(extents(study, "sign")) == 25
    assert lefts(study) == {20: 10, 21: 10, 22: 20, 23: 20, 24: 20}
    assert len(extents(study)[24]) == 1


@pytest.mark.parametrize("mark", ["points", "polyline", "skeleton"])
def test_cvat_marks_without_an_area_are_passed_over_with_a_note(study_with, mark):
    track = f'<track id="3" label="tip"><{mark} frame="1" points="5,5"/></track></annotations>'
    study = study_with(CVAT.replace("</annotations>", track), "a.xml")
    assert list(extents(study)) == [1, 5, 7]
    for each in (study, study_with(f"<annotations>{track}", "a.xml")):
        assert "In a.xml, the marks 'tip' enclose no area, and are passed over." in each.notes


def label_studio(*values, file="/data/upload/1/0a1b2c3d-a.mp4", annotations=1):
    results = [{"id": n, "from_name": "box", "value": value} for n, value in enumerate(values)]
    done = [{"result": results}] * annotations + [{"result": results, "was_cancelled": True}]
    return json.dumps([{"data": {"video": file}, "annotations": done}])


def label_studio_track(rate, *keyframes):
    sequence = [
        {"frame": frame, "enabled": enabled, "x": x, "y": 10, "width": 10, "height": 10}
        | {"time": frame / rate}
        for frame, enabled, x in keyframes
    ]
    return {"framesCount": round(rate), "duration": 1, "labels": ["toy"], "sequence": sequence}


def test_label_studio_counts_frames_from_one_at_its_own_rate(study_with):
    track = label_studio_track(12.5, (2, True, 0), (3, False, 10), (12, True, 50))
    expected = {2: 0, 3: 32, 4: 64, 5: 64, 22: 320, 23: 320, 24: 320}
    study = study_with(label_studio(track), "export.json")
    assert lefts(study) == expected
    assert not any("stretched" in note for note in study.notes)
    minimal = json.dumps([{"video": "https://host/a.mp4?key=1", "box": [track]}])
    assert lefts(study_with(minimal, "export.json")) == expected
    with pytest.raises(salfuse.InputError, match=r"several annotations of 'a\.mp4'"):
        study_with(label_studio(track, annotations=2), "export.json")


def test_label_studio_turns_boxes_about_their_corner_and_ellipses_about_their_middle(study_with):
    place = {"x": 50, "y": 50, "rotation": 90}
    text = label_studio(
        {**place, "width": 10, "height": 10, "rectanglelabels": ["toy"]},
        {**place, "radiusX": 10, "radiusY": 10, "ellipselabels": ["ball"]},
        {"points": [[0, 0], [50, 0], [0, 25]], "polygonlabels": ["rug"]},
        {**place, "width": 1, "keypointlabels": ["tip"]},
    )
    study = study_with(text, "export.json")
    assert extents(study)[0] == [[284, 180, 320, 244]]
    assert extents(study, "ball")[0] == [[284, 116, 356, 244]]
    assert extents(study, "rug")[0] == [[0, 0, 320, 90]]
    assert any("'tip' enclose no area" in note for note in study.notes)


def test_other_json_is_still_a_table(study_with):
    text = json.dumps([{"name": "toy", "x": 5, "y": 5, "width": 9, "height": 9}])
    assert extents(study_with(text, "areas.json"))[0] == [[5, 5, 14, 14]]


@pytest.mark.parametrize("case", ["cvat-boxes-and-points", "label-studio-video"])
def test_exported_boxes_follow_the_dot(shared, case):
    study = salfuse.read_study(shared / "cases" / case / "study.toml")
    frames, boxes = study_areas(study)["toy"]["dot"].bounding_boxes(
        np.arange(study.clips[0].frames)
    )
    assert frames.tolist() == [0, 1, 2, 3, 4]
    np.testing.assert_allclose(boxes, [[50 + 20 * n, 40, 20, 20] for n in range(5)], atol=1e-3)


def test_exported_eyelink_areas_beside_gaze_in_video_pixels(shared):
    areas = salfuse.read_study(shared / "cases/ias-with-video-px-gaze/study.toml").areas
    boxes = areas[["x", "y", "width", "height"]]
    np.testing.assert_allclose(boxes, [[10, 5, 80, 65], [90, 30, 60, 40]])


def with_columns(headings, *cells):
    """Return a table with a still box of `toy` for each of the cells."""
    return f"name,x,y,width,height,{headings}\n" + "".join(f"toy,5,5,90,90,{c}\n" for c in cells)


@pytest.mark.parametrize(
    ("text", "column"),
    [
        (with_columns("from,to", "200,400"), "from"),
        (with_columns("von,bis", "200,400"), "von"),
        (with_columns("ab", "00:00.4"), "ab"),
        (with_columns("bild", "1", "2"), "bild"),
        (with_columns("frame,tilt", "0,0", "5,30"), "tilt"),
        (with_columns("frame,lost", "0,no", "5,yes"), "lost"),
        (with_columns("form", "Oval"), "form"),
        (with_columns("type", "ellipse", "star"), "type"),
        (with_columns("observer", "P1"), "observer"),
        (with_columns("frame,Participant ID", "0,7"), "participant_id"),
    ],
)
def test_a_column_that_could_change_an_area_is_refused(study_with, text, column):
    with pytest.raises(salfuse.InputError, match=f"column '{column}' would be ignored"):
        study_with(text)


def test_other_columns_are_understood_or_named_in_a_note(study_with):
    study = study_with(with_columns("type,from_ms,to_ms,empty", "Ellipse,200,280,"))
    assert (set(study.areas["shape"]), list(extents(study))) == ({"ellipse"}, [5, 6])
    assert not any("not used" in note for note in study.notes)
    text = with_columns("type,rating,confidence,note_time", "social,4,0.9,1", "social,4,0.8,2")
    note = "The columns 'type', 'rating', 'confidence', 'note_time' of areas.csv are not used."
    assert note in study_with(text).notes


@pytest.mark.parametrize(
    "ids", [("red", "Red", "RED", "b", "B"), ("red", "", "", "b", ""), ("1", "1.0", "1", "2", "2")]
)
def test_a_track_holds_together_however_its_id_is_typed(study_with, ids):
    def study(ids):
        rows = zip(ids, (0, 4, 8, 2, 6), (10, 50, 90, 200, 240), strict=True)
        return study_with(HEAD + "".join("toy,{},{},{},5,9,9\n".format(*row) for row in rows))

    assert extents(study(ids)) == extents(study("aaabb"))


def test_ids_stay_apart_where_they_must_be_two_areas(study_with):
    rows = "toy,{0},0,10,5,9,9\ntoy,{0},2,30,5,9,9\ntoy,{1},{2},90,5,9,9\ntoy,{1},9,90,5,9,9\n"
    assert len(extents(study_with(HEAD + rows.format("a", "A", 0)))[1]) == 2
    study = study_with(HEAD + rows.format("1", "", 8))
    assert list(extents(study)) == [0, 1, 2, 8, 9]
    assert any("that have no id are an area of their own" in note for note in study.notes)


def test_a_lone_keyframe_stays_unless_it_is_something_seen_in_one_frame(study_with):
    study = study_with(HEAD + "toy,,22,5,5,9,9\n")
    assert list(extents(study)) == [22, 23, 24]
    assert extents(study_with(study.areas.to_csv(index=False))) == extents(study)
    rows = "".join(f"toy,{clip},{frame},5,5,9,9\n" for clip, frame in ("a1", "b1", "b2"))
    assert list(extents(study_with(HEAD.replace("id,", "clip,") + rows))) == [1]
    saved = study_with("name,clip,id,time_ms,x,y,width,height,angle_deg\nface,a,1,80,5,5,9,9,0\n")
    assert list(extents(saved, "face")) == [2]
    assert any("shows in that frame only" in note for note in saved.notes)


@pytest.mark.parametrize(
    "points",
    [
        "100,5;20,5 300;20,5 200,5;80,5",
        "100,5 20,5; 300,0 20,5; 200,5 80,5",
        "(100,5; 20,5) (300,0; 20,5) (200,5; 80,5)",
        "100,5, 20,5; 300, 20,5; 200,5, 80,5",
        "100,5 20,5 300 20,5 200,5 80,5",
    ],
)
def test_decimal_commas_in_points_are_read_where_they_can_be_nothing_else(study_with, points):
    study = study_with(f'name,points\ntoy,"{points}"\n')
    assert extents(study)[0] == [[100.5, 20.5, 300, 80.5]]


def test_a_polygon_that_looks_like_decimal_commas_can_be_given_and_given_back(study_with):
    study = study_with('name,points\ntoy,"10.0,5 20,1 90,5 80,9 50,8 20,9"\n')
    assert extents(study_with(study.areas.to_csv(index=False)))[0] == [[10, 1, 90, 9]]


@pytest.mark.parametrize("digits", [1, 2, 3])
def test_decimal_commas_are_told_from_pairs(digits):
    rng, found = np.random.default_rng(digits), []
    for count in rng.integers(3, 13, 200):
        angles = 2 * np.pi * (np.arange(count) + rng.uniform(0, 0.8, count)) / count
        radii = rng.uniform(40, 100, (count, 1))
        outline = rng.uniform(150, 500, 2) + radii * np.column_stack(
            [np.cos(angles), np.sin(angles)]
        )
        assert not may_have_decimal_commas(" ".join(f"{x:.0f},{y:.0f}" for x, y in outline))
        text = " ".join(f"{each:.{digits}f}" for each in outline.flat)
        found.append(may_have_decimal_commas(text.replace(".", ",")))
    assert np.mean(found) > 0.95
