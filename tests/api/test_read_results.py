"""Results open again from their folder, also from one that version 0.1 wrote."""

import json
import shutil
import zipfile
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import salfuse
from salfuse._utils.workers import Workers
from salfuse.report.run import FILES, write_run

RELEASED = Path(__file__).with_name("results-0.1")
"""Three clips of four frames. The third lacks the map `text` in its first two."""


def test_every_table_and_sentence_comes_back_exactly(written):
    results, out = written
    read = salfuse.read_results(out)
    for name in {each.name for each in fields(results)} - {"source", "examples"}:
        if isinstance(value := getattr(results, name), pd.DataFrame):
            pd.testing.assert_frame_equal(getattr(read, name), value, check_exact=True)
        else:
            assert getattr(read, name) == value, name


def test_saved_results_give_the_same_report_without_video_or_maps(written, tmp_path):
    results, out = written
    results.save(tmp_path / "saved")
    read = salfuse.read_results(tmp_path / "saved")
    assert read.source is None
    write_run(read, tmp_path / "again", Workers(1))
    for name in (name for name in FILES if "calibration." not in name and "loss." not in name):
        assert (tmp_path / "again" / name).read_bytes() == (out / name).read_bytes(), name


def test_saving_never_replaces_a_runs_files(written):
    results, out = written
    with pytest.raises(salfuse.InputError, match="Nothing was replaced"):
        results.save(out)


def test_only_the_reports_frames_are_saved(written):
    results, out = written
    read, kept = salfuse.read_results(out), results.examples["with_faces"]
    live, saved = (
        salfuse.plot_example(each, clip=kept.clip, frame=kept.frame)._repr_png_()
        for each in (results, read)
    )
    assert live == saved
    with pytest.raises(salfuse.InputError, match=f"only frame {kept.frame} of clip"):
        salfuse.plot_example(read, clip=kept.clip, frame=kept.frame - 1)


def test_names_that_look_like_numbers_stay_text(blob_study, tmp_path):
    names = ["011", "NA", "=1+1"]
    study, maps = blob_study(names, ["007"])
    salfuse.run(study, features=["007"], maps=maps, jobs=1).save(tmp_path)
    read = salfuse.read_results(tmp_path)
    assert read.curves["category"].unique().tolist() == names
    assert read.curves["feature"].unique().tolist() == ["007", "uniform"]


def test_anonymous_results_store_no_frames_and_no_names(small_study, tmp_path):
    salfuse.run(small_study, anonymous=True, jobs=1).save(tmp_path)
    read = salfuse.read_results(tmp_path)
    assert [each.pixels for each in read.examples.values()] == [None, None]
    assert read.quality["observer"].str.startswith("observer-").all()
    with zipfile.ZipFile(tmp_path / "run_data.zip") as archive:
        assert not any(b"sim0" in archive.read(name) for name in archive.namelist())


def test_a_newer_format_and_another_folder_are_refused(tmp_path):
    with pytest.raises(salfuse.InputError, match="does not hold the results"):
        salfuse.read_results(tmp_path)
    with zipfile.ZipFile(tmp_path / "run_data.zip", "w") as archive:
        archive.writestr("index.json", json.dumps({"format_version": 99}))
    with pytest.raises(salfuse.InputError, match="newer salfuse"):
        salfuse.read_results(tmp_path)


def test_todays_tables_alone_are_not_taken_for_old_ones(written, tmp_path):
    results, out = written
    shutil.copytree(out, tmp_path / "out", ignore=shutil.ignore_patterns("*.zip"))
    read = salfuse.read_results(tmp_path / "out")
    pd.testing.assert_frame_equal(read.curves, results.curves, check_dtype=False)
    assert (read.notes, read.methods) == (results.notes, results.methods)


def test_a_released_folder_opens_with_all_that_it_holds(tmp_path):
    read = salfuse.read_results(RELEASED)
    assert read.clips.to_numpy().tolist() == [[name, "007", 160] for name in ("011", "NA", "=1+1")]
    assert read.quality["observer"].unique().tolist() == ["01", "02", "03", "NA"]
    assert read.methods.startswith("The gaze of 4 observers")
    assert read.references[0].startswith("Coutrot")
    assert "Version 0.1" in read.notes[-1]
    assert len(salfuse.plot_scores(read).axes) == 2
    assert len(salfuse.plot_weights(read).axes) == 1
    with pytest.raises(salfuse.InputError, match="no example frames"):
        salfuse.plot_example(read)
    with pytest.raises(salfuse.InputError, match="no curves without faces"):
        salfuse.plot_weights(read, faces=False)
    read.save(tmp_path)
    pd.testing.assert_frame_equal(salfuse.read_results(tmp_path).curves, read.curves)


def test_released_curves_become_shares_of_all_gaze():
    curves, old = salfuse.read_results(RELEASED).curves, pd.read_csv(RELEASED / "curves.csv")
    assert np.allclose(curves.groupby(["method", "time_ms"])["mean"].sum(), 1)
    assert curves["mean"][0] == pytest.approx(0.864467 * 2 / 3, abs=1e-5)
    assert set(curves["n"]) == {3}
    assert curves["when_present"].equals(old["mean"])
    assert curves["when_present_high"].equals(old["high"])
    assert curves["high"].isna().equals(old["present"] < 1)


def test_a_released_table_that_was_sorted_is_refused(tmp_path):
    folder = shutil.copytree(RELEASED, tmp_path / "results")
    header, *rows = (folder / "weights.csv").read_bytes().splitlines()
    (folder / "weights.csv").write_bytes(b"\n".join([header, *sorted(rows)]))
    with pytest.raises(salfuse.InputError, match=r"rows of weights\.csv"):
        salfuse.read_results(folder)
