"""The viewer says when results are older than the study, and gives nobody another's figures."""

import json
import shutil
import zipfile
from dataclasses import replace

import pandas as pd
import pytest

import salfuse
from salfuse.study.pseudonyms import pseudonymised
from salfuse.viewer.curves import all_curves
from salfuse.viewer.replay import Replay
from salfuse.viewer.saved_results import read_folder


@pytest.fixture(scope="module")
def analysed(small_study, tmp_path_factory):
    """A study with anonymous results. One observer has no group, and so is not compared."""
    folder = shutil.copytree(small_study.parent, tmp_path_factory.mktemp("stale") / "study")
    (folder / "areas.csv").write_text("name,x,y,width,height\nball,5,5,90,90\n", encoding="utf-8")
    path = folder / "study.toml"
    text = f'areas = "areas.csv"\n{path.read_text(encoding="utf-8")}'
    path.write_text(f"{text}\n[analysis]\nmin_observers = 3\n", encoding="utf-8")
    change(folder / "observers.csv", lambda table: table.assign(group=[*"aaaabbb", ""]))
    how = {"features": "center,face", "anonymous": True, "jobs": 1}
    salfuse.run(path, folder / "out", **how)
    salfuse.compare(path, "group", folder / "out", measure="dwell", permutations=19, **how)
    salfuse.measure(path, folder / "out", measures="dwell", **how)
    return folder


@pytest.fixture
def folder(analysed, tmp_path):
    return shutil.copytree(analysed, tmp_path / "copy")


def change(path, how):
    how(pd.read_csv(path)).to_csv(path, index=False)


def moved(table):
    return table.assign(x=table["x"] + 1)


def shown(folder, study=None):
    """Return the notes, and whether any observer's own values are shown."""
    study = study or salfuse.read_study(folder / "study.toml")
    saved = read_folder(folder / "out", study, anonymous=True)
    assert None not in saved
    replay = Replay(pseudonymised(study), saved, None, True, None)
    has_curves = any(each.by_viewing is not None for each in all_curves(replay))
    return " ".join(saved.notes), has_curves or "offset_deg" in replay.quality


def test_a_copy_of_an_unchanged_study_has_no_note(folder):
    assert shown(folder) == ("", True)


@pytest.mark.parametrize("kind", ["faces", "areas"])
def test_changed_outlines_are_named(folder, kind):
    change(folder / f"{kind}.csv", moved)
    notes, has_own = shown(folder)
    assert notes.count(f"The study's {kind} have changed") == 3
    assert has_own


@pytest.mark.parametrize(("swaps", "kind"), [(False, "videos"), (True, "clips")])
def test_changed_or_swapped_videos_are_named(folder, swaps, kind):
    first, second = (folder / name for name in pd.read_csv(folder / "clips.csv")["video"][:2])
    old = first.read_bytes()
    first.write_bytes(second.read_bytes() if swaps else old + b"\0\0\0\x08free")
    if swaps:
        second.write_bytes(old)
    assert shown(folder)[0].count(f"The study's {kind} have changed") == 3


def test_changes_in_memory_are_named_too(folder):
    study = salfuse.read_study(folder / "study.toml")
    gaze = study.gaze | {"faces-1": study.gaze["faces-1"].take(slice(5, None))}
    notes, has_own = shown(folder, replace(study, gaze=gaze))
    assert notes.count("The study's gaze has changed") == 3
    assert not has_own
    regrouped = study.viewings.replace({"group": {"a": "b", "b": "a"}})
    assert shown(folder, replace(study, viewings=regrouped))[0].count("observers have") == 3


def test_gaze_that_was_not_compared_still_changes_who_has_which_number(folder):
    def numbers():
        return pseudonymised(salfuse.read_study(folder / "study.toml")).viewings["observer"]

    before = numbers()
    change(folder / "gaze.csv", lambda gaze: gaze.mask(gaze["observer"] == "sim08", moved(gaze)))
    assert not numbers().equals(before)
    notes, has_own = shown(folder)
    assert notes.count("own values from salfuse") == 2
    assert not has_own


def test_renamed_observers_do_not_get_the_values_of_their_namesakes(small_study, tmp_path):
    study = salfuse.read_study(small_study)
    salfuse.measure(study, tmp_path, measures="dwell", features="face", jobs=1)
    assert read_folder(tmp_path, study, anonymous=False).same_observers == {"measure"}
    shifted = study.viewings.replace({"observer": {f"sim0{n}": f"sim0{n + 1}" for n in range(9)}})
    assert not read_folder(tmp_path, replace(study, viewings=shifted), False).same_observers


def test_results_of_version_0_2_open_without_each_observers_values(folder):
    for path in (folder / "out").glob("*_data.zip"):
        with zipfile.ZipFile(path) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        index = json.loads(members["index.json"])
        for key in ("observers", "clips", "pseudonyms"):
            del index["values"]["provenance"][f"{key}_sha256"]
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in (members | {"index.json": json.dumps(index)}).items():
                archive.writestr(name, content)
    notes, has_own = shown(folder)
    assert "changed" not in notes
    assert not has_own
    change(folder / "faces.csv", moved)
    assert shown(folder)[0].count("faces have changed") == 3


@pytest.mark.parametrize("name", ["weights.csv", "clusters.csv"])
def test_a_users_table_is_not_taken_for_results(small_study, tmp_path, name):
    (tmp_path / name).write_text("observer,kg\nsim01,9\n", encoding="utf-8")
    assert salfuse.view(small_study, tmp_path, clips="faces-1", jobs=1).is_file()
    assert (tmp_path / name).read_text(encoding="utf-8") == "observer,kg\nsim01,9\n"
