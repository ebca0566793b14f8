import numpy as np
import pandas as pd
import pytest

import salfuse


@pytest.fixture(scope="session")
def small_study(tmp_path_factory):
    """The file of a generated study: four clips of 1.2 s, eight observers. Copy it to change it."""
    folder = tmp_path_factory.mktemp("small") / "study"
    salfuse.synthetic_study(folder, clips=4, observers=8, seconds=1.2)
    return folder / "study.toml"


@pytest.fixture
def watched():
    """Make a plain table in which each of six observers looks somewhere new every frame."""

    def make(clips, frames, size, around=(0.5, 0.5), spread=0.1):
        rng = np.random.default_rng(0)
        index = pd.MultiIndex.from_product([clips, list("abcdef"), range(frames)])
        table = index.to_frame(index=False, name=["clip", "observer", "frame"])
        table[["x", "y"]] = rng.normal(around, spread, (len(table), 2)).clip(0, 0.99) * size
        return table

    return make
