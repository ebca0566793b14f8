"""A timm backbone that turns images into blocks of activations, shallow to deep."""

import math
import re
from pathlib import Path
from typing import Any

import timm
import torch
from safetensors import SafetensorError, safe_open
from timm.models.vision_transformer import Attention
from torch import Tensor, nn
from torch.nn import functional

from salfuse._utils.errors import InputError
from salfuse._utils.images import Shape
from salfuse.temporal_net.devices import channels_first
from salfuse.temporal_net.models import encoder_file
from salfuse.temporal_net.settings import TrainingSettings

_ASPECTS = (1 / 3, 9 / 16, 3 / 4, 1, 4 / 3, 16 / 9, 3)  # few, so that images can share batches


def pretrained_weights(name: str) -> Path:
    """Return the encoder's weights from the hub's cache, downloading them the first time."""
    repository = getattr(timm.get_pretrained_cfg(name), "hf_hub_id", None)
    if not repository:
        raise InputError(f"timm has no weights for {name!r}. Give a file with --encoder-weights.")
    return encoder_file(f"timm/{name}" if repository == "timm/" else repository)


class Encoder(nn.Module):
    """A convolutional network, or with `settings.patches` a vision transformer."""

    mean: Tensor
    std: Tensor

    def __init__(self, settings: TrainingSettings, weights: Path | None) -> None:
        super().__init__()
        self.settings = settings
        self.backbone: Any = _backbone(settings, weights)
        stages = self.backbone.feature_info
        taps = [stages[tap] for tap in settings.taps]
        self.channels: list[int] = [tap["num_chs"] for tap in taps]
        self.strides: list[int] = [tap["reduction"] for tap in taps]
        for name in ("mean", "std"):
            values = 255 * torch.tensor(self.backbone.pretrained_cfg[name])
            self.register_buffer(name, values, persistent=False)

    def input_shape(self, shape_px: Shape, patches: int | None = None) -> Shape:
        """Return the size at which an image of this shape enters the network."""
        if not self.settings.patches:
            return self.settings.side_px, self.settings.side_px
        aspect = min(_ASPECTS, key=lambda a: abs(math.log(a * shape_px[0] / shape_px[1])))
        rows = round(math.sqrt((patches or self.settings.patches) / aspect))
        return rows * self.strides[0], max(1, round(rows * aspect)) * self.strides[0]

    def tune_for_inference(self, device: torch.device, dtype: torch.dtype) -> None:
        """Speed up a frozen transformer in bfloat16 on a CPU. This rounds its weights."""
        if not self.settings.patches or (device.type, dtype) != ("cpu", torch.bfloat16):
            return
        for module in list(self.backbone.modules()):
            if isinstance(module, nn.Linear):
                module.to(dtype)  # once, not on every call
            attention = getattr(module, "attn", None)
            if type(attention) is Attention and isinstance(attention.q_norm, nn.Identity):
                module.attn = _ContiguousAttention(attention)

    def forward(self, images: Tensor) -> list[Tensor]:
        """Encode uint8 RGB images, (batch, rows, columns, 3)."""
        pixels = channels_first((images - self.mean) / self.std)
        if self.settings.patches:
            tokens = self.backbone.forward_intermediates(
                pixels,
                list(self.settings.taps),
                norm=True,
                stop_early=True,
                output_fmt="NLC",
                intermediates_only=True,
            )
            grid = [side // self.strides[0] for side in pixels.shape[2:]]
            return [channels_first(block.unflatten(1, grid)) for block in tokens]
        blocks = []
        for block, stride in zip(self.backbone(pixels), self.strides, strict=True):
            # PNASNet's first convolution has no padding and comes out one cell short.
            short = [max(pixels.shape[axis] // stride - block.shape[axis], 0) for axis in (3, 2)]
            blocks.append(
                functional.pad(block, (0, short[0], 0, short[1])) if any(short) else block
            )
        return blocks


def _backbone(settings: TrainingSettings, weights: Path | None) -> Any:
    if weights and weights.suffix != ".safetensors":
        raise InputError(f"{weights}: other formats can run code. Give a .safetensors file.")
    options: dict[str, Any] = {"features_only": True, "out_indices": settings.taps}
    if settings.patches:
        options = {"dynamic_img_size": True, "num_classes": 0}
        options["weight_init"] = "skip" if weights else ""
    if weights:
        options["pretrained_cfg_overlay"] = {"file": str(weights), "custom_load": False}
    try:
        backbone: Any = timm.create_model(settings.encoder, pretrained=bool(weights), **options)
        if settings.patches:  # layers past the last tap would get no gradient
            backbone.prune_intermediate_layers(list(settings.taps))
        if weights:
            _require_all_weights(backbone, weights)
    except (
        RuntimeError,
        TypeError,
        LookupError,
        AssertionError,
        OSError,
        SafetensorError,
    ) as error:
        source = f" from {weights}" if weights else ""
        raise InputError(
            f"The encoder {settings.encoder!r} cannot be built{source}"
            f" ({str(error)[:160]}). Check its name, weights and `taps`; only a vision transformer "
            "takes `patches`."
        ) from error
    return backbone


def _require_all_weights(backbone: nn.Module, weights: Path) -> None:
    """Without a classifier, timm leaves whatever the file lacks at random values."""
    with safe_open(weights, "pt") as file:
        stored = {name.replace("_", ".") for name in file.keys()}  # noqa: SIM118
    for name, _ in backbone.named_parameters():
        # timm's feature wrappers nest or flatten the names.
        names = (name, re.sub(r"^(body|model)\.", "", name))
        if stored.isdisjoint(alias.replace("_", ".") for alias in names):
            raise LookupError(f"the file has no {name}")


class _ContiguousAttention(nn.Module):
    """timm's attention on contiguous tensors, which on a CPU beats the fused bfloat16 kernel."""

    def __init__(self, original: Attention) -> None:
        super().__init__()
        self.qkv, self.proj = original.qkv, original.proj
        self.heads, self.scale = original.num_heads, original.scale

    def forward(self, tokens: Tensor, attn_mask: None = None, is_causal: bool = False) -> Tensor:
        projected = self.qkv(tokens).unflatten(2, (3, self.heads, -1))
        query, key, value = projected.permute(2, 0, 3, 1, 4).contiguous()
        mixed = ((query * self.scale) @ key.mT).softmax(dim=-1) @ value
        return self.proj(mixed.transpose(1, 2).flatten(2))
