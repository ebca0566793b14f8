"""`salfuse tempsal`: where people look in an image, slice by slice in time."""

import os
import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import salfuse
from salfuse._utils.errors import InputError
from salfuse.cli.options import Command, Device

if TYPE_CHECKING:
    import pandas as pd

    from salfuse.temporal_net.checkpoint import Epoch
    from salfuse.tempsal import ImageSet

app = typer.Typer(
    help="Where people look in an image, slice by slice in time.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

_DATA_HELP = "SALICON, CodeCharts1k, OSIE, Scene, or a fixation table beside its images."
Data = Annotated[Path, Argument(help=_DATA_HELP)]
Out = Annotated[Path, Option(help="Folder for the results.")]
ViewingMs = Annotated[float | None, Option(help="How long a plain table's images were shown.")]
SigmaPx = Annotated[
    float | None, Option(help="Blur of fixations. Default: the set's own, or 4% of the height.")
]
ShippedSplits = Annotated[
    bool, Option("--shipped-splits", help="Split images as for the shipped model.")
]
Slices = Annotated[int | None, Option(help="Number of slices. Default: 5.")]
Slicing = Annotated[str | None, Option(help="duration (default), distribution or cumulative.")]
EdgesMs = Annotated[str | None, Option(help="The slices' bounds, such as 0,500,3000,5000.")]
SizePx = Annotated[int, Option(help="Longer side of the maps.")]
Model = Annotated[
    Path | None, Option(help="A training's folder or checkpoint. Default: the shipped model.")
]
Split = Annotated[
    str | None,
    Option(help="train, val, test or all. Default: test, or val if it has no fixations."),
]
EncoderWeights = Annotated[
    Path | None, Option(help="The encoder's .safetensors file, in place of the hub.")
]
Preset = Annotated[str | None, Option(help="compact (default), paper or tiny.")]
Epochs = Annotated[int | None, Option(help="Epochs of the first stage.")]
Changes = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="Any other setting, such as batch_size=16."),
]
MicroBatch = Annotated[
    int | None, Option(help="Images per pass; gradients add up to the batch. Default: by memory.")
]
Cache = Annotated[Path | None, Option(help="Keep a frozen encoder's activations in this folder.")]


@app.command(cls=Command)
def predict(
    images: Annotated[list[Path], Argument(help="Images, or folders of them.")],
    out: Out,
    model: Model = None,
    size_px: SizePx = 320,
    device: Device = "auto",
    encoder_weights: EncoderWeights = None,
) -> None:
    """Predict gaze on images, and draw the slices over them."""
    written = salfuse.tempsal.write_predictions(
        images, out, model=model, size_px=size_px, device=device, encoder_weights=encoder_weights
    )
    typer.echo(f"Wrote maps and a picture for {len(written)} image(s) to {out}")


@app.command("slices", cls=Command)
def write_slices(
    data: Data,
    out: Out,
    slices: Slices = None,
    slicing: Slicing = None,
    edges_ms: EdgesMs = None,
    size_px: SizePx = 160,
    viewing_ms: ViewingMs = None,
    sigma_px: SigmaPx = None,
) -> None:
    """Date a set's fixations and write each image's gaze maps, slice by slice."""
    table = salfuse.tempsal.write_slices(
        _read(data, viewing_ms, sigma_px),
        out,
        slices=slices,
        slicing=slicing or "duration",
        edges_ms=_times(edges_ms),
        size_px=size_px,
    )
    _show(f"Slices, written to {out}", table.drop(columns="onsets"))


@app.command(cls=Command)
def analyze(
    data: Data,
    out: Out,
    slices: Slices = None,
    slicing: Slicing = None,
    edges_ms: EdgesMs = None,
    viewing_ms: ViewingMs = None,
    sigma_px: SigmaPx = None,
) -> None:
    """Measure how gaze changes over a viewing."""
    images, edges = _read(data, viewing_ms, sigma_px), _times(edges_ms)
    result = salfuse.tempsal.analyze(
        images, out, slices=slices, slicing=slicing or "duration", edges_ms=edges
    )
    _show("Correlation between an image's slices", result.correlations)
    _show("Correlation with the average slice", result.slices.drop(columns="onsets"))
    typer.echo(f"\nTests and figures are in {out}")


