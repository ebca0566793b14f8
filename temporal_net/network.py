"""The whole network, and which of its parts learn in each stage."""

from pathlib import Path

import torch
from torch import Tensor, nn

from temporal_net.decoders import Adapter, Decoder, Mixer
from temporal_net.encoder import Encoder
from temporal_net.records import Stage
from temporal_net.settings import Settings


class TempSal(nn.Module):
    """With `settings.only_slice` this is the paper's baseline: one decoder, for that slice."""

    def __init__(self, settings: Settings, encoder_weights: Path | None = None) -> None:
        super().__init__()
        self.settings = settings
        self.encoder = Encoder(settings, encoder_weights)
        channels, widths = self.encoder.channels, settings.widths
        self.adapter: nn.Module = nn.Identity()
        if settings.adapter_width:
            self.adapter = Adapter(channels, settings.adapter_width, settings.dropout)
            channels = [settings.adapter_width] * len(channels)
        self.decoders = nn.ModuleDict({"image": Decoder(channels, widths, 1)})
        self.mixer: nn.Module = nn.Identity()
        if not settings.only_slice:
            self.decoders["temporal"] = Decoder(channels, widths, settings.slices)
            head_widths, maps = settings.mixer_head_widths, 1 + settings.slices
            self.mixer = Mixer(channels, widths, head_widths, maps, settings.residual_mixer)

    def learn(self, stage: Stage) -> None:
        """Let one stage's parts learn. The rest is frozen, BatchNorm's statistics included."""
        self.eval().requires_grad_(False)
        parts = [self.mixer] if stage == "mixer" else [self.adapter, self.decoders]
        if stage == "decoders" and not self.settings.freeze_encoder:
            parts.append(self.encoder)
        for part in parts:
            part.train().requires_grad_(True)

    def forward(self, inputs: Tensor | list[Tensor], mix: bool) -> Tensor:
        """Return log densities (batch, maps, rows, columns), from images or their encoder blocks.

        The maps are the image decoder's, the slices and, with `mix`, the mixing module's.
        """
        blocks = self.adapter(self.encoder(inputs) if isinstance(inputs, Tensor) else inputs)
        log_maps = torch.cat([decoder(blocks) for decoder in self.decoders.values()], dim=1)
        return torch.cat([log_maps, self.mixer(blocks, log_maps)], dim=1) if mix else log_maps
