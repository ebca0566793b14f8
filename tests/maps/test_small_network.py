import hashlib
import json
from unittest.mock import Mock

import cv2
import numpy as np
import pandas as pd
import pytest

import salfuse
from salfuse.analysis.observers import dwell
from salfuse.features import small_network
from salfuse.features.video import footage
from salfuse.io.movie import write_movie
from salfuse.maps.plan import plan_study
from salfuse.maps.stack import Stack


@pytest.fixture
def stack_of(watched):
    def make(video, frames, size, **columns):
        clips = pd.DataFrame({"clip": ["a"], "video": str(video), **columns})
        study = salfuse.make_study(clips, watched(["a"], frames, size), video_width_deg=30)
        return Stack(plan_study(study, "body,text").all_chunks[0])

    return make


def test_a_caption_is_text_while_it_shows_and_shapes_are_not(stack_of, tmp_path):
    plain = np.full((252, 448, 3), (40, 70, 110), np.uint8)
    cv2.circle(plain, (120, 80), 50, (230, 200, 40), -1)
    captioned = cv2.putText(plain.copy(), "Where are you going?", (90, 220), 0, 0.8, (255,) * 3, 2)
    write_movie(tmp_path / "a.mp4", [plain] * 6 + [captioned] * 6, rate=12)
    stack = stack_of(tmp_path / "a.mp4", 12, (448, 252))
    assert dwell.showing(stack.outlines("text"))[[0, 3, 6, 11]].tolist() == [
        False,
        False,
        True,
        True,
    ]
    assert dwell.inside(stack.outlines("text"), 8, [0.45, 0.27], [0.85, 0.32]).tolist() == [
        True,
        False,
    ]
    assert not dwell.showing(stack.outlines("body")).any()


def test_people_are_where_another_model_sees_them(stack_of, shared):
    stack = stack_of(shared / "data/office/office.mp4", 12, (720, 480), end_ms=500)
    with np.load(shared / "data/office/reference/people.npz") as chunks:
        people = sum(chunks[name][:12].astype(int) for name in chunks) > 127
    y, x = (np.indices((120, 180)) + 0.5) / [[[120]], [[180]]]
    ours = dwell.inside(stack.outlines("body"), np.arange(12)[:, None, None], x, y)
    assert (ours & people).sum() / (ours | people).sum() > 0.7


@pytest.mark.parametrize("size", [(448, 252), (240, 320), (640, 40)])
def test_a_lone_thing_is_where_gaze_is_expected(watched, tmp_path, size):
    picture = np.full((*size[::-1], 3), 120, np.uint8)
    x, y = round(0.25 * size[0]), round(0.6 * size[1])
    cv2.putText(picture, "Hi", (x - 12, y + 8), 0, 0.8, (255, 30, 30), 3)
    write_movie(tmp_path / "a.mp4", [picture] * 24, rate=12)
    cv2.imwrite(str(tmp_path / "b.png"), picture[..., ::-1])
    files = {"clip": ["a", "b"], "video": [str(tmp_path / name) for name in ("a.mp4", "b.png")]}
    clips = pd.DataFrame(files | {"duration_ms": [None, 2000]})
    study = salfuse.make_study(clips, watched(["a", "b"], 24, size), video_width_deg=30)
    for clip in "ab":
        maps = salfuse.clip_maps(study, clip, "learned")["learned"]
        assert maps.sum(axis=(1, 2)) == pytest.approx(1, abs=1e-4)
        columns = maps.sum(axis=1).argmax(axis=1) + 0.5
        assert columns / maps.shape[2] == pytest.approx(0.25, abs=0.06)


def test_all_maps_share_one_pass_over_the_video_and_the_network(watched, tmp_path, monkeypatch):
    write_movie(tmp_path / "a.mp4", [np.full((126, 224, 3), 90, np.uint8)] * 36, rate=12)
    clips = pd.DataFrame({"clip": ["a"], "video": str(tmp_path / "a.mp4")})
    study = salfuse.make_study(clips, watched(["a"], 36, (224, 126)), video_width_deg=30)
    monkeypatch.setattr(footage, "decode", decode := Mock(wraps=footage.decode))
    monkeypatch.setattr(small_network, "logits", logits := Mock(wraps=small_network.logits))
    results = salfuse.run(study, features="light,social,conversation,text", cache=tmp_path, jobs=1)
    assert (decode.call_count, logits.call_count) == (1, 3)
    digest = hashlib.sha256(small_network.WEIGHTS.read_bytes()).hexdigest()
    assert digest in json.dumps(results.provenance)
    assert results.methods.count(digest[:12]) == 1
    assert any("MobileNetV4" in each for each in results.references)
