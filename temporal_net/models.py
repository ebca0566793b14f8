"""Finding and loading trained models. torch is imported only when one is loaded."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from salfuse._utils.errors import DeviceError, InputError
from salfuse._utils.hub import hub_file

if TYPE_CHECKING:  # torch is optional
    from salfuse.temporal_net.inference import Predictor

BEST, LAST = "best.safetensors", "last.safetensors"
SHIPPED_MODEL = Path(__file__).parent / "weights"
_ENCODER_FILE = "model.safetensors"  # asked for by name, as timm would fall back on a pickle


class Hardware(NamedTuple):
    device: str
    """As the user named it, so that `auto` can mean another on each of a cluster's machines."""
    precision: str
    """The type that the device is fast in: 16 bits where it has them."""
    is_gpu: bool


def require_torch() -> None:
    if missing := [name for name in ("torch", "timm", "safetensors") if not find_spec(name)]:
        raise InputError(
            f"TempSAL's network needs {', '.join(missing)}. "
            'In the salfuse folder, run: pip install -e ".[temporal]"'
        )


def checkpoint_path(model: str | Path | None) -> Path:
    """A model is a checkpoint, or the folder of a training; `None` is the shipped one."""
    path = Path(model or SHIPPED_MODEL)
    path = path / BEST if path.is_dir() else path
    if not path.is_file():
        raise InputError(
            f"{path} does not exist. Give the --out folder of `salfuse tempsal train`, "
            "or a checkpoint in it."
        )
    return path


def encoder_file(repository: str) -> Path:
    """Return a pretrained encoder's weights, downloading them the first time."""
    try:
        return hub_file(repository, _ENCODER_FILE, f"The encoder {repository}")
    except InputError as error:
        raise InputError(
            f"{error} Run once with a connection, or pass its {_ENCODER_FILE} "
            "with --encoder-weights."
        ) from error


def load_predictor(
    model: str | Path | None,
    device: str,
    encoder_weights: Path | None = None,
    precision: str = "float32",
) -> "Predictor":
    require_torch()
    from salfuse.temporal_net.inference import Predictor

    return Predictor(checkpoint_path(model), device, encoder_weights, precision)


def find_hardware(device: str) -> Hardware:
    """A card that is asked for may be elsewhere, as seen from a cluster's login node.

    If it is not, the first process to load a network says so.
    """
    require_torch()
    import torch

    from salfuse.temporal_net.devices import choose_device, fast_dtype

    try:
        chosen = choose_device(device)
    except DeviceError:
        if not device.startswith("cuda"):
            raise
        return Hardware(device, "float16", is_gpu=True)  # which every card has
    if chosen.type == "cpu" and torch.cuda.device_count():
        device = "cpu"  # or each worker would try the card that failed
    return Hardware(device, str(fast_dtype(chosen)).removeprefix("torch."), chosen.type != "cpu")
