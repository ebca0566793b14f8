"""The front page of a result folder, and the links between its pages."""

import re
import shutil
from dataclasses import replace
from urllib.parse import unquote, urlsplit

import numpy as np
import pandas as pd
import pytest

import salfuse
from salfuse._utils.wording import percent
from salfuse._utils.workers import Workers
from salfuse.io.anonymous_files import not_anonymous
from salfuse.report.cautions import note_cautions
from salfuse.report.flags import AGAINST_OTHERS
from salfuse.report.headlines import Digest
from salfuse.report.index import FrontPage
from salfuse.report.run import write_run


@pytest.fixture
def ran(written, tmp_path):
    """A copy of the folder that a run wrote."""
    return shutil.copytree(written[1], tmp_path / "out")


def sentences(folder):
    text = (folder / "index.html").read_text("utf-8")
    found = re.findall(r"<li><b>(.*?)\.</b> (.*?) <a", text.split("</ul>")[0])
    return {heading: sentence.replace("&#39;", "'") for heading, sentence in found}


def test_its_sentences_are_those_of_the_report_and_follow_from_the_tables(written, read_page):
    results, out = written
    said, report, index = sentences(out), read_page(out), read_page(out, "index.html")
    assert list(said)[:3] == ["What drew the gaze", "Where gaze fell", "When"]
    assert all(sentence in report.text for sentence in list(said.values())[:3])
    dwell = results.dwell.query("period == 'all' and feature == 'face'")
    share = percent(dwell["share_of_all_gaze"].sum() / dwell["showing"].sum())
    assert f"{share} of gaze falls on faces" in said["Where gaze fell"]
    weights, in_areas, _ = index.figures.values()
    assert share in in_areas
    assert set(map(percent, results.overall["weight"])) <= set(weights)


def test_the_gravest_doubt_is_shown_in_a_figure(written, tmp_path, read_page):
    results = written[0]
    loss = np.where(results.quality["observer"] == "sim03", 0.9, 0.3)
    write_run(
        replace(results, quality=results.quality.assign(data_loss=loss)), tmp_path, Workers(1)
    )
    FrontPage(tmp_path, anonymous=False).write(tmp_path)
    *_, drawn = read_page(tmp_path, "index.html").figures.values()
    assert "uch gaze is lost" in sentences(tmp_path)["What to distrust"]
    assert next(text for text in drawn if text.startswith("sim")) == "sim03"
    assert "90%" in drawn


def test_an_observer_who_was_checked_and_then_left_out_is_no_doubt(ran):
    def page():
        FrontPage(ran, anonymous=False).write(ran)
        return (ran / "index.html").read_text("utf-8")

    flags = note_cautions([f"{AGAINST_OTHERS}, observer 'Zebedee' seems about 900 ms late."])
    Digest(page="report.html", title="", gist="", cautions=flags).save(ran, "check")
    assert "Zebedee" not in page()
    (ran / ".salfuse/pages/run.json").unlink()
    assert "Zebedee" in page()


def test_a_page_is_offered_once_it_exists(ran, small_study, read_page):
    shown = re.compile(r'href\$="(.*?)"')
    assert shown.findall((ran / "navigation.css").read_text()) == ["report.html", "schemes.html"]
    report = (ran / "report.html").read_bytes()
    salfuse.view(small_study, ran, features="none", jobs=1)
    assert "viewer.html" in shown.findall((ran / "navigation.css").read_text())
    assert "viewer.html" in read_page(ran).links
    assert (ran / "report.html").read_bytes() == report
    for link in map(urlsplit, read_page(ran, "index.html").links):
        if link.fragment and link.path != "viewer.html":
            assert link.fragment in read_page(ran, unquote(link.path) or "index.html").ids


@pytest.mark.parametrize("is_edit", [False, True])
def test_an_index_of_your_own_is_kept(ran, small_study, caplog, is_edit):
    if not is_edit:
        (ran / ".salfuse/index.json").unlink()
    (ran / "index.html").write_text("mine")
    salfuse.view(small_study, ran, features="none", jobs=1)
    assert (ran / "index.html").read_text() == "mine"
    assert (ran / "viewer.html").exists()
    assert re.search(r"index\.html .*It is left as it is", caplog.text)


def test_an_anonymous_front_page_repeats_nothing_that_is_not(ran, small_study):
    record = ran / ".salfuse/pages/run.json"
    record.write_text(record.read_text("utf-8").replace("faces", "Zebedee"), "utf-8")
    salfuse.view(small_study, ran, features="none", jobs=1)
    assert "Zebedee" in (ran / "index.html").read_text("utf-8")
    assert "index.html" in not_anonymous(ran)
    salfuse.view(small_study, ran, features="none", anonymous=True, jobs=1)
    page = (ran / "index.html").read_text("utf-8")
    assert "Zebedee" not in page
    assert "<img" not in page
    assert "repeats nothing of 1 report written without" in page
    assert {"index.html", "navigation.css"}.isdisjoint(not_anonymous(ran))


@pytest.mark.parametrize("content", ["", "[1]", '{"page": "gone.html", "title": "", "gist": ""}'])
def test_a_damaged_digest_or_a_lost_figure_costs_only_itself(ran, small_study, content):
    (ran / ".salfuse/pages/check.json").write_text(content)
    (ran / "figures/dwell_overall.svg").unlink()
    salfuse.view(small_study, ran, features="none", jobs=1)
    assert "Where gaze fell" in sentences(ran)
    assert (ran / "index.html").read_text("utf-8").count("<img") == 2


def test_it_says_when_results_come_from_different_tables(ran, small_study, tmp_path):
    changed = "tables changed between these results"
    study = shutil.copytree(small_study.parent, tmp_path / "study") / "study.toml"
    salfuse.check_study(study, ran, overlays="faces-1", jobs=1)
    assert changed not in (ran / "index.html").read_text("utf-8")
    pd.read_csv(study.with_name("gaze.csv"))[5:].to_csv(study.with_name("gaze.csv"), index=False)
    salfuse.check_study(study, ran, overlays="faces-1", jobs=1)
    assert changed in sentences(ran)["What to distrust"]
