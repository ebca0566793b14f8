"""Lags, onsets and the measures of trials find what is planted, and equal plain counts."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import linregress, norm, t

import salfuse
from salfuse import InputError
from salfuse.analysis.observers.interruptions import Interruptions
from salfuse.quality.clip_gaze import ClipGaze, Positions
from salfuse.quality.matching import Balance
from salfuse.stats.bootstrap import Interval
from salfuse.stats.onsets import half_rise_ms

PEOPLE, FRAMES, CLIPS = 24, 150, list("abcd")
PLACES = {"left": 30, "right": 130, "": 80}
BOXES = pd.DataFrame(
    {"name": ["left", "right"], "x": [10, 110], "y": 30, "width": 40, "height": 40}
)
WORD = pd.DataFrame({"clip": ["a"], "event": "word", "time_ms": 1000})
OPTIONS = {"features": "center", "jobs": 1}
TESTS = OPTIONS | {"permutations": 199, "resamples": 2}


def study_of(places, events, areas=BOXES, **analysis):
    """`places` has each clip's x, as (frames, people), at 25 frames a second."""
    frame, observer = np.indices(next(iter(places.values())).shape)
    gaze = pd.concat(
        pd.DataFrame({"frame": frame.ravel(), "observer": observer.ravel(), "x": x.ravel()}).assign(
            clip=clip, y=50
        )
        for clip, x in places.items()
    )
    people = pd.DataFrame({"observer": observer[0], "group": np.where(observer[0] % 2, "b", "a")})
    return salfuse.make_study(
        pd.DataFrame(
            {"clip": list(places), "frames": len(frame), "fps": 25, "width": 160, "height": 100}
        ),
        gaze,
        video_width_deg=32,
        observers=people,
        areas=areas,
        events=events,
        analysis={"grid_cells": 16, "clock": "event", "before_ms": 600, "after_ms": 1600}
        | analysis,
    )


