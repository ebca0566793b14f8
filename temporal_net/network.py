"""TempSAL's network: two decoders and the mixing module (figures 5 and 6 of the paper).

Encoder blocks come shallow to deep, E1 to E5. Maps leave as log densities, in float32.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from salfuse.temporal_net.encoder import Encoder
from salfuse.temporal_net.settings import Stage, TrainingSettings

# Well below zero a sigmoid is an exponential, so a map can form peaks from the first step on.
_START_LOGIT = -4.0


class TempSal(nn.Module):
    """With `settings.only_slice` this is the paper's baseline: one decoder, for that slice."""

    def __init__(self, settings: TrainingSettings, encoder_weights: Path | None = None) -> None:
        super().__init__()
        self.settings = settings
        self.encoder = Encoder(settings, encoder_weights)
        channels, widths = self.encoder.channels, settings.widths
        outputs = {"image": 1} if settings.only_slice else {"image": 1, "temporal": settings.slices}
        # Decoders that shared an adapter would make the same mistakes, leaving nothing to mix.
        self.adapters = nn.ModuleDict({name: nn.Identity() for name in outputs})
        if width := settings.adapter_width:
            for name in outputs:
                self.adapters[name] = Adapter(channels, width, settings.dropout)
            channels = [width] * len(channels)
        self.decoders = nn.ModuleDict(
            {name: Decoder(channels, widths, count) for name, count in outputs.items()}
        )
        self.mixer: nn.Module = nn.Identity()
        if not settings.only_slice:
            head_widths, maps = settings.mixer_head_widths, 1 + settings.slices
            self.mixer = Mixer(channels, widths, head_widths, maps, settings.residual_mixer)

    def learn(self, stage: Stage) -> None:
        """Let one stage's parts learn. The rest is frozen, BatchNorm's statistics included."""
        self.eval().requires_grad_(False)
        parts: list[nn.Module] = (
            [self.mixer] if stage == "mixer" else [self.adapters, self.decoders]
        )
        if stage == "decoders" and not self.settings.freeze_encoder:
            parts.append(self.encoder)
        for part in parts:
            part.train().requires_grad_(True)

    def forward(self, inputs: Tensor | list[Tensor], mix: bool) -> Tensor:
        """Return log densities (batch, maps, rows, columns), from images or their encoder blocks.

        The maps are the image decoder's, the slices and, with `mix`, the mixing module's.
        """
        encoded = self.encoder(inputs) if isinstance(inputs, Tensor) else inputs
        blocks = {name: adapter(encoded) for name, adapter in self.adapters.items()}
        log_maps = torch.cat([self.decoders[name](blocks[name]) for name in blocks], dim=1)
        if not mix:
            return log_maps
        return torch.cat([log_maps, self.mixer(blocks["temporal"], log_maps)], dim=1)


class Adapter(nn.Module):
    """Narrows the encoder blocks, and tells the decoders the place and the size of each cell."""

    def __init__(self, channels: Sequence[int], width: int, dropout: float) -> None:
        super().__init__()
        self.dropout = nn.Dropout2d(dropout)
        self.projections = nn.ModuleList(
            nn.Sequential(nn.Conv2d(count, width, 1), nn.GroupNorm(1, width)) for count in channels
        )
        self.position = nn.Conv2d(5, width, 1)

    def forward(self, blocks: Sequence[Tensor]) -> list[Tensor]:
        pairs = zip(self.projections, blocks, strict=True)
        *shallow, deepest = (project(self.dropout(block)) for project, block in pairs)
        rows, columns = deepest.shape[2:]
        y, x = torch.meshgrid(
            [(torch.arange(n, device=deepest.device) + 0.5) * 2 / n - 1 for n in (rows, columns)],
            indexing="ij",
        )
        # Outside a tensor, the logarithm would make torch.compile start again for each size.
        scale = (torch.ones_like(x) * rows / 16).log()
        planes = torch.stack([y, y * y, x * x, torch.exp(-8 * (x * x + y * y)), scale])
        return [*shallow, deepest + self.position(planes[None])]


