"""Gaze lands where the observer looked, in one coordinate system."""

import math

import pytest

from salfuse import InputError

from ..io.lab import DEGREES, load, points, rows, write_clip

FRAMES = "observer,clip,frame,x,y"


def looks(*positions):
    return rows(FRAMES, [(1, "a", frame, *point) for frame, point in enumerate(positions)])


def test_gaze_off_the_frame_is_dropped_and_counted(tmp_path):
    dataset = load(tmp_path, looks(*((x, 9) for x in (-1, 640, 641, 0, 1, 639, 639.9999, 320))))
    assert list(points(dataset).index) == [3, 4, 5, 6, 7]
    assert dataset.gaze["a"].x.max() < 1
    assert dataset.quality["off_frame"][0] == 3 / 8


def test_top_left_is_top_left(tmp_path):
    gaze = load(tmp_path, looks((64, 24))).gaze["a"]
    assert (gaze.x[0], gaze.y[0]) == pytest.approx((0.1, 0.05))


@pytest.mark.parametrize(
    ("display", "position"),
    [
        ("video = 'fit'", (240 + 20 * 2.25, 40 * 2.25)),
        ("video = 'centered'", (640 + 20, 300 + 40)),
        ("video = 'stretch'", (20 * 3, 40 * 2.25)),
        ("video = [100, 50, 320, 240]", (110, 70)),
        ("video = 'fit'\n[recording]\npositions = 'video_px'", (20, 40)),
        ("video = 'fit'\n[recording]\npositions = 'screen_fraction'", (285 / 1920, 90 / 1080)),
        ("video = 'fit'\n[recording]\norigin = 'bottom_left'", (285, 990)),
        ("video = 'fit'\n[recording]\norigin = 'center'", (285 - 960, 450)),
        ("video = 'fit'\n[recording]\norigin = 'center_y_down'", (285 - 960, -450)),
    ],
)
def test_gaze_lands_on_the_dot_wherever_the_video_was(tmp_path, display, position):
    dataset = load(tmp_path, looks(position), f"{DEGREES}screen_px = [1920, 1080]\n{display}")
    assert points(dataset).loc[0].tolist() == ["1", 20, 40]


def test_a_clip_can_have_its_own_place_and_size(tmp_path):
    clips = "clip,width,height,frames,fps,screen_x,screen_y,screen_width,screen_height,"
    clips += "video_width_deg\na,640,480,50,25,100,50,320,240,12"
    dataset = load(tmp_path, looks((110, 70)), clips=clips)
    assert (points(dataset)["x"][0], dataset.clips[0].width_deg) == (20, 12)


def test_degrees_from_the_screen(tmp_path):
    display = "[display]\nscreen_px = [1920, 1080]\nscreen_cm = [48, 27]\nvideo = 'fit'\n"
    (clip,) = load(tmp_path, looks((900, 500)), display + "distance_cm = 60").clips
    assert clip.width_deg == pytest.approx(2 * math.degrees(math.atan(18 / 60)))
    assert clip.height_deg == pytest.approx(clip.width_deg * 3 / 4)
    with pytest.raises(InputError, match=r"video_width_deg, or screen_cm.*distance_cm"):
        load(tmp_path, looks((900, 500)), display)
    with pytest.raises(InputError, match="in cm"):
        load(tmp_path, looks((900, 500)), display + "distance_cm = 0.6")


def test_gaze_mostly_off_the_frame_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"67% of the gaze is off the frame, which is 640x480"):
        load(tmp_path, looks((900, 500), (700, 100), (9, 9)))


def test_fractions_are_not_taken_for_pixels(tmp_path):
    gaze = looks(*[(0.5, 0.25)] * 50)
    with pytest.raises(InputError, match="video_fraction"):
        load(tmp_path, gaze)
    dataset = load(tmp_path, gaze, DEGREES + "[recording]\npositions = 'video_fraction'")
    assert points(dataset).loc[0].tolist() == ["1", 320, 120]


def test_lost_tracking_is_not_a_look_at_the_corner(tmp_path):
    lines = [(1, "a", 0, 0, 0, 1), (1, "a", 1, 50, 50, 0), (1, "a", 2, 0, 50, 1)]
    dataset = load(tmp_path, rows(FRAMES + ",valid", lines))
    assert list(points(dataset).index) == [2]
    assert dataset.quality["off_frame"][0] == 0
    with pytest.raises(InputError, match="valid_values"):  # on a Tobii, 0 is the best code
        load(tmp_path, rows(FRAMES + ",validity", lines))


def test_a_film_with_black_bars_is_the_cropped_film(tmp_path):
    write_clip(tmp_path / "bars.mp4", 5, bars=16)
    write_clip(tmp_path / "none.mp4", 5)
    gaze = looks((10, 20 + 16), (90, 60 + 16), (50, 4))
    barred = load(tmp_path, gaze, clips="clip,video\na,bars.mp4")
    cropped = load(tmp_path, looks((10, 20), (90, 60)), clips="clip,video\na,none.mp4")
    assert barred.clips[0].picture == (0, 16, 96, 64)
    assert barred.clips[0].height_deg == cropped.clips[0].height_deg == 20
    assert list(barred.gaze["a"].y) == list(cropped.gaze["a"].y)
    assert barred.notes == ("Black bars are left out of 'a'.",)
    kept = load(
        tmp_path, gaze, DEGREES + "[picture]\nblack_bars = 'keep'", "clip,video\na,bars.mp4"
    )
    assert len(kept.gaze["a"]) == 3
    with pytest.raises(InputError, match='black_bars = "keep"'):
        load(tmp_path, looks((50, 4)), clips="clip,video\na,bars.mp4")


def test_gaze_in_excluded_regions_is_dropped_and_counted(tmp_path):
    clips = "clip,width,height,frames,fps,exclude\na,640,480,50,25,600 0 40 40"
    gaze = looks((300, 450), (620, 10), (9, 9), (300, 399))
    dataset = load(tmp_path, gaze, DEGREES + "[picture]\nexclude = [[0, 400, 640, 80]]", clips)
    assert dataset.clips[0].excluded == ((0, 400, 640, 80), (600, 0, 40, 40))
    assert (list(points(dataset).index), dataset.quality["in_excluded"][0]) == ([2, 3], 0.5)
