"""Outlines are exact, in the right frames, and the same from the cache."""

from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import salfuse
from salfuse.analysis.observers import dwell
from salfuse.features.geometry import Rect
from salfuse.features.outlines import box_outlines, mask_outlines, traced
from salfuse.features.people.detectors import YuNet
from salfuse.features.people.faces import DetectedFaces
from salfuse.features.video.decoding import probe, read_frames
from salfuse.io.movie import write_movie
from salfuse.maps.plan import plan_study
from salfuse.maps.stack import Stack

FRAMES, WIDTH, HEIGHT = 12, 426, 240
DOWN, ACROSS = np.indices((HEIGHT, WIDTH))
COLUMNS = ["frame", "x", "y", "width", "height"]
BOXES = [(frame, 11 + 7 * frame, 43, 57, 31) for frame in range(2, 9)] + [(5, 301, 150, 3, 2)]
MASKS = np.zeros((FRAMES, HEIGHT, WIDTH), np.uint8)
for frame, x, y, width, height in BOXES:
    MASKS[frame, y : y + height, x : x + width] = 255


@pytest.fixture
def chunk_of(watched):
    def plan(features="face", maps=None, picture=None, **columns):
        described = {"width": WIDTH, "height": HEIGHT, "frames": FRAMES, "fps": 25}
        clips = pd.DataFrame({"clip": ["a"], **(columns if "video" in columns else described)})
        gaze = watched(["a"], FRAMES, (WIDTH, HEIGHT))
        study = salfuse.make_study(clips.assign(**columns), gaze, video_width_deg=40)
        if picture:
            study = replace(study, clips=(replace(study.clips[0], picture=picture),))
        return plan_study(study, features, maps).all_chunks[0]

    return plan


def write_images(folder):
    folder.mkdir()
    for frame, mask in enumerate(MASKS):
        Image.fromarray(mask).save(folder / f"{frame}.png")


WRITERS = {
    "a.csv": lambda path: pd.DataFrame(BOXES, columns=COLUMNS).to_csv(path, index=False),
    "a.npy": lambda path: np.save(path, MASKS > 0),
    "a": write_images,
    "a.mp4": lambda path: write_movie(path, np.repeat(MASKS[..., None], 3, axis=3), crf=5),
}


@pytest.mark.parametrize("picture", [Rect(0, 0, WIDTH, HEIGHT), Rect(6, 30, 414, 180)])
@pytest.mark.parametrize("name", WRITERS)
def test_given_faces_are_outlined_to_the_pixel(chunk_of, tmp_path, name, picture):
    WRITERS[name](tmp_path / name)
    whole = chunk_of(faces=str(tmp_path / name), picture=picture)
    x, y = (ACROSS - picture.x) / picture.width, (DOWN - picture.y) / picture.height
    for start, stop in [(0, FRAMES), (4, 11), (4, 11), (10, 12)]:  # a repeat reads the cache
        stack, expected = Stack(replace(whole, start=start, stop=stop)), MASKS[start:stop] > 0
        frames = np.arange(stop - start)[:, None, None]
        assert np.array_equal(dwell.inside(stack.outlines("face"), frames, x, y), expected)
        assert np.array_equal(dwell.showing(stack.outlines("face")), expected.any(axis=(1, 2)))


