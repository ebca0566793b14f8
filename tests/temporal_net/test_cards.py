# ruff: noqa: E402
"""Graphics cards, simulated. These tests say nothing of a real card's numbers or speed."""

from contextlib import nullcontext
from functools import partial

import pytest

torch = pytest.importorskip("torch")

from torch._subclasses import FakeTensorMode

import salfuse
from salfuse import InputError
from salfuse._utils.workers import Task, Workers
from salfuse.maps import networks
from salfuse.temporal_net import devices
from salfuse.temporal_net.batches import Loader, Sample
from salfuse.temporal_net.devices import ProcessGroup, choose_device, place
from salfuse.temporal_net.models import find_hardware
from salfuse.temporal_net.network import TempSal
from salfuse.temporal_net.optimisation import StageTrainer
from salfuse.temporal_net.settings import PRESETS

CARD = torch.device("cuda:0")
TWO_SLICES = {"slices": 2, "edges_ms": (0, 1000, 2000)}


@pytest.fixture(
    params=[
        "CUDA error: no kernel image is available for execution on the device\nFor debugging...",
        "The NVIDIA driver on your system is too old",
    ]
)
def broken_card(request, monkeypatch):
    """torch lists a card, on which every operation fails. Returns the first line of that error."""

    class Failing(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, _types, arguments=(), options=None):
            if "cuda" in str((options or {}).get("device")):
                raise RuntimeError(request.param)
            return function(*arguments, **options or {})

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    devices._automatic_device.cache_clear()
    with Failing():
        yield request.param.splitlines()[0]
    devices._automatic_device.cache_clear()


def test_auto_passes_over_a_broken_card_and_says_so_once(broken_card, caplog):
    assert choose_device("auto").type == "cpu"
    assert find_hardware("auto") == find_hardware("cpu")
    (said,) = caplog.messages
    assert "The CPU is used" in said and broken_card in said


@pytest.mark.parametrize(("name", "processes"), [("cuda", 1), ("cuda:0", 1), ("auto", 2)])
def test_a_broken_card_that_is_needed_is_refused(broken_card, monkeypatch, name, processes):
    monkeypatch.setenv("WORLD_SIZE", str(processes))
    with pytest.raises(InputError, match=rf"cuda:0 \({broken_card}\)\. Install.*--device cpu"):
        choose_device(name)


def test_a_working_device_passes_the_trial():
    assert devices._require_working("cpu") is None


@pytest.fixture
def cluster(unavailable, tmp_path):
    """Two Dask workers, on a machine that lists two cards."""
    try:
        from distributed import Client, LocalCluster
    except ImportError:
        unavailable("needs the cluster extra")

    def install_cards():
        import torch

        from salfuse.temporal_net import devices

        torch.cuda.device_count = lambda: 2
        devices._require_working = lambda name: None

    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as started,
        Client(started) as client,
    ):
        client.run(install_cards)
        yield client


def test_dask_workers_take_a_card_each_although_the_login_node_has_none(
    cluster, small_study, tmp_path, unavailable
):
    for name in ("cuda", "auto"):
        taken = [
            cluster.submit(choose_device, name, workers=worker, pure=False).result().index
            for worker in cluster.nthreads()
        ]
        assert sorted(taken) == [0, 1]
    if obstacle := networks.tempsal_obstacle():
        unavailable(obstacle)

    def install_network():
        import numpy as np

        from salfuse.maps import networks

        def load(_model, device, precision):
            (tmp_path / f"{choose_device(device).type} in {precision}").touch()
            flat = staticmethod(lambda pictures: np.ones((len(pictures), 6, 4, 4), np.float32))
            return type("Flat", (), {"frames": flat})

        networks.load_predictor = load

    cluster.run(install_network)
    options = {"cache": tmp_path / "cache", "scheduler": cluster.scheduler.address}
    salfuse.measure(small_study, features="tempsal", device="cuda", **options)
    assert [path.name for path in tmp_path.glob("* in *")] == [
        f"cuda in {find_hardware('cuda').precision}"
    ]


def test_an_absent_card_stops_all_tasks_with_one_message():
    with pytest.raises(InputError, match=r"^There is no device 'cuda:99'[^\n]*$"):
        Workers(1).run("", [Task(name, partial(choose_device, "cuda:99")) for name in "ab"])


@pytest.fixture
def fake_card(monkeypatch):
    """Tensors on this card have shapes and types, but no values. Mixing devices is an error."""

    def backward(_loss):
        for parameter in learning:
            parameter.grad = torch.zeros_like(parameter)

    learning = []
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor: tensor)
    monkeypatch.setattr(torch.Tensor, "backward", backward)  # autograd would look for the driver
    monkeypatch.setattr(torch.cuda, "device", lambda _: nullcontext())
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda *_, **__: True)
    monkeypatch.setattr(torch.cuda.amp.common, "amp_definitely_not_available", lambda: False)
    monkeypatch.setattr(torch.__future__, "_overwrite_module_params_on_conversion", True)
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", False)  # `place` sets it
    return learning


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_steps_on_a_fake_card(fake_card, two_stimuli, preset):
    settings = PRESETS[preset].model_copy(update=TWO_SLICES)
    with torch.device("meta"):  # which spares filling the weights
        network = TempSal(settings)
    network.to_empty(device="cpu")
    batch = [Sample(each, network.encoder.input_shape(each.shape_px)) for each in two_stimuli]
    with FakeTensorMode(allow_non_fake_inputs=True):
        place(network, CARD)
        for stage, dtype in (("decoders", torch.bfloat16), ("mixer", torch.float16)):
            loader = Loader(settings, CARD, dtype, None, 1)
            trainer = StageTrainer(network, stage, loader, ProcessGroup(), 2, compiled=False)
            fake_card[:] = trainer.optimiser.param_groups[0]["params"]
            (loss,) = trainer.steps([batch])
            assert (loss.device, loss.dtype) == (CARD, torch.float32)
            moments = [trainer.optimiser.state[parameter]["exp_avg"] for parameter in fake_card]
            assert {moment.device for moment in moments} == {CARD}


def test_compiling_twice_serves_every_shape():
    """The first graph is for one shape, and the second for all."""
    settings = PRESETS["compact"].model_copy(
        update=TWO_SLICES | {"encoder": "test_vit", "taps": (0, 1), "widths": (8, 8)}
    )
    network, graphs = TempSal(settings), []
    torch.compiler.reset()
    compiled = torch.compile(network, backend=lambda graph, _: graphs.append(graph) or graph)
    for shape in ((4, 6), (5, 7), (8, 3), (9, 5), (6, 6)):
        blocks = [torch.randn(2, count, *shape) for count in network.encoder.channels]
        assert compiled(blocks, True).shape[2:] == (2 * shape[0], 2 * shape[1])
    assert len(graphs) == 2
