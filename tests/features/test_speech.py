"""Reading lips: on drawn faces whose speech is known, and on labelled conversations."""

import itertools

import cv2
import numpy as np
import pandas as pd
import pytest

import salfuse
from salfuse._utils.workers import Workers
from salfuse.features.people.speech import _viterbi
from salfuse.features.video import footage
from salfuse.io.movie import write_movie
from salfuse.maps.plan import plan_study
from salfuse.maps.speakers import find_speakers

SIZE, SEATS = (320, 180), [(90, 80), (230, 90)]
TURNS = [(0.8, 2.2), (2.2, 3.6)]


def picture(skin, seconds, turns, scale):
    """Heads sway all the time, and a mouth opens four times a second during its turn."""
    frame = np.full(SIZE[::-1], 70, np.uint8)
    for seat, (start, end) in zip(SEATS, turns, strict=False):
        face = skin.copy()
        opening = 9 * np.sin(4 * np.pi * (seconds - start)) ** 2 * (start < seconds < end)
        for middle, axes in [((50, 50), (12, 6)), ((110, 50), (12, 6)), ((80, 116), (22, 2))]:
            tall = axes[1] + opening * (middle[1] > 100)
            cv2.ellipse(face, (middle, (2 * axes[0], 2 * tall), 0), 90, -1, cv2.LINE_AA)
        face = cv2.resize(face, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        corner = np.subtract(seat, 80 * scale) + 2 * np.sin(np.multiply([2, 3], seconds))
        move = np.column_stack([np.eye(2), corner])
        cv2.warpAffine(face, move, SIZE, frame, borderMode=cv2.BORDER_TRANSPARENT)
    return np.dstack([frame] * 3)


@pytest.fixture
def conversation(tmp_path, texture, watched):
    def make(turns=TURNS, rate=25, repeats=1, scale=0.45, **options):
        skin, frames = texture(0, (160, 160), 5) // 3 + 120, round(5.2 * rate)
        times = np.arange(frames) // repeats * repeats / rate
        write_movie(tmp_path / "a.mp4", (picture(skin, t, turns, scale) for t in times), rate=rate)
        boxes = pd.DataFrame(np.subtract(SEATS[: len(turns)], 80 * scale), columns=["x", "y"])
        boxes.assign(width=160 * scale, height=160 * scale).to_csv(tmp_path / "a.csv", index=False)
        clips = pd.DataFrame([{"clip": "a", "video": tmp_path / "a.mp4"}])
        clips["faces"] = tmp_path / "a.csv"
        return salfuse.make_study(
            clips, watched(["a"], frames, SIZE), video_width_deg=30, **options
        )

    return make


def spoken_s(study):
    speech = find_speakers(plan_study(study, "speaker"), Workers(1)).speech["a"]
    return speech.intervals["id"].tolist(), speech.intervals.to_numpy()[:, 1:].astype(float) / 1000


@pytest.mark.parametrize(
    "filmed", [{}, {"rate": 60}, {"rate": 12}, {"repeats": 2}, {"scale": 0.3}, {"scale": 0.8}]
)
def test_turns_are_found_however_they_are_filmed(conversation, filmed):
    ids, times_s = spoken_s(conversation(**filmed))
    assert ids == ["1", "2"]
    assert times_s == pytest.approx(np.array(TURNS), abs=0.25)


def test_a_face_alone_speaks_and_swaying_heads_do_not(conversation):
    assert spoken_s(conversation(TURNS[:1]))[1] == pytest.approx(np.array(TURNS[:1]), abs=0.25)
    assert spoken_s(conversation([(9, 9), (9, 9)]))[0] == []


def test_the_video_is_read_once_and_its_table_gives_the_same_results(
    conversation, tmp_path, monkeypatch
):
    passes, decode = [], footage.decode
    monkeypatch.setattr(footage, "decode", lambda *a, **k: passes.append(1) or decode(*a, **k))
    options = {"features": "conversation", "cache": tmp_path / "cache", "jobs": 1}
    first = salfuse.run(conversation(), tmp_path / "out", **options)
    assert len(passes) == 1 and "told from the lips" in first.methods
    again = salfuse.run(
        conversation(speaking=pd.read_csv(tmp_path / "out/speaking.csv")), **options
    )
    for table in ("weights", "scores", "speaking", "trust"):
        pd.testing.assert_frame_equal(getattr(first, table), getattr(again, table))
    assert first.model.readout.needs_speech == again.model.readout.needs_speech


def test_the_path_is_the_best_of_all():
    paths = np.array(list(itertools.product([0, 1], repeat=9)))
    costs = abs(np.diff(paths)).sum(axis=1) + (paths[:, 0] + paths[:, -1]) / 2
    for evidence in np.random.default_rng(0).normal(size=(200, 9)):
        assert _viterbi(evidence).tolist() == paths[(paths @ evidence - costs).argmax()].tolist()


def test_a_real_conversation_agrees_with_its_labels(shared, watched):
    clips = pd.DataFrame([{"clip": "a", "video": shared / "data/faces/videos/012.mp4"}])
    faces = {"model": shared / "models/yunet.onnx"}
    gaze = watched(["a"], 396, (1280, 720))
    study = salfuse.make_study(clips, gaze, video_width_deg=30, faces=faces)
    speech = find_speakers(plan_study(study, "speaker"), Workers(1)).speech["a"]
    labels = pd.read_csv(shared / "data/faces/speaking.csv").query("clip == 12")
    found = speech.speaks()[np.lexsort((speech.faces.boxes[:, 0], speech.faces.frames))]
    assert (found == labels.sort_values(["frame", "x"])["speaking"]).mean() > 0.9


def test_the_sets_for_prediction_read_lips_and_the_others_do_not(conversation):
    study = conversation()
    reads = {name: bool(plan_study(study, name).speech_sources) for name in ("paper", "light")}
    assert reads == {"paper": False, "light": True}
