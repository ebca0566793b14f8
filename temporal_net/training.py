"""The two stages of training, with checkpoints from which it resumes exactly.

Each epoch's order and each step's dropout are seeded from the position in training, so a
checkpoint needs no generator state.
"""

import hashlib
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from salfuse._utils.errors import InputError
from salfuse._utils.progress import progress_bar
from salfuse.temporal_net.batches import ActivationCache, Loader, augmentations, shuffled_batches
from salfuse.temporal_net.checkpoint import (
    Checkpoint,
    Epoch,
    Position,
    fine_tuned_network,
    new_network,
    read_checkpoint,
    write_checkpoint,
)
from salfuse.temporal_net.devices import (
    ProcessGroup,
    choose_device,
    default_micro_batch,
    fast_dtype,
    place,
    process_group,
    reading_threads,
)
from salfuse.temporal_net.models import BEST, LAST
from salfuse.temporal_net.optimisation import StageTrainer, learning_rate, stage_epochs
from salfuse.temporal_net.settings import Runtime, TrainingSettings
from salfuse.temporal_net.stimuli import FixatedImage

_SAVE_EVERY_S = 600


@dataclass(frozen=True)
class Job:
    """Train into `out`, from `start` if given: its weights, and with `resume` its position too."""

    training: Sequence[FixatedImage]
    validation: Sequence[FixatedImage]
    settings: TrainingSettings
    out: Path
    runtime: Runtime
    activations: Path
    start: Checkpoint | None
    resume: bool
    on_epoch: Callable[[Sequence[Epoch]], None]  # is given all epochs so far


def train(job: Job) -> Position:
    """Run until both stages end or SIGTERM comes, and return the position saved."""
    device = choose_device(job.runtime.device)
    cards = [device] if device.type == "cuda" else []
    with process_group(device) as processes, torch.random.fork_rng(cards), _sigterm() as stop:
        try:
            return _Training(job, device, processes, stop).run()
        except torch.OutOfMemoryError as error:
            raise InputError(
                f"{device} is out of memory. Give a smaller --micro-batch, and --resume."
            ) from error


