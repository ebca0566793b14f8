"""Handing the shipped networks to the video maps: TempSAL, and the credit of both."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from salfuse._utils.errors import InputError
from salfuse._utils.files import file_digest
from salfuse._utils.processes import in_main_process
from salfuse._utils.workers import one_thread
from salfuse.features.extractor import Extractor
from salfuse.features.lag import Lagged
from salfuse.features.network import Network
from salfuse.features.small_network import weights_sha256
from salfuse.temporal_net.models import (
    Hardware,
    checkpoint_path,
    encoder_file,
    find_hardware,
    load_predictor,
    require_torch,
)
from salfuse.temporal_net.settings import PRESETS

if TYPE_CHECKING:  # torch is optional
    from salfuse.temporal_net.inference import Predictor

_ENCODER = f"timm/{PRESETS['compact'].encoder}"


def tempsal_obstacle() -> str | None:
    """Return why the model cannot run here, if it cannot. Fetches its encoder the first time."""
    try:
        require_torch()
    except InputError as error:
        return str(error)
    try:
        encoder_file(_ENCODER)
    except InputError:
        return f"TempSAL needs {_ENCODER} from huggingface.co. Run once with a connection."
    return None


def tempsal_extractor(device: str) -> Extractor:
    if obstacle := tempsal_obstacle():
        raise InputError(f"{obstacle}\nThe light set of maps does without it.")
    # Chosen here for all workers, whose hardware may differ, so that the key is true of each.
    hardware = find_hardware(device)
    predict, starts_ms = (partial(_on, hardware, work) for work in (_predict, _starts_ms))
    digest = file_digest(checkpoint_path(None))[:16]
    return Lagged(Network(predict, starts_ms, digest, hardware.precision))


@cache
def tempsal_provenance(device: str) -> dict[str, str]:
    """Return what the `tempsal` map of a run on this device is computed with."""
    return {
        "weights_sha256": file_digest(checkpoint_path(None)),
        "encoder": _ENCODER,
        "encoder_sha256": file_digest(encoder_file(_ENCODER)),
        "precision": find_hardware(device).precision,
    }


class Credit(NamedTuple):
    """How a network is recorded in provenance, and described in a methods paragraph."""

    name: str
    provenance: Callable[[str], dict[str, str]]
    """Given the name of a device."""
    sentence: str
    """With the fields of `provenance`."""


TEMPSAL = Credit(
    "tempsal",
    tempsal_provenance,
    "The network was TempSAL (Aydemir et al., 2023) with the weights that come with salfuse "
    "(SHA-256 {weights_sha256:.12}), on a DINOv2 encoder (Oquab et al., 2024; {encoder}, SHA-256 "
    "{encoder_sha256:.12}), run in {precision}.",
)
SMALL_NETWORK = Credit(
    "small_network",
    lambda _device: {"weights_sha256": weights_sha256()},
    "Learned saliency, people or text came from the small network of salfuse (SHA-256 "
    "{weights_sha256:.12}), a MobileNetV4 (Qin et al., 2024).",
)


def _on(hardware: Hardware, work: Callable[..., Any], *pictures: np.ndarray) -> Any:
    """A GPU is held by one process, as a copy of the network for each worker would fill it."""
    call = partial(work, hardware, *pictures)
    return in_main_process(call) if hardware.is_gpu else call()


@cache
def _predictor(hardware: Hardware) -> "Predictor":
    """Loaded once in a process, and only if a map is missing from the cache."""
    return load_predictor(None, hardware.device, precision=hardware.precision)


def _starts_ms(hardware: Hardware) -> Sequence[float]:
    return (_predictor(hardware).settings.edges_ms or ())[:-1]


def _predict(hardware: Hardware, pictures: np.ndarray) -> np.ndarray:
    predict = _predictor(hardware).frames
    with one_thread():  # torch's pool did not exist when the task set its limit
        return predict(pictures)
