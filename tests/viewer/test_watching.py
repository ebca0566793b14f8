"""The viewer opens where a finding is clearest, and shows events' targets and who speaks."""

import shutil

import numpy as np
import pandas as pd
import pytest

import salfuse
from salfuse.viewer.curves import Curves, _as_steps

AREAS = pd.DataFrame({"name": ["toy", "cup"], "id": ["red", "blue"], "x": [10, 100], "y": 30})
AREAS = AREAS.assign(width=40, height=40)
PINK, GREEN = (255, 102, 224), (61, 240, 140)


def columns_of(viewer, colour):
    pixels = viewer.picture()[0]
    return np.nonzero(np.abs(pixels - colour).max(axis=2) < 40)[1] * 160 / pixels.shape[1]


def make_study(**more):
    """From 1 s on, patients look at the cup in a third of clip b, and in all of clip c."""
    clips = pd.DataFrame({"clip": [*"abcd"], "width": 160, "height": 100, "fps": 10, "frames": 30})
    people = pd.DataFrame({"observer": range(24), "group": ["control", "patient"] * 12})
    frames = pd.Series(range(30), name="frame")
    gaze = people.merge(clips["clip"], how="cross").merge(frames, how="cross")
    random = np.random.default_rng(0)
    chance = gaze["clip"].map({"b": 0.4, "c": 1}).where(gaze.pop("group") == "patient").fillna(0.1)
    on_cup = random.random(len(gaze)) < chance.where(gaze["frame"] >= 10, 0.1)
    gaze["x"] = np.where(on_cup, 120, 30) + random.normal(0, 2, len(gaze))
    gaze["y"] = random.normal(50, 2, len(gaze))
    return salfuse.make_study(
        clips, gaze, observers=people, video_width_deg=16, areas=AREAS, **more
    )


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    study, out = make_study(), tmp_path_factory.mktemp("compared")
    how = {"measure": "dwell", "features": "cup", "permutations": 99, "jobs": 1}
    found = salfuse.compare(study, "group", out, **how)
    return salfuse.view(study, out, jobs=1), found.clusters.iloc[0]


def test_a_finding_opens_in_the_clip_where_it_is_clearest(compared, open_viewer):
    page, cluster = compared
    link = f"result=compare&feature={cluster['feature']}"
    first = cluster["start_ms"] / 100
    for address, frame in (("", 0), (f"{link}&at={cluster['start_ms']}", first), (link, 0)):
        viewer = open_viewer(page, address)
        assert (viewer.page.input_value("#clip"), viewer.frame) == ("c", frame)
        assert viewer.page.input_value("#chart") == f"Dwell on {cluster['feature']} by group"
    assert "4 clips. This clip is among its clearest" in viewer.page.inner_text("#pooled")
    viewer.choose("clip", "a")
    assert viewer.page.inner_text("#pooled") == "The curve pools 4 clips."
    viewer.page.wait_for_function("() => location.hash.startsWith('#clip=a')")
    viewer.choose("chart", "Viewings with gaze")
    assert viewer.page.inner_text("#pooled") == ""


def test_watch_leads_to_its_own_comparison(compared, open_viewer, tmp_path):
    def watch(found):
        viewer = open_viewer(out / "comparisons" / found.name / "comparison.html")
        viewer.click("a.watch >> nth=0")
        return viewer.page.input_value("#chart"), viewer.page.inner_text("#message")

    study, out = make_study(), shutil.copytree(compared[0].parent, tmp_path / "out")
    first = salfuse.read_comparison(out)
    how = {"measure": "dwell", "features": "cup", "permutations": 99, "jobs": 1}
    second = salfuse.compare(study, "group", out, groups="patient,control", **how)
    assert "lacks that result" in watch(second)[1]
    salfuse.view(study, out, jobs=1)
    (old, said), (new, _) = watch(first), watch(second)
    assert (old.endswith(first.name), new.endswith("by group"), said) == (True, True, "")
    viewer = open_viewer(out / "viewer.html")
    viewer.click(".pages summary")
    assert viewer.page.locator(".pages a:visible").all_inner_texts() == ["Overview", "Comparison"]


