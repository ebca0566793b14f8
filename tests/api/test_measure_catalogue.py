"""The help is written by hand, so that it shows without loading numpy."""

import re

import pytest
from typer.testing import CliRunner

from salfuse.analysis.observers.catalogue import MEASURES
from salfuse.cli import app


@pytest.mark.parametrize("command", ["measure", "compare", "power"])
def test_the_help_names_every_measure(command):
    text = CliRunner().invoke(app, [command, "--help"]).output
    assert set(MEASURES) <= set(re.findall(r"\w+", text))
