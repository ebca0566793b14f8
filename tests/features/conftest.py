import cv2
import numpy as np
import pytest

from salfuse.features.geometry import Rect
from salfuse.features.video.decoding import probe
from salfuse.features.video.footage import Footage
from salfuse.features.video.source import Source
from salfuse.io.movie import write_movie


@pytest.fixture
def texture():
    def make(seed, shape=(360, 1200), grain=4):
        noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=shape), (0, 0), grain)
        return (128 + 40 * noise / noise.std()).clip(0, 255).astype(np.uint8)

    return make


@pytest.fixture
def film(tmp_path):
    """Encode grey or RGB frames, and return them as footage."""

    def make(frames, rate=25, **source):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.mp4"
        write_movie(path, (np.dstack([f] * 3) if f.ndim == 2 else f for f in frames), rate=rate)
        video = probe(path)
        size = (video.width, video.height)
        clip = Source("clip", video, 0, video.times_ms, size, Rect(0, 0, *size), **source)
        return Footage(clip, 0, len(video.times_ms))

    return make
