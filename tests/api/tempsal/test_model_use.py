import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from salfuse import InputError, tempsal
from salfuse.fusion import metrics
from salfuse.temporal_net.models import load_predictor

SAMPLE = Path(__file__).with_name("format-1.safetensors")


def colour_at_peak(prediction, density):
    return prediction.image.reshape(-1, 3)[density.argmax()]


def run_python(code, *arguments, **environment):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(
        command, capture_output=True, encoding="utf-8", env=os.environ | environment
    )


def test_the_planted_order_of_looking_is_predicted_on_an_unseen_image(generated, trained):
    prediction = tempsal.predict(generated / "004.png", model=trained)
    assert prediction.slices.shape == (2, 240, 320)
    np.testing.assert_allclose(prediction.slices.sum(axis=(1, 2)), 1, rtol=1e-4)
    assert [colour_at_peak(prediction, s).argmax() for s in prediction.slices] == [0, 2]


def test_the_stored_checkpoint_of_format_1_still_predicts(torch, generated):
    prediction = tempsal.predict(generated / "004.png", model=SAMPLE)
    assert [colour_at_peak(prediction, s).argmax() for s in prediction.slices] == [0, 2]


def test_a_bad_image_is_named_and_the_others_are_written(generated, trained, tmp_path):
    (tmp_path / "broken.jpg").write_bytes(b"not an image")
    shutil.copy(generated / "004.png", tmp_path / "=é $1.v2.png")
    with pytest.raises(InputError, match=r"broken\.jpg cannot be read"):
        tempsal.write_predictions(tmp_path, tmp_path, model=trained)
    with np.load(tmp_path / "=é $1.v2.npz") as written:
        alone = tempsal.predict(generated / "004.png", model=trained)
        assert np.array_equal(written["saliency"], alone.saliency)
        assert np.array_equal(written["slices"], alone.slices)
    assert (tmp_path / "=é $1.v2.slices.png").exists()


def test_images_with_one_stem_are_refused(tmp_path):
    with pytest.raises(InputError, match="same result file"):
        tempsal.write_predictions(["a/photo.jpg", "b/Photo.png"], tmp_path)


