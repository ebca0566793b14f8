"""Training a model into a folder, and the paper's comparisons of trainings (tables 6 and 7)."""

import logging
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from salfuse._utils.errors import InputError
from salfuse._utils.files import result_folder
from salfuse.analysis.tempsal.evaluation import mean_scores, score_images
from salfuse.analysis.tempsal.slices import settings_for
from salfuse.io.image_sets.image_set import ImageSet
from salfuse.io.image_sets.read import Data, as_image_set
from salfuse.temporal_net.models import BEST, LAST, checkpoint_path, load_predictor, require_torch
from salfuse.temporal_net.settings import Changes, Runtime, TrainingSettings, preset_settings

if TYPE_CHECKING:  # torch is optional
    from salfuse.temporal_net.checkpoint import Epoch

logger = logging.getLogger("salfuse")
_FINE_TUNING_RATE = 2e-4  # at most; the rate that starts a model would undo what it has learnt
_CURVES = ("history.csv", "loss.png", "loss.svg")
Report = Callable[[pd.DataFrame, Path], None]  # is given the losses so far, and the model's folder
Runs = dict[str, tuple[str, dict[str, object]]]  # by folder: a label, and changes to the preset


@dataclass(frozen=True)
class Recipe:
    """What to train: a preset or the model `init`, with `changes` to its settings."""

    preset: str | None
    changes: Changes
    init: str | Path | None = None


def train_model(
    data: Sequence[Data],
    out: Path,
    recipe: Recipe,
    resume: bool,
    runtime: Runtime,
    report: Report,
    on_epoch: Callable[["Epoch"], None] | None = None,
) -> pd.DataFrame:
    """Train on the sets' training images, validating each epoch, and return the losses."""
    require_torch()
    from salfuse.temporal_net import training
    from salfuse.temporal_net.checkpoint import read_checkpoint

    preset, changes, init = recipe.preset, recipe.changes, recipe.init
    resume = resume and (out / LAST).exists()
    _check_request(out, resume, preset, init, runtime)
    sets = [as_image_set(one) for one in data]
    validation = [stimulus for one in sets for stimulus in one.fixated("val")]
    if not validation:
        raise InputError(
            "There are no validation images with fixations. Give at least two images, or mark "
            "some as val in the table's split column."
        )
    start = None
    if resume or init:
        source = out / LAST if resume else checkpoint_path(None if init == "shipped" else init)
        start = read_checkpoint(source)
    base = start.header.settings if start and not preset else preset_settings(preset or "compact")
    if resume and not preset:
        changes = {"edges_ms": base.edges_ms, **changes}
    elif init:
        changes = {"learning_rate": min(base.learning_rate, _FINE_TUNING_RATE), **changes}
    chosen = settings_for(sets, "train", base, changes)
    if start and resume:
        _require_same(chosen, start.header.settings, out)

    def after_epoch(history: Sequence["Epoch"]) -> None:
        if history[-1].epoch:  # drawing can wait for the first step
            report(_table(history), out)
        if on_epoch:
            on_epoch(history[-1])

    is_main = os.environ.get("RANK", "0") == "0"
    scratch = out / ".salfuse" / "activations"
    job = training.Job(
        training=[stimulus for one in sets for stimulus in one.fixated("train")],
        validation=validation,
        settings=chosen,
        out=out,
        runtime=runtime,
        activations=Path(runtime.cache or scratch),
        start=start,
        resume=resume,
        on_epoch=after_epoch,
    )
    with _claimed(out) if is_main else nullcontext():
        position = training.train(job)
        if not position.finished:
            raise SystemExit(f"Stopped, with a checkpoint in {out}. Add --resume to continue.")
        if is_main:
            if resume:  # a kill may have come between the last checkpoint and its report
                report(_table(position.epochs()), out)
            shutil.rmtree(scratch, ignore_errors=True)
            for sentence in fruitless_stages(_table(position.epochs())):
                logger.warning(sentence)
    return _table(position.epochs())


