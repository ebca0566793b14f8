"""A checkpoint: one safetensors file with the weights, their settings and the state of training.

A checksum proves that the file is whole. Nothing is pickled.
"""

import json
import math
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import torch
from pydantic import BaseModel
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from salfuse._utils.errors import InputError, validated
from salfuse._utils.files import atomic_file
from salfuse.temporal_net.encoder import pretrained_weights
from salfuse.temporal_net.network import TempSal
from salfuse.temporal_net.settings import Stage, TrainingSettings

FORMAT_VERSION = 1
_OPTIMISER = "optimiser."


class Epoch(BaseModel):
    """Mean losses. Epoch 0 is before the first step of its stage, and has no training loss."""

    stage: Stage
    epoch: int
    train_loss: float
    val_loss: float


class Position(BaseModel):
    """With the weights and the optimiser's moments, all that an exact resume needs."""

    data_digest: str
    stage: Stage = "decoders"
    epoch: int = 0
    step: int = 0
    loss_sum: float = 0
    scaler: dict[str, int | float] = {}
    history: list[Epoch] = []
    initial_val_loss: dict[Stage, float] = {}  # apart from `history`, which picks the best epoch
    finished: bool = False

    def epochs(self) -> list[Epoch]:
        """Return the history, with each stage's epoch 0 where it was measured."""
        initial = [
            Epoch(stage=stage, epoch=0, train_loss=math.nan, val_loss=loss)
            for stage, loss in self.initial_val_loss.items()
        ]
        return sorted([*initial, *self.history], key=lambda e: (e.stage == "mixer", e.epoch))


class Header(BaseModel):
    format_version: int = FORMAT_VERSION
    settings: TrainingSettings
    mixer_trained: bool = False
    hub_encoder: str | None = None  # the checksum of a frozen encoder that the file leaves out
    position: Position | None = None


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    header: Header
    weights: dict[str, Tensor]
    optimiser_state: dict[int, dict[str, Tensor]]

    def network(self, encoder_weights: Path | None = None) -> TempSal:
        """Build the network. `encoder_weights` stands in for the hub."""
        settings, expected = self.header.settings, self.header.hub_encoder
        source = (encoder_weights or pretrained_weights(settings.encoder)) if expected else None
        with torch.random.fork_rng(devices=[]):  # loading leaves the caller's random numbers alone
            network = TempSal(settings, source)
        if expected and checksum(network.encoder.state_dict()) != expected:
            raise InputError(
                f"{source} is not the encoder that {self.path} was trained on. "
                f"Fetch {settings.encoder} again."
            )
        self.load_into(network)
        return network

    def load_into(self, network: TempSal) -> None:
        kept = network.encoder.state_dict(prefix="encoder.") if self.header.hub_encoder else {}
        try:
            network.load_state_dict(kept | self.weights)
        except RuntimeError as error:
            raise InputError(
                f"The weights in {self.path} do not fit its settings. Use another copy."
            ) from error


def write_checkpoint(
    path: Path, network: TempSal, header: Header, optimiser: torch.optim.Optimizer | None
) -> None:
    tensors = network.state_dict()
    if header.hub_encoder:
        tensors = {name: t for name, t in tensors.items() if not name.startswith("encoder.")}
    for index, moments in (optimiser.state_dict()["state"] if optimiser else {}).items():
        tensors |= {f"{_OPTIMISER}{index}.{name}": value for name, value in moments.items()}
    write_tensors(path, tensors, header.model_dump(mode="json"))


def read_checkpoint(path: Path) -> Checkpoint:
    tensors, stored = read_tensors(path)
    if stored.get("format_version") != FORMAT_VERSION:
        raise InputError(
            f"{path} has checkpoint format {stored.get('format_version')}, and this salfuse reads "
            f"format {FORMAT_VERSION}. Upgrade salfuse."
        )
    header = validated(Header, stored, f"{path} is invalid, so use another copy")
    optimiser_state: dict[int, dict[str, Tensor]] = {}
    for key in [key for key in tensors if key.startswith(_OPTIMISER)]:
        _, index, name = key.split(".")
        optimiser_state.setdefault(int(index), {})[name] = tensors.pop(key)
    return Checkpoint(path, header, tensors, optimiser_state)


def new_network(settings: TrainingSettings, encoder_weights: Path | None) -> tuple[TempSal, Header]:
    """A frozen encoder from the hub stays out of checkpoints; any other is stored in them."""
    from_hub = settings.pretrained and not encoder_weights
    network = TempSal(
        settings, pretrained_weights(settings.encoder) if from_hub else encoder_weights
    )
    left_out = (
        checksum(network.encoder.state_dict()) if from_hub and settings.freeze_encoder else None
    )
    return network, Header(settings=settings, hub_encoder=left_out)


def fine_tuned_network(
    settings: TrainingSettings, start: Checkpoint, encoder_weights: Path | None
) -> tuple[TempSal, Header]:
    """With another number of slices, each starts from the nearest old one, and the mixer anew."""
    network, weights = TempSal(settings), start.network(encoder_weights).state_dict()
    before = start.header.settings
    if settings.only_slice or before.only_slice:
        raise InputError("A one-slice baseline cannot be fine-tuned. Train it from a preset.")
    if settings.slices != before.slices:
        nearest = ((torch.arange(settings.slices) + 0.5) * before.slices / settings.slices).long()
        for name in ("decoders.temporal.output.weight", "decoders.temporal.output.bias"):
            weights[name] = weights[name][nearest]
        weights |= network.mixer.state_dict(prefix="mixer.")
    try:
        network.load_state_dict(weights)
    except RuntimeError as error:
        raise InputError(
            f"The network of {start.path} has other layers than these settings ask for. "
            "When fine-tuning, change only the slices and the training."
        ) from error
    left_out = start.header.hub_encoder if settings.freeze_encoder else None
    return network, Header(settings=settings, hub_encoder=left_out)


def checksum(tensors: Mapping[str, Tensor], text: str = "") -> str:
    value = zlib.crc32(text.encode())
    for name in sorted(tensors):
        raw = tensors[name].detach().cpu().contiguous().flatten().view(torch.uint8)
        value = zlib.crc32(raw.numpy().data, zlib.crc32(name.encode(), value))
    return f"{value:08x}"


def write_tensors(path: Path, tensors: Mapping[str, Tensor], header: Mapping[str, object]) -> None:
    stored = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    text = json.dumps(header)
    with atomic_file(path) as written:  # `save_file` would leave a file that only its owner reads
        written.write_bytes(save(stored, {"salfuse": text, "crc32": checksum(stored, text)}))


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict]:
    remedy = "Use another copy, or the other checkpoint of that training."
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            # Copies, as Windows cannot replace a file that is still mapped.
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (OSError, SafetensorError) as error:
        raise InputError(f"{path} is damaged or no checkpoint ({error}). {remedy}") from error
    if "salfuse" not in metadata:
        raise InputError(f"{path} was not written by salfuse tempsal train. Give one that was.")
    if metadata.get("crc32") != checksum(tensors, metadata["salfuse"]):
        raise InputError(f"{path} is damaged: its checksum is wrong. {remedy}")
    return tensors, json.loads(metadata["salfuse"])
