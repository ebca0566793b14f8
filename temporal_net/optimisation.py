"""One stage's loss, schedule and optimiser steps.

The loss is the paper's, KL minus CC, in float32. Steps use mixed precision, gradient accumulation
and data parallelism.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import nullcontext

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from salfuse.temporal_net.batches import Batch, Loader, Sample, in_batches
from salfuse.temporal_net.devices import ProcessGroup, autocast
from salfuse.temporal_net.network import TempSal
from salfuse.temporal_net.settings import Stage, TrainingSettings

_WARM_UP_SHARE = 0.05


def kl_minus_cc(log_maps: Tensor, targets: Tensor) -> Tensor:
    """Return the loss of each map, (batch, maps); 0 where the target is empty."""
    log_predicted, observed = log_maps.flatten(2), targets.flatten(2)
    mass = observed.sum(dim=2, keepdim=True)
    observed = observed / mass.clamp(min=1e-30)
    kl = (torch.xlogy(observed, observed) - observed * log_predicted).sum(dim=2)
    cells = observed.shape[2]  # a density's mean is 1 / cells
    cc = torch.cosine_similarity(log_predicted.exp() * cells - 1, observed * cells - 1, dim=2)
    return torch.where(mass[..., 0] > 0, kl - cc, 0)


def image_losses(log_maps: Tensor, targets: Tensor, mix: bool) -> Tensor:
    """Return each image's loss: the mixed map's, or the image map's plus its slices' mean."""
    if mix:
        return kl_minus_cc(log_maps[:, -1:], targets[:, :1])[:, 0]
    losses = kl_minus_cc(log_maps, targets)
    filled_slices = (targets[:, 1:].sum(dim=(2, 3)) > 0).sum(dim=1)
    return losses[:, 0] + losses[:, 1:].sum(dim=1) / filled_slices.clamp(min=1)


def stage_epochs(settings: TrainingSettings, stage: Stage) -> int:
    return settings.mixing_epochs if stage == "mixer" else settings.epochs


def learning_rate(settings: TrainingSettings, stage: Stage, epochs_done: float) -> float:
    """The paper's schedule divides by ten every two epochs; `cosine` warms up, then fades."""
    peak = settings.mixing_learning_rate if stage == "mixer" else settings.learning_rate
    if settings.schedule == "step":
        return peak * 0.1 ** (epochs_done // 2)
    share = epochs_done / stage_epochs(settings, stage)
    return peak * min(share / _WARM_UP_SHARE, 1) * (1 + math.cos(math.pi * share)) / 2


class StageTrainer:
    """The optimiser of the parts that learn in one stage."""

    def __init__(
        self,
        network: TempSal,
        stage: Stage,
        loader: Loader,
        processes: ProcessGroup,
        micro_batch: int,
        compiled: bool,
    ) -> None:
        self.network, self.stage, self.loader, self.processes = network, stage, loader, processes
        self.micro_batch = micro_batch
        network.learn(stage)
        self.optimiser = torch.optim.AdamW(
            [parameter for parameter in network.parameters() if parameter.requires_grad],
            weight_decay=network.settings.weight_decay,
            fused=True,
        )
        self.scaler = torch.GradScaler(loader.device.type, enabled=loader.dtype == torch.float16)
        self._parallel = DistributedDataParallel(network) if processes.size > 1 else None
        self._forward: nn.Module = self._parallel or network
        if compiled:
            self._forward = torch.compile(self._forward)  # type: ignore[assignment]

    def restore(self, moments: dict[int, dict[str, Tensor]], scaler: dict[str, float]) -> None:
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})
        # The fused optimiser walks through memory, so moments need their parameter's layout.
        for parameter, state in self.optimiser.state.items():
            for name in ("exp_avg", "exp_avg_sq"):
                state[name] = torch.empty_like(parameter).copy_(state[name])
        if scaler:
            self.scaler.load_state_dict(scaler)

    def steps(self, batches: Sequence[Sequence[Sample]]) -> Iterator[Tensor]:
        """Take one step for each batch, and yield this process's summed loss, on the device."""
        self.network.learn(self.stage)
        plans = [self._parts(batch) for batch in batches]
        loaded = self.loader.batches(part for parts in plans for part in parts)
        for batch, parts in zip(batches, plans, strict=True):
            # A process without images must still join the step, so it repeats one at no weight.
            weight = 1.0 if self.processes.shard(batch) else 0.0
            total = torch.zeros((), device=self.loader.device)
            for remaining in reversed(range(len(parts))):
                with self._parallel.no_sync() if self._parallel and remaining else nullcontext():
                    loss = self._loss(self._forward, next(loaded)) * weight
                    self.scaler.scale(loss * self.processes.size / len(batch)).backward()
                total += loss.detach()
            self.scaler.step(self.optimiser)
            self.scaler.update()
            self.optimiser.zero_grad()
            yield total

    @torch.no_grad()
    def mean_loss(self, samples: Sequence[Sample]) -> float:
        self.network.eval()
        self.processes.broadcast_buffers(self.network)
        batches = self.loader.batches(in_batches(self.processes.shard(samples), self.micro_batch))
        total = sum(self._loss(self.network, batch) for batch in batches)
        return self.processes.all_sum(float(total)) / len(samples)

    def _parts(self, batch: Sequence[Sample]) -> list[Sequence[Sample]]:
        shard = self.processes.shard(batch) or batch[:1]
        count = math.ceil(len(shard) / self.micro_batch)
        return [shard[start::count] for start in range(count)]

    def _loss(self, network: nn.Module, batch: Batch) -> Tensor:
        mix = self.stage == "mixer"
        with autocast(self.loader.device, self.loader.dtype):
            log_maps = network(batch.inputs, mix)
        return image_losses(log_maps, batch.targets(log_maps.shape[2:]), mix).sum()
