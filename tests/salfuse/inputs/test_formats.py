"""One recording gives the same gaze whichever tracker or set it is written for."""

from functools import partial

import numpy as np
import pytest

from . import exports
from .lab import load, points


def assert_is_the_recording(dataset, same_observers=True):
    for c, clip in enumerate(exports.CLIPS):
        found = points(dataset, clip)
        observers, frames = np.nonzero(np.isfinite(exports.TRUTH[:, c, :, 0]))
        expected = np.column_stack([frames, exports.TRUTH[observers, c, frames], observers + 1])
        numbers = found["observer"].str.extract(r"(\d+)$")[0].astype(int)
        actual = np.column_stack([found.index, found["x"], found["y"], numbers])
        keep = slice(None) if same_observers else slice(3)
        assert sorted(actual[:, keep].tolist()) == sorted(expected[:, keep].tolist())
    assert [(clip.width_deg, clip.height_deg) for clip in dataset.clips] == [(30, 16.875)] * 2


@pytest.mark.parametrize("writer", exports.WRITERS, ids=lambda writer: writer.__name__)
def test_every_format_gives_the_same_gaze(writer, tmp_path, videos):
    dataset = load(tmp_path, *exports.study_parts(writer, videos))
    assert_is_the_recording(dataset, same_observers=writer is not exports.dhf1k_images)
    assert len(dataset.viewings) == 12


@pytest.mark.parametrize(
    ("unit", "per_ms"), [("[ms]", 1), ("[\u00b5s]", 1000), ("", 1), ("", 1000)]
)
def test_tobii_in_milliseconds_and_microseconds(unit, per_ms, tmp_path):
    writer = partial(exports.tobii_pro_lab, unit, per_ms)
    assert_is_the_recording(load(tmp_path, *exports.study_parts(writer)))


def test_sets_say_what_they_do_not_know(tmp_path):
    notes = {
        writer: " ".join(load(tmp_path / writer.__name__, *exports.study_parts(writer)).notes)
        for writer in (exports.dhf1k_images, exports.coutrot, exports.hevc)
    }
    assert "do not say who looked where" in notes[exports.dhf1k_images]
    assert "need not be the same person" in notes[exports.coutrot]
    assert "without an observer or clip are left out: 2" in notes[exports.hevc]


def test_coutrot_conditions_can_be_compared_and_selected(tmp_path):
    dataset = load(tmp_path, *exports.study_parts(exports.coutrot))
    assert set(dataset.viewings["condition"]) == {"OriginalSounds"}


def test_dhf1k_variant_with_four_columns(tmp_path):
    files, *rest = exports.study_parts(exports.dhf1k_samples)
    short = {
        name.replace("Trail", "Trail0"): "\n".join(
            "\t".join(line.split("\t")[i] for i in (0, 5, 6, 7)) for line in text.splitlines()
        )
        for name, text in files.items()
    }
    assert_is_the_recording(load(tmp_path, short, *rest))
