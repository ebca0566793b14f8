"""ioHub, the EyeTribe, Pupil's fixations, and files that hold nothing."""

import os
from functools import partial

import pytest

from salfuse import InputError, init_study
from salfuse._utils import processes

from ..study.test_init import lay_out
from . import exports
from .lab import load, points
from .test_export_quirks import edited
from .test_formats import assert_is_the_recording


@pytest.mark.parametrize(
    ("positions", "unit_px"), [("screen_px", (1, 1)), ("screen_norm", (800, 450))]
)
def test_iohub_with_one_eye_and_other_units(tmp_path, positions, unit_px):
    writer = partial(exports.iohub, ("",), positions, unit_px)
    assert_is_the_recording(load(tmp_path, *exports.study_parts(writer)))


@pytest.mark.parametrize("setting", ["", "positions = 'screen_px'"])
def test_the_unit_of_iohub_is_not_guessed(tmp_path, setting):
    files, settings, *rest = exports.study_parts(exports.iohub)
    with pytest.raises(InputError, match="units of PsychoPy's window"):
        load(tmp_path, files, settings.replace("positions = 'screen_height'", setting), *rest)


@pytest.mark.parametrize("name", ["a/Data.mat", "P1.hdf5"])
def test_a_missing_h5py_is_named(tmp_path, monkeypatch, name):
    (tmp_path / "h5py.py").write_text("raise ModuleNotFoundError('no h5py')", encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    processes._idle[os.getpid()].end()  # these may have loaded it
    with pytest.raises(InputError, match="pip install h5py") as raised:
        load(tmp_path, {name: b"MATLAB 7.3"})
    assert "damaged" not in str(raised.value)


def test_one_eye_of_an_eyetribe(tmp_path):
    files, settings, *rest = exports.study_parts(exports.eyetribe)
    found = points(load(tmp_path, files, settings + "eye = 'left'", *rest))
    assert found.iloc[0].tolist() == ["1", *(exports.TRUTH[0, 0, 0] + (1, 0))]


def test_pupil_fixations_in_the_scene_camera_are_not_on_the_screen(tmp_path):
    files, *rest = edited(exports.pupil_core_fixations, "on_surf\n", "method\n")
    with pytest.raises(InputError, match="has no column"):
        load(tmp_path, files, *rest)


def test_pupil_fixations_begin_their_trial(tmp_path):
    files, settings, *rest = exports.study_parts(exports.pupil_core_fixations)
    files = {"1/001.csv": files["1/surfaces/fixations_on_surface_screen.csv"]}
    settings = settings.split("onset_message")[0]
    settings += "onset = 'trial_start'\nfile_name = '{observer}/{clip}'"
    found = points(load(tmp_path, files, settings, rest[0]))
    assert found.loc[5].tolist() == ["1", *exports.TRUTH[0, 0, 5]]


def test_init_prefers_pupil_samples_to_its_fixations(tmp_path, videos):
    lay_out(tmp_path, exports.pupil_core()[0] | exports.pupil_core_fixations()[0], videos)
    assert '\ngaze = "*/surfaces/gaze_' in init_study(tmp_path).read_text(encoding="utf-8")


@pytest.mark.parametrize("content", ["header", "", "\0\1"])
@pytest.mark.parametrize(
    ("writer", "name", "select"),
    [
        (exports.tobii_sdk, "7_001.csv", "exclude = ['7']"),
        (exports.tobii_sdk, "7_001.csv", "observers = [1, 2, 3, 4, 5, 6]"),
        (exports.gazepoint, "7_all_gaze.csv", "exclude = ['7']"),
    ],
)
def test_the_file_of_an_observer_who_is_left_out_may_be_empty(
    tmp_path, writer, name, select, content
):
    files, settings, *rest = exports.study_parts(writer)
    files[name] = content.replace("header", next(iter(files.values())).split("\n")[0])
    dataset = load(tmp_path, files, f"{settings}[select]\n{select}", *rest)
    assert_is_the_recording(dataset)
    assert set(dataset.quality.query("dropped != ''")["observer"]) == {"7"}
    with pytest.raises(InputError, match=name):
        load(tmp_path, files, settings, *rest)
