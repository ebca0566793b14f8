"""The device, the arithmetic that is fast on it, and the processes that share a training."""

import logging
import os
import platform
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

import torch
from torch import distributed, nn

from salfuse._utils.errors import DeviceError
from salfuse._utils.ranks import local_rank

logger = logging.getLogger("salfuse")
Item = TypeVar("Item")
_CPU_MICRO_BATCH = 8
_RESERVED_GIB = 4  # weights, gradients and Adam's moments of the paper's network


def choose_device(name: str) -> torch.device:
    """`auto` takes a card if it works. Under `torchrun` or Dask, each process takes its own."""
    if name == "auto":
        return _automatic_device()
    cards = torch.cuda.device_count()
    if name == "cuda" and cards:
        name = f"cuda:{os.environ.get('LOCAL_RANK') or local_rank() % cards}"
    present = ["cpu", *(f"cuda:{index}" for index in range(cards))]
    if torch.backends.mps.is_available():
        present.append("mps")
    if name not in present:
        raise DeviceError(
            f"There is no device {name!r} on {platform.node()}. Choose auto, {', '.join(present)}."
        )
    if name != "cpu":
        _require_working(name)
    return torch.device(name)


@cache
def _automatic_device() -> torch.device:
    if not torch.cuda.device_count():
        return torch.device("cpu")
    try:
        return choose_device("cuda")
    except DeviceError as error:
        if int(os.environ.get("WORLD_SIZE", 1)) > 1:  # the others would wait for its card forever
            raise
        logger.warning("The CPU is used, which is slower. %s", error)
        return torch.device("cpu")


def _require_working(name: str) -> None:
    """torch also lists cards that it has no code for, or whose driver it cannot use."""
    try:
        ones = torch.ones(1, 1, 2, 2, device=name)
        (nn.functional.conv2d(ones, ones) @ ones[..., :1, :]).cpu()  # the copy awaits any error
    except (RuntimeError, torch.cuda.DeferredCudaCallError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise DeviceError(
            f"torch {torch.__version__} cannot compute on {name} ({reason}). Install a build that "
            "suits the card and its driver, from pytorch.org, or give --device cpu."
        ) from error


def fast_dtype(device: torch.device) -> torch.dtype:
    """Return a 16-bit type only where the hardware computes in it; emulation is slower."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device) >= (8,) else torch.float16
    if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported():
        return torch.bfloat16
    return torch.float32


def autocast(device: torch.device, dtype: torch.dtype) -> torch.autocast:
    mixed = dtype != torch.float32
    return torch.autocast(device.type, dtype if mixed else None, enabled=mixed)


def place(network: torch.nn.Module, device: torch.device) -> None:
    """Move a network to its device for training, laid out as fast convolutions want it."""
    layout = torch.contiguous_format if device.type == "mps" else torch.channels_last
    network.to(device, memory_format=layout)  # type: ignore[call-overload]
    if device.type == "cuda":
        torch.backends.cudnn.benchmark = not torch.backends.cudnn.deterministic


def channels_first(values: torch.Tensor) -> torch.Tensor:
    """Turn (batch, rows, columns, channels) into torch's order, without a copy where that is safe.

    On MPS, gradients through channels-last tensors fail or are wrong in many releases of torch.
    """
    turned = values.permute(0, 3, 1, 2)
    return turned.contiguous() if turned.is_mps else turned


def reading_threads(device: torch.device) -> int:
    return 1 if device.type == "cpu" else min(8, os.cpu_count() or 1)


def passes(pictures: torch.Tensor, device: torch.device) -> tuple[torch.Tensor, ...]:
    """A GPU takes pictures at once. On a CPU that gains nothing, and changes their digits."""
    return pictures.split(1) if device.type == "cpu" else (pictures,)


def default_micro_batch(device: torch.device) -> int:
    """Return how many images to pass at once: on a card, one for each spare GiB."""
    if device.type != "cuda":
        return _CPU_MICRO_BATCH
    return max(2, torch.cuda.get_device_properties(device).total_memory // 2**30 - _RESERVED_GIB)


@dataclass(frozen=True)
class ProcessGroup:
    """The processes that `torchrun` started, or this one alone."""

    rank: int = 0
    size: int = 1

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    def shard(self, items: Sequence[Item]) -> Sequence[Item]:
        return items[self.rank :: self.size]

    def all_sum(self, value: float) -> float:
        """Add up a number over the processes, which makes them wait for each other."""
        if self.size == 1:
            return value
        summed = torch.tensor(value, dtype=torch.float64)
        distributed.all_reduce(summed)
        return summed.item()

    def broadcast_buffers(self, network: nn.Module) -> None:
        """Give everyone the main one's BatchNorm statistics, which are the ones saved."""
        if self.size > 1:
            for buffer in network.buffers():
                distributed.broadcast(buffer, 0)


@contextmanager
def process_group(device: torch.device) -> Iterator[ProcessGroup]:
    starts_group = int(os.environ.get("WORLD_SIZE", 1)) > 1 and not distributed.is_initialized()
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if starts_group:
        with_nccl = device.type == "cuda" and distributed.is_nccl_available()
        distributed.init_process_group("cpu:gloo,cuda:nccl" if with_nccl else "gloo")
    try:
        if distributed.is_available() and distributed.is_initialized():
            yield ProcessGroup(distributed.get_rank(), distributed.get_world_size())
        else:
            yield ProcessGroup()
    finally:
        if starts_group:
            distributed.destroy_process_group()
