"""The same gaze gives the same weights, however it reached the analysis."""

import numpy as np
import pandas as pd
import pytest

import salfuse

from ..io import exports
from ..io.lab import DEGREES, load, rows, write_clip

FEATURES = "static,dynamic,center"


def run(dataset):
    return salfuse.run(dataset, features=FEATURES, jobs=1)


@pytest.fixture(scope="module")
def plain_curves(tmp_path_factory, videos):
    parts = exports.study_parts(exports.plain_frames, videos)
    curves = run(load(tmp_path_factory.mktemp("plain"), *parts)).curves
    assert curves["mean"].std() > 0.05
    return curves


@pytest.mark.parametrize("writer", exports.WRITERS, ids=lambda writer: writer.__name__)
def test_every_format_gives_the_same_curves(writer, tmp_path, videos, plain_curves):
    curves = run(load(tmp_path, *exports.study_parts(writer, videos))).curves
    # Intervals over observers need to know who is who, which images of fixations do not tell.
    same = curves.columns.drop(["low", "high"] if writer is exports.dhf1k_images else [])
    pd.testing.assert_frame_equal(curves[same], plain_curves[same], atol=1e-4)


def test_hevc_gives_the_same_weights_from_its_matlab_file(shared, tmp_path):
    pytest.importorskip("h5py")
    folder = shared / "data/hevc"
    clips = f"clip,video\nRaceHorsesD,{folder}/videos/RaceHorsesD.avi"
    settings = DEGREES + "[recording]\nignore = '*'"
    from_mat, from_csv = (
        run(load(tmp_path, {}, settings, clips, str(folder / name))).weights
        for name in ("video_database.mat", "fixations.csv")
    )
    assert from_csv["weight"].std() > 0.05
    assert from_mat.equals(from_csv)


def test_black_bars_change_neither_weights_nor_scores(tmp_path):
    spots = np.linspace((10, 10), (85, 55), 40)
    looks = spots + np.random.default_rng(0).normal(0, 3, (8, 40, 2))
    results = []
    for bars in (0, 16):
        write_clip(tmp_path / f"{bars}.mp4", 40, bars=bars, spots=spots)
        lines = [(o, "a", i, *(looks[o, i] + (0, bars))) for o in range(8) for i in range(40)]
        gaze = rows("observer,clip,frame,x,y", lines)
        results.append(run(load(tmp_path, gaze, clips=f"clip,video\na,{bars}.mp4")))
    cropped, barred = (each.weights.groupby(["method", "feature"])["weight"] for each in results)
    assert np.abs(cropped.mean() - barred.mean()).max() < 0.02
    cropped, barred = (each.scores.query("period == 'all'")["nss"] for each in results)
    assert list(barred) == pytest.approx(list(cropped), rel=0.03, abs=0.03, nan_ok=True)