@app.command(cls=Command)
def train(
    data: Annotated[list[Path], Argument(help=_DATA_HELP)],
    out: Out,
    preset: Preset = None,
    init: Annotated[str | None, Option(help="A model to fine-tune, or 'shipped'.")] = None,
    resume: Annotated[bool, Option("--resume", help="Continue the training in --out.")] = False,
    slices: Slices = None,
    slicing: Slicing = None,
    edges_ms: EdgesMs = None,
    epochs: Epochs = None,
    mixing_epochs: Annotated[int | None, Option(help="Epochs of the second stage.")] = None,
    seed: Annotated[int | None, Option(help="Default: 0.")] = None,
    changes: Changes = None,
    viewing_ms: ViewingMs = None,
    sigma_px: SigmaPx = None,
    shipped_splits: ShippedSplits = False,
    device: Device = "auto",
    micro_batch: MicroBatch = None,
    mixed_precision: Annotated[bool, Option(help="16 bits where the hardware has them.")] = True,
    compiled: Annotated[bool, Option("--compile", help="Use torch.compile.")] = False,
    cache: Cache = None,
    encoder_weights: EncoderWeights = None,
) -> None:
    """Train or fine-tune a model on one or more image sets."""
    named = {"slices": slices, "slicing": slicing, "edges_ms": _times(edges_ms)}
    named |= {"epochs": epochs, "mixing_epochs": mixing_epochs, "seed": seed}
    salfuse.tempsal.train(
        [_read(path, viewing_ms, sigma_px, shipped_splits) for path in data],
        out,
        preset=preset,
        settings=_settings(named, changes),
        init=init,
        resume=resume,
        runtime=salfuse.tempsal.Runtime(
            device, micro_batch, mixed_precision, compiled, cache, encoder_weights
        ),
        on_epoch=_say_losses,
    )
    _say(f"The model is in {out}")


@app.command(cls=Command)
def evaluate(
    data: Data,
    out: Out,
    model: Model = None,
    maps: Annotated[
        Path | None, Option(metavar="DIR", help="Score these maps instead, one for each image.")
    ] = None,
    split: Split = None,
    export: Annotated[bool, Option("--export", help="Write PNGs for a test server.")] = False,
    viewing_ms: ViewingMs = None,
    sigma_px: SigmaPx = None,
    shipped_splits: ShippedSplits = False,
    device: Device = "auto",
    encoder_weights: EncoderWeights = None,
) -> None:
    """Score a model for the whole viewing and per slice, or score anybody's maps."""
    result = salfuse.tempsal.evaluate(
        _read(data, viewing_ms, sigma_px, shipped_splits),
        out,
        model=model,
        maps=maps,
        split=split,
        export=export,
        device=device,
        encoder_weights=encoder_weights,
    )
    if len(result.scores):
        _show(f"Scores on the {result.split} images", result.scores)
    if len(result.ablation):
        _show("Ablation", result.ablation)
    typer.echo(f"\nResults are in {out}")


@app.command(cls=Command)
def compare(
    experiment: Annotated[str, Argument(help="baseline or slicing.")],
    data: Data,
    out: Out,
    preset: Preset = None,
    slices: Slices = None,
    epochs: Epochs = None,
    changes: Changes = None,
    split: Split = None,
    viewing_ms: ViewingMs = None,
    sigma_px: SigmaPx = None,
    device: Device = "auto",
    micro_batch: MicroBatch = None,
    cache: Cache = None,
    encoder_weights: EncoderWeights = None,
) -> None:
    """Train and score one network per slice (baseline), or both ways to slice (slicing)."""
    experiments = {
        "baseline": salfuse.tempsal.compare_baseline,
        "slicing": salfuse.tempsal.compare_slicing,
    }
    if experiment not in experiments:
        raise InputError(f"There is no comparison {experiment!r}. Choose baseline or slicing.")
    table = experiments[experiment](
        _read(data, viewing_ms, sigma_px),
        out,
        preset=preset or "compact",
        settings=_settings({"slices": slices, "epochs": epochs}, changes),
        split=split,
        runtime=salfuse.tempsal.Runtime(
            device, micro_batch, cache=cache, encoder_weights=encoder_weights
        ),
    )
    _show(f"Scores, written to {out}", table)


def _say(text: str) -> None:
    if os.environ.get("RANK", "0") == "0":  # once, however many processes torchrun started
        typer.echo(text)


def _say_losses(row: "Epoch") -> None:
    training = f"training {row.train_loss:.4f}" if row.epoch else "before the first step"
    _say(f"{row.stage} epoch {row.epoch}: {training}, validation {row.val_loss:.4f}")


def _show(title: str, table: "pd.DataFrame") -> None:
    times = dict.fromkeys(("start_ms", "end_ms"), "{:.0f}".format)
    text = table.to_string(index=False, float_format="{:.3f}".format, formatters=times)
    typer.echo(f"\n{title}\n{text}")


def _read(
    path: Path, viewing_ms: float | None, sigma_px: float | None, shipped_splits: bool = False
) -> "ImageSet":
    images = salfuse.tempsal.read_image_set(
        path, viewing_ms=viewing_ms, sigma_px=sigma_px, shipped_splits=shipped_splits
    )
    _say(str(images))
    return images


def _times(text: str | None) -> list[float] | None:
    try:
        return [float(part) for part in text.split(",")] if text else None
    except ValueError:
        raise InputError(f"--edges-ms is {text!r}. Give times such as 0,500,3000.") from None


def _settings(named: dict[str, Any], changes: list[str] | None) -> dict[str, object]:
    settings = {name: value for name, value in named.items() if value is not None}
    for change in changes or []:
        name, _, text = (part.strip() for part in change.partition("="))
        try:
            settings[name] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:  # a bare word, as shells leave quoted text
            settings[name] = None if text.lower() == "none" else text
    return settings
