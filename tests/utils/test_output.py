"""Whose files are replaced in a folder of results, and folders that cannot be written to."""

import errno
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import salfuse
from salfuse import InputError
from salfuse._utils.files import result_folder

NAMES = ("a.csv", "b.csv", "maps/c.npy")


def write(out, names=NAMES, text="ours", **options):
    with result_folder(out, "run", **options) as folder:
        for name in names:
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8")


def texts(out):
    return {name: (out / name).read_text("utf-8") for name in NAMES if (out / name).exists()}


def shift_times(paths, seconds):
    for path in paths:
        os.utime(path, (path.stat().st_mtime + seconds,) * 2)


def written_by_version_0_1(out):
    write(out)
    stamps = {n: f"{(out / n).stat().st_size}:{(out / n).stat().st_mtime_ns}" for n in NAMES}
    (out / ".salfuse/run.json").write_text(json.dumps(stamps), encoding="utf-8")


@given(st.lists(st.tuples(st.booleans(), st.sets(st.sampled_from(NAMES))), max_size=8))
def test_no_sequence_of_edits_and_runs_loses_a_file_of_the_user(tmp_path_factory, steps):
    out, users = tmp_path_factory.mktemp("out"), {}
    (out / "maps").mkdir()
    for number, (by_user, names) in enumerate(steps):
        if by_user:
            for name in names:
                (out / name).parent.mkdir(exist_ok=True)
                (out / name).write_text(f"user{number}", encoding="utf-8")
                users[name] = f"user{number}"
        elif names & set(users):
            before = texts(out)
            with pytest.raises(InputError, match=r"was edited|was not written"):
                write(out, names, f"ours{number}")
            assert texts(out) == before
        else:
            write(out, names, f"ours{number}")
            assert texts(out) == users | dict.fromkeys(names, f"ours{number}")


@pytest.mark.parametrize("first", [write, written_by_version_0_1])
@pytest.mark.parametrize("copied", [False, True])
@pytest.mark.parametrize("edit", [None, "mine", "much longer"])
def test_an_edit_is_told_from_a_copy(tmp_path, first, copied, edit):
    first(tmp_path)
    if copied:
        shift_times(tmp_path.rglob("*"), 86_400)
    if edit:
        later = (tmp_path / "a.csv").stat().st_mtime + 3600
        (tmp_path / "a.csv").write_text(edit, encoding="utf-8")
        os.utime(tmp_path / "a.csv", (later, later))
        with pytest.raises(InputError, match=r"^\S*a\.csv was edited.*\nNothing.*rename it"):
            write(tmp_path)
        (tmp_path / "a.csv").rename(tmp_path / "mine.csv")
    write(tmp_path, ["a.csv"], "new")
    assert texts(tmp_path) == {"a.csv": "new"}


def test_files_left_by_a_stop_between_two_moves_do_not_count_as_edited(tmp_path, monkeypatch):
    write(tmp_path)
    move = Path.replace

    def stop_at_b(source, target):
        if target.name == "b.csv":
            raise KeyboardInterrupt
        return move(source, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", stop_at_b)
        write(tmp_path, text="second")
    assert set(texts(tmp_path).values()) == {"ours", "second"}
    write(tmp_path, text="third")
    assert set(texts(tmp_path).values()) == {"third"}


def test_a_result_that_became_an_input_is_neither_replaced_nor_removed(tmp_path):
    write(tmp_path)
    inputs = [tmp_path / "maps/../b.csv"]
    with pytest.raises(InputError, match=r"b\.csv is an input"):
        write(tmp_path, inputs=inputs)
    write(tmp_path, ["a.csv"], inputs=inputs)
    assert set(texts(tmp_path)) == {"a.csv", "b.csv"}


def test_a_file_in_the_place_of_a_folder_is_named(tmp_path):
    (tmp_path / "maps").write_text("mine", encoding="utf-8")
    with pytest.raises(InputError, match="maps is a file"):
        write(tmp_path)


def test_check_keeps_the_gaze_that_it_reads(small_study, tmp_path):
    study = shutil.copytree(small_study.parent, tmp_path / "study") / "study.toml"
    with pytest.raises(InputError, match=r"gaze\.csv is an input"):
        salfuse.check_study(study, study.parent, jobs=1)
    salfuse.check_study(study, tmp_path / "out", jobs=1)
    study.write_text(study.read_text("utf-8").replace('"gaze.csv"', '"../out/gaze.csv"'), "utf-8")
    with pytest.raises(InputError, match=r"gaze\.csv is an input"):
        salfuse.check_study(study, tmp_path / "out", jobs=1)


@pytest.mark.parametrize(
    ("code", "stage", "message"),
    [
        (errno.ENOSPC, "numpy.savez", r"cache is full.*Make room.*--cache DIR"),
        (errno.EROFS, "numpy.savez", r"Cannot write to \S*cache .*writable.*SALFUSE_CACHE"),
        (errno.EACCES, "pathlib.Path.mkdir", r"Cannot write to \S*cache .*SALFUSE_CACHE"),
        (errno.EDQUOT, "pyarrow.csv.write_csv", r"out is full.*quota.*another folder"),
        (errno.ENOSPC, "salfuse.io.map_file.MapFile.write", r"out is full.*another folder"),
    ],
)
def test_a_full_or_forbidden_folder_is_named_with_its_remedy(
    small_study, tmp_path, monkeypatch, code, stage, message
):
    def fail(*_, **__):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(stage, fail)
    with pytest.raises(InputError, match=f"^[^\n]*{message}[^\n]*$"):
        salfuse.run(small_study, tmp_path / "out", save_maps=True, cache=tmp_path / "cache", jobs=1)


def test_numpys_short_write_is_a_full_disk(tmp_path):
    with pytest.raises(InputError, match="is full"), result_folder(tmp_path, "run"):
        raise OSError("24000 requested and 496 written")


def test_a_read_only_cache_serves_the_maps_that_it_has(small_study, tmp_path, monkeypatch):
    first = salfuse.run(small_study, cache=tmp_path, jobs=1)

    def fail(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    for stage in ("numpy.savez", "os.utime"):
        monkeypatch.setattr(stage, fail)
    again = salfuse.run(small_study, cache=tmp_path, jobs=1)
    pd.testing.assert_frame_equal(again.weights, first.weights)


def test_kernels_run_where_numba_can_write_nowhere():
    script = (
        "import tempfile\n"
        "def forbidden(**_): raise PermissionError\n"
        "tempfile.TemporaryFile = forbidden  # with which numba tries each of its folders\n"
        "from salfuse.fusion import em, frame_metrics, grid, lasso\n"
        "from salfuse._utils.compiled import compiled\n"
        "from salfuse.fusion.lasso import __dict__ as names\n"
        "print({k.stats.cache_path for k in names.values() if hasattr(k, 'py_func')})\n"
        "print(compiled(lambda x: x + 1)(1))"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, encoding="utf-8")
    assert done.stdout == "{None}\n2\n", done.stderr