def test_tables_and_masks_are_areas_and_heat_maps_are_not(chunk_of, tmp_path):
    WRITERS["a.csv"](tmp_path / "moving.csv")
    (tmp_path / "fixed.csv").write_text("x,y,width,height\n0,0,213,60\n", encoding="utf-8")
    maps = {name: tmp_path / f"{name}.csv" for name in ("moving", "fixed")}
    maps |= {"heat": {"a": MASKS * ACROSS**2}, "mask": {"a": MASKS}}
    stack = Stack(chunk_of("center*fixed,heat,mask,moving", maps))
    assert stack.chunk.areas == ("fixed", "mask", "moving")
    assert np.array_equal(
        dwell.inside(stack.outlines("moving"), 5, ACROSS / WIDTH, DOWN / HEIGHT), MASKS[5] > 0
    )
    assert dwell.showing(stack.outlines("fixed")).all()
    x, y = [0, 0.49, 0.5, np.nan, 0.1, np.inf], [0, 0.24, 0.1, 0.1, np.nan, 0.1]
    assert dwell.inside(stack.outlines("fixed"), 11, x, y).tolist() == [True] * 2 + [False] * 4
    assert dwell.inside(stack.outlines("fixed"), np.zeros(0, int), 0.1, 0.1).shape == (0,)
    with pytest.raises(IndexError):
        dwell.inside(stack.outlines("fixed"), FRAMES, 0.1, 0.1)


class FoundAtTimes:
    """Finds one face in some of the pictures: its box is 40 to 80 by 20 to 60, of 320 by 180."""

    name = key = "at times"

    def __init__(self, *found):
        self._found = iter(found)

    def load(self):
        def search(picture):
            height, width = picture.shape[:2]
            if height == width or not next(self._found):  # a closer look finds nothing
                return np.zeros((0, 13))
            return np.array([[*np.array([60, 40, 40, 40]) * width / 320, *[1] * 8, 0.9]])

        return search


def test_a_detected_face_has_its_box_while_it_is_more_there_than_not(chunk_of, tmp_path):
    write_movie(tmp_path / "a.mp4", np.full((30, HEIGHT, WIDTH, 3), 99, np.uint8), rate=28)
    detector = FoundAtTimes(0, 1, 1, 0, 0, 0)  # in frames 0, 7, 14, 21, 28 and 29
    chunk = chunk_of("center", video=str(tmp_path / "a.mp4"))
    for _ in range(2):  # the detector has no answers left, so the second come from the cache
        stack = Stack(replace(chunk, extractors={"face": DetectedFaces(detector)}))
        assert np.flatnonzero(dwell.showing(stack.outlines("face"))).tolist() == list(range(4, 18))
        down, across = np.indices((180, 320)) + 0.5
        inside = dwell.inside(stack.outlines("face"), 17, across / 320, down / 180)
        assert np.array_equal(inside, (abs(across - 60) < 20) & (abs(down - 40) < 20))


def test_yunets_outline_is_the_networks_own_box(shared):
    path = shared / "models/yunet.onnx"
    picture = next(read_frames(probe(shared / "data/faces/videos/012.mp4"), [0], (180, 320)))
    network = cv2.FaceDetectorYN.create(str(path), "", (320, 180), 0.6)
    boxes = network.detect(picture[..., ::-1].copy())[1][:, :4]
    faces = YuNet.read(path).load()(picture)
    faces = faces[faces[:, -1] >= 0.6]
    assert faces[:, :2] - faces[:, 2:4] / 2 == pytest.approx(boxes[:, :2], abs=1e-3)
    assert faces[:, 2:4] == pytest.approx(boxes[:, 2:])


def test_a_box_that_has_left_the_picture_does_not_show():
    boxes = [np.array([[x, 0.2, 0.3, 0.3]]) for x in (-0.3, -0.2, 0.9, 1)]
    assert box_outlines(boxes).showing.tolist() == [False, True, True, False]


@given(st.integers(1, 40), st.integers(1, 40), st.integers(0, 10**6))
def test_any_mask_comes_back_whole_without_its_faint_ripples(rows, columns, seed):
    masks = np.random.default_rng(seed).choice([0, 20, 29, 255], (3, rows, columns))
    masks[:, -1, -1] = 255
    outlines = mask_outlines(list(map(traced, masks)), np.ones(3, bool), np.array([0, 0, 1, 1]))
    sets, down, across = np.indices((2, rows, columns))
    found = outlines.between(1, 3).inside(sets, across / columns, down / rows)
    assert np.array_equal(found, masks[1:] > 20)
