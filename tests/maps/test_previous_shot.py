from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import salfuse
from salfuse.maps.plan import plan_study, planned_maps

FPS, CUT, FRAMES = 10, 10, 20
LEFT, RIGHT, CORNER = (25, 55), (135, 55), (85, 15)
FEATURES = "target,center,previous_shot"


def target(frames=FRAMES, cut=CUT):
    """A spot that jumps from left to right at the cut."""
    maps = np.zeros((frames, 10, 16))
    maps[:cut, 5, 2] = maps[cut:, 5, 13] = 1
    return maps


def study_of(clips="abc", strayed=(), frames=FRAMES, cut=CUT):
    """Gaze follows the spot 200 ms late. `strayed` viewings were in a corner before the cut."""
    table = pd.DataFrame({"clip": list(clips), "frames": frames, "cuts_ms": str(100 * cut)})
    index = pd.MultiIndex.from_product([list(clips), list("uvwxyz"), range(frames)])
    gaze = index.to_frame(index=False, name=["clip", "observer", "frame"])
    places = np.where(gaze[["frame"]] < cut + 2, LEFT, RIGHT)
    places[(gaze["clip"] + gaze["observer"]).isin(strayed) & (gaze["frame"] == cut - 1)] = CORNER
    gaze[["x", "y"]] = places + np.random.default_rng(0).normal(0, 2, places.shape)
    study = salfuse.make_study(
        table.assign(width=160, height=100, fps=FPS),
        gaze,
        video_width_deg=16,
        analysis={"grid_cells": 16, "min_observers": 3, "scatter_deg": 0.2},
    )
    return study, {"target": dict.fromkeys(clips, target(frames, cut))}


def test_it_takes_the_gaze_that_has_not_moved_and_predicts_it():
    study, maps = study_of()
    results = salfuse.run(study, features=FEATURES, maps=maps, jobs=1)
    own = results.weights.query("clip == 'a' and method == 'lasso' and feature == 'previous_shot'")
    weight = own["weight"].to_numpy()
    assert np.flatnonzero(np.isfinite(weight)).tolist() == [10, 11, 12]
    assert weight[10:12].min() > 0.9
    assert weight[12] < 0.05
    assert results.trust.set_index("feature")["ig_lost"]["previous_shot"] > 0.3


@pytest.mark.parametrize(("clips", "held_out"), [("abc", range(FRAMES)), ("a", range(8, 12))])
@pytest.mark.parametrize("cut", [10, 12])
def test_held_out_maps_do_not_depend_on_held_out_gaze(tmp_path, clips, held_out, cut):
    """With one clip, the frame before either cut lies in the block of frames 8 to 11."""
    saved = []
    for strayed in ([], [f"a{name}" for name in "uvwxyz"]):
        study, maps = study_of(clips, strayed, cut=cut)
        salfuse.run(study, features=FEATURES, maps=maps, jobs=1, out=tmp_path, save_maps=True)
        saved.append(np.load(tmp_path / "maps" / "lasso" / "a.npy")[held_out])
    np.testing.assert_allclose(*saved, atol=1e-6)


def test_without_gaze_it_is_what_the_other_maps_expected_also_across_chunks():
    study, maps = study_of("a", frames=200, cut=99)
    plan = plan_study(study, "target,previous_shot", maps)
    assert [chunk.start for chunk in plan.chunks["a"]] == [0, 100]
    found = planned_maps(plan, "a", range(200))
    assert np.flatnonzero(found["previous_shot"].any(axis=(1, 2))).tolist() == [99, 100, 101]
    expected = (found["target"][98] + found["uniform"][98]) / 2
    np.testing.assert_allclose(found["previous_shot"][99:102], [expected] * 3, atol=1e-6)


def test_in_measure_and_compare_it_holds_nobodys_gaze():
    """Half of the observers rest in a corner across the cut, where no other map expects them."""
    study, maps = study_of()
    study.viewings["group"] = np.where(study.viewings["observer"] < "x", "corner", "spot")
    for gaze in study.gaze.values():
        rows = (study.viewings["group"].to_numpy()[gaze.viewing] == "corner") & (gaze.frame > 7)
        gaze.x[rows], gaze.y[rows] = np.divide(CORNER, (160, 100))
    options = {"features": FEATURES, "maps": maps, "jobs": 1}
    curves = salfuse.measure(study, measures="weight", **options).observer_curves
    own = curves.query("feature == 'previous_shot' and time_ms == 1000").groupby("group")["value"]
    assert own.mean()["spot"] > 0.9
    assert own.mean()["corner"] < 0.3
    overall = salfuse.compare(study, "group", permutations=100, **options).overall
    own = overall.set_index("feature").loc["previous_shot"]
    assert (own["first"], own["second"]) == ("corner", "spot")
    assert own["recorded_first"] < 0.03 < 0.08 < own["recorded_second"]


@pytest.mark.parametrize("features", ["light,previous_shot", "conversation,previous_shot"])
def test_it_goes_with_maps_that_wait_for_speech(small_study, features):
    study = salfuse.read_study(small_study)
    study = replace(study, clips=tuple(replace(clip, cuts_ms=(600.0,)) for clip in study.clips))
    present = salfuse.run(study, features=features, jobs=1).trust.groupby("feature")["present"]
    assert present.mean()["previous_shot"] == pytest.approx(0.25, abs=0.05)
