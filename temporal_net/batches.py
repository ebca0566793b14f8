"""From stimuli to batches on the device: augmentation, shuffling and reading ahead.

Threads do the reading, as decoding releases the interpreter's lock. A frozen encoder's activations
can be computed once and kept on disk.
"""

import copy
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from salfuse._utils.errors import InputError
from salfuse._utils.files import file_digest
from salfuse._utils.images import Shape, read_image, read_map
from salfuse._utils.read_ahead import read_ahead
from salfuse.temporal_net.checkpoint import checksum, read_tensors, write_tensors
from salfuse.temporal_net.devices import autocast, channels_first
from salfuse.temporal_net.encoder import Encoder
from salfuse.temporal_net.settings import TrainingSettings
from salfuse.temporal_net.stimuli import FixatedImage, membership

_CACHE_VERSION = 1


@dataclass(frozen=True)
class Sample:
    """A stimulus at the size, and in the mirroring, in which the network sees it."""

    stimulus: FixatedImage
    shape: Shape
    mirrored: bool = False

    def pixels(self) -> np.ndarray:
        image = read_image(self.stimulus.path, self.shape)
        return image[:, ::-1].copy() if self.mirrored else image


def augmentations(stimulus: FixatedImage, encoder: Encoder) -> list[Sample]:
    """Return the plain sample first. Extra sizes are mirrored in turn, to keep caches small."""
    settings = encoder.settings
    shape = encoder.input_shape(stimulus.shape_px)
    samples = [Sample(stimulus, shape)]
    if settings.mirror:
        samples.append(Sample(stimulus, shape, mirrored=True))
    for index, patches in enumerate(settings.extra_patches):
        shape = encoder.input_shape(stimulus.shape_px, patches)
        samples.append(Sample(stimulus, shape, settings.mirror and index % 2 == 0))
    return samples


def in_batches(samples: Sequence[Sample], batch_size: int) -> list[list[Sample]]:
    """Group samples of one shape into batches, keeping their order."""
    by_shape = defaultdict(list)
    for sample in samples:
        by_shape[sample.shape].append(sample)
    return [
        group[start : start + batch_size]
        for group in by_shape.values()
        for start in range(0, len(group), batch_size)
    ]


def shuffled_batches(
    choices: Sequence[Sequence[Sample]], batch_size: int, random: np.random.Generator
) -> list[list[Sample]]:
    """Return one epoch: every image once, in one of its augmentations."""
    shuffled = [choices[index] for index in random.permutation(len(choices))]
    batches = in_batches(
        [samples[int(random.integers(len(samples)))] for samples in shuffled], batch_size
    )
    return [batches[index] for index in random.permutation(len(batches))]


class ActivationCache:
    """Entries are named after the image's bytes, its size and the encoder, so none goes stale."""

    def __init__(self, folder: Path, encoder: Encoder, dtype: torch.dtype) -> None:
        self._device, self._dtype = encoder.mean.device, dtype
        recipe = f"{_CACHE_VERSION} {encoder.settings.encoder} {encoder.settings.taps} {dtype}"
        self._folder = folder / f"encoder-{checksum(encoder.state_dict(), recipe)}"
        self._encoder = copy.deepcopy(encoder).eval()
        self._encoder.tune_for_inference(self._device, dtype)
        self._digest = cache(lambda path: file_digest(path)[:32])

    def missing(self, samples: Sequence[Sample]) -> list[Sample]:
        """Return the samples still to compute, if the disk has room for them."""
        samples = [sample for sample in samples if not self._path(sample).exists()]
        taps = zip(self._encoder.channels, self._encoder.strides, strict=True)
        bytes_per_pixel = sum(2 * channels / stride**2 for channels, stride in taps)
        needed = bytes_per_pixel * sum(sample.shape[0] * sample.shape[1] for sample in samples)
        self._folder.mkdir(parents=True, exist_ok=True)
        if needed > shutil.disk_usage(self._folder).free:
            raise InputError(
                f"The encoder's activations need {needed / 1e9:.1f} GB in {self._folder.parent}. "
                "Give another --cache, or --set cache_activations=false."
            )
        return samples

    def blocks(self, sample: Sample) -> list[Tensor]:
        """Return the sample's encoder blocks, each (rows, columns, channels), in bfloat16."""
        path = self._path(sample)
        try:
            stored, _ = read_tensors(path)
        except InputError:  # absent or damaged
            image = torch.from_numpy(sample.pixels())[None].to(self._device)
            with torch.no_grad(), autocast(self._device, self._dtype):
                blocks = [block[0].permute(1, 2, 0) for block in self._encoder(image)]
            stored = {str(tap): block.bfloat16().cpu() for tap, block in enumerate(blocks)}
            write_tensors(path, stored, {})
        return [stored[str(tap)] for tap in range(len(stored))]

    def _path(self, sample: Sample) -> Path:
        rows, columns = sample.shape
        name = f"{self._digest(sample.stimulus.path)}-{columns}x{rows}"
        return self._folder / f"{name}{'m' if sample.mirrored else ''}.safetensors"


