import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import salfuse
from salfuse.analysis.prediction.model import Course, Model
from salfuse.analysis.prediction.predictor import SHIPPED, SHIPPED_SETS
from salfuse.features.people.detectors import ViolaJones
from salfuse.features.people.faces import DetectedFaces
from salfuse.features.video.decoding import probe, read_frames
from salfuse.io.movie import write_movie
from salfuse.maps.catalogue import CATALOGUE, resolve
from salfuse.maps.networks import tempsal_obstacle
from salfuse.maps.people import people_maps
from salfuse.study.settings import AnalysisSettings


@pytest.fixture(autouse=True)
def no_yunet_download(monkeypatch):
    def unreachable():
        raise salfuse.InputError("YuNet could not be fetched.")

    monkeypatch.setattr("salfuse.maps.face_detector._fetch_yunet", unreachable)


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    """A checked patch that moves in the top left of a grey frame."""
    path = tmp_path_factory.mktemp("video") / "é 011.mp4"
    frames = np.full((20, 180, 320, 3), 110, np.uint8)
    patch = np.kron(np.indices((4, 4)).sum(axis=0) % 2, np.ones((7, 7)))[..., None] * 255
    for index, frame in enumerate(frames):
        frame[36:64, 60 + 2 * index : 88 + 2 * index] = patch
    write_movie(path, frames, np.cumsum([0] + [40] * 9 + [80] * 10))
    return path


def fading_centre(clock="clip"):
    course = Course(
        times_ms=[20, 180],
        weights=[[1, 0], [0, 1]],
        end_ms=200,
        plateau=[0, 1],
        constant=[0, 1],
        smoothing=0,
    )
    return Model(
        features=["center", "uniform"],
        analysis=AnalysisSettings(clock=clock),
        face_detector=None,
        overall={"em": course},
        categories={},
    )


def test_weights_follow_time_and_restart_at_given_cuts(video, tmp_path, cli):
    fading_centre("shot").save(tmp_path / "model.json")
    done = cli(
        "predict", video, "--out", tmp_path, "--model", tmp_path / "model.json", "--cuts-ms", "280"
    )
    assert done.returncode == 0, done.stderr
    maps = np.load(tmp_path / "é 011.npy")
    assert maps.shape == (20, 36, 64)
    center_share = 1 - maps[:, 0, 0] * 36 * 64
    assert center_share[:10] == pytest.approx(
        [1, 0.75, 0.5, 0.25, 0, 0, 0, 1, 0.75, 0.375], abs=1e-4
    )
    assert json.loads((tmp_path / "é 011.json").read_text(encoding="utf-8"))["cuts_ms"] == [280]


def test_the_shipped_light_weights_and_the_overlay_find_the_moving_patch(video, tmp_path, caplog):
    maps = np.load(salfuse.predict(video, tmp_path, model="light", overlay=True)[0])
    assert "shipped light weights" in caplog.text
    assert "Viola-Jones" in caplog.text
    assert maps.sum(axis=(1, 2)) == pytest.approx(1, abs=1e-4)
    assert np.unravel_index(maps[-1].argmax(), (36, 64)) == pytest.approx((10, 22), abs=3)
    overlay = probe(tmp_path / "é 011-overlay.mp4")
    assert overlay.times_ms == pytest.approx(probe(video).times_ms)
    last = next(read_frames(overlay, [19])).astype(int)
    tint = last[..., 0] - last[..., 2]
    assert tint[40:60, 100:125].mean() > 40 > 5 > abs(tint[140:, 250:]).mean()


@pytest.mark.parametrize("name", ["mirrored.mp4", "av1.mp4"])
def test_an_overlay_shows_the_video_as_a_player_does(shared, tmp_path, name):
    path = shared / "cases" / "videos" / name
    salfuse.predict(path, tmp_path, model="light", overlay=True)
    shown, overlay = probe(path), probe(tmp_path / f"{path.stem}-overlay.mp4")
    plain, painted = (next(read_frames(each, [10])).astype(int) for each in (shown, overlay))
    assert np.percentile(np.abs(painted - plain).max(axis=2), 25) < 8


def test_without_torch_the_default_is_light(video, monkeypatch, caplog):
    monkeypatch.setattr("salfuse.temporal_net.models.find_spec", lambda _: None)
    assert np.array_equal(salfuse.predict_maps(video), salfuse.predict_maps(video, model="light"))
    assert ".[temporal]" in caplog.text


