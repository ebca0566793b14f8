"""Planted gaze comes back as planted, by every estimator, however it is shared among faces."""

import numpy as np
import pandas as pd
import pytest

import salfuse

WIDTH, HEIGHT, FRAMES, PEOPLE = 320, 200, 60, 16
PX_PER_DEG, SEATS, CLIPS = 10, np.array([[70, 80], [160, 70], [250, 80]]), ["a", "b"]
SPEAKER = np.arange(FRAMES) // 10 % 3


def boxes(name, size, down=0, ids=("ann", "bo", "cy")):
    table = pd.DataFrame(SEATS + np.array([0, down]) - np.divide(size, 2), columns=["x", "y"])
    return table.assign(name=name, id=ids, width=size[0], height=size[1])


def study_of(areas, share=0.6, scatter_deg=0.8, looked_at=SEATS[SPEAKER], offsets_px=0, **options):
    """`share` of the gaze goes to whoever speaks, and the rest anywhere."""
    random = np.random.default_rng(0)
    index = pd.MultiIndex.from_product([CLIPS, range(FRAMES), range(PEOPLE)])
    gaze = index.to_frame(False, ["clip", "frame", "observer"])
    aimed = looked_at[gaze["frame"]] + random.normal(0, scatter_deg * PX_PER_DEG, (len(gaze), 2))
    aimed += np.broadcast_to(offsets_px, (PEOPLE, 2))[gaze["observer"]]
    anywhere = random.uniform(0, (WIDTH, HEIGHT), aimed.shape)
    gaze[["x", "y"]] = np.where(random.random((len(gaze), 1)) < share, aimed, anywhere)
    clips = pd.DataFrame(
        {"clip": CLIPS, "frames": FRAMES, "width": WIDTH, "height": HEIGHT, "fps": 10}
    )
    people = pd.DataFrame({"observer": range(PEOPLE), "group": ["x", "y"] * (PEOPLE // 2)})
    return salfuse.make_study(
        clips, gaze, observers=people, video_width_deg=WIDTH / PX_PER_DEG, areas=areas, **options
    )


def blob(middles, sigma):
    y, x = np.mgrid[2:HEIGHT:5, 2:WIDTH:5]
    return np.exp(-np.array([(x - a) ** 2 + (y - b) ** 2 for a, b in middles]) / (2 * sigma**2))


MOTION = {"motion": dict.fromkeys(CLIPS, blob(SEATS[SPEAKER] + (0, 15), 25))}
"""Broad, and on whoever speaks."""
OPTIONS = {"features": "face,motion,center", "maps": MOTION, "jobs": 1}


def means(results, method="em"):
    return results.weights.query("method == @method").fillna(0).groupby("feature")["weight"].mean()


@pytest.fixture(scope="module")
def conversation():
    study = study_of(boxes("face", (20, 24)))
    return study, salfuse.run(study, **OPTIONS)


def test_every_estimator_gives_the_speakers_gaze_to_faces_and_none_to_motion(conversation):
    study, results = conversation
    own = salfuse.measure(study, measures="weight", **OPTIONS).observations
    curves = salfuse.compare(study, "group", permutations=19, **OPTIONS).curves
    assert curves[["mean", "low", "high"]].stack().between(0, 1).all()
    assert {*own["method"], *curves["method"]} == {"em_scores"}
    measured = own.query("period == 'all'").groupby("feature")["value"].mean()
    assert measured.to_numpy() == pytest.approx(means(results).to_numpy(), abs=0.01)
    for found in (
        means(results),
        means(results, "lasso"),
        curves.groupby("feature")["mean"].mean(),
    ):
        assert found["face"] == pytest.approx(0.6, abs=0.04)
        assert found["motion"] < 0.06


def test_matching_leaves_the_weights_of_all_gaze_as_run_finds_them():
    offsets_px = np.random.default_rng(1).normal(0, 12, (PEOPLE, 2))
    study = study_of(boxes("face", (8, 8)), scatter_deg=0.4, offsets_px=offsets_px)
    options = OPTIONS | {"features": "face,motion"}
    curves = salfuse.compare(study, "group", permutations=19, resamples=1, **options).curves
    assert curves.query("feature == 'face'")["mean"].mean() == pytest.approx(
        means(salfuse.run(study, **options))["face"], abs=0.02
    )


def test_gaze_on_motion_stays_with_motion():
    study = study_of(boxes("face", (20, 24)), scatter_deg=2.5, looked_at=SEATS[SPEAKER] + (0, 15))
    assert means(salfuse.run(study, **OPTIONS))["motion"] > 0.5


@pytest.mark.parametrize("scatter_deg", [0.5, 1.5])
def test_the_scatter_is_found_and_stated(scatter_deg):
    results = salfuse.run(study_of(boxes("face", (8, 8)), scatter_deg=scatter_deg), **OPTIONS)
    value, low, high = results.calibration.set_index("quantity").loc["scatter_deg"]
    assert value == pytest.approx(scatter_deg, rel=0.08)
    assert 0.8 * value < low < value < high
    assert f"{value:.2f}° on each axis, which was fitted" in results.methods


def test_a_given_scatter_is_used():
    results = salfuse.run(study_of(boxes("face", (8, 8)), analysis={"scatter_deg": 0.2}), **OPTIONS)
    assert results.provenance["scatter_deg"] == 0.2
    assert means(results)["face"] < 0.4


def test_by_id_says_who_was_looked_at(conversation):
    study, results = conversation
    table = results.by_id
    best = table.loc[table.groupby(["clip", "time_ms"])["weight"].idxmax(), "id"]
    assert best.tolist() == 2 * [("ann", "bo", "cy")[each] for each in SPEAKER]
    faces = results.weights.query("method == 'lasso' and feature == 'face'")["weight"]
    sums = table.groupby(["clip", "time_ms"])["weight"].sum()
    assert sums.to_numpy() == pytest.approx(faces.to_numpy(), abs=1e-5)
    gaze = study.gaze["b"]
    inside = (abs(gaze.x * WIDTH - 160) < 10) & (abs(gaze.y * HEIGHT - 70) < 12)
    expected = np.bincount(gaze.frame, inside) / np.bincount(gaze.frame)
    assert table.query("clip == 'b' and id == 'bo'")["dwell"].to_numpy() == pytest.approx(expected)


def test_dwell_over_time_is_that_of_the_frames(conversation):
    results = conversation[1]
    by_frame = results.by_id.groupby(["time_ms", "clip"])["dwell"].sum().groupby("time_ms").mean()
    curve = results.dwell_curves.query("feature == 'face'").set_index("time_ms")["mean"]
    assert curve[[0, 1000, 4000]].to_numpy() == pytest.approx(by_frame[[0, 1000, 4000]], abs=1e-6)


def test_a_prediction_chooses_the_face_that_other_maps_lie_on(conversation):
    study, results = conversation
    assert results.model.readout.rules["face"]["motion"] > 0.5
    alone = salfuse.run(study, features="face,center", jobs=1)
    bits = [
        each.scores.query("scheme == 'em' and period == 'all'")["ig"].mean()
        for each in (results, alone)
    ]
    assert bits[0] - bits[1] > 0.7  # of the 0.6 log2(3) that knowing the speaker is worth


def test_no_scene_helps_to_learn_its_own_choice():
    """In one clip gaze avoids the moving face, which the other clip cannot foresee."""
    maps = {"motion": {"a": MOTION["motion"]["a"], "b": blob(SEATS[(SPEAKER + 1) % 3], 25)}}
    study = study_of(boxes("face", (20, 24)))
    scores = [
        salfuse.run(study, features=features, maps=maps, jobs=1).scores
        for features in ("face,motion", "face,center")
    ]
    ruled, plain = (
        each.query("scheme == 'em' and period == 'all'")["ig"].to_numpy() for each in scores
    )
    assert (ruled < plain - 0.5).all()


def test_a_person_takes_the_place_of_their_face_and_beats_chance_though_seated():
    person = boxes("ann", (50, 110), down=35).head(1)
    study = study_of(pd.concat([boxes("face", (20, 24)), person]))
    results = salfuse.run(study, features="face,ann,center", jobs=1)
    assert means(results)[["ann", "face"]].tolist() == pytest.approx([0.2, 0.4], abs=0.04)
    assert set(results.by_id.query("feature == 'face'")["id"]) == {"bo", "cy"}
    assert (results.overall.set_index("feature")["chance"][["ann"]] < 0.06).all()


def test_a_part_of_the_scene_leaves_the_faces_in_it_alone():
    wall = pd.DataFrame([{"name": "wall", "x": 0, "y": 0, "width": 320, "height": 130}])
    study = study_of(pd.concat([boxes("face", (20, 24)), wall]))
    found = means(salfuse.run(study, features="face,wall", jobs=1))
    assert found[["face", "wall"]].tolist() == pytest.approx([0.6, 0], abs=0.05)


def test_a_crowd_takes_no_gaze_that_goes_anywhere():
    x, y = np.random.default_rng(1).uniform(0, (300, 180), (40, 2)).T
    crowd = pd.DataFrame(
        {"name": "face", "id": range(40), "x": x, "y": y, "width": 14, "height": 16}
    )
    results = salfuse.run(
        study_of(crowd, share=0, analysis={"scatter_deg": 0.5}), features="face", jobs=1
    )
    assert means(results)["face"] < 0.05
    assert results.by_id["id"].nunique() == 40


def test_a_mask_has_a_dwell_and_a_heat_map_has_none():
    mask = np.zeros((HEIGHT, WIDTH))
    mask[:, :100] = 255
    study = study_of(boxes("face", (20, 24)))
    maps = MOTION | {"left": dict.fromkeys(CLIPS, mask)}
    dwell = salfuse.run(study, features="left,motion", maps=maps, jobs=1).dwell
    found = dwell.query("clip == 'a' and period == 'all'").set_index("feature")["dwell"]
    assert set(found.index) == {"left", "face"}
    assert found["left"] == pytest.approx((study.gaze["a"].x * WIDTH < 100).mean(), abs=0.005)


@pytest.mark.parametrize("offset_deg", [0, 0.6])
def test_a_shared_offset_shows_in_the_gaze_that_is_off_the_faces(offset_deg):
    parts = [boxes("face", (30, 36)), boxes("eyes", (20, 6), -6), boxes("mouth", (12, 6), 6)]
    toy = pd.DataFrame([{"name": "toy", "x": 155, "y": 160, "width": 10, "height": 10}])
    targets = np.where(np.arange(FRAMES)[:, None] % 2, SEATS[SPEAKER] - (0, 6), (160, 165))
    shifted = targets + np.array([0, offset_deg * PX_PER_DEG])
    study = study_of(pd.concat([*parts, toy]), 0.9, 0.5, shifted, analysis={"scatter_deg": 0.5})
    results = salfuse.run(study, features="face,eyes,mouth,toy", jobs=1)
    found = results.calibration.set_index("quantity")["value"]
    assert found["offset_down_deg"] == pytest.approx(offset_deg, abs=0.15)
    assert found["eyes"] == pytest.approx(means(results)["eyes"], abs=1e-6)
    assert found["mouth_moved_down"] > found["mouth"] + 0.05 > found["mouth_moved_up"]


def test_a_model_without_a_readout_mixes_the_maps_as_they_are_drawn(small_study, written):
    study, model = salfuse.read_study(small_study), written[0].model
    old = model.model_copy(update={"readout": None, "face_detector": None})
    clip = next(each for each in study.clips if each.category == "objects")
    maps = salfuse.clip_maps(study, clip.name)
    weights = old.overall["em"].trajectory().at(clip.times_ms + 20)
    mixed = np.einsum("fk,kfrc->frc", weights, np.array([maps[name] for name in old.features]))
    expected = mixed / mixed.sum(axis=(1, 2), keepdims=True)
    assert salfuse.predict_maps(clip.video.path, model=old) == pytest.approx(
        expected, rel=1e-3, abs=1e-7
    )
