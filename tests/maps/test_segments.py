import cv2
import numpy as np
import pandas as pd
import pytest

import salfuse
from salfuse.analysis.observers import dwell
from salfuse.io.movie import write_movie
from salfuse.maps.networks import segmenter_obstacle
from salfuse.maps.plan import plan_study
from salfuse.maps.stack import Stack


@pytest.fixture
def stack_of(watched, unavailable):
    if obstacle := segmenter_obstacle("body"):
        unavailable(obstacle)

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
