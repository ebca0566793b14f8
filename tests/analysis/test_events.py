import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import salfuse
from salfuse import InputError
from salfuse.study.clock import Clock, Timing
from salfuse.study.read import gaze_table
from salfuse.study.settings import AnalysisSettings

FRAMES, FPS = 150, 25
EVENTS = {"a": [1000, 4000], "b": [2400], "c": [1520, 4520], "d": []}
WINDOW = {"clock": "event", "before_ms": 600, "after_ms": 1200}
SPOTS = {"left": (2, 5), "right": (13, 5)}
MAPS = {
    name: dict.fromkeys(EVENTS, np.eye(160)[16 * row + column].reshape(10, 16))
    for name, (column, row) in SPOTS.items()
}
OPTIONS = {"features": "left,right", "maps": MAPS, "jobs": 1}


def events_table():
    rows = [(clip, "word", time_ms) for clip, times in EVENTS.items() for time_ms in times]
    return pd.DataFrame([*rows, ("d", "nod", 300)], columns=["clip", "event", "time_ms"])


def study_of(events, responding=range(16), frames=FRAMES, category="all", **analysis):
    """Gaze is mostly on the left. From 200 to 800 ms after a word, some look to the right."""
    clips = pd.DataFrame({"clip": list(EVENTS), "frames": FRAMES, "fps": FPS})
    index = pd.MultiIndex.from_product([EVENTS, range(16), range(frames)])
    gaze = index.to_frame(index=False, name=["clip", "observer", "frame"])
    rng = np.random.default_rng(0)
    right = np.repeat(rng.random(len(gaze) // 5) < 0.1, 5)
    for clip, times in EVENTS.items():
        for time_ms in times:
            since = (40 * gaze["frame"] - time_ms).between(200, 799)
            right |= (gaze["clip"] == clip) & since & gaze["observer"].isin(responding)
    gaze["x"], gaze["y"] = np.where(right, 135, 25), 55
    gaze[["x", "y"]] += rng.normal(0, 3, (len(gaze), 2))
    return salfuse.make_study(
        clips.assign(width=160, height=100, category=category),
        gaze,
        video_width_deg=16,
        observers=pd.DataFrame({"observer": range(16), "group": np.repeat(["one", "two"], 8)}),
        events=events,
        analysis={"grid_cells": 16, "event": "word", **WINDOW, **analysis},
    )


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    out = tmp_path_factory.mktemp("locked")
    return salfuse.run(study_of(events_table()), out, **OPTIONS), out


def test_curves_show_the_response_after_a_baseline(locked):
    curves = locked[0].curves.query("method == 'lasso' and feature == 'right'").set_index("time_ms")
    assert curves.index.tolist() == list(range(-600, 1200, 40))
    assert (curves["n"] == 3).all()
    assert curves.index[curves["mean"] > 0.5].tolist() == list(range(200, 800, 40))


def test_held_out_weights_follow_the_events_and_rest_elsewhere(locked):
    nss = locked[0].scores.groupby(["period", "scheme"])["nss"].mean()
    assert nss["early", "lasso"] > nss["early", "lasso_constant"] + 1
    assert nss["before", "lasso"] > nss["before", "lasso_constant"]
    assert locked[0].scores.query("clip == 'd' and period == 'all'")["nss"].notna().all()
    assert locked[0].model.overall["lasso"].plateau[0] == pytest.approx(0.9, abs=0.05)


def test_the_report_says_what_time_counts_from_and_is_read_again(locked):
    results, out = locked
    assert "Time since the event “word”" in (out / "figures" / "weights.svg").read_text("utf-8")
    assert "the event “word”" in results.methods
    assert "5 events in 3 clips" in results.notes[0]
    assert "Events of other kinds are not used: 'nod'." in results.notes
    for name, clock in salfuse.read_results(out).clocks.items():
        frames = results.frames[results.frames["clip"] == name]
        np.testing.assert_allclose(clock.times_ms, frames["event_ms"])


@given(
    st.lists(st.integers(0, 5999), unique=True, max_size=8),
    st.sampled_from([12.5, 23.976, 60]),
    st.integers(0, 1500),
    st.integers(200, 2500),
)
def test_no_moment_counts_twice_and_no_baseline_follows_an_event(events, fps, before_ms, after_ms):
    times_ms = np.arange(0, 6000, 1000 / fps)
    analysis = AnalysisSettings(clock="event", before_ms=before_ms, after_ms=after_ms)
    clock = Clock(Timing(times_ms, 6000, tuple(sorted(events))), np.zeros(0, bool), analysis)
    spans_ms = clock.binned(np.eye(len(times_ms))).sums.sum(axis=0)
    assert (spans_ms <= clock.showing_ms + 1e-6).all()
    since_ms = (times_ms + clock.showing_ms / 2)[:, None] - events
    responding = ((since_ms >= 0) & (since_ms < after_ms)).any(axis=1)
    assert ((clock.periods["early"] | clock.periods["late"]) == responding).all()
    awaiting = ((since_ms < 0) & (since_ms >= -before_ms)).any(axis=1)
    assert (clock.periods["before"] == (awaiting & ~responding)).all()


@pytest.mark.parametrize(
    ("change", "analysis", "message"),
    [
        (lambda _: None, {}, 'events = "events.csv"'),
        (lambda t: t, {"event": "wave"}, "has 'word', 'nod'"),
        (lambda t: t.replace("nod", "Word"), {}, "Spell them alike"),
        (lambda t: t.replace("nod", "word."), {}, "Spell them alike"),
        (lambda t: t.replace("d", "e"), {}, "there is no clip 'e'"),
        (lambda t: t.replace(300, 6000), {}, "lasts 6000 ms"),
        (lambda t: t.replace(300, np.nan), {}, "fill in clip, event and time_ms"),
        (lambda t: t.assign(time_ms=t["time_ms"] / 1000), {}, "seem to be seconds"),
    ],
)
def test_a_faulty_table_is_named(change, analysis, message):
    with pytest.raises(InputError, match=message):
        study_of(change(events_table()), **analysis)


def test_every_kind_counts_unless_one_is_named():
    study = study_of(events_table(), event=None)
    assert [len(clip.events_ms) for clip in study.clips] == [2, 1, 2, 1]
    assert "the event ('word', 'nod'): 6 events in 4 clips" in study.notes[0]


def test_cuts_are_events_without_a_table(small_study, tmp_path):
    read = salfuse.read_study(small_study)
    clip = read.clips[0]
    clips = pd.DataFrame({"clip": [clip.name], "video": str(clip.video.path), "cuts_ms": "400"})
    gaze = gaze_table(read).query("clip == @clip.name")
    analysis = {"clock": "event", "event": "cut", "before_ms": 200, "after_ms": 400}
    study = salfuse.make_study(clips, gaze, video_width_deg=20, analysis=analysis)
    results = salfuse.run(study, tmp_path, features="center", jobs=1)
    assert results.frames.query("event_ms == 0")["time_ms"].tolist() == [400]
    salfuse.view(study, tmp_path, jobs=1)
    uncut = salfuse.make_study(
        clips.assign(cuts_ms="none"), gaze, video_width_deg=20, analysis=analysis
    )
    with pytest.raises(InputError, match="in none of these clips does a new shot begin"):
        salfuse.measure(uncut, features="center", jobs=1)


def test_the_events_of_a_file_go_to_its_parts(small_study, watched):
    video = salfuse.read_study(small_study).clips[0].video.path
    clips = pd.DataFrame({"clip": ["a", "b"], "start_ms": [0, 600], "end_ms": [600, 1200]})
    events = pd.DataFrame({"clip": [video.name, video.name, "b"], "time_ms": [100, 700, 300]})
    study = salfuse.make_study(
        clips.assign(video=str(video)),
        watched(["a", "b"], 10, (100, 100)),
        video_width_deg=20,
        events=events.assign(event="word"),
        analysis={"clock": "event"},
    )
    assert [clip.events_ms for clip in study.clips] == [(100,), pytest.approx((100, 300))]
    assert study.settings.analysis.event == "word"


def test_measure_gives_each_observer_a_baseline_and_a_response():
    study = study_of(events_table(), responding=range(8), early_ms=800)
    found = salfuse.measure(study, measures="weight", **OPTIONS)
    right = "feature == 'right' and group == 'one'"
    curve = found.observer_curves.query(right).groupby("time_ms")["value"].mean()
    assert curve.index.tolist() == list(range(-600, 1200, 200))
    assert curve.index[curve > 0.5].tolist() == [200, 400, 600]
    rows = found.observations.query(f"{right} and observer == '0'")
    points = rows.pivot(index="clip", columns="period", values="points")
    assert points.loc["a", ["before", "early", "late", "all"]].tolist() == [12, 16, 8, 60]
    assert points.loc["d", ["before", "early", "late", "all"]].tolist() == [0, 0, 0, 60]


def test_compare_times_a_difference_from_the_event(tmp_path):
    study = study_of(events_table(), responding=range(8), before_ms=500)
    found = salfuse.compare(study, by="group", out=tmp_path, **OPTIONS)
    assert found.curves["time_ms"].unique().tolist() == list(range(-600, 1200, 200))
    heaviest = found.clusters.iloc[0]
    assert heaviest["p"] < 0.05
    assert heaviest[["start_ms", "end_ms"]].tolist() == pytest.approx([200, 800], abs=200)
    assert any("ms since the event “word”" in line for line in found.findings)
    axes = salfuse.plot_difference(salfuse.read_comparison(tmp_path)).axes[0]
    assert axes.get_xlim() == (-0.6, 1.2)
    assert axes.get_xlabel() == "Time since the event “word”"


def test_events_without_gaze_around_them_are_refused():
    with pytest.raises(InputError, match="has gaze around the event"):
        study_of(events_table().assign(time_ms=5900), frames=120)
    study = study_of(events_table(), category=list("xxxy"))
    with pytest.raises(InputError, match="has gaze around the event"):
        salfuse.compare(study, "group", category="y", **OPTIONS)
