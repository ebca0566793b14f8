import json
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import salfuse
from salfuse.report.run import FILES
from salfuse.study.settings import AnalysisSettings, Settings

NAMES = ("<script>$x$", "=1+1")


@pytest.fixture(scope="module")
def study(small_study, tmp_path_factory):
    folder = shutil.copytree(small_study.parent, tmp_path_factory.mktemp("groups") / "study")
    people = pd.read_csv(folder / "observers.csv").assign(
        group=NAMES * 4,
        age=range(8),
        twin=list("xy") * 4,
        typo=[*range(10, 17), "3y"],
        tied_age=[0, 0, *range(6, 12)],
        lone=list("abbbbbbb"),
        uneven=list("aabbbbbb"),
        same="x",
    )
    people.to_csv(folder / "observers.csv", index=False)
    return folder / "study.toml"


def contents(folder):
    return {
        p.name: p.read_bytes()
        for p in (*folder.glob("*.*"), *folder.glob("figures/*"))
        if p.is_file()
    }


def test_the_command_writes_what_one_worker_writes(study, tmp_path, cli):
    options = ("--by", "Group", "--permutations", 50, "--anonymous", "--jobs", 2)
    done = cli("compare", study, "--out", tmp_path / "two", *options)
    assert done.returncode == 0, done.stderr
    found = salfuse.compare(
        study, "Group", tmp_path / "one", permutations=50, anonymous=True, jobs=1
    )
    written = contents(tmp_path / "one")
    assert written == contents(tmp_path / "two")
    assert found.findings[0] in done.stdout
    assert written["clusters.csv"].startswith(b"feature,start_ms,end_ms,p,")
    assert b"'=1+1" in written["group_curves.csv"]
    assert b"<script" not in written["comparison.html"]
    assert b"&lt;script&gt;$x$" in written["comparison_groups.svg"]
    assert not any(
        b"sim0" in text for name, text in written.items() if name[-4:] in (".csv", "json")
    )
    assert (
        json.loads(written["comparison_provenance.json"])["settings"]["comparison"]["by"] == "Group"
    )
    assert not set(written) & {name.rpartition("/")[2] for name in FILES}


def test_the_seed_decides_the_permutations(study):
    read = salfuse.read_study(study)
    first, again, other = (
        salfuse.compare(
            replace(read, settings=Settings(analysis=AnalysisSettings(seed=seed))),
            "group",
            category="faces",
            permutations=30,
            resamples=19,
            jobs=1,
        ).differences
        for seed in (0, 0, 1)
    )
    assert first.equals(again)
    assert not first["z"].equals(other["z"])


def test_a_map_that_is_never_present_is_not_tested_or_drawn(study):
    found = salfuse.compare(study, "group", category="objects", permutations=30, jobs=1)
    assert found.overall.set_index("feature")["p"].isna().loc[lambda s: s].index.tolist() == [
        "face"
    ]
    assert len(salfuse.plot_difference(found).axes) == len(salfuse.plot_groups(found).axes) == 4
    with pytest.raises(salfuse.InputError, match="pair cannot be"):
        salfuse.plot_difference(found, pair=("a", "b"))


@pytest.mark.parametrize(
    ("by", "options", "message"),
    [
        ("grup", {}, "by cannot be 'grup'. Choose from .*'group'"),
        ("factor(age)", {}, "8 observers are too few"),
        ("group + twin", {}, "twin cannot be told apart from group"),
        ("group * uneven * age", {}, "cannot be told apart|too few"),
        ("group:age", {}, r"Write group \* age"),
        ("age ~ group", {}, "by cannot be"),
        ("group + __import__('pathlib').Path('out').touch()", {}, "by cannot be"),
        ("group + typo", {}, "typo holds numbers, but also '3y'"),
        ("(group + age) ** 99", {}, "too many interactions"),
        ("group", {"measure": "gaze"}, "measure cannot be 'gaze'"),
        ("group", {"measure": "dwell", "features": "center"}, "dwell needs outlines"),
        ("group", {"reference": "group=x"}, "synchrony only"),
        ("same", {}, "needs two groups"),
        ("lone", {}, "'a' has 1 observer, and a group needs 4"),
        ("uneven", {}, "lower min_observers"),
        ("uneven", {"groups": ["a", "c"]}, "uneven is never 'c'"),
        ("group", {"strata": "group"}, "No group holds two groups"),
        ("group", {"strata": "tied_age"}, "too little to permute.*add it to the formula"),
        ("group", {"strata": "category"}, "one value for each"),
        ("group", {"category": "cats"}, "category is never 'cats'"),
        ("group", {"permutations": 0}, "permutations cannot be 0"),
    ],
)
def test_what_cannot_be_compared_is_refused_before_any_work(study, tmp_path, by, options, message):
    with pytest.raises(salfuse.InputError, match=message):
        salfuse.compare(study, by, tmp_path / "out", cache=tmp_path / "cache", **options)
    assert not list(tmp_path.rglob("*.*"))


def test_a_saved_comparison_opens_whole(study, tmp_path):
    found = salfuse.compare(study, "group + age", tmp_path, permutations=30, jobs=1)
    again = salfuse.read_comparison(tmp_path)
    for name, value in vars(found).items():
        if isinstance(value, pd.DataFrame):
            pd.testing.assert_frame_equal(getattr(again, name), value)
        else:
            assert getattr(again, name) == value
    assert len(salfuse.plot_groups(again, term="age").axes) == 5


def test_a_comparison_of_the_first_release_opens(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("comparison-0.1.zip"), tmp_path)
    found = salfuse.read_comparison(tmp_path)
    stored = pd.read_csv(tmp_path / "overall.csv", dtype={"first": "str"})
    assert found.overall["difference"].tolist() == stored["difference"].tolist()
    assert found.curves["group"].unique().tolist() == ["011", "NA"]
    assert "higher in 011 than in NA" in found.findings[0]
    assert len(found.observer_weights) and found.references
    assert len(salfuse.plot_groups(found).axes) == len(salfuse.plot_difference(found).axes) == 3