def fruitless_stages(history: pd.DataFrame) -> list[str]:
    """Say which stages of a training never beat the validation loss that they started from."""
    sentences = []
    for stage, losses in history.set_index("epoch").groupby("stage", sort=False)["val_loss"]:
        if 0 in losses.index and (best := losses.drop(0).min()) >= losses[0]:
            sentences.append(
                f"Training the {stage} never beat its start: the validation loss was "
                f"{losses[0]:.4f} before the first step, and {best:.4f} at best. What is saved is "
                "the best of the trained epochs. If you fine-tuned a model, that one may serve "
                "better; or try more images or a lower learning_rate."
            )
    return sentences


def _check_request(
    out: Path, resume: bool, preset: str | None, init: str | Path | None, runtime: Runtime
) -> None:
    if not resume and ((out / BEST).exists() or (out / LAST).exists()):
        remedy = "Add --resume to continue it, or choose" if (out / LAST).exists() else "Choose"
        raise InputError(f"{out} already holds a model. {remedy} another folder.")
    if preset and init:
        raise InputError("A model to fine-tune brings its own network. Leave out the preset.")
    if runtime.micro_batch is not None and runtime.micro_batch < 1:
        raise InputError(f"The micro-batch is {runtime.micro_batch}. Give 1 or more.")


def _require_same(asked: TrainingSettings, stored: TrainingSettings, out: Path) -> None:
    for name, value in stored:
        if getattr(asked, name) != value:
            raise InputError(
                f"The training in {out} has {name} = {value}, not {getattr(asked, name)}. Resume "
                "with the same settings, or fine-tune from it with --init and a new --out."
            )


@contextmanager
def _claimed(out: Path) -> Iterator[None]:
    """Keep other trainings out of the folder, and find clashes of names before the first epoch."""
    with result_folder(out, "tempsal-train"):
        with result_folder(out, "tempsal-curves", _CURVES, keep_earlier=True):
            for left_by_a_kill in out.glob(".partial-*.safetensors"):
                left_by_a_kill.unlink()
        yield


def _table(history: Sequence["Epoch"]) -> pd.DataFrame:
    return pd.DataFrame([epoch.model_dump() for epoch in history])


def baseline_runs(data: ImageSet, preset: str, changes: Changes) -> Runs:
    """Table 6: TempSAL, and one separate network for each slice."""
    slices = settings_for([data], "train", preset_settings(preset), changes).slices
    return {"tempsal": ("tempsal", {**changes})} | {
        f"baseline-{k}": ("baseline", {**changes, "only_slice": k}) for k in range(1, slices + 1)
    }


def slicing_runs(changes: Changes) -> Runs:
    """Table 7: slices of equal duration, and slices with equal numbers of fixations."""
    return {
        f"equal-{slicing}": (f"equal_{slicing}", {**changes, "edges_ms": None, "slicing": slicing})
        for slicing in ("duration", "distribution")
    }


def score_runs(
    runs: Runs, data: ImageSet, split: str, out: Path, preset: str, runtime: Runtime, report: Report
) -> pd.DataFrame:
    """Train each run into its folder, or resume it there, and score its slices under its label."""
    scratch, scores = out / ".salfuse" / "activations", []
    runtime = replace(runtime, cache=runtime.cache or scratch)
    for name, (label, changes) in runs.items():
        first_stage = changes | {"mixing_epochs": 0}  # the second leaves the slices as they are
        train_model([data], out / name, Recipe(preset, first_stage), True, runtime, report)
        predictor = load_predictor(out / name, runtime.device, runtime.encoder_weights)
        table = score_images(data, split, predictor)
        own = table["predictor"].isin(["tempsal", "baseline"]) & (table["period"] != "all")
        scores.append(table[own].assign(predictor=label))
    shutil.rmtree(scratch, ignore_errors=True)
    return mean_scores(pd.concat(scores))
