# ruff: noqa: E402
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

torch = pytest.importorskip("torch")

from dataclasses import replace

from salfuse.fusion import metrics
from salfuse.temporal_net.batches import (
    Loader,
    Sample,
)
from salfuse.temporal_net.optimisation import (
    image_losses,
    kl_minus_cc,
)
from salfuse.temporal_net.settings import TrainingSettings
from salfuse.temporal_net.stimuli import gaze_densities

SETTINGS = TrainingSettings(slices=2, edges_ms=(0, 1000, 2000))


def random_maps(seed, count):
    generator = torch.Generator().manual_seed(seed)
    logits, targets = 2 * torch.randn(2, 1, count, 35, generator=generator)
    return logits.log_softmax(2).view(1, count, 5, 7), targets.relu().view(1, count, 5, 7)


@given(st.integers(0, 10**6))
def test_the_loss_is_the_benchmarks_kl_minus_cc(seed):
    log_maps, targets = random_maps(seed, 1)
    pair = log_maps[0, 0].exp().numpy(), targets[0, 0].numpy()
    expected = metrics.kld(*pair) - metrics.cc(*pair)
    assert kl_minus_cc(log_maps, targets).item() == pytest.approx(expected, abs=1e-4)


def test_a_slice_without_fixations_teaches_nothing():
    log_maps, targets = random_maps(0, 3)
    targets[:, 1] = 0
    loss = image_losses(log_maps.requires_grad_(), targets, mix=False)
    loss.backward()
    assert loss.item() == pytest.approx(kl_minus_cc(log_maps, targets)[0, [0, 2]].sum().item())
    assert log_maps.grad.isfinite().all()
    assert [bool(gradient.any()) for gradient in log_maps.grad[0]] == [True, False, True]


@pytest.mark.parametrize("mirrored", [False, True])
def test_targets_built_on_the_device_are_the_densities_that_are_scored(
    two_stimuli, tmp_path, mirrored
):
    ramp = np.broadcast_to(np.arange(200, dtype=np.uint8), (100, 200))
    Image.fromarray(ramp).save(tmp_path / "map.png")
    stimuli = [two_stimuli[0], replace(two_stimuli[1], official_map=tmp_path / "map.png")]
    loader = Loader(SETTINGS, torch.device("cpu"), torch.float32, None, 2)
    (batch,) = loader.batches([[Sample(stimulus, (20, 40), mirrored) for stimulus in stimuli]])
    targets = batch.targets((20, 40))
    targets /= targets.sum(dim=(2, 3), keepdim=True)
    expected = np.stack([gaze_densities(stimulus, SETTINGS, (20, 40)) for stimulus in stimuli])
    np.testing.assert_allclose(targets, expected[..., ::-1] if mirrored else expected, atol=1e-6)
    row, column = np.unravel_index(targets[0, 1].argmax().item(), (20, 40))
    assert batch.inputs[0, row, column].tolist() == [255, 0, 0]
