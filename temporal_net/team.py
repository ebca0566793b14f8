"""The processes that `torchrun` started, or this one alone."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import distributed, nn

Item = TypeVar("Item")


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def share(self, items: Sequence[Item]) -> Sequence[Item]:
        return items[self.rank :: self.size]

    def total(self, value: float) -> float:
        """Add up a number over the processes, which makes them wait for each other."""
        if self.size == 1:
            return value
        summed = torch.tensor(value, dtype=torch.float64)
        distributed.all_reduce(summed)
        return summed.item()

    def agree_on_buffers(self, network: nn.Module) -> None:
        """Give everyone the leader's BatchNorm statistics, which are the ones saved."""
        if self.size > 1:
            for buffer in network.buffers():
                distributed.broadcast(buffer, 0)


@contextmanager
def joined_team(device: torch.device) -> Iterator[Team]:
    starts_group = int(os.environ.get("WORLD_SIZE", 1)) > 1 and not distributed.is_initialized()
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if starts_group:
        with_nccl = device.type == "cuda" and distributed.is_nccl_available()
        distributed.init_process_group("cpu:gloo,cuda:nccl" if with_nccl else "gloo")
    try:
        if distributed.is_available() and distributed.is_initialized():
            yield Team(distributed.get_rank(), distributed.get_world_size())
        else:
            yield Team()
    finally:
        if starts_group:
            distributed.destroy_process_group()