def test_every_watch_link_opens_its_own_curve_on_its_own_clock(open_viewer, tmp_path):
    """Latency and switching count from the event, and the study's other curves do not."""

    def watch(page, number=0):
        viewer = open_viewer(out / page)
        viewer.click(f"a.watch >> nth={number}")
        assert viewer.page.inner_text("#message") == ""
        return viewer, viewer.page.input_value("#chart")

    events = pd.DataFrame({"clip": [*"abcd"], "event": "word", "time_ms": 900, "target": "cup"})
    study, out = make_study(events=events, analysis={"before_ms": 200}), tmp_path
    how = {"features": "cup", "jobs": 1}
    salfuse.run(study, out, **how)
    salfuse.measure(study, out, measures="dwell", **how)
    found = {
        name: salfuse.compare(study, "group", out, measure=name, permutations=99, **how)
        for name in ("switching", "visits", "latency")
    }
    salfuse.view(study, out, jobs=1)
    assert "changed since" not in (out / "viewer.html").read_text("utf-8")
    assert [watch("index.html", n)[1] for n in (0, 1)] == [
        "Dwell, mean of all clips",
        "Weights, mean of all clips",
    ]
    assert watch("measures.html")[1] in ("Dwell on toy in this clip", "Dwell on cup in this clip")
    pages = {name: f"comparisons/{each.name}/comparison.html" for name, each in found.items()}
    assert watch(pages["visits"])[1].startswith("Number of visits to ")
    viewer, chart = watch(pages["latency"])
    assert chart.startswith("Latency to target by group")
    assert (viewer.page.input_value("#clip"), viewer.frame) == ("c", 7)
    viewer, chart = watch(pages["switching"])
    assert chart.startswith("Switching from elsewhere to target")
    assert "since the event “word”" in viewer.page.inner_text("#clusters")


def test_a_run_is_shown_where_observers_have_their_own_events(open_viewer, tmp_path):
    events = pd.DataFrame({"clip": "a", "event": "word", "observer": range(24)})
    events["time_ms"] = [1000, 1500] * 12
    study = make_study(events=events, analysis={"clock": "event", "after_ms": 500})
    salfuse.run(study, tmp_path, features="cup", jobs=1)
    viewer = open_viewer(salfuse.view(study, tmp_path, jobs=1), "result=run&measure=dwell&at=2000")
    assert (viewer.page.input_value("#chart"), viewer.frame) == ("Dwell, mean of all clips", 20)
    assert "salfuse run" not in viewer.page.inner_text("aside")


def test_a_latency_steps_up_at_its_mean_within_its_interval():
    means = Curves("groups", {}, [], ["a"], np.array([[[400], [300], [700]]], float))
    steps = _as_steps(means, 0, 1000)
    assert steps.starts_ms[steps.values[0].argmax(axis=1)].tolist() == [400, 700, 300]


def test_an_events_target_is_marked_for_those_who_get_it(open_viewer, tmp_path):
    def marked():
        columns = columns_of(viewer, PINK)
        return [
            name for name, left in AREAS[["name", "x"]].values if (abs(columns - left) < 2).any()
        ]

    events = pd.DataFrame({"clip": "a", "event": "word", "observer": range(24), "time_ms": 1000})
    events["target"] = ["toy", "Blue"] * 12
    study = make_study(events=events, analysis={"clock": "event", "after_ms": 500})
    viewer = open_viewer(salfuse.view(study, tmp_path, jobs=1), "frame=9&gaze=false")
    assert marked() == []
    viewer.press("ArrowRight")
    assert marked() == ["toy", "cup"]
    viewer.click("tbody tr:nth-child(2)")
    viewer.go(14)
    assert marked() == ["cup"]
    viewer.press("ArrowRight")
    assert marked() == []
    viewer.press("[")
    assert viewer.frame == 10


@pytest.mark.parametrize("faces", ["detected", "boxes"])
def test_the_face_that_speaks_is_marked(small_folder, two_faces, open_viewer, faces):
    files = {"speaking.csv": "clip,id,start_ms,end_ms\na,2,300,600\n=b,,,\n"}
    files["boxes.csv"] = "x,y,width,height\n20,25,40,50\n100,25,40,50\n"
    path = small_folder('speaking = "speaking.csv"', files, video=True)
    if faces == "boxes":
        clips = path.with_name("clips.csv")
        pd.read_csv(clips).assign(faces="boxes.csv").to_csv(clips, index=False)
    page = salfuse.view(path, path.parent / "out", features="speaker,listener", jobs=1)
    viewer = open_viewer(page, "gaze=false")
    for frame, speaks in ((2, False), (3, True), (5, True), (6, False)):
        viewer.go(frame)
        columns = columns_of(viewer, GREEN)
        assert len(columns) > 0 if speaks else len(columns) == 0
        assert (abs(columns - 120) < 22).all()
    assert viewer.page.locator("#bars .speaks").count() == 1
