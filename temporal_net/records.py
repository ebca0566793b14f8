"""Where training runs, how far it has come, and what it tells its caller."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

Stage = Literal["decoders", "mixer"]
# Takes a label and a number of steps, and yields a function that advances by some of them.
ProgressBar = Callable[[str, int], AbstractContextManager[Callable[[int], None]]]
# Yields a temporary path that replaces the given one once it is written.
AtomicFile = Callable[[Path], AbstractContextManager[Path]]

BEST, LAST = "best.safetensors", "last.safetensors"


@dataclass(frozen=True)
class Runtime:
    """How training uses the machine. None of this is stored with a model.

    `micro_batch` images pass through the network at once, and their gradients add up to a batch.
    `cache` keeps a frozen encoder's activations for later runs.
    """

    device: str = "auto"
    micro_batch: int | None = None
    mixed_precision: bool = True
    compile: bool = False
    cache: Path | None = None
    encoder_weights: Path | None = None


class Epoch(BaseModel):
    stage: Stage
    epoch: int
    train_loss: float
    val_loss: float


class Position(BaseModel):
    """With the weights and the optimiser's moments, all that an exact resume needs."""

    data_digest: str
    stage: Stage = "decoders"
    epoch: int = 0
    step: int = 0
    loss_sum: float = 0
    scaler: dict[str, int | float] = {}
    history: list[Epoch] = []
    finished: bool = False