def listening(delay_ms=lambda observer, event: 0, own_times=False, **analysis):
    """People look about. About 500 ms after a word, they turn to its picture for a second."""
    random, places, events = np.random.default_rng(0), {}, []
    for number, clip in enumerate(CLIPS):
        x = random.choice(list(PLACES.values()), (FRAMES // 10, PEOPLE)).repeat(10, axis=0)
        for observer in range(PEOPLE):
            x[:, observer] = np.roll(x[:, observer], random.integers(10))
            for order, event in enumerate(["easy", "hard"][:: 1 - 2 * (number % 2)]):
                time_ms = 800 + 2600 * order + own_times * 40 * random.integers(10)
                roles = ["left", "right"][:: 1 - 2 * ((number // 2 + order) % 2)]
                start = round((time_ms + random.normal(500, 80) + delay_ms(observer, event)) / 40)
                x[start : start + 25, observer] = PLACES[roles[0]]
                events.append((clip, observer, event, time_ms, *roles))
        places[clip] = x + random.normal(0, 1, x.shape)
    table = pd.DataFrame(
        events, columns=["clip", "observer", "event", "time_ms", "target", "distractor"]
    )
    table = table if own_times else table.drop(columns="observer").drop_duplicates()
    return study_of(places, table, **analysis)


@pytest.fixture(scope="module")
def late():
    return listening(lambda observer, _: 240 * (observer % 2), own_times=True)


@pytest.mark.parametrize("measure", ["dwell", "preference", "switching"])
def test_a_delay_after_events_is_an_onset(late, measure, tmp_path):
    out = tmp_path if measure == "dwell" else None
    found = salfuse.compare(late, "group", out, measure=measure, **TESTS)
    onset = found.timing.query("kind == 'onset'").iloc[0]
    assert onset[["first", "second"]].tolist() == ["a", "b"]
    assert onset["low"] < -240 < onset["high"] < 0
    assert any("ms later in b than in a" in line and "onset" in line for line in found.findings)
    # Uncorrected, p comes in steps of two resamples. Bonferroni's rule multiplies it by the rows.
    steps = onset["p"] / (2 / 2001) / len(found.timing.query("kind == 'onset'"))
    assert steps == pytest.approx(round(steps))
    if out:
        onsets = found.onsets.query("feature == 'target' and effect == ''")["onset_ms"]
        assert onsets.tolist() == pytest.approx([500, 740], abs=40)
        pd.testing.assert_frame_equal(salfuse.read_comparison(out).timing, found.timing)
        header = "term,kind,feature,first,second,difference_ms,low,high,p"
        assert (out / "timing.csv").read_text().splitlines()[0] == header
        curve = found.curves.query("feature == 'target' and group == 'a'").set_index("time_ms")
        assert curve["mean"][800] > 0.95 > 0.5 > curve["mean"][0]


def test_latency_is_compared_and_every_trial_is_counted(late, tmp_path):
    found = salfuse.compare(late, "group", tmp_path, measure="latency", **TESTS)
    assert found.overall["difference"].item() < -40
    assert found.clusters.empty
    assert found.trials["trials"].sum() == PEOPLE * len(CLIPS) * 2
    assert "of 192 trials" in " ".join(found.notes)
    needed = salfuse.power(late, "group", measure="latency", difference=100, **OPTIONS).table
    assert len(needed) == 1
    assert 30 < needed["smallest"].item() < 300


@pytest.mark.parametrize("own_times", [False, True])
def test_events_interact_with_groups(own_times):
    study = listening(lambda who, event: 400 * (who % 2) * (event == "hard"), own_times)
    found = salfuse.compare(
        study, "event * group", measure="preference", window_ms=(500, 900), **TESTS
    )
    overall = found.overall.set_index("term")
    assert overall["p_corrected"]["event:group"] < 0.05
    assert overall["difference"]["event:group"] == pytest.approx(-0.4, abs=0.2)
    assert overall["difference"]["event"] == pytest.approx(0.2, abs=0.12)
    assert found.terms.groupby("term")["unit"].first().to_dict() == {
        "event": "event",
        "event:group": "observer",
        "group": "observer",
    }
    assert "from 500 to 900 ms since the event" in " ".join(found.findings)


def test_too_few_events_are_tested_over_observers_and_say_so():
    places = {"a": np.where(np.arange(FRAMES)[:, None] > 75, 30, 130) + np.arange(PEOPLE) / 9}
    places["a"][:30, :3] = 30
    events = pd.DataFrame({"clip": "a", "event": ["x", "y"], "time_ms": [800, 4000]})
    found = salfuse.compare(study_of(places, events), "event", measure="dwell", **TESTS)
    assert found.overall["difference"].tolist() == pytest.approx([-0.94, 0.94], abs=0.02)
    assert any("too few events" in note for note in found.notes)


def test_bins_are_as_fine_as_asked_and_a_window_is_checked():
    study = listening(bin_ms=40)
    found = salfuse.compare(study, "group", measure="dwell", **TESTS)
    assert found.curves["time_ms"].unique().tolist() == list(range(-600, 1600, 40))
    for window in ("300", "900,300", "0,2000", "a,b", (0, np.nan)):
        with pytest.raises(InputError, match="window_ms"):
            salfuse.compare(study, "group", window_ms=window, **TESTS)


@pytest.mark.parametrize("frames", [4, 28])
def test_a_lag_is_found_and_explains_the_other_findings(frames):
    random = np.random.default_rng(1)
    path = random.choice([30, 130, 60, 100], 40).repeat(random.integers(12, 30, 40))[:450]
    lags = frames * (np.arange(PEOPLE) % 2) + np.tile([0, 0, 1, 1, -1, -1], PEOPLE // 6)
    x = np.column_stack([np.roll(path, lag) for lag in lags]) + random.normal(0, 2, (450, PEOPLE))
    x = np.where(random.random((45, PEOPLE)).repeat(10, axis=0) < 0.1, 80, x)
    found = salfuse.compare(
        study_of({"a": x}, None, clock="clip"), "group", measure="dwell", **TESTS
    )
    assert found.timing["difference_ms"].item() == pytest.approx(-40 * frames, abs=25)
    assert found.timing["p"].item() < 0.05
    significant = found.clusters.query("p <= 0.05")
    assert len(significant) or frames < 10
    assert (significant["p_without_lag"] > 0.05).all()
    assert all("only the lag" in line for line in found.findings if "from about" in line)


def test_without_a_shared_course_there_is_no_onset_and_no_lag():
    random = np.random.default_rng(0)
    places = {c: random.choice(list(PLACES.values()), (15, PEOPLE)).repeat(10, 0) for c in "ab"}
    events = pd.concat([WORD, WORD.assign(clip="b")]).assign(target="left")
    found = salfuse.compare(study_of(places, events), "group", measure="dwell", **TESTS)
    assert found.onsets.empty
    assert found.timing["p"].tolist() == [1]
    assert any("share too little timing" in line for line in found.findings)


def test_a_resampled_p_is_two_sided():
    found = Interval.of(np.append(1.96, 1.96 + norm.ppf(np.linspace(0, 1, 2002)[1:-1])))
    assert found == pytest.approx((1.96, 0, 3.92, 0.05), abs=0.01)


def test_an_onset_depends_neither_on_size_nor_on_noise():
    times_ms = np.arange(20, 2000, 40)
    rise = np.clip((times_ms - 600) / 400, 0, 1)
    noise = np.random.default_rng(0).normal(0, 0.15, (400, 50))
    assert half_rise_ms(np.outer([1, 0.1], rise), 40) == pytest.approx(800, abs=1)
    assert np.median(half_rise_ms(rise + noise, 40)) == pytest.approx(800, abs=20)


def test_each_trial_has_its_stated_outcome():
    x = np.full((FRAMES, 8), 130.0)  # the event is at frame 25, and the target on the left
    x[35:, 0] = x[20:, 2] = x[45:, 3] = x[40:, 4] = 30
    x[28, 4] = x[30:32, 1] = 30  # too brief for a visit
    x[30:40, 3] = x[32:34, 4] = x[20:30, 5] = np.nan
    x[55:, 6] = x[45:, 7] = 30
    x[30:52, 6] = x[35:45, 7] = np.nan
    events = WORD.assign(target="near", distractor="right")
    study = study_of({"a": x}, events, BOXES.assign(id=["near", ""]))
    found = salfuse.measure(study, measures="latency,preference,switching", **OPTIONS)
    trials = found.trials.query("measure == 'latency'")
    outcomes = "looked, no look, already there, looked, looked, lost, lost, looked"
    assert ", ".join(trials["outcome"]) == outcomes
    assert trials["start"].tolist()[1:6:2] == ["distractor", "distractor", "lost"]
    assert trials["start"].iloc[2] == "target"
    np.testing.assert_allclose(trials["value"], [400, 1600, np.nan, 800, 600, np.nan, np.nan, 600])
    assert found.trials.query("measure == 'preference'")["value"].iloc[0] == 30 / 40
    switches = found.trials.query("feature == 'distractor to target'")["value"]
    assert switches[:3].tolist() == pytest.approx([30 / 40, 2 / 40, np.nan], nan_ok=True)
    moves = found.transitions[["observer", "from", "to", "to_id", "count"]].to_numpy().tolist()
    assert moves == [[who, "right", "left", "near", 1] for who in "02346"]
    with pytest.raises(InputError, match="no area and no id"):
        salfuse.compare(
            study_of({"a": x}, events.assign(target="far"), min_observers=2),
            "group",
            measure="latency",
            **TESTS,
        )


def test_a_look_before_the_window_has_no_latency():
    x = np.where(np.arange(FRAMES)[:, None] < np.repeat([30, 45, 50], 4), 130.0, 30.0)
    study = study_of({"a": x}, WORD.assign(target="left"))
    found = salfuse.compare(study, "group", measure="latency", window_ms=(300, 1500), **TESTS)
    assert found.trials.groupby("outcome")["trials"].sum()["already there"] == 4
    assert found.means["mean"].tolist() == pytest.approx([900, 900])


def test_where_areas_overlap_the_smallest_has_the_gaze():
    x = np.repeat([80.0, 30, 80], 50)[:, None] + np.arange(4)
    wall = pd.DataFrame({"name": ["wall"], "x": 0, "y": 0, "width": 100, "height": 100})
    study = study_of({"a": x}, None, pd.concat([BOXES, wall]), clock="clip")
    moves = salfuse.measure(study, measures="visits", **OPTIONS).transitions
    assert moves.groupby(["from", "to"])["count"].sum().to_dict() == {
        ("left", "wall"): 4,
        ("wall", "left"): 4,
    }


def test_gaps_in_one_group_are_no_difference_in_visits():
    random, x = np.random.default_rng(0), np.full((FRAMES, 40), 30.0)
    x[:, ::2][(np.arange(FRAMES)[:, None] + random.integers(30, size=20)) % 30 < 6] = np.nan
    study = study_of({"a": x}, None, BOXES[:1], clock="clip")
    found = salfuse.compare(study, "group", measure="visits", **TESTS).overall.iloc[0]
    assert found["recorded_difference"] > 4
    assert abs(found["difference"]) < 1


@pytest.mark.parametrize("takes_fixations", [False, True])
def test_the_better_gaze_gets_gaps_like_the_worse(takes_fixations):
    random, is_worse = np.random.default_rng(0), np.arange(20) < 10
    fixation = np.cumsum(random.random((2400, 20)) < 1 / 8, axis=0)
    block = fixation if takes_fixations else np.arange(2400)[:, None] // 5
    x = np.take_along_axis(random.random((2400, 20), np.float32), fixation, axis=0)
    x[np.take_along_axis(random.random((2400, 20)) < 0.3, block, axis=0) & is_worse] = np.nan
    everyone = np.arange(20)
    clip = ClipGaze(40.0 * np.arange(2401), Positions(x, x, (30, 30)), everyone, everyone)
    balance = Balance(is_worse[:, None] - 0.5, 0 * everyone, everyone, np.ones(20))
    found = Interruptions.matching([clip], balance)
    assert found.between_saccades == pytest.approx(float(takes_fixations), abs=0.2)
    gaps = np.isnan(found.drawn(clip.positions, 2, random)[..., 0])
    is_lost = gaps.mean(axis=(0, 1))
    assert [is_lost[:10].mean(), is_lost[10:].mean()] == pytest.approx([0, 0.3], abs=0.03)
    real, added = (np.diff(each, axis=0).sum() for each in (np.isnan(x), gaps[0]))
    assert added == pytest.approx(real, rel=0.1)  # they begin and end as often


def test_blinks_that_everybody_has_say_nothing_about_the_worse_ones_gaps():
    random, is_worse = np.random.default_rng(0), np.arange(20) < 10
    fixation = np.cumsum(random.random((4800, 20)) < 1 / 8, axis=0)
    x = np.take_along_axis(random.random((4800, 20), np.float32), fixation, axis=0)
    x[np.take_along_axis(random.random((4800, 20)) < 0.3, fixation, axis=0)] = np.nan
    x[(random.random((960, 20)) < 0.3).repeat(5, axis=0) & is_worse] = np.nan
    everyone = np.arange(20)
    clip = ClipGaze(40.0 * np.arange(4801), Positions(x, x, (30, 30)), everyone, everyone)
    balance = Balance(is_worse[:, None] - 0.5, 0 * everyone, everyone, np.ones(20))
    assert Interruptions.matching([clip], balance).between_saccades < 0.2


def test_loss_that_goes_with_age_is_made_equal():
    random, shares, everyone = np.random.default_rng(0), np.linspace(0, 0.5, 40), np.arange(40)
    x = np.where(random.random((400, 40)).repeat(5, axis=0) < shares, np.nan, np.float32(0.5))
    clip = ClipGaze(40.0 * np.arange(2001), Positions(x, x, (30, 30)), everyone, everyone)
    balance = Balance(shares[:, None] - 0.25, 0 * everyone, everyone, np.ones(40))
    steps = Interruptions.matching([clip], balance).drawn(clip.positions, 8, random)
    lost = np.isnan(x + steps[..., 0]).mean(axis=(0, 1))
    assert lost[:5].mean() == pytest.approx(lost[-5:].mean(), abs=0.04)


def test_the_later_onset_in_a_second_language(shared):
    found = salfuse.compare(
        shared / "data" / "words" / "study.toml",
        "condition * language",
        groups="target,unrelated",
        measure="dwell",
        **TESTS,
    )
    onset = found.timing.query("term == 'condition:language'").iloc[0]
    assert (onset["first"], onset["second"]) == ("L1", "L2")
    assert 160 < -onset["difference_ms"] < 340
    said = f"{-onset['difference_ms']:.0f} ms later in L2 than in L1 (95% interval"
    assert any(said in line for line in found.findings)


def test_run_follows_each_events_target():
    results = salfuse.run(listening(), **OPTIONS)
    assert salfuse.plot_dwell(results, features="target").axes[0].lines
    curves = results.dwell_curves.set_index(["feature", "time_ms"])
    assert curves["mean"][:, 800].to_dict() == pytest.approx(
        {"target": 1, "distractor": 0, "left": 0.5, "right": 0.5}, abs=0.02
    )
    assert curves["mean"]["target", 0] == pytest.approx(1 / 3, abs=0.1)


def test_run_counts_from_the_clips_if_events_are_each_observers_own(late):
    results = salfuse.run(late, **OPTIONS)
    assert results.analysis.clock == "clip"
    assert "time counts from clip onset" in " ".join(results.notes)
    assert "Time counts from the event" not in " ".join(results.notes)


def test_units_that_agree_by_chance_do_not_make_a_difference_sure():
    """Nobody in the small group looks, which a third of the large one does."""
    x = np.full((FRAMES, 15), 130.0) + np.arange(15) / 9
    x[35:, :12:3] = 30
    study = study_of({"a": x}, WORD.assign(target="left"))
    study = replace(study, viewings=study.viewings.assign(group=["a"] * 11 + ["b"] * 4))
    found = salfuse.compare(study, "group", measure="latency", **TESTS)
    latencies, is_large = np.where(x[-1] == 30, 400, 1600), np.arange(15) < 11
    fit = linregress(is_large, latencies)
    pooled = t.interval(0.95, 13, fit.slope, fit.stderr)
    assert found.overall[["low", "high"]].iloc[0].tolist() == pytest.approx(pooled, abs=1)
    assert "latency tells mostly whether people look" in " ".join(found.notes)


def test_gaps_do_not_shorten_the_mean_latency():
    random, frames = np.random.default_rng(0), np.arange(FRAMES)[:, None]
    looks = np.tile(np.arange(30, 60), 20)
    x = np.where(frames < looks, 130.0, 30.0)
    x[(frames + random.integers(40, size=600)) % 40 < 6] = np.nan  # 240 ms in every 1,600
    found = salfuse.measure(
        study_of({"a": x}, WORD.assign(target="left")), measures="latency", **OPTIONS
    )
    assert (found.trials["outcome"] == "lost").mean() == pytest.approx(0.15, abs=0.04)
    assert found.trials["value"].mean() == pytest.approx(40 * (looks.mean() - 25), abs=30)
