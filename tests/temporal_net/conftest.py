import numpy as np
import pytest
from PIL import Image, ImageDraw

from salfuse.temporal_net.stimuli import FixatedImage


@pytest.fixture
def stimulus():
    """Build a stimulus from fractions of a 200 x 100 image that need not exist."""

    def build(x, y, onset_ms, path=None, sigma_px=8):
        x, y, onset_ms = (np.array(values, float) for values in (x, y, onset_ms))
        return FixatedImage("image", path, (100, 200), x, y, onset_ms, sigma_px)

    return build


@pytest.fixture
def two_stimuli(stimulus, tmp_path):
    """Two images on which gaze moves from a red disc to a blue one, in different places."""
    stimuli = []
    for name, (x, y) in {"a": ([0.2, 0.7], [0.3, 0.7]), "b": ([0.8, 0.3], [0.25, 0.75])}.items():
        image = Image.new("RGB", (200, 100), "grey")
        for place, colour in zip(np.c_[x, y] * (200, 100), ("red", "blue"), strict=True):
            ImageDraw.Draw(image).circle(tuple(place), 15, colour)
        image.save(tmp_path / f"{name}.png")
        stimuli.append(stimulus(x, y, [100, 1900], tmp_path / f"{name}.png", sigma_px=14))
    return stimuli
