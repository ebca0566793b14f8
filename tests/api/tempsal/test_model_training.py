import shutil
import signal
import subprocess
import sys

import pandas as pd
import pytest

from salfuse import InputError, tempsal
from salfuse.analysis.tempsal.training import fruitless_stages

torch = pytest.importorskip("torch")

from salfuse.temporal_net import training  # noqa: E402
from salfuse.temporal_net.checkpoint import read_checkpoint, read_tensors, write_tensors  # noqa: E402

pytestmark = pytest.mark.usefixtures("figureless")

SHORT = {"epochs": 2, "mixing_epochs": 2, "adapter_width": 8, "dropout": 0.2, "mirror": True}
FROZEN = {"epochs": 1, "mixing_epochs": 1, "freeze_encoder": True}
CPU = tempsal.Runtime("cpu", mixed_precision=False)


def train(data, out, settings=SHORT, runtime=CPU, **options):
    return tempsal.train(data, out, preset="tiny", settings=settings, runtime=runtime, **options)


def weights(out, name="last"):
    return read_checkpoint(out / f"{name}.safetensors").weights


def assert_same_training(first, second):
    for name in ("best", "last"):
        torch.testing.assert_close(weights(first, name), weights(second, name), rtol=0, atol=0)
    assert (first / "history.csv").read_bytes() == (second / "history.csv").read_bytes()


def command(data, out, settings):
    changes = [f"--set={name}={str(value).lower()}" for name, value in settings.items()]
    options = ["--preset=tiny", "--device=cpu", "--no-mixed-precision", *changes]
    return ["-m", "salfuse", "tempsal", "train", data, "--out", out, *options]


