"""Web experiments: clocks that start late, variables that share columns, boxes without a size."""

import json
import re
from functools import partial

import pytest

from salfuse import InputError

from . import exports
from .lab import DEGREES, load, points, rows
from .test_export_quirks import edited, jspsych_trial
from .test_formats import assert_is_the_recording

FULL_SCREEN = DEGREES + "screen_px = [1920, 1080]\nvideo = 'fit'"


@pytest.mark.parametrize("setting", ["onset = 'trial_start'", "columns = { time = 'time_stamp' }"])
def test_gorilla_counts_from_the_screen_whichever_clock_is_named(tmp_path, setting):
    files, settings, *rest = exports.study_parts(exports.gorilla_1)
    assert_is_the_recording(load(tmp_path, files, settings + setting, *rest))


def test_a_gorilla_screen_that_is_shown_twice_has_two_starts(tmp_path):
    header = "participant_id,filename,time_stamp,time_elapsed,type,"
    header += "x_pred_normalised,y_pred_normalised"
    lines = []
    for start, late in ((10**12, 80), (10**12 + 9000, 520)):
        lines.append((1, "a", start, 0, "new collection screen", 0, 0))
        lines += [(1, "a", start + late + t, t, "prediction", 0.5, 0.5) for t in range(0, 1400, 40)]
    dataset = load(tmp_path, rows(header, lines), FULL_SCREEN + "\n[recording]\nrepeats = true")
    gaze = dataset.gaze["a"]
    assert [gaze.frame[gaze.viewing == viewing].min() for viewing in (0, 1)] == [2, 13]


@pytest.mark.parametrize("damage", ["no column", "rounded", "seconds"])
def test_gorilla_without_its_time_stamps_is_not_timed(tmp_path, damage):
    files, *rest = edited(exports.gorilla_1, "time_stamp", "other")
    if damage == "rounded":
        files = {
            name: text.replace("\n", ",1.7E+12\n").replace("other,1.7E+12", "other,time_stamp")
            for name, text in files.items()
        }
    if damage == "seconds":
        files = {
            name: re.sub(r"(17\d{8})(\d{3})\n", r"\1.\2\n", text).replace("other", "time_stamp")
            for name, text in files.items()
        }
    with pytest.raises(InputError, match="time_elapsed starts with the first prediction"):
        load(tmp_path, files, *rest)


@pytest.mark.parametrize(
    "form",
    [
        {"form": '"{},{},{},0.9"'},
        {"form": '"[{}, {}, {}]"', "header": "timestamp|variable_name|value"},
        {"header": "timestamp|variable_name|value_X|value_Y|value_T|value_C"},
    ],
)
def test_each_form_of_labvanced_values(tmp_path, form):
    dataset = load(tmp_path, *exports.study_parts(partial(exports.labvanced, **form)))
    assert_is_the_recording(dataset)
    assert "Gaze is the variable 'Gaze'; the positions of 'Mouse' are left out." in dataset.notes


def test_labvanced_variables_and_confidence_can_be_chosen(tmp_path):
    files, settings, *rest = edited(exports.labvanced, "Gaze", "XYT")
    with pytest.raises(InputError, match=r"positions for 'XYT'.*'Mouse'.*set variable"):
        load(tmp_path, files, settings, *rest)
    settings += "variable = 'XYT'\n"
    assert_is_the_recording(load(tmp_path, files, settings + "min_confidence = 0.8", *rest))
    with pytest.raises(InputError, match="never tracked"):
        load(tmp_path, files, settings + "min_confidence = 0.95", *rest)


@pytest.mark.parametrize(
    ("column", "setting"), [("variable_name", ""), ("what", "columns = { variable = 'what' }")]
)
def test_a_second_variable_in_a_plain_table_is_not_gaze(tmp_path, column, setting):
    lines = [
        (1, "a", name, t + delay, x, 9)
        for t in range(0, 2000, 30)
        for name, delay, x in (("gaze", 0, 100), ("mouse", 10, 500), ("head", 20, 500))
    ]
    gaze = rows(f"observer,clip,{column},time_ms,x,y", lines)
    assert set(points(load(tmp_path, gaze, f"{DEGREES}[recording]\n{setting}"))["x"]) == {100}


@pytest.mark.parametrize("size", [(0, 0), (640, 0), (300, 150), None])
def test_a_target_that_was_measured_too_early_is_not_the_screen(tmp_path, size):
    gaze = [{"x": 110, "y": 70, "t": t} for t in range(0, 2000, 40)]
    box = size and {"x": 100, "y": 50, "width": size[0], "height": size[1]}
    early = jspsych_trial(gaze, subject="1", webgazer_targets={"#video": box})
    files = {"g.json": json.dumps([early])}
    with pytest.raises(InputError, match="measured before it had a size"):
        load(tmp_path, files, FULL_SCREEN)
    placed = load(tmp_path, files, DEGREES + "video = [100, 50, 320, 240]")
    assert points(placed).loc[0].tolist() == ["1", 20, 40]
    both = load(tmp_path, {"g.json": json.dumps([early, jspsych_trial(gaze, subject="2")])})
    assert list(both.viewings["observer"]) == ["2"]
    assert any("had no size yet" in note for note in both.notes)
