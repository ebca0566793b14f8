"""The tutorial is followed step by step, as its page says."""

import re
import runpy
import shlex
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from typer.testing import CliRunner

import salfuse
from salfuse.cli import app

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")


def without_numbers(text):
    return re.sub(r"\d[\d.,]*\d|\d", "#", " ".join(text.split()))


def run_command(line, monkeypatch):
    program, *arguments = shlex.split(line)
    if program == "python":
        monkeypatch.setattr(sys, "argv", arguments)
        runpy.run_path(ROOT / arguments[0], run_name="__main__")
        return ""
    assert program == "salfuse"
    done = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def test_the_tutorial_finds_what_was_planted(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    settings, printed, names = "", "", {}
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", PAGE, re.M | re.S):
        match language:
            case "sh":
                printed = run_command(block, monkeypatch)
            case "text":
                assert without_numbers(block) in without_numbers(printed)
            case "toml":
                settings += block
                Path("my-study/study.toml").write_text(settings, encoding="utf-8")
            case "csv":
                Path("my-study/clips.csv").write_text(block, encoding="utf-8")
            case _:
                exec(block, names)
    plt.close(names["figure"])

    paragraph = " ".join(re.findall(r"^> (.*)", PAGE, re.M))
    assert without_numbers(paragraph) == without_numbers(capsys.readouterr().out)
    for mentioned in re.findall(r"`(results/[^`]*)`", PAGE):
        assert Path(mentioned).exists()
    latency = salfuse.read_comparison("results").overall.sort_values("p").iloc[0]
    assert latency.low < -400 < latency.high < 0
    cluster = names["cluster"]
    assert cluster.p < 0.05
    assert [cluster.start_ms, cluster.end_ms] == pytest.approx([1000, 2500], abs=500)
    assert cluster.difference == pytest.approx(0.3, abs=0.1)
