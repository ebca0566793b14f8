"""What defines a model and its training, which every checkpoint carries, and where it runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from salfuse._utils.errors import InputError, validated

Stage = Literal["decoders", "mixer"]
Changes = Mapping[str, object]
Width = Annotated[int, Field(ge=1, le=2048)]
Patches = Annotated[int, Field(ge=4, le=4096)]
Slicing = Literal["duration", "distribution", "cumulative"]


class TrainingSettings(BaseModel):
    """The defaults are the paper's. `docs/tempsal.md` explains each setting."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    slices: int = Field(default=5, ge=1, le=100)
    slicing: Slicing = "duration"
    edges_ms: tuple[float, ...] | None = None
    only_slice: int | None = Field(default=None, ge=1)

    # No "/" or ":", so that a shared checkpoint cannot send timm to a stranger's repository.
    encoder: str = Field(default="pnasnet5large.tf_in1k", pattern=r"^[\w.]+$")
    pretrained: bool = True
    freeze_encoder: bool = False
    taps: tuple[int, ...] = Field(default=(0, 1, 2, 3, 4), min_length=2)
    side_px: int = Field(default=256, ge=16, le=1024)
    patches: Patches | None = None
    adapter_width: Width | None = None
    widths: tuple[Width, ...] = (512, 256, 270, 96, 128)
    mixer_head_widths: tuple[Width, ...] = (16, 32)
    residual_mixer: bool = False

    epochs: int = Field(default=10, ge=1)
    mixing_epochs: int = Field(default=10, ge=0)
    batch_size: int = Field(default=32, ge=1)
    learning_rate: float = Field(default=1e-4, gt=0)
    mixing_learning_rate: float = Field(default=1e-4, gt=0)
    schedule: Literal["step", "cosine"] = "step"
    weight_decay: float = Field(default=0.0, ge=0)
    dropout: float = Field(default=0.0, ge=0, lt=1)
    mirror: bool = False
    extra_patches: tuple[Patches, ...] = ()
    cache_activations: bool = False
    seed: int = Field(default=0, ge=0, lt=2**32)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len(self.widths) != len(self.taps):
            raise ValueError("give one of `widths` for each of `taps`")
        if any(a >= b for a, b in pairwise((-1, *self.taps))):
            raise ValueError("`taps` must rise, from 0 or more")
        if self.edges_ms is not None and (
            len(self.edges_ms) != self.slices + 1 or any(a >= b for a, b in pairwise(self.edges_ms))
        ):
            raise ValueError(f"`edges_ms` must be {self.slices + 1} rising times")
        if self.only_slice and (self.only_slice > self.slices or self.mixing_epochs):
            raise ValueError(f"`only_slice` needs 1 to {self.slices}, and mixing_epochs = 0")
        if self.cache_activations and not self.freeze_encoder:
            raise ValueError("an encoder that learns needs cache_activations = false")
        if self.extra_patches and not self.patches:
            raise ValueError("`extra_patches` needs `patches`")
        return self


PRESETS = {
    "paper": TrainingSettings(),
    "compact": TrainingSettings(
        encoder="vit_small_patch14_dinov2.lvd142m",
        freeze_encoder=True,
        taps=(2, 5, 7, 9, 11),
        patches=588,
        adapter_width=48,
        widths=(48, 48, 48, 32, 32),
        mixer_head_widths=(16,),
        residual_mixer=True,
        epochs=22,
        mixing_epochs=4,
        batch_size=8,
        learning_rate=2e-3,
        mixing_learning_rate=5e-4,
        schedule="cosine",
        weight_decay=0.1,
        dropout=0.3,
        mirror=True,
        extra_patches=(200, 320),
        cache_activations=True,
    ),
    # For trying the workflow in seconds, with nothing to download.
    "tiny": TrainingSettings(
        encoder="test_resnet",
        pretrained=False,
        taps=(0, 1, 2),
        side_px=48,
        widths=(16, 16, 16),
        mixer_head_widths=(8,),
        residual_mixer=True,
        epochs=8,
        mixing_epochs=2,
        batch_size=8,
        learning_rate=5e-3,
        mixing_learning_rate=1e-3,
        schedule="cosine",
    ),
}


def preset_settings(name: str) -> TrainingSettings:
    if name not in PRESETS:
        raise InputError(f"There is no preset {name!r}. Choose {', '.join(PRESETS)}.")
    return PRESETS[name]


def changed(base: TrainingSettings, changes: Changes) -> TrainingSettings:
    """Apply `changes`; `edges_ms` alone also sets the number of slices."""
    edges_ms = changes.get("edges_ms")
    implied = {"slices": len(edges_ms) - 1} if isinstance(edges_ms, list | tuple) else {}
    return validated(TrainingSettings, base.model_dump() | implied | dict(changes), "Settings")


@dataclass(frozen=True)
class Runtime:
    """How training uses the machine. None of this is stored with a model.

    Parameters
    ----------
    device : str
        ``auto``, ``cpu``, ``cuda``, ``cuda:N`` or ``mps``.
    micro_batch : int, optional
        Images that pass through the network at once; their gradients add up to a batch. The
        default follows the device's memory.
    mixed_precision : bool
        Compute in 16 bits where the hardware has them.
    compile : bool
        Use ``torch.compile``.
    cache : Path, optional
        A folder that keeps a frozen encoder's activations for later runs.
    encoder_weights : Path, optional
        The encoder's ``.safetensors`` file, in place of the hub.
    """

    device: str = "auto"
    micro_batch: int | None = None
    mixed_precision: bool = True
    compile: bool = False
    cache: Path | None = None
    encoder_weights: Path | None = None
