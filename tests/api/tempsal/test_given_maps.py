"""Scoring a folder of anybody's maps."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

from salfuse import InputError, tempsal


@pytest.fixture
def truths(generated):
    """Each test image's own fixations, blurred at the image's size."""
    found = {}
    for stimulus in tempsal.read_image_set(generated).fixated("test"):
        counts = np.zeros(stimulus.shape_px)
        np.add.at(counts, stimulus.cells(stimulus.shape_px)[::-1], 1)
        blurred = gaussian_filter(counts, stimulus.sigma_px, mode="constant")
        found[stimulus.path.stem] = blurred / blurred.max()
    return found


def save_picture(values, path, top=255, dtype=np.uint8):
    Image.fromarray(np.rint(values * top).astype(dtype)).save(path)


FORMS = {
    ".png": save_picture,
    ".16.png": lambda values, path: save_picture(values, path, 65535, np.uint16),
    ".jpg": lambda values, path: save_picture(np.dstack([values] * 3), path),
    ".npy": lambda values, path: np.save(path, 1e-6 * values[None, ::2]),
    ".npz": lambda values, path: np.savez(path, saliency=values),
}


def written(maps, folder, form=".png"):
    folder.mkdir(exist_ok=True)
    for stem, values in maps.items():
        FORMS[form](values, folder / f"{stem.upper()}.{form.rpartition('.')[2]}")
    return folder


@pytest.mark.parametrize("form", FORMS)
def test_the_gaze_itself_scores_as_perfect_in_any_form(generated, truths, tmp_path, form):
    result = tempsal.evaluate(generated, maps=written(truths, tmp_path, form))
    assert result.scores[["predictor", "period", "images"]].values.tolist() == [
        ["maps", "all", len(truths)],
        ["center_prior", "all", len(truths)],
    ]
    assert result.scores.loc[0, "cc"] > 0.99
    assert result.scores.loc[0, "sim"] > 0.93
    assert result.ablation.empty


def test_each_image_is_scored_with_its_own_map(generated, truths, tmp_path):
    flat = next(iter(truths))
    maps = written(truths | {flat: np.ones((9, 9))}, tmp_path)
    scores = tempsal.evaluate(generated, maps=maps).image_scores.query("predictor == 'maps'")
    is_flat = scores["image"].str.startswith(flat)
    assert scores.loc[is_flat, ["nss", "cc", "sauc"]].values.tolist() == [[0, 0, 0.5]]
    assert scores.loc[~is_flat, "cc"].min() > 0.99


def test_exported_maps_score_as_their_model_and_are_kept(generated, trained, tmp_path):
    own = tempsal.evaluate(generated, tmp_path, model=trained, export=True).scores.loc[0]
    exported = sorted((tmp_path / "png").iterdir())
    given = tempsal.evaluate(generated, tmp_path, maps=tmp_path / "png").scores.loc[0]
    metrics = ["auc_judd", "sauc", "cc", "sim"]
    assert given[metrics].tolist() == pytest.approx(own[metrics].tolist(), abs=0.02)
    assert sorted((tmp_path / "png").iterdir()) == exported
    assert not (tmp_path / "ablation.csv").exists()


@pytest.mark.parametrize(
    ("values", "suffix", "message"),
    [
        (None, "", "no map for 1 of 3 images"),
        (np.tile([1, 0, 0], (9, 9, 1)), ".png", "in colour"),
        (np.full((9, 9), -4.4), ".npy", "logarithms"),
        (np.full((9, 9), np.nan), ".npy", "missing or infinite"),
        (np.ones((9, 9, 3)), ".npy", r"shape is \(9, 9, 3\)"),
        (np.array([[None, {}]]), ".npy", "not a NumPy map"),
    ],
)
def test_unusable_maps_are_refused(generated, truths, tmp_path, values, suffix, message):
    path = written(dict(list(truths.items())[1:]), tmp_path) / f"{next(iter(truths))}{suffix}"
    if suffix:
        (np.save if suffix == ".npy" else lambda p, v: save_picture(v, p))(path, values)
    with pytest.raises(InputError, match=message):
        tempsal.evaluate(generated, maps=tmp_path)


def test_a_choice_between_two_is_refused(generated, truths, tmp_path):
    written(truths, written(truths, tmp_path), ".npy")
    with pytest.raises(InputError, match="several maps"):
        tempsal.evaluate(generated, maps=tmp_path)
    with pytest.raises(InputError, match="without a model"):
        tempsal.evaluate(generated, maps=tmp_path, model="model")


def test_the_command_writes_the_scores(generated, truths, tmp_path, cli):
    maps = written(truths, tmp_path / "maps")
    done = cli("tempsal", "evaluate", generated, "--maps", maps, "--out", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    assert pd.read_csv(tmp_path / "out" / "scores.csv").loc[0, "cc"] > 0.99