class _Training:
    def __init__(
        self, job: Job, device: torch.device, processes: ProcessGroup, stop: threading.Event
    ) -> None:
        self.job, self.processes, self.stop = job, processes, stop
        settings, runtime = job.settings, job.runtime
        self.position = _starting_position(job)
        torch.manual_seed(settings.seed)
        if job.start and job.resume:
            self.network, self.header = job.start.network(runtime.encoder_weights), job.start.header
        elif job.start:
            self.network, self.header = fine_tuned_network(
                settings, job.start, runtime.encoder_weights
            )
        else:
            self.network, self.header = new_network(settings, runtime.encoder_weights)
        place(self.network, device)
        encoder = self.network.encoder
        self.augmented = [augmentations(stimulus, encoder) for stimulus in job.training]
        self.validation = [augmentations(stimulus, encoder)[0] for stimulus in job.validation]
        dtype = fast_dtype(device) if runtime.mixed_precision else torch.float32
        cache = None
        if settings.cache_activations:
            cache = ActivationCache(job.activations, encoder, dtype)
        self.loader = Loader(settings, device, dtype, cache, reading_threads(device))
        self.saved_at_s = time.monotonic()

    def run(self) -> Position:
        if self.position.finished:
            return self.position
        self._fill_cache()
        trainer = self._trainer()
        if self.job.start and self.job.resume:
            trainer.restore(self.job.start.optimiser_state, self.position.scaler)
        while not self.position.finished and not self._stopping():
            if self.position.epoch == self.position.step == 0:
                self._validate_untrained(trainer)
            if self._train_epoch(trainer):
                trainer = self._end_epoch(trainer)
        self._save_last(trainer)
        return self.position

    def _trainer(self) -> StageTrainer:
        runtime = self.job.runtime
        micro_batch = runtime.micro_batch or default_micro_batch(self.loader.device)
        stage = self.position.stage
        return StageTrainer(
            self.network, stage, self.loader, self.processes, micro_batch, runtime.compile
        )

    def _stopping(self) -> bool:
        return self.processes.all_sum(self.stop.is_set()) > 0

    def _progress(self, label: str, total: int) -> AbstractContextManager[Callable[[int], None]]:
        return (
            progress_bar(label, total)
            if self.processes.is_main
            else nullcontext(lambda steps: None)
        )

    def _validate_untrained(self, trainer: StageTrainer) -> None:
        """Measure the loss that a stage starts from, which shows whether its training helps."""
        loss = trainer.mean_loss(self.validation)
        if math.isfinite(loss):  # 16 bits can overflow until BatchNorm has seen some images
            self.position.initial_val_loss[self.position.stage] = loss
            self._report()

    def _report(self) -> None:
        if self.processes.is_main:
            self.job.on_epoch(self.position.epochs())

    def _fill_cache(self) -> None:
        if not (cache := self.loader.cache):
            return
        samples = [*(sample for each in self.augmented for sample in each), *self.validation]
        missing = cache.missing(self.processes.shard(samples))
        with self._progress("Encoding images", len(missing)) as advance:
            for sample in missing:
                if self.stop.is_set():
                    return
                cache.blocks(sample)
                advance(1)

    def _train_epoch(self, trainer: StageTrainer) -> bool:
        """Train on what is left of the epoch; return whether it was completed."""
        settings, at = self.job.settings, self.position
        seeds = [settings.seed, at.stage == "mixer", at.epoch]
        batches = shuffled_batches(
            self.augmented, settings.batch_size, np.random.default_rng(seeds)
        )
        steps, losses = trainer.steps(batches[at.step :]), []
        label = f"{at.stage.capitalize()}, epoch {at.epoch + 1}/{stage_epochs(settings, at.stage)}"
        with self._progress(label, len(batches) - at.step) as advance:
            while at.step < len(batches):
                rate = learning_rate(settings, at.stage, at.epoch + (at.step + 0.5) / len(batches))
                trainer.optimiser.param_groups[0]["lr"] = rate
                entropy = np.random.SeedSequence([*seeds, at.step, self.processes.rank])
                torch.manual_seed(int(entropy.generate_state(1)[0]))
                losses.append(next(steps))
                at.step += 1
                advance(1)
                if self._stopping():
                    break
                if self.processes.all_sum(time.monotonic() - self.saved_at_s > _SAVE_EVERY_S):
                    self._record(losses)
                    self._save_last(trainer)
        self._record(losses)
        return at.step == len(batches)

    def _record(self, losses: list[torch.Tensor]) -> None:
        """Move losses into the position. Reading them waits for the GPU, so it is done rarely."""
        self.position.loss_sum += self.processes.all_sum(sum(loss.item() for loss in losses))
        losses.clear()
        _require_finite(self.position.loss_sum)

    def _end_epoch(self, trainer: StageTrainer) -> StageTrainer:
        settings, at = self.job.settings, self.position
        val_loss = trainer.mean_loss(self.validation)
        _require_finite(val_loss)
        if not at.history:  # so that a best checkpoint never stands without one to resume from
            self._save_last(trainer)
        if all(val_loss < past.val_loss for past in at.history if past.stage == at.stage):
            self.header.mixer_trained = at.stage == "mixer"
            self._save(BEST, None, None)
        train_loss, at.epoch = at.loss_sum / len(self.augmented), at.epoch + 1
        at.history.append(
            Epoch(stage=at.stage, epoch=at.epoch, train_loss=train_loss, val_loss=val_loss)
        )
        at.step, at.loss_sum = 0, 0
        if at.epoch == stage_epochs(settings, at.stage):
            at.finished = at.stage == "mixer" or not settings.mixing_epochs
            if not at.finished:
                read_checkpoint(self.job.out / BEST).load_into(self.network)
                at.stage, at.epoch = "mixer", 0
                trainer = self._trainer()
        self._save_last(trainer)
        self._report()
        return trainer

    def _save_last(self, trainer: StageTrainer) -> None:
        self.position.scaler = trainer.scaler.state_dict()
        self._save(LAST, self.position, trainer.optimiser)
        self.saved_at_s = time.monotonic()

    def _save(
        self, name: str, position: Position | None, optimiser: torch.optim.Optimizer | None
    ) -> None:
        if self.processes.is_main:
            header = self.header.model_copy(update={"position": position})
            write_checkpoint(self.job.out / name, self.network, header, optimiser)
        self.processes.all_sum(0)  # nobody reads the file before it is whole


def _starting_position(job: Job) -> Position:
    digest = hashlib.sha256(str(len(job.training)).encode())
    for stimulus in (*job.training, *job.validation):
        digest.update(f"{stimulus.name} {stimulus.sigma} {stimulus.path.stat().st_size}".encode())
        digest.update(np.stack([stimulus.x, stimulus.y, stimulus.onset_ms]).tobytes())
    if not (job.start and job.resume):
        return Position(data_digest=digest.hexdigest())
    position = job.start.header.position
    if position is None or position.data_digest != digest.hexdigest():
        raise InputError(
            f"{job.start.path} was trained on other images or fixations. Resume with the same "
            "data, or fine-tune from it with --init and a new --out."
        )
    return position


def _require_finite(loss: float) -> None:
    if not math.isfinite(loss):
        raise InputError(
            "The loss is no longer a finite number; the checkpoints are from before that. "
            "Train again with a lower learning_rate, or with --no-mixed-precision."
        )


@contextmanager
def _sigterm() -> Iterator[threading.Event]:
    """Turn SIGTERM into a request that training answers between steps."""
    stop = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield stop
        return
    previous = signal.signal(signal.SIGTERM, lambda number, frame: stop.set())
    try:
        yield stop
    finally:
        signal.signal(signal.SIGTERM, previous)
