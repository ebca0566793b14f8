"""SAM 2 (Ravi et al., 2024), one picture at a time, with memories that its caller keeps.

`transformers` has the layers and their weights. Its own loop over a video keeps every frame's
results and shows the network whole frames, so the layers are called from here instead.
"""

import io
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate
from transformers import Sam2VideoConfig, Sam2VideoModel
from transformers.models.sam2_video.modeling_sam2_video import get_1d_sine_pe

from salfuse.features.video.following import Sighting
from salfuse.temporal_net.devices import choose_device, fast_dtype

SIDE_PX = 320
"""Of its square input. It was trained at 1024, but is shown only the thing and what is near it."""
_STRIDES = (4, 8, 16)
_MEAN, _SD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_NEARLY_AS_GOOD = 0.85
_NO_POINT, _INSIDE, _TOP_LEFT, _BOTTOM_RIGHT = -1, 1, 2, 3


class Memory(NamedTuple):
    """What the network keeps of a picture in which it saw the thing."""

    features: Tensor
    """(cells, 1, 64)"""
    positions: Tensor
    pointer: Tensor
    """(4, 1, 64): the thing as a whole."""


class Sam:
    side_px = SIDE_PX

    def __init__(self, config_file: Path, weights: Path, device: str) -> None:
        settings = json.loads(config_file.read_bytes())
        theta = settings.pop("memory_attention_rope_theta")  # transformers warns of this old name
        config: Any = Sam2VideoConfig(
            **settings, rope_parameters={"rope_type": "axial", "rope_theta": theta}
        )
        config.image_size = config.prompt_encoder_config.image_size = SIDE_PX
        config.vision_config.backbone_feature_sizes = [[SIDE_PX // each] * 2 for each in _STRIDES]
        config.memory_attention_rope_feat_sizes = [SIDE_PX // _STRIDES[-1]] * 2
        self._device = choose_device(device)
        self._dtype = fast_dtype(self._device)
        # On a CPU, the fused kernel is the slower one in bfloat16.
        attention = "eager" if self._device.type == "cpu" else "sdpa"
        with redirect_stderr(io.StringIO()):  # its progress bar
            model = Sam2VideoModel.from_pretrained(
                weights.parent, config=config, dtype=self._dtype, attn_implementation=attention
            )
        self._model = model.to(self._device).eval()
        self._grid = self._model.get_image_wide_positional_embeddings()

    @staticmethod
    @contextmanager
    def unthreaded() -> Iterator[None]:
        """Give torch one core in each new thread. On a busy machine, its own are far slower."""
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)

    @torch.inference_mode()
    def prompted(self, picture: np.ndarray, points: np.ndarray) -> Sighting:
        """Segment the thing at one point, or in the box between two: (1 or 2, xy) in pixels."""
        levels, _ = self._encoded(picture)
        labels = [_INSIDE] if len(points) == 1 else [_TOP_LEFT, _BOTTOM_RIGHT]
        return self._segmented(levels, levels[-1] + self._model.no_memory_embedding, points, labels)

    @torch.inference_mode()
    def recalled(self, picture: np.ndarray, first: Memory, recent: Sequence[Memory]) -> Sighting:
        """Segment the thing of the `first` memory. `recent` ones begin with the latest."""
        model, (levels, positions) = self._model, self._encoded(picture)
        memories, ages = [first, *recent], model.memory_temporal_positional_encoding
        steps = torch.tensor([len(memories), *range(1, len(memories))], device=self._device)
        when = get_1d_sine_pe(steps / (model.config.max_object_pointers_in_encoder - 1), 256)
        when = model.temporal_positional_encoding_projection_layer(when.to(self._dtype))
        pointers = torch.cat([each.pointer for each in memories])
        places = [each.positions + ages[age - 1] for age, each in enumerate(memories)]
        places.append(when.repeat_interleave(len(first.pointer), dim=0)[:, None])
        attended = model.memory_attention(
            levels[-1],
            torch.cat([*(each.features for each in memories), pointers]),
            positions,
            torch.cat(places),
            len(pointers),
        )
        return self._segmented(levels, attended[0].transpose(0, 1), np.zeros((1, 2)), [_NO_POINT])

    def _encoded(self, picture: np.ndarray) -> tuple[list[Tensor], Tensor]:
        """Return (cells, 1, channels) at each of `_STRIDES`, and the positions of the last."""
        values = torch.from_numpy((picture / 255 - _MEAN) / _SD).to(self._dtype).to(self._device)
        encoded = self._model.get_image_features(values.permute(2, 0, 1)[None], return_dict=True)
        return encoded.fpn_hidden_states, encoded.fpn_position_encoding[-1]

    def _segmented(
        self, levels: list[Tensor], attended: Tensor, points: np.ndarray, labels: list[int]
    ) -> Sighting:
        model = self._model
        sparse, dense = model.prompt_encoder(
            torch.tensor(points, dtype=torch.float32, device=self._device)[None, None],
            torch.tensor([[labels]], device=self._device),
            None,
            None,
        )
        masks, overlaps, tokens, presence = model.mask_decoder(
            image_embeddings=_as_image(attended),
            image_positional_embeddings=self._grid,
            sparse_prompt_embeddings=sparse,
            dense_prompt_embeddings=dense,
            multimask_output=len(labels) == 1,  # only a box says how much is meant
            high_resolution_features=list(map(_as_image, levels[:-1])),
        )
        overlaps = overlaps.flatten()
        best = int(overlaps.argmax())
        if labels == [_INSIDE]:  # a click on a ball's label means the ball
            areas = (masks[0, 0] > 0).sum(dim=(1, 2))
            best = int((areas * (overlaps >= _NEARLY_AS_GOOD * overlaps[best])).argmax())
        logits = interpolate(masks[0, :, [best]].float(), (SIDE_PX, SIDE_PX), mode="bilinear")
        inside = logits.sigmoid() if labels == [_NO_POINT] else (logits > 0).float()
        scale, bias = model.config.sigmoid_scale_for_mem_enc, model.config.sigmoid_bias_for_mem_enc
        encoded = model.memory_encoder(
            _as_image(levels[-1]), (inside * scale + bias).to(self._dtype)
        )
        features, positions = (each.flatten(2).permute(2, 0, 1) for each in encoded)
        pointer = model.object_pointer_proj(tokens[0, :, best]).reshape(-1, 1, model.mem_dim)
        return Sighting(
            logits[0, 0].cpu().numpy(),
            float(presence),
            float(overlaps[best]),
            Memory(features, positions, pointer),
        )


def _as_image(tokens: Tensor) -> Tensor:
    """From (cells, 1, channels) to (1, channels, rows, columns)."""
    side = round(len(tokens) ** 0.5)
    return tokens.permute(1, 2, 0).unflatten(2, (side, side))
