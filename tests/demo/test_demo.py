import html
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


def test_a_number_on_two_pages_is_the_same_on_both(demo):
    def text(name):
        page = re.sub(r"<(style|a)\b.*?</\1>", "", (demo / name).read_text("utf-8"), flags=re.S)
        return " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split())

    index = (demo / "index.html").read_text("utf-8")
    headlines = re.findall(r'<li><b>.*?</b> (.*?) <a href="([^"#]+)#', index)
    listed = re.findall(r'<li><a href="(comparisons/.*?)">.*?</a>\. (.*?\)\.)', index)
    assert (len(headlines), len(listed)) == (4, 2)
    for sentence, page in (*headlines, *((sentence, page) for page, sentence in listed)):
        assert html.unescape(sentence) in text(page)
    assert text("comparison.html") == text(headlines[-1][1])
    # The check and the run count the same dwell, each by itself.
    dwell = re.search(r"(\d+%) of gaze falls on your area “toy”", text("index.html"))[1]
    assert re.search(rf"toy 4 50% \S+ \S+ {dwell} ", text("check.html"))
    assert re.search(rf"faces toy 100% \S+ {dwell} ", text("report.html"))
    table = text("measures.html").split("Mean over observers")[1]
    assert re.search(r"Dwell .*?toy (\d+%)", table)[1] == dwell
    # A sentence, its table and the viewer give one difference in the same units, with the same p.
    claim = r"(\d+) percentage points .*? (\d+)% against (\d+)%.*?; p (?:= )?(.*?)\)"
    *said, p = re.search(claim, headlines[-1][0].replace("&lt;", "<")).groups()
    row = rf"face control patient \S+ \S+ (\S+) (\S+) (\S+) \S+ \S+ {re.escape(p)} yes"
    first, second, difference = map(float, re.search(row, text("comparison.html")).groups())
    assert list(map(float, said)) == pytest.approx([difference, first, second], abs=0.55)
    assert f'"p":"{p}"' in (demo / "viewer/study.js").read_text("utf-8")


def test_each_sentence_of_the_front_page_has_its_figure(demo):
    index = (demo / "index.html").read_text("utf-8")
    assert index.count("<li><b>") == index.count("<img") == 5
    assert "<b>Who differed, in the category “faces”.</b>" in index
    assert "<img" in index.split('id="distrust"')[1]


def test_the_planted_differences_are_found(demo):
    (folder,) = demo.glob("comparisons/latency-*")
    latency = salfuse.read_comparison(folder).overall.iloc[0]
    assert latency.low < -400 < latency.high < 0
    cluster = salfuse.read_comparison(demo).clusters.query("feature == 'face'").iloc[0]
    assert cluster.p < 0.05
    assert [cluster.start_ms, cluster.end_ms] == pytest.approx([1000, 2500], abs=500)
    assert cluster.difference == pytest.approx(0.3, abs=0.1)
