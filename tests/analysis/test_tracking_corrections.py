"""People who look alike get the same values, though their trackers are inaccurate."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import salfuse

PEOPLE, FRAMES, CLIPS = 24, 120, ["c0", "c1"]
IN_B = np.arange(PEOPLE) >= PEOPLE // 2


def chase(error_deg=0.0, lag_frames=0, beside=0.0):
    """Everyone gives 80% of their gaze to a target that jumps every 600 ms; a pixel is 0.1°.

    The share `beside` of all their points goes 5° lower.
    """
    rng, maps, tables = np.random.default_rng(0), {}, []
    observers = np.char.mod("p%02d", range(PEOPLE))
    x, y = np.meshgrid(np.arange(5, 320, 10), np.arange(5, 240, 10))
    for clip in CLIPS:
        target = rng.uniform((60, 60), (260, 180), (FRAMES // 6, 2)).repeat(6, axis=0)
        across, down = target.T[..., None, None]
        maps[clip] = np.exp(-0.5 * ((x - across) ** 2 + (y - down) ** 2) / 5**2)
        for observer, lag, error, lower in np.broadcast(observers, lag_frames, error_deg, beside):
            strays = rng.permutation(FRAMES)[:, None] < 0.2 * FRAMES
            points = np.where(strays, rng.uniform(0, (320, 240), target.shape), target)
            points[np.arange(FRAMES) % 10 < 10 * lower, 1] += 50
            points = np.roll(rng.normal(points, 10 * np.hypot(0.8, error)), lag, axis=0)
            labels = {"observer": observer, "clip": clip, "frame": range(FRAMES)}
            tables.append(pd.DataFrame(labels | {"x": points[:, 0], "y": points[:, 1]}))
    study = salfuse.make_study(
        pd.DataFrame({"clip": CLIPS, "width": 320, "height": 240, "frames": FRAMES, "fps": 10}),
        pd.concat(tables),
        observers=pd.DataFrame({"observer": observers, "group": np.where(IN_B, "b", "a")}),
        video_width_deg=32,
        analysis={"grid_cells": 32},
    )
    return {"study": study, "features": "target", "maps": {"target": maps}, "jobs": 1}


def compared(options, measure="weight"):
    found = salfuse.compare(by="group", measure=measure, permutations=99, resamples=3, **options)
    return found.overall.iloc[0], found.quality.set_index(["measure", "group"])["value"]


def measured(options, measure="weight"):
    found = salfuse.measure(measures=measure, **options)
    whole = found.observations.query("period == 'all' and feature != 'uniform'")
    return whole.groupby("observer")["value"].mean().to_numpy(), found.tracking


def test_a_late_group_is_neither_advanced_nor_taken_for_imprecise():
    row, quality = compared(chase(lag_frames=3 * IN_B))
    assert row["difference"] == pytest.approx(row["recorded_difference"], abs=0.03)
    assert row["difference"] > 0.3
    assert quality["added_error_deg"].max() < 0.4


def test_each_observer_s_lag_is_measured():
    lag_frames = np.resize([0, 0, 3, 0, 0, -2], PEOPLE)
    _, tracking = measured(chase(lag_frames=lag_frames))
    assert tracking["lag_ms"].to_numpy() == pytest.approx(100 * lag_frames, abs=30)


def test_an_inaccurate_group_keeps_its_weight_in_a_comparison():
    row, quality = compared(chase(error_deg=1.5 * IN_B))
    assert quality["added_error_deg"].tolist() == pytest.approx([1.5, 0], abs=0.2)
    assert row["recorded_difference"] > 0.02
    assert abs(row["difference"]) < 0.04


def test_a_look_beside_the_target_costs_as_much_weight_under_poor_tracking():
    beside = 0.3 * IN_B
    sharp, poor = (compared(chase(error * IN_B, beside=beside))[0] for error in (0, 1.2))
    assert poor["difference"] == pytest.approx(sharp["difference"], rel=0.15)


def test_a_difference_in_dwell_keeps_its_size_when_one_group_is_inaccurate():
    """A gives 80% of its gaze to the middle of a box 3° wide, and B, with 1.2° of error, 50%."""
    rng, index = np.random.default_rng(0), pd.MultiIndex.from_product([range(300), range(PEOPLE)])
    gaze = index.to_frame(False, ["frame", "observer"]).assign(clip="c")
    in_b = IN_B[gaze["observer"], None]
    strays = rng.random(in_b.shape) > np.where(in_b, 0.5, 0.8)
    points = np.where(strays, rng.uniform(0, (320, 240), (len(gaze), 2)), (160, 120))
    gaze[["x", "y"]] = rng.normal(points, np.hypot(4, 12 * in_b))
    study = salfuse.make_study(
        pd.DataFrame([{"clip": "c", "width": 320, "height": 240, "frames": 300, "fps": 10}]),
        gaze,
        observers=pd.DataFrame({"observer": range(PEOPLE), "group": np.where(IN_B, "b", "a")}),
        areas=pd.DataFrame([{"name": "toy", "x": 145, "y": 105, "width": 30, "height": 30}]),
        video_width_deg=32,
    )
    row, _ = compared({"study": study, "features": "toy", "jobs": 1}, "dwell")
    assert row["recorded_difference"] > 0.45
    assert row["difference"] == pytest.approx(0.3, abs=0.05)
    assert row["first_value"] == pytest.approx(row["recorded_first"], abs=0.01)


def test_inaccurate_observers_get_the_weights_of_the_others():
    is_poor = np.arange(PEOPLE) % 3 == 0
    weights, tracking = measured(chase(error_deg=1.2 * is_poor))
    assert weights[is_poor].mean() == pytest.approx(weights[~is_poor].mean(), abs=0.06)
    assert tracking["error_deg"][is_poor].mean() == pytest.approx(1.2, abs=0.2)
    assert tracking["error_deg"][~is_poor].mean() < 0.4


def test_unequal_tracking_within_groups_does_not_widen_a_comparison_s_interval():
    options = chase(error_deg=np.resize([0, 1.0], PEOPLE))
    row, _ = compared(options, "synchrony")
    recorded, _ = measured(options, "synchrony")
    low, high = stats.ttest_ind(recorded[IN_B], recorded[~IN_B]).confidence_interval()
    assert row["high"] - row["low"] < 0.6 * (high - low)


def test_a_comparison_lists_the_weights_that_measure_gives():
    options = chase(error_deg=1.0 * IN_B)
    found = salfuse.compare(by="group", permutations=19, resamples=1, **options)
    listed = found.observer_weights.query("period == 'all' and feature == 'target'")
    assert listed["weight"].to_numpy() == pytest.approx(measured(options)[0], abs=1e-3)