class Decoder(nn.Module):
    """Joins one encoder block after each convolution, then draws `maps` saliency maps."""

    def __init__(self, channels: Sequence[int], widths: Sequence[int], maps: int) -> None:
        super().__init__()
        sizes = zip(channels[::-1], (0, *widths), widths, strict=False)
        self.steps = nn.ModuleList(_convolution(e + before, width) for e, before, width in sizes)
        self.head, self.output = _head((widths[-1], widths[-1])), _convolution(widths[-1], maps)

    def forward(self, blocks: Sequence[Tensor]) -> Tensor:
        hidden: list[Tensor] = []
        for step, block in zip(self.steps, blocks[::-1], strict=True):
            hidden = [step(_joined(hidden, block)).relu()]
        logits = self.output(self.head(_resized(hidden[0], _output_shape(blocks))))
        return _normalised(_log_sigmoid(logits))


class Mixer(nn.Module):
    """Refines the image map from the slices and the encoder blocks.

    A `residual` mixer learns a correction to the mean of its maps, which takes far less data.
    """

    def __init__(
        self,
        channels: Sequence[int],
        widths: Sequence[int],
        head_widths: Sequence[int],
        maps: int,
        residual: bool,
    ) -> None:
        super().__init__()
        self.residual = residual
        self.first = _convolution(channels[-1] + channels[-2], widths[1])
        sizes = zip(channels[-3::-1], widths[1:], widths[2:], strict=False)
        self.steps = nn.ModuleList(_convolution(e + before + maps, w) for e, before, w in sizes)
        head = (widths[-1] + maps, *head_widths)
        self.head, self.output = _head(head), _convolution(head[-1], 1)
        if residual:
            nn.init.zeros_(self.output.get_parameter("weight"))

    def forward(self, blocks: Sequence[Tensor], log_maps: Tensor) -> Tensor:
        """`log_maps` holds the image map, then the slices."""
        maps = (log_maps - log_maps.amax(dim=(2, 3), keepdim=True)).exp()
        hidden = self.first(_joined([blocks[-1]], blocks[-2])).relu()
        for step, block in zip(self.steps, blocks[-3::-1], strict=True):
            hidden = step(_joined([hidden, maps], block)).relu()
        logits = self.output(self.head(_joined([hidden], maps.to(hidden.dtype))))
        log_map = _log_sigmoid(logits)
        if self.residual:
            slices = log_maps[:, 1:].logsumexp(1, keepdim=True) - math.log(log_maps.shape[1] - 1)
            log_map = log_map + torch.logaddexp(log_maps[:, :1], slices)
        return _normalised(log_map)


def _output_shape(blocks: Sequence[Tensor]) -> tuple[int, int]:
    return 2 * blocks[0].shape[2], 2 * blocks[0].shape[3]


def _convolution(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1)


def _head(widths: Sequence[int]) -> nn.Sequential:
    layers = ((_convolution(*pair), nn.ReLU()) for pair in pairwise(widths))
    return nn.Sequential(*(layer for pair in layers for layer in pair))


def _resized(values: Tensor, shape: Sequence[int]) -> Tensor:
    if tuple(values.shape[2:]) == tuple(shape):
        return values
    # CUDA's autocast would widen the largest tensors of the network to float32 here.
    with torch.autocast("cuda", enabled=False):
        if values.shape[2] > shape[0]:
            return functional.adaptive_avg_pool2d(values, (shape[0], shape[1]))
        return functional.interpolate(values, tuple(shape), mode="bilinear")


def _joined(others: Sequence[Tensor], block: Tensor) -> Tensor:
    resized = [_resized(other, block.shape[2:]).to(block.dtype) for other in others]
    return torch.cat([*resized, block], dim=1) if others else block


def _log_sigmoid(logits: Tensor) -> Tensor:
    # As a bias, the offset would round small logits away in 16 bits.
    return functional.logsigmoid(logits.float() + _START_LOGIT)


def _normalised(log_maps: Tensor) -> Tensor:
    """Scale each map on its own, so that no image depends on the rest of its batch."""
    return log_maps.flatten(2).log_softmax(dim=2).view(log_maps.shape)
