"""Settings and columns that must mean one thing everywhere."""

import numpy as np
import pandas as pd
import pytest

import salfuse
from salfuse._utils.workers import Workers
from salfuse.analysis.weights.cross_validation import evaluate, fit_study

QUICK = {"features": "center", "jobs": 1}


def clips(**columns):
    described = {"clip": ["a", "b"], "width": 640, "height": 360, "frames": 50, "fps": 25}
    return pd.DataFrame(described | columns)


def people(count, **columns):
    return pd.DataFrame({"observer": [f"p{number}" for number in range(count)], **columns})


def gaze_of(observers, viewings=(1,)):
    index = pd.MultiIndex.from_product([["a", "b"], observers["observer"], viewings, range(50)])
    table = index.to_frame(index=False, name=["clip", "observer", "viewing", "frame"])
    table[["x", "y"]] = np.random.default_rng(0).normal((320, 180), 30, (len(table), 2))
    return table


def study_of(observers, table=None, gaze=None, **sections):
    table, gaze = clips() if table is None else table, gaze_of(observers) if gaze is None else gaze
    return salfuse.make_study(table, gaze, observers=observers, video_width_deg=40, **sections)


def test_min_observers_counts_people_and_not_viewings():
    observers = people(8, group=list("xy") * 4)
    gaze = gaze_of(observers, viewings=(1, 2))
    # In the first ten frames only three people are tracked, twice each; in the next ten, six are.
    number = gaze["observer"].str[1:].astype(int)
    gaze = gaze[(gaze["frame"] >= 20) | (number < np.where(gaze["frame"] < 10, 3, 6))]
    study = study_of(observers, gaze=gaze)
    results = salfuse.run(study, **QUICK)
    frames = results.frames.query("clip == 'a'")
    assert frames["observers"].tolist() == [3] * 10 + [6] * 10 + [8] * 30
    assert frames["explained"].isna().tolist() == [True] * 10 + [False] * 40
    assert results.score_curves.dropna(subset="mean")["time_ms"].min() == 400
    differences = salfuse.compare(study, "group", permutations=19, **QUICK).differences
    assert differences.dropna(subset="difference")["time_ms"].min() == 400


def test_two_people_who_watch_twice_are_too_few():
    observers = people(2)
    with pytest.raises(salfuse.InputError, match="4 observers"):
        salfuse.run(study_of(observers, gaze=gaze_of(observers, (1, 2))), **QUICK)


def test_early_is_on_the_clock_of_the_curves():
    observers = people(8, group=list("xy") * 4)
    gaze = gaze_of(observers)
    gaze.loc[gaze["frame"] % 25 >= 15, "x"] += 200
    study = study_of(observers, clips(cuts_ms="1000"), gaze, analysis={"clock": "shot"})
    results = salfuse.run(study, **QUICK)
    early = np.arange(50) % 25 < 15
    scores = results.scores.query("clip == 'a' and scheme == 'lasso'").set_index("period")["nss"]
    fitted = fit_study(study, results.source.plan, Workers(1))
    nss = evaluate(fitted, Workers(1), None)["a"].scores[:, 0, 0]
    assert scores[["early", "late"]].tolist() == pytest.approx(
        [nss[early].mean(), nss[~early].mean()], abs=1e-5
    )
    own = salfuse.compare(study, "group", permutations=19, **QUICK).observer_weights
    assert set(own.query("period == 'early'")["points"]) == {2 * 12}  # ten points a second


@pytest.mark.parametrize("column", ["category", "scene"])
def test_observers_may_have_a_column_named_like_one_of_the_clips(column):
    study = study_of(people(8, **{column: ["patient", "control"] * 4}))
    found = salfuse.compare(study, column, permutations=19, **QUICK)
    assert set(found.curves["group"]) == {"control", "patient"}
    assert set(found.observer_weights["category"]) == {"all"}


def test_a_category_of_both_clips_and_observers_is_ambiguous():
    observers = people(8, category=["patient", "control"] * 4, group=list("xxyy") * 2)
    study = study_of(observers, clips(category=["faces", "objects"]))
    with pytest.raises(salfuse.InputError, match="could be that of the clips"):
        salfuse.compare(study, "category", **QUICK)
    found = salfuse.compare(study, "group", category="faces", permutations=19, **QUICK)
    assert set(found.observer_weights["category"]) == {"faces"}


def test_strata_on_a_measure_are_refused_but_matched_pairs_are_not():
    ages = [*np.arange(6).repeat(2), *range(20, 48)]
    study = study_of(people(40, group=list("xy") * 20, age=ages, pair=np.arange(40) // 2))
    with pytest.raises(salfuse.InputError, match="28 of 40 observers share their age with no"):
        salfuse.compare(study, "group", strata="age", **QUICK)
    found = salfuse.compare(study, "group", strata="pair", permutations=19, **QUICK)
    assert found.overall["p"].notna().all()


def test_an_option_given_twice_is_refused(cli, tmp_path):
    done = cli("compare", "study.toml", "--by", "group", "--by=age", "--out", tmp_path)
    assert (done.returncode, done.stderr) == (
        1,
        "Error: --by is given more than once. Give it once.\n",
    )


def test_provenance_and_methods_state_the_geometry():
    display = {"screen_px": [1280, 720], "screen_cm": [40, 22.5], "distance_cm": 60, "video": "fit"}
    results = salfuse.run(salfuse.make_study(clips(), gaze_of(people(4)), display=display), **QUICK)
    assert results.provenance["settings"]["display"] == display
    width_deg = np.degrees(2 * np.arctan(20 / 60))
    assert results.provenance["geometry"]["a"]["picture_deg"][0] == pytest.approx(width_deg, 1e-4)
    assert "36.9° wide" in results.methods
    assert "seen from 60 cm" in results.methods


def test_provenance_records_corrections_and_not_the_order_of_observers():
    observers = people(8, move_gaze_later_ms=40 * np.arange(8))
    recording = {"move_gaze_down_deg": -1, "repeats": True}
    study = salfuse.make_study(
        clips(), gaze_of(people(8)), observers=observers, video_width_deg=30, recording=recording
    )
    *own, whole = salfuse.run(study, anonymous=True, **QUICK).provenance["corrections"]
    moves = {"move_gaze_right_deg": 0, "move_gaze_down_deg": -1, "move_gaze_later_ms": 0}
    assert whole == {"level": "study", "name": "", **moves}
    assert sorted(each["move_gaze_later_ms"] for each in own) == [*range(40, 320, 40)]
    names = [each["name"] for each in own]
    assert names == sorted(names)
    assert all(name.startswith("observer-") for name in names)
