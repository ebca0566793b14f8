"""What Windows does differently, simulated: code pages, open files and waits that miss Ctrl-C."""

import _thread
import errno
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from threading import Timer

import pytest

from salfuse import InputError
from salfuse._utils.files import atomic_file, result_folder
from salfuse._utils.workers import Task, Workers

SAID = "\N{MINUS SIGN}0.25 in Łódź"
SAYING = f"""
import salfuse, salfuse.cli, typer

def demo(*_, **__):
    typer.echo({SAID!a})
    raise salfuse.InputError({SAID!a})

salfuse.run_demo = demo
salfuse.cli.main()
"""


def test_redirected_output_is_utf_8_whatever_the_code_page(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", SAYING, "demo", "--out", tmp_path],
        capture_output=True,
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
    )
    assert done.stdout.decode().strip() == SAID
    assert done.stderr.decode().splitlines()[-1] == f"Error: {SAID}"


@pytest.fixture(params=["Excel", "a mapped array", "a program that shares nothing"])
def held(request, monkeypatch):
    """A set of files that a program has open. None can be renamed, replaced or removed."""
    paths = set()

    def refusing(function, is_refused=lambda *_, **__: True):
        def call(*arguments, **options):
            named = {Path(each) for each in arguments if isinstance(each, str | Path)}
            if named & paths and is_refused(*arguments, **options):
                raise PermissionError(errno.EACCES, "It is being used by another process")
            return function(*arguments, **options)

        return call

    def is_refused(_path, mode="r", *_, **__):
        return request.param != "Excel" or mode not in ("r", "rb")

    for name in ("rename", "replace", "unlink"):
        monkeypatch.setattr(os, name, refusing(getattr(os, name)))
    if request.param != "a mapped array":
        monkeypatch.setattr(Path, "open", refusing(Path.open, is_refused))
    return paths


def write(out, names, text, expected=(), meanwhile=tuple, **options):
    with result_folder(out, "run", expected, **options) as folder:
        meanwhile()
        for name in names:
            (folder / name).write_text(text, encoding="utf-8")


def texts(out):
    return {path.stem: path.read_text("utf-8") for path in out.glob("*.csv")}


@pytest.mark.parametrize("names", [["a.csv", "b.csv"], ["a.csv"]], ids=["replaced", "removed"])
def test_a_result_that_is_opened_during_the_work_stops_every_move(tmp_path, held, names):
    write(tmp_path, ["a.csv", "b.csv"], "old")
    with pytest.raises(InputError, match=r"^\S*b\.csv is open in .*\nNothing was.*Close it"):
        write(tmp_path, names, "new", meanwhile=partial(held.add, tmp_path / "b.csv"))
    held.clear()
    assert texts(tmp_path) == {"a": "old", "b": "old"}
    write(tmp_path, names, "new")
    assert texts(tmp_path) == {name[0]: "new" for name in names}


@pytest.mark.parametrize("expected", [[], ["a.csv"]])
def test_an_open_result_costs_no_work(tmp_path, held, expected):
    write(tmp_path, ["a.csv"], "old")
    held.add(tmp_path / "a.csv")
    with pytest.raises(InputError, match="Close it"):
        write(tmp_path, [], "", expected, meanwhile=partial(pytest.fail, "The work began."))


def test_open_files_that_stay_are_no_obstacle(tmp_path, held):
    write(tmp_path, ["a.csv", "input.csv"], "old")
    (tmp_path / "mine.csv").write_text("mine", encoding="utf-8")
    held.update(tmp_path.glob("*.csv"))
    write(tmp_path, ["b.csv"], "new", keep_earlier=True)
    held.remove(tmp_path / "a.csv")
    write(tmp_path, ["b.csv"], "new", inputs=[tmp_path / "input.csv"])
    held.clear()
    assert texts(tmp_path) == {"b": "new", "input": "old", "mine": "mine"}


def test_a_single_file_that_is_open_is_named(tmp_path, held):
    (path := tmp_path / "a.csv").touch()
    held.add(path)
    with pytest.raises(InputError, match=r"a\.csv is open.*\n.*Close"), atomic_file(path) as new:
        new.touch()
    assert list(tmp_path.iterdir()) == [path]


def test_ctrl_c_does_not_wait_for_a_task():
    """As on Windows, `interrupt_main` marks the signal, but wakes no thread from a lock."""
    started = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        tasks = [Task("", partial(time.sleep, 20))] * 2
        Workers(2).run("", tasks, meanwhile=Timer(0.3, _thread.interrupt_main).start)
    assert time.monotonic() - started < 10