def at_step(monkeypatch, step, action):
    """Call `action` once, just before training's step number `step`."""
    calls, schedule = iter(range(1, 1000)), training.learning_rate

    def scheduled(*position):
        if next(calls) == step:
            action()
        return schedule(*position)

    monkeypatch.setattr(training, "learning_rate", scheduled)


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """Exactness holds for one thread count, so this process and its children must share it."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", "1")
        patch.setenv("MKL_NUM_THREADS", "1")
        yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="module")
def uninterrupted(generated, tmp_path_factory):
    out = tmp_path_factory.mktemp("uninterrupted")
    train(generated, out)
    return out


def test_training_writes_curves_and_keeps_the_best_epoch(trained):
    history = pd.read_csv(trained / "history.csv")
    assert history["stage"].tolist() == ["decoders"] * 9 + ["mixer"] * 3
    assert history["epoch"].tolist() == [*range(9), *range(3)]
    assert history["train_loss"].isna().equals(history["epoch"] == 0)
    assert history["val_loss"][8] < history["val_loss"][1] - 1
    assert read_checkpoint(trained / "best.safetensors").header.mixer_trained
    assert (trained / "loss.png").stat().st_size > 1000


def test_the_second_stage_starts_from_the_best_of_the_first(generated, tmp_path, monkeypatch):
    losses, snapshots = iter([-9.0, 0.0, 5.0, -9.0, 0.0, 5.0]), []
    monkeypatch.setattr(training.StageTrainer, "mean_loss", lambda self, samples: next(losses))
    train(
        generated, tmp_path, on_epoch=lambda row: row.epoch and snapshots.append(weights(tmp_path))
    )
    best = weights(tmp_path, "best")
    for name, epoch in (("decoders.image.output.weight", 0), ("mixer.output.weight", 2)):
        assert best[name].equal(snapshots[epoch][name])
    assert not best["mixer.output.weight"].equal(snapshots[3]["mixer.output.weight"])


# An epoch has three steps: these stop inside one, between the stages, and inside the second.
@pytest.mark.parametrize("step", [2, 6, 8])
def test_sigterm_saves_and_the_resume_is_exact(
    generated, uninterrupted, tmp_path, monkeypatch, step
):
    at_step(monkeypatch, step, lambda: signal.raise_signal(signal.SIGTERM))
    with pytest.raises(SystemExit, match="--resume"):
        train(generated, tmp_path)
    assert read_checkpoint(tmp_path / "last.safetensors").header.position.step == step % 3
    tempsal.train(generated, tmp_path, resume=True, runtime=CPU)
    assert_same_training(tmp_path, uninterrupted)


def test_epoch_0_is_the_loss_of_the_model_that_training_starts_from(generated, trained, tmp_path):
    settings = {"epochs": 1, "mixing_epochs": 0}
    history = tempsal.train(generated, tmp_path, init=trained, settings=settings)
    before = pd.read_csv(trained / "history.csv").query("stage == 'decoders'")["val_loss"]
    assert history["val_loss"][0] == pytest.approx(before.min(), abs=1e-4)
    assert tempsal.plot_losses(history).axes[0].lines[1].get_xydata()[0].tolist() == [
        0,
        history["val_loss"][0],
    ]


def test_fine_tuning_that_never_beats_its_start_says_so(generated, trained, tmp_path, caplog):
    settings = {"epochs": 1, "mixing_epochs": 0, "learning_rate": 0.3}
    start, end = tempsal.train(generated, tmp_path, init=trained, settings=settings)["val_loss"]
    assert end > start
    assert f"never beat its start: the validation loss was {start:.4f} before" in caplog.text
    better = pd.DataFrame({"stage": "decoders", "epoch": range(3), "val_loss": [0.5, 0.4, 0.6]})
    assert not fruitless_stages(better)


def test_a_checkpoint_without_initial_losses_resumes(
    generated, uninterrupted, tmp_path, monkeypatch
):
    at_step(monkeypatch, 2, lambda: signal.raise_signal(signal.SIGTERM))
    with pytest.raises(SystemExit):
        train(generated, tmp_path)
    tensors, header = read_tensors(tmp_path / "last.safetensors")
    del header["position"]["initial_val_loss"]  # as version 0.1.0 wrote it
    write_tensors(tmp_path / "last.safetensors", tensors, header)
    assert train(generated, tmp_path, resume=True)["epoch"].tolist() == [1, 2, 0, 1, 2]
    torch.testing.assert_close(weights(tmp_path), weights(uninterrupted), rtol=0, atol=0)


def test_the_resume_after_a_kill_is_exact(generated, uninterrupted, tmp_path):
    arguments = [sys.executable, *command(generated, tmp_path, SHORT)]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE) as process:
        assert any(b"decoders epoch 0: before the first step" in line for line in process.stdout)
        assert any(b"decoders epoch 1" in line for line in process.stdout)
        process.kill()
    assert not read_checkpoint(tmp_path / "last.safetensors").header.position.finished
    train(generated, tmp_path, resume=True)
    assert_same_training(tmp_path, uninterrupted)


def test_two_processes_under_torchrun_train_like_one(generated, tmp_path):
    # Batches of 23 and 1: uneven shares, accumulation, and a step with an idle process.
    settings = FROZEN | {"epochs": 2, "batch_size": 23, "learning_rate": 1e-3}
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    arguments = [
        *launcher,
        "--local-addr=127.0.0.1",
        *command(generated, tmp_path / "two", settings),
    ]
    result = subprocess.run(arguments, capture_output=True, encoding="utf-8", timeout=300)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("mixer epoch 1") == 1
    alone = train(generated, tmp_path / "one", settings)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "two" / "history.csv"), alone, atol=1e-3)


def test_the_seed_matters(generated, uninterrupted, tmp_path):
    history = train(generated, tmp_path, SHORT | {"seed": 1})
    assert (
        abs(history["val_loss"] - pd.read_csv(uninterrupted / "history.csv")["val_loss"]).min()
        > 1e-4
    )


def test_cached_activations_train_alike_and_a_damaged_entry_is_rebuilt(generated, tmp_path):
    plain = train(generated, tmp_path / "plain", FROZEN)
    settings = FROZEN | {"cache_activations": True}
    runtime = tempsal.Runtime("cpu", mixed_precision=False, cache=tmp_path / "cache")
    cached = train(generated, tmp_path / "first", settings, runtime)
    pd.testing.assert_frame_equal(cached, plain, atol=0.01)
    entries = sorted(tmp_path.glob("cache/*/*.safetensors"))
    assert len(entries) == 27
    entries[0].write_bytes(entries[0].read_bytes()[:-9] + b"123456789")
    train(generated, tmp_path / "second", settings, runtime)
    assert_same_training(tmp_path / "first", tmp_path / "second")


def test_fine_tuning_to_more_slices_starts_from_what_was_learnt(generated, trained, tmp_path):
    settings = {"slices": 4, "epochs": 1, "mixing_epochs": 1}
    history = tempsal.train(generated, tmp_path, init=trained, settings=settings)
    assert history["val_loss"][0] < -1
    prediction = tempsal.predict(generated / "004.png", model=tmp_path)
    assert prediction.intervals_ms[:, 1].tolist() == [750, 1500, 2250, 3000]


def test_an_image_that_breaks_midway_is_named_and_costs_no_checkpoint(
    generated, uninterrupted, tmp_path
):
    data, out = shutil.copytree(generated, tmp_path / "data"), tmp_path / "out"
    with pytest.raises(InputError, match=r"007\.png cannot be read"):
        train(data, out, on_epoch=lambda row: row.epoch and (data / "007.png").write_bytes(b"?"))
    shutil.copy(generated / "007.png", data)
    train(data, out, resume=True)
    assert_same_training(out, uninterrupted)


def test_a_full_disk_costs_no_checkpoint(generated, uninterrupted, tmp_path, monkeypatch):
    def fill(path, content):
        path.write_text("half", encoding="utf-8")
        raise OSError("No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        at_step(patch, 5, lambda: patch.setattr("pathlib.Path.write_bytes", fill))
        train(generated, tmp_path)
    train(generated, tmp_path, resume=True)
    assert_same_training(tmp_path, uninterrupted)


def test_a_diverging_loss_is_never_saved(generated, tmp_path):
    with pytest.raises(InputError, match="lower learning_rate"):
        train(generated, tmp_path, {"learning_rate": 1e30})
    assert not list(tmp_path.glob("*.safetensors"))


def test_an_earlier_training_is_never_overwritten(generated, uninterrupted, tmp_path):
    out = shutil.copytree(uninterrupted, tmp_path / "out")
    with pytest.raises(InputError, match="already holds a model"):
        train(generated, out)
    with pytest.raises(InputError, match="has epochs = 2, not 3"):
        train(generated, out, SHORT | {"epochs": 3}, resume=True)
    with pytest.raises(InputError, match="other images or fixations"):
        train(tempsal.read_image_set(generated, sigma_px=9), out, resume=True)
    assert_same_training(out, uninterrupted)
    (out / "last.safetensors").write_bytes(b"damaged")
    with pytest.raises(InputError, match=r"last\.safetensors is damaged"):
        train(generated, out, resume=True)
    torch.testing.assert_close(weights(out, "best"), weights(uninterrupted, "best"))


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"epoch": 1}, "Did you mean epochs"),
        ({"batch_size": 0}, "batch_size cannot be 0"),
        ({"encoder": "hf-hub:someone/model"}, "encoder"),
        ({"encoder": "no_such_net"}, "cannot be built"),
        ({"taps": [0, 1, 9]}, "cannot be built"),
        ({"patches": 100}, "only a vision transformer"),
    ],
)
def test_bad_settings_are_explained(generated, tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        train(generated, tmp_path, settings)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.filterwarnings("default")  # the compiler's own
@pytest.mark.parametrize("compiled", [False, True])
def test_cuda_resumes_and_follows_the_cpus_losses(generated, tmp_path, monkeypatch, compiled):
    settings, runtime = {"epochs": 2}, tempsal.Runtime("cuda", compile=compiled)
    expected = train(generated, tmp_path / "cpu", settings)
    at_step(monkeypatch, 2, lambda: signal.raise_signal(signal.SIGTERM))
    with pytest.raises(SystemExit):
        train(generated, tmp_path / "cuda", settings, runtime)
    history = train(generated, tmp_path / "cuda", settings, runtime, resume=True)
    pd.testing.assert_frame_equal(history, expected, atol=0.2)
    on_cpu, on_cuda = (
        tempsal.predict(generated / "004.png", model=tmp_path / "cuda", device=device).saliency
        for device in ("cpu", "cuda")
    )
    assert on_cuda == pytest.approx(on_cpu, rel=0.02)