def test_a_runs_model_predicts_what_its_weights_say(small_study):
    study = salfuse.read_study(small_study)
    sharp = study.settings.analysis.model_copy(update={"scatter_deg": 0.0})
    study = replace(study, settings=study.settings.model_copy(update={"analysis": sharp}))
    results = salfuse.run(study, features="static,dynamic,center", jobs=1)
    clip = results.source.study.clips[0]
    maps = np.stack(
        list(salfuse.clip_maps(results.source.study, clip.name, results.features).values()), 1
    )
    weights = results.model.categories[clip.category]["em"].trajectory().at(clip.times_ms + 20)
    expected = np.einsum("fk,fkrc->frc", weights, maps)
    found = salfuse.predict_maps(clip.video.path, model=results.model, category=clip.category)
    assert found == pytest.approx(
        expected / expected.sum((1, 2), keepdims=True), rel=2e-3, abs=1e-7
    )


def test_a_stored_model_of_format_1_opens_whole():
    path = Path(__file__).parent / "model-format-1.json"
    model, stored = salfuse.read_model(path), json.loads(path.read_text(encoding="utf-8"))
    stored.setdefault("provenance", {}).setdefault("settings", {})["own_maps"] = []
    assert model.model_dump(mode="json", exclude_unset=True) == stored | {"format_version": 2}
    assert (
        model.overall["em"].trajectory().at(np.array([1e6]))[0].tolist()
        == stored["overall"]["em"]["plateau"]
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 3}, "needs a newer salfuse"),
        ({"features": ["center"]}, "one weight for each feature"),
        ({"features": ["mine", "uniform"]}, "maps or areas, 'mine'"),
        (
            {"features": ["face", "uniform"], "face_detector": {"name": "yunet"}},
            "YuNet could not be",
        ),
    ],
)
def test_unusable_models_are_refused(video, tmp_path, change, message):
    (tmp_path / "model.json").write_text(
        json.dumps(fading_centre().model_dump() | change), encoding="utf-8"
    )
    with pytest.raises(salfuse.InputError, match=message):
        salfuse.predict(video, tmp_path / "out", model=tmp_path)
    assert not (tmp_path / "out").exists()


def test_bad_requests_are_refused(video, tmp_path):
    with pytest.raises(salfuse.InputError, match=r"'sport'.*'action', 'faces'"):
        salfuse.predict(video, tmp_path, model="light", category="sport")
    with pytest.raises(salfuse.InputError, match="same result file"):
        salfuse.predict([video, video], tmp_path)
    with pytest.raises(
        salfuse.InputError, match=r"(?s)a\.mp4 does not exist.*b\.mp4 does not exist"
    ):
        salfuse.predict([tmp_path / "a.mp4", video, tmp_path / "b.mp4"], tmp_path)


@pytest.mark.parametrize("features", SHIPPED_SETS)
def test_shipped_weights_belong_to_todays_maps(features, unavailable):
    if features == "extended" and (obstacle := tempsal_obstacle()):
        unavailable(obstacle)
    for detector in ("yunet", "viola-jones"):
        model = salfuse.read_model(SHIPPED / f"{features}-{detector}.json")
        assert (tuple(model.features), model.face_detector.name) == (resolve(features), detector)
        yunet = SimpleNamespace(key=f"yunet {model.face_detector.sha256}")
        faces = DetectedFaces(yunet if detector == "yunet" else ViolaJones())
        facial = people_maps(["face", "mouth"], model.features, {}, faces)
        for name, key in model.provenance["maps"].items():
            today = facial.get(name) or CATALOGUE[name].extractor("cpu")
            # A network's key ends in this machine's precision.
            assert str(key).split(" in ")[0] == str(today.key).split(" in ")[0]


def test_the_default_weights_carry_over_to_another_labs_clips(shared, tmp_path, unavailable):
    if obstacle := tempsal_obstacle():
        unavailable(obstacle)
    data = shared / "data/faces"
    salfuse.predict(
        sorted(data.glob("videos/*.mp4")), tmp_path, face_model=shared / "models/yunet.onnx"
    )
    command = [sys.executable, shared / "tools/score.py", data, tmp_path]
    lines = subprocess.check_output(command, encoding="utf-8").splitlines()
    assert dict(zip(lines[0].split(), map(float, lines[-1].split()[1:]), strict=True))["ig"] > 1