@dataclass(frozen=True)
class Batch:
    """Images (or their encoder blocks) and fixations; see `gaze_targets` for the shapes."""

    inputs: Tensor | list[Tensor]
    points: Tensor
    members: Tensor
    sigma: Tensor
    official_maps: Tensor | None  # zero for images that have none

    def targets(self, grid: tuple[int, int]) -> Tensor:
        targets = gaze_targets(self.points, self.members, self.sigma, grid)
        if self.official_maps is not None:
            official = torch.nn.functional.interpolate(self.official_maps, grid, mode="area")[:, 0]
            present = official.sum(dim=(1, 2), keepdim=True) > 0
            targets[:, 0] = torch.where(present, official, targets[:, 0])
        return targets


@dataclass(frozen=True)
class Loader:
    settings: TrainingSettings
    device: torch.device
    dtype: torch.dtype
    cache: ActivationCache | None
    threads: int

    def batches(self, groups: Iterable[Sequence[Sample]]) -> Iterator[Batch]:
        """Yield one batch on the device for each group of samples of one shape."""
        for tensors in read_ahead(self._read, groups, self.threads, ahead=self.threads):
            yield self._on_device(tensors)

    def _read(self, samples: Sequence[Sample]) -> list[Tensor]:
        if self.cache:
            taps = zip(*map(self.cache.blocks, samples), strict=True)
            inputs = [torch.stack(blocks) for blocks in taps]
        else:
            inputs = [torch.from_numpy(np.stack([sample.pixels() for sample in samples]))]
        arrays = (*self._fixations(samples), self._official_maps(samples))
        tensors = [*map(torch.from_numpy, arrays), *inputs]
        if self.device.type != "cuda":
            return tensors
        with torch.cuda.device(self.device):  # a new thread would start on the first card
            return [tensor.pin_memory() for tensor in tensors]

    def _on_device(self, tensors: list[Tensor]) -> Batch:
        pinned = self.device.type == "cuda"
        moved = (tensor.to(self.device, non_blocking=pinned) for tensor in tensors)
        points, members, sigma, official_maps, *stacks = moved
        inputs: Tensor | list[Tensor] = stacks[0]
        if self.cache:
            inputs = [channels_first(block).to(self.dtype) for block in stacks]
        return Batch(inputs, points, members, sigma, official_maps if len(official_maps) else None)

    def _fixations(self, samples: Sequence[Sample]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        longest = max(len(sample.stimulus.x) for sample in samples)
        points = np.zeros((len(samples), 2, longest), np.float32)
        members = np.zeros((len(samples), 1 + self.settings.slices, longest), np.float32)
        for index, sample in enumerate(samples):
            stimulus, count = sample.stimulus, len(sample.stimulus.x)
            points[index, :, :count] = stimulus.y, 1 - stimulus.x if sample.mirrored else stimulus.x
            members[index, :, :count] = membership(stimulus.onset_ms, self.settings)
        if self.settings.only_slice:
            members = members[:, [self.settings.only_slice]]
        return points, members, np.array([sample.stimulus.sigma for sample in samples], np.float32)

    def _official_maps(self, samples: Sequence[Sample]) -> np.ndarray:
        if self.settings.only_slice or not any(sample.stimulus.official_map for sample in samples):
            return np.zeros(0, np.float32)
        maps = np.zeros((len(samples), 1, *samples[0].shape), np.float32)
        for index, sample in enumerate(samples):
            if sample.stimulus.official_map:
                official = read_map(sample.stimulus.official_map, sample.shape)
                maps[index] = official[:, ::-1] if sample.mirrored else official
        return maps


def gaze_targets(points: Tensor, members: Tensor, sigma: Tensor, grid: tuple[int, int]) -> Tensor:
    """Blur fixations on their own device, as `stimuli.gaze_densities` does, without scaling.

    `points` is (batch, 2, fixations) and `sigma` (batch, 2), y before x, in fractions of the
    image. `members` (batch, maps, fixations) says which fixations count in each map.
    """
    profiles = []
    for axis, cells in enumerate(grid):
        centres = (torch.arange(cells, device=points.device) + 0.5) / cells
        distance = (centres - points[:, axis, :, None]) / sigma[:, axis, None, None]
        # The clamp keeps products out of the denormal range, where a CPU crawls.
        profiles.append(torch.exp(-0.5 * distance.square().clamp(max=70)))
    down, across = profiles
    return (members[..., None] * down[:, None]).mT @ across[:, None]
