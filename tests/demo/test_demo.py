import os
import re

import pytest

import salfuse


@pytest.fixture(scope="module")
def demo(cli, tmp_path_factory):
    """The folder of the demo, which runs offline."""
    folder = tmp_path_factory.mktemp("demo")
    done = cli("demo", "--jobs", 1, cwd=folder, env=os.environ | {"HF_HUB_OFFLINE": "1"})
    assert done.returncode == 0, done.stderr
    assert "synthetic" in done.stderr
    assert done.stdout.endswith("index.html\n")
    return folder / "salfuse-demo"


def test_every_page_is_written_and_says_that_it_is_synthetic(demo):
    pages = ["index", "report", "comparison", "measures", "check", "viewer"]
    others = ["model.json", "study/study.toml", "figures/recovery.svg", "figures/weights.svg"]
    for name in (*(f"{page}.html" for page in pages), *others):
        assert "synthetic" in (demo / name).read_text(encoding="utf-8"), name
    assert len(salfuse.read_results(demo).notes) == 2, "that, and the clock; nothing is amiss"


def test_the_true_weights_are_recovered(demo):
    page = (demo / "report.html").read_text(encoding="utf-8")
    mean_errors = re.findall(r"is off by ([\d.]+) on average", page)
    assert [0 < float(error) < 0.03 for error in mean_errors] == [True, True]


def test_the_planted_difference_is_found(demo):
    cluster = salfuse.read_comparison(demo).clusters.query("feature == 'face'").iloc[0]
    assert cluster.p < 0.05
    assert [cluster.start_ms, cluster.end_ms] == pytest.approx([1000, 2500], abs=500)
    assert cluster.difference == pytest.approx(0.3, abs=0.1)
