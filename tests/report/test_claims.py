"""Each claim of a run's report, on studies whose truth is known."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import salfuse
from salfuse._utils.wording import percent
from salfuse.analysis.summaries import Summaries
from salfuse.io.movie import write_movie
from salfuse.maps.cuts import cuts_table
from salfuse.quality import alignment
from salfuse.report.findings import against_chance, findings, trust_notes
from salfuse.report.schemes import scheme_findings

SHAPE, FRAMES = (9, 16), 50


def blobs(places):
    """Return maps (frames, rows, columns) around places (frames, 2), in cells."""
    y, x = np.indices(SHAPE) + 0.5
    return np.exp(-((x - places[:, :1, None]) ** 2 + (y - places[:, 1:, None]) ** 2))


def ran(shares, clips=5, observers=12, out=None, table=None, **analysis):
    """Run a study of 5 s clips. Gaze follows `ball`, follows `kite`, or rests near the middle.

    `haze` lies near the middle too, wherever people look. `shares` has a row for each clip, or one.
    """
    rng, names = np.random.default_rng(1), [f"c{index}" for index in range(clips)]
    maps, gaze = {"ball": {}, "kite": {}, "haze": {}}, []
    for name, own in zip(names, np.resize(shares, (clips, 3)), strict=True):
        ball, kite = rng.uniform(1, (15, 8), (2, FRAMES, 2))
        haze = rng.normal((8, 4.5), 0.2, (FRAMES, 2))
        for each, places in zip(maps.values(), (ball, kite, haze), strict=True):
            each[name] = blobs(places)
        targets = np.stack([ball, kite, np.tile((8, 4.5), (FRAMES, 1))])
        for observer in range(observers):
            points = targets[rng.choice(3, FRAMES, p=own), np.arange(FRAMES)]
            x, y = 10 * rng.normal(points, 0.7).clip(0, (15.9, 8.9)).T
            labels = {"clip": name, "observer": f"p{observer}", "frame": range(FRAMES)}
            gaze.append(pd.DataFrame({**labels, "x": x, "y": y}))
    described = {"clip": names, "width": 160, "height": 90, "frames": FRAMES, "fps": 10}
    study = salfuse.make_study(
        pd.DataFrame(described | (table or {})),
        pd.concat(gaze),
        video_width_deg=16,
        analysis={"grid_cells": 16, **analysis},
    )
    return salfuse.run(study, out, features=list(maps), maps=maps, jobs=1)


def said(results):
    found = [*findings(Summaries(results)), *scheme_findings(Summaries(results))]
    return {lead_in.split(" (")[0]: text for lead_in, text in found}


@pytest.mark.parametrize(("clips", "observers"), [(5, 12), (2, 12), (1, 12), (5, 5)])
def test_a_stand_in_for_the_centre_is_not_said_to_draw_gaze(clips, observers):
    results = ran([0.6, 0, 0.4], clips, observers)
    trust = results.trust.set_index("feature")
    assert trust.loc["haze", "weight"] > 0.25
    assert trust.loc["haze", "chance"] == pytest.approx(trust.loc["haze", "weight"], abs=0.06)
    assert trust.loc["ball", "chance"] < 0.12 < 0.3 < trust.loc["ball", "excess_low"]
    assert trust.loc["ball", "selected_if_useless"] < 0.5 < trust.loc["ball", "selected"]
    weight, chance = trust.loc["ball", ["weight", "chance"]]
    text = said(results)["What draws gaze"]
    assert f"drawn to the ball map (weight {percent(weight)}, chance {percent(chance)})." in text
    assert "haze" not in text.split(").")[0]

    curves = results.curves.groupby(["method", "feature"])["chance"].mean()
    assert curves["lasso", "haze"] == pytest.approx(trust.loc["haze", "chance"], abs=0.01)
    assert curves["em", "ball"] < 0.12 < 0.25 < curves["em", "haze"]
    assert np.isnan(curves["lasso", "uniform"])


def test_a_weight_far_above_chance_is_never_said_to_be_near_it(written):
    row = {"feature": "face", "weight": 0.33, "chance": 0.02, "excess_low": -0.05}
    near = {"feature": "static", "weight": 0.21, "chance": 0.2, "excess_low": -0.05}
    assert against_chance(pd.DataFrame([row, near]), written[0]) == [
        "Gaze may be drawn to faces (weight 33%, chance 2.0%), but there is too little video to "
        "be sure.",
        "At or near chance: luminance contrast (weight 21%, chance 20%).",
    ]


def test_a_small_lead_whose_interval_clears_chance_is_not_said_to_be_at_chance(written):
    row = {"feature": "dynamic", "weight": 0.058, "chance": 0.019, "excess_low": 0.02}
    (text,) = against_chance(pd.DataFrame([row]), written[0])
    assert text.startswith("Above chance, but too like other maps")


def test_doubts_name_the_rest_of_the_face(written):
    trust = (
        written[0].trust.query("feature == 'face'").assign(closest="eyes", closest_correlation=1)
    )
    assert "eyes and rest-of-face maps are so alike" in " ".join(trust_notes(trust, divided=True))


def test_a_map_leads_only_beyond_the_noise():
    assert re.fullmatch(
        r"The largest weight goes to the ball map throughout: \d+% in the first 600 ms of a clip "
        r"and \d+% after that\.",
        said(ran([0.7, 0.3, 0]))["When"],
    )
    assert said(ran([[0.8, 0.2, 0], [0.3, 0.7, 0]]))["When"].count("no clear leader") == 2


@pytest.mark.parametrize("clock", ["clip", "shot"])
def test_one_clips_first_moments_name_no_leader_and_say_what_they_count_from(clock):
    text = said(ran([0.7, 0.3, 0], clips=1, clock=clock))["When"]
    assert text.startswith(f"In the first 600 ms of a {clock}, ")
    assert "no clear leader; after that, the largest weight goes to the ball map" in text


def test_weights_that_never_change_are_not_said_to_gain_from_time():
    assert "raises" not in said(ran([0.5, 0.3, 0.2], observers=5))["Time"]


def test_a_fixed_scheme_loses_only_beyond_the_noise():
    assert "which is less than the Lasso's" in said(ran([0.65, 0.35, 0]))["Prediction"]
    varied = ran([[0.9, 0.1, 0], [0.1, 0.9, 0], [0.6, 0.4, 0], [0.8, 0.2, 0], [1, 0, 0]])
    assert "not clearly different" in said(varied)["Prediction"]


def test_a_fixed_scheme_gets_the_uniform_chunk_that_fits():
    scores = ran([0.6, 0.4, 0]).scores.query("period == 'all'").groupby("scheme")["ig"].mean()
    # Without one, the 40% of gaze that is far from the ball would cost tens of bits a point.
    assert scores["lasso"] > scores["map:ball"] > 0.5
    assert scores["map:haze"] > -0.5


def test_the_floor_does_not_collapse_with_two_scenes(watched):
    clips = pd.DataFrame({"clip": ["a", "b"], "width": 320, "height": 180, "frames": 20, "fps": 10})
    looks = [watched([c], 20, (320, 180), (x, 0.5), 0.03) for c, x in (("a", 0.25), ("b", 0.75))]
    study = salfuse.make_study(clips, pd.concat(looks), video_width_deg=30)
    scores = salfuse.run(study, features="center", jobs=1).scores.query("period == 'all'")
    # These weights are all but uniform, and a fair floor is not far from that.
    assert scores.query("scheme == 'lasso'")["ig"].abs().max() < 1


def test_a_heavy_map_without_a_chance_level_is_named(small_study):
    results = salfuse.run(small_study, features="center,face", jobs=1)
    weight = results.overall.set_index("feature").loc["center", "weight"]
    sentence = f"want of a chance level: the centre of the picture (weight {percent(weight)})."
    assert sentence in said(results)["What draws gaze"]


def test_a_check_counts_cuts_and_says_what_it_cannot_judge(watched, tmp_path):
    rng = np.random.default_rng(0)
    shots = rng.integers(0, 256, (3, 6, 8, 1), np.uint8).repeat(15, 1).repeat(20, 2).repeat(3, 3)
    write_movie(tmp_path / "film.mp4", shots.repeat(20, 0), rate=25)
    clips = pd.DataFrame({"clip": list("abc"), "video": [str(tmp_path / "film.mp4"), None, None]})
    clips.loc[1:, ["width", "height", "frames", "fps"]] = 160, 90, 60, 25
    gaze = watched(clips["clip"], 60, (160, 90)).query("observer < 'd'")
    settings = {"video_width_deg": 20, "faces": {"detector": "viola-jones"}}
    study = salfuse.make_study(clips.assign(cuts_ms=[None, "1000", None]), gaze, **settings)
    salfuse.check_study(study, tmp_path / "check", overlays="c", jobs=1)
    page = (tmp_path / "check/check.html").read_text("utf-8")
    assert "With 3 cuts in 2 clips, there are 5 shots. Cuts are unknown in 1 clip without" in page
    assert "<td>800 1600</td>" in page
    assert "No observer is judged" in page
    assert "No clip is judged" not in page

    plan = alignment.plan_alignment(study, None)
    opening = replace(plan.chunks["a"][0], stop=30)
    cuts = cuts_table(study, replace(plan, chunks={"a": [opening]}))
    assert cuts[["cuts", "in_part"]].to_numpy().tolist() == [[1, True]]


def test_cuts_and_shots_are_counted():
    table = {"cuts_ms": ["1000 3000", "2000", None]}
    assert said(ran([1, 0, 0], clips=3, table=table))["Shots"] == (
        "With 3 cuts in 2 clips, there are 5 shots. Cuts are unknown in 1 clip without video. "
        'Curves run through the cuts; clock = "shot" restarts them at each.'
    )


def test_the_page_of_one_clip_and_five_observers_claims_nothing_that_it_lacks(tmp_path, read_page):
    results = ran([0.6, 0.2, 0.2], clips=1, observers=5, out=tmp_path)
    page, schemes = read_page(tmp_path), read_page(tmp_path, "schemes.html")
    assert "chance" in page.figures["Each map's weight over time"]
    assert "Bands are 95% bands over observers." in page.text
    assert "Means over all clips" not in schemes.text
    assert "no ceiling: it rises with their number, here 5 in" in schemes.text
    assert "faces" not in page.text.split("What draws gaze, and when")[0]
    assert f"explain {results.frames['explained'].median():.0%} of the variance" in schemes.text


def test_maps_that_ignore_the_video_have_no_chance_level(small_study):
    results = salfuse.run(small_study, features="center,wide_center", jobs=1)
    assert results.curves["chance"].isna().all()
    assert "none can be said to draw gaze" in said(results)["What draws gaze"]


def test_a_shifted_clip_reaches_the_notes_once_measured_and_then_remembered(
    tmp_path, monkeypatch, read_page
):
    path = salfuse.synthetic_study(tmp_path / "study", clips=2, observers=16, seconds=3).path
    study = salfuse.read_study(path)
    assert not any("seems about" in note for note in salfuse.run(study, jobs=1).notes)
    gaze = study.gaze["faces-1"]
    moved = replace(gaze, y=np.maximum(gaze.y - np.float32(0.25), 0))
    study = replace(study, gaze=study.gaze | {"faces-1": moved})
    flags = salfuse.check_study(study, tmp_path / "check", jobs=1).flags
    assert any("clip 'faces-1' seems about" in flag for flag in flags)
    first = salfuse.run(study, tmp_path / "out", jobs=1)
    assert set(flags) <= set(first.notes)
    assert all(flag in read_page(tmp_path / "out").text for flag in flags)

    with monkeypatch.context() as patch:
        patch.setattr(alignment, "measure_alignment", None)
        assert salfuse.run(study, jobs=1).notes == first.notes

    boxes = pd.read_csv(path.with_name("faces.csv"))
    boxes.assign(y=boxes["y"] - 45).to_csv(path.with_name("faces.csv"), index=False)
    assert salfuse.run(study, jobs=1).notes != first.notes


def test_the_report_on_office(shared):
    results = salfuse.run(shared / "data/office/study.toml", jobs=1)
    assert any("'P056' seems about 1150 ms late" in note for note in results.notes)
    found = said(results)
    assert re.match(r"Gaze is drawn to faces \([^)]*\)\. ", found["What draws gaze"])
    assert "4 cuts in 1 clip, there are 5 shots" in found["Shots"]


def test_no_observer_is_called_misaligned_on_two_seconds_of_gaze(tmp_path):
    path = salfuse.synthetic_study(tmp_path, clips=1, observers=48, seconds=2).path
    assert not any("seems about" in note for note in salfuse.run(path, jobs=1).notes)


@pytest.mark.parametrize(
    ("feature", "confounding", "claimed"),
    [("dynamic", 0.3, True), ("dynamic", 0.8, False), ("face", 0.8, True)],
)
def test_motion_like_the_targets_needs_a_larger_lead(written, feature, confounding, claimed):
    row = {"feature": feature, "weight": 0.13, "chance": 0.02, "excess_low": 0.05}
    (text,) = against_chance(pd.DataFrame([row | {"confounding": confounding}]), written[0])
    assert text.startswith("Gaze is drawn to" if claimed else "Above chance, but too like other")
