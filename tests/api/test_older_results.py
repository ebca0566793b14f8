"""What version 0.2 saved opens in today's shapes, and a new format needs only a new step."""

import json
import shutil
from dataclasses import fields
from pathlib import Path

import pandas as pd
import pytest

import salfuse
from salfuse.analysis import older
from salfuse.analysis.prediction import model

HERE = Path(__file__).parent
RELEASED = HERE / "results-0.2"
"""Anonymous, of eight observers and one clip. The area `toy` shows for half of it."""


def test_a_runs_dwell_becomes_a_share_while_the_area_shows(tmp_path):
    read = salfuse.read_results(RELEASED)
    whole = read.dwell.set_index("period").loc["all"]
    assert whole[["showing", "share_of_all_gaze", "dwell"]].tolist() == pytest.approx(
        [0.5, 0.1375, 0.275]
    )
    assert read.anonymous and read.features == ("center", "toy", "uniform")
    assert len(salfuse.plot_weights(read).axes) == 1
    read.save(tmp_path)
    pd.testing.assert_frame_equal(salfuse.read_results(tmp_path).dwell, read.dwell)


def test_a_comparison_keeps_its_measure():
    read = salfuse.read_comparison(RELEASED)
    assert (read.measure, read.by, read.terms["size"].tolist()) == ("dwell", "group", [4, 4])
    assert salfuse.plot_difference(read).axes


def test_measures_open_and_are_saved_again_whole(tmp_path):
    read = salfuse.read_measures(RELEASED)
    assert read.tracking["observer"].str.startswith("observer-").tolist() == [True] * 8
    read.save(tmp_path)
    again = salfuse.read_measures(tmp_path)
    assert len(pd.read_csv(tmp_path / "observations.csv")) == len(read.observations) > 0
    for name in (field.name for field in fields(read)):
        if isinstance(value := getattr(read, name), pd.DataFrame):
            pd.testing.assert_frame_equal(getattr(again, name), value, check_exact=True)
        else:
            assert getattr(again, name) == value, name


def test_a_folder_without_measures_is_refused(tmp_path):
    with pytest.raises(salfuse.InputError, match="does not hold the results of salfuse measure"):
        salfuse.read_measures(tmp_path)


def test_a_map_of_the_first_release_with_a_later_built_in_name_is_the_users():
    read = salfuse.read_results(HERE / "results-0.1")
    for record in (read.provenance, read.model.provenance):
        assert record["settings"]["own_maps"] == ["text"]


def test_a_step_reaches_older_models_wherever_they_are_kept_and_no_others(monkeypatch, tmp_path):
    monkeypatch.setattr(older, "_STEPS", list(older._STEPS))
    older._upgrade("model", up_to=model.FORMAT_VERSION)(lambda old: old.update(notes=["upgraded"]))
    monkeypatch.setattr(model, "FORMAT_VERSION", model.FORMAT_VERSION + 1)
    path = shutil.copy(HERE / "model-format-1.json", tmp_path)
    for read in (salfuse.read_model(path), salfuse.read_results(RELEASED).model):
        assert (read.notes, read.format_version) == (["upgraded"], model.FORMAT_VERSION)
    Path(path).write_text(json.dumps(read.model_dump(mode="json") | {"notes": []}), "utf-8")
    assert salfuse.read_model(path).notes == []
