from dataclasses import replace
from itertools import product

import av
import cv2
import numpy as np
import pytest
from av.video.reformatter import ColorRange

from salfuse.features.geometry import Rect
from salfuse.features.video.decoding import Orientation, Scaler
from salfuse.features.video.luma import LumaScaler


@pytest.fixture
def video(film, texture):
    return film([texture(0, (120, 202))]).video


def as_frame(gray, pixel_format, color_range=ColorRange.MPEG):
    frame = av.VideoFrame.from_ndarray(np.dstack([gray] * 3), "rgb24")
    return frame.reformat(format=pixel_format, dst_color_range=color_range)


@pytest.mark.parametrize("seed", range(8))
def test_each_pixel_is_the_mean_of_its_part_of_the_picture(video, seed):
    random = np.random.default_rng(seed)
    gray = random.integers(0, 256, (120, 202), np.uint8)
    x, y, width, height = random.integers((0, 0, 60, 40), (40, 30, 160, 90)).tolist()
    shape = tuple(random.integers(2, (height, width)).tolist())
    scaler = LumaScaler(video, shape, Rect(x, y, width, height))
    part = gray[y : y + height, x : x + width].astype(np.float32)
    expected = cv2.resize(part, shape[::-1], interpolation=cv2.INTER_AREA)
    errors = scaler(as_frame(gray, "yuv420p")) - expected
    assert np.abs(errors).max() < 2
    assert abs(errors.mean()) < 0.2


def test_a_small_picture_is_enlarged_linearly(video, texture):
    gray = texture(1, (120, 202), grain=1)
    scaled = LumaScaler(video, (304, 512), Rect(0, 0, 202, 120))(as_frame(gray, "yuv420p"))
    assert np.abs(scaled - cv2.resize(gray.astype(np.float32), (512, 304))).max() < 2


@pytest.mark.parametrize(
    ("pixel_format", "color_range"),
    [
        ("yuv420p", ColorRange.MPEG),
        ("yuv422p", ColorRange.JPEG),
        ("yuvj420p", ColorRange.JPEG),
        ("yuv420p10le", ColorRange.MPEG),
        ("yuyv422", ColorRange.MPEG),
        ("rgb24", ColorRange.JPEG),
    ],
)
def test_grey_levels_are_the_same_however_they_are_stored(video, pixel_format, color_range):
    scaler = LumaScaler(video, (12, 20), Rect(0, 0, 202, 120))
    for level in (0, 30, 128, 255):
        frame = as_frame(np.full((120, 202), level, np.uint8), pixel_format, color_range)
        assert np.abs(scaler(frame).astype(int) - level).max() <= 1


def test_a_turned_picture_is_cut_as_ffmpeg_cuts_it(video, texture):
    frame, picture = as_frame(texture(1, (120, 202)), "yuv420p"), Rect(10, 4, 90, 100)
    for ways in product([False, True], repeat=3):
        width, height = (120, 202) if ways[0] else (202, 120)
        turned = replace(video, width=width, height=height, orientation=Orientation(*ways))
        expected = Scaler(turned, (25, 30), picture, color=False)(frame).astype(int)
        assert np.abs(LumaScaler(turned, (25, 30), picture)(frame) - expected).max() <= 2