@pytest.mark.parametrize(
    "damage",
    [
        lambda raw: raw[: len(raw) // 2],
        lambda raw: raw[:-50] + bytes([raw[-50] ^ 1]) + raw[-49:],
        lambda raw: raw.replace(b"1500.0", b"1700.0"),
        lambda raw: b"",
    ],
)
def test_a_damaged_checkpoint_is_named(torch, generated, tmp_path, damage):
    (tmp_path / "best.safetensors").write_bytes(damage(SAMPLE.read_bytes()))
    with pytest.raises(InputError, match=r"best\.safetensors is damaged"):
        tempsal.predict(generated / "004.png", model=tmp_path)


def test_a_pickle_is_never_run(torch, generated, tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    torch.save(Trap(), tmp_path / "model.pt")
    with pytest.raises(InputError, match="no checkpoint"):
        tempsal.predict(generated / "004.png", model=tmp_path / "model.pt")
    assert not (tmp_path / "ran").exists()


def test_a_newer_format_asks_for_an_upgrade(torch, generated, tmp_path):
    from salfuse.temporal_net.checkpoint import write_tensors

    write_tensors(tmp_path / "best.safetensors", {}, {"format_version": 2})
    with pytest.raises(InputError, match=r"format 2.*Upgrade"):
        tempsal.predict(generated / "004.png", model=tmp_path)


def test_scores_show_the_planted_benefit_of_slices(generated, trained, tmp_path):
    result = tempsal.evaluate(generated, tmp_path, model=trained)
    scores = pd.read_csv(tmp_path / "scores.csv", index_col=["period", "predictor"])
    assert list(scores) == ["images", "auc_judd", "sauc", "nss", "cc", "kld", "sim", "ig"]
    cc = scores["cc"]["slices"]
    assert cc["tempsal"] > 0.85 > cc["whole_image_map"] > 0.5 > cc["center_prior"]
    assert (result.split, set(result.image_scores["image"])) == (
        "test",
        {"004.png", "014.png", "024.png"},
    )
    ablation = result.ablation.set_index("predictor")["cc"]
    assert list(ablation.index) == ["temporal_decoder", "both_decoders", "image_decoder", "tempsal"]
    assert ablation.is_unique


def test_salicon_is_scored_at_full_size_against_the_official_map(salicon, trained, tmp_path):
    folder, _ = salicon
    result = tempsal.evaluate(folder, model=trained)
    saliency = tempsal.predict(
        folder / "images/val/COCO_val.jpg", model=trained, size_px=640
    ).saliency
    official = np.asarray(Image.open(folder / "maps/val/COCO_val.png"))
    assert result.split == "val"
    assert result.scores["kld"][0] == pytest.approx(metrics.kld(saliency, official))
    with pytest.raises(InputError, match="--export"):
        tempsal.evaluate(folder, model=trained, split="test")
    tempsal.evaluate(folder, tmp_path / "out", model=trained, split="test", export=True)
    exported = np.asarray(Image.open(tmp_path / "out/png/COCO_test.png"))
    assert (exported.shape, exported.dtype) == ((480, 640), np.uint8)
    assert metrics.cc(exported, saliency) > 0.99


@pytest.mark.usefixtures("torch", "figureless")
def test_each_baseline_network_learns_its_own_slice(generated, tmp_path):
    settings = {"slices": 2, "epochs": 6, "batch_size": 4}
    tempsal.compare_baseline(generated, tmp_path, preset="tiny", settings=settings)
    cc = pd.read_csv(tmp_path / "baseline.csv", index_col=["predictor", "period"])["cc"]
    assert set(cc.index) == {
        (p, t) for p in ("tempsal", "baseline") for t in ("T1", "T2", "slices")
    }
    assert cc.min() > 0.8
    with pytest.raises(InputError, match="one slice of a baseline"):
        tempsal.predict(generated / "004.png", model=tmp_path / "baseline-2")


@pytest.mark.usefixtures("torch", "figureless")
def test_the_slicing_comparison_trains_on_both_slicings(generated, tmp_path):
    table = tempsal.compare_slicing(
        generated, tmp_path, preset="tiny", settings={"slices": 2, "epochs": 1}
    )
    assert set(table["predictor"]) == {"equal_duration", "equal_distribution"}
    stimuli = tempsal.read_image_set(generated).examples("train")
    median_ms = np.median([stimulus.onset_ms for stimulus in stimuli])
    for name, edge_ms in (("equal-duration", 1500), ("equal-distribution", median_ms)):
        assert (
            tempsal.predict(generated / "004.png", model=tmp_path / name).intervals_ms[0, 1]
            == edge_ms
        )


def test_frames_give_the_images_maps(generated, trained):
    frame = np.asarray(Image.open(generated / "004.png"))
    maps = load_predictor(trained, "cpu").frames(frame[None])[0]
    prediction = tempsal.predict(generated / "004.png", model=trained)
    for density, expected in zip(maps, [prediction.saliency, *prediction.slices], strict=True):
        assert metrics.cc(np.asarray(Image.fromarray(density).resize((320, 240))), expected) > 0.98


def test_without_torch_slices_work_and_models_say_what_to_install(generated, tmp_path):
    code = """if True:
        import sys
        from importlib.machinery import PathFinder
        find, hidden = PathFinder.find_spec, ("torch", "timm", "safetensors")
        PathFinder.find_spec = lambda name, *rest: None if name in hidden else find(name, *rest)
        from salfuse import cli, tempsal

        print(tempsal.analyze(sys.argv[3], slices=2).slices["fixations"].sum())
        cli.main()
    """
    result = run_python(code, "tempsal", "train", generated, "--out", tmp_path)
    assert result.stdout.split()[0] == "2400"
    assert result.returncode == 1
    assert 'pip install -e ".[temporal]"' in result.stderr and "Traceback" not in result.stderr


def test_offline_and_without_the_encoder_no_connection_is_tried(torch, generated, tmp_path):
    code = """if True:
        import os, sys
        network = ("socket.connect", "socket.getaddrinfo")
        sys.addaudithook(lambda event, arguments: event in network and os._exit(99))
        from salfuse import cli
        cli.main()
    """
    arguments = ("tempsal", "predict", generated / "004.png", "--out", tmp_path / "out")
    result = run_python(code, *arguments, HF_HUB_OFFLINE="1", HF_HUB_CACHE=str(tmp_path))
    assert result.returncode == 1
    assert "--encoder-weights" in result.stderr and "Traceback" not in result.stderr
