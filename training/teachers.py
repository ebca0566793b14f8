"""What teaches the small network: TempSAL, and a segmenter on the same DINOv2 encoder."""

from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from salfuse.temporal_net.checkpoint import read_checkpoint
from salfuse.temporal_net.devices import autocast, fast_dtype
from salfuse.temporal_net.models import checkpoint_path

SEGMENTER = Path(__file__).with_name("segmenter.safetensors")
PATCH_PX, CELLS_PER_PATCH = 14, 2
_PATCHES, _TAPS, _CHANNELS, _WIDTH, _KINDS = 450, (0, 2, 4), 384, 64, 2
_CPU = torch.device("cpu")


def segmenter_head() -> nn.Module:
    """From `tokens` to logits of a person and of text, on a grid finer than the patches."""
    return nn.Sequential(
        nn.Conv2d(len(_TAPS) * _CHANNELS, _WIDTH, 1),
        nn.GELU(),
        nn.Conv2d(_WIDTH, _WIDTH, 3, padding=1, padding_mode="replicate"),
        nn.GELU(),
        nn.Conv2d(_WIDTH, _KINDS * CELLS_PER_PATCH**2, 1),
        nn.PixelShuffle(CELLS_PER_PATCH),
    )


def tokens(blocks: list[Tensor]) -> Tensor:
    return torch.cat([blocks[tap] for tap in _TAPS], dim=1)


class Teachers:
    def __init__(self) -> None:
        self._tempsal = read_checkpoint(checkpoint_path(None)).network(None).eval()
        self._dtype = fast_dtype(_CPU)
        self._tempsal.encoder.tune_for_inference(_CPU, self._dtype)

    @cached_property
    def _head(self) -> nn.Module:
        head = segmenter_head()
        head.load_state_dict(load_file(SEGMENTER))
        return head

    @torch.no_grad()
    def encode(self, picture: np.ndarray) -> list[Tensor]:
        """Return the encoder's blocks for an RGB picture, which its patches must tile."""
        with autocast(_CPU, self._dtype):
            return [block.float() for block in self._tempsal.encoder(torch.tensor(picture[None]))]

    @torch.no_grad()
    def label(self, picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return a density and the probabilities of a person and of text, and the last tokens.

        Both have their channels last.
        """
        scale = np.sqrt(_PATCHES / np.prod(picture.shape[:2]))
        size = [PATCH_PX * round(scale * side) for side in picture.shape[1::-1]]
        blocks = self.encode(cv2.resize(picture, size, interpolation=cv2.INTER_AREA))
        density = self._tempsal(blocks, True)[0, -1].exp()
        planes = torch.stack([density / density.sum(), *self._head(tokens(blocks))[0].sigmoid()], 2)
        return planes.numpy(), blocks[-1][0].permute(1, 2, 0).numpy()
