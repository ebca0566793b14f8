"""`salfuse compare`, `salfuse measure` and `salfuse power`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from salfuse.cli.options import (
    Anonymous,
    CacheFolder,
    Device,
    Features,
    Jobs,
    Out,
    Scheduler,
    Study,
)
from salfuse.cli.start import started

_WORK = "analysis.observers.chunk_sums"
_BY = 'A column of the observers, gaze or events, category, or a formula: "group * age + site".'
_MEASURES = "weight, dwell, synchrony, preference, latency, switching, visits, visit_ms"
_WINDOW = "The start and the end of the period that is tested as a whole. [default: all]"
_GROUPS = "The first column's values to compare, with commas. [default: all]"
_REFERENCE = "Whom synchrony is measured against. [default: everyone else]"
Measure = Annotated[str, Option(metavar="NAME", help=f"One of {_MEASURES}.")]
Window = Annotated[str | None, Option(metavar="A,B", help=_WINDOW)]
Groups = Annotated[str | None, Option(metavar="NAMES", help=_GROUPS)]
Category = Annotated[str | None, Option(metavar="NAME", help="Use only this category's clips.")]
Reference = Annotated[str | None, Option(metavar="COLUMN=VALUE", help=_REFERENCE)]


def compare(
    context: typer.Context,
    study: Study,
    by: Annotated[str, Option(metavar="FORMULA", help=_BY)],
    out: Out,
    measure: Measure = "weight",
    groups: Groups = None,
    strata: Annotated[
        str | None, Option(metavar="COLUMN", help="Permute only within this column's values.")
    ] = None,
    category: Category = None,
    window_ms: Window = None,
    reference: Reference = None,
    permutations: Annotated[int, Option(metavar="N", help="For the tests.")] = 1000,
    features: Features = "paper",
    anonymous: Anonymous = False,
    cache: CacheFolder = None,
    device: Device = "auto",
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Test whether, and when, looking differs between groups or with age."""
    found = started("compare", _WORK, jobs, scheduler)(**context.params)
    typer.echo(
        "\n".join(
            [*found.findings, f"Report: {out / 'comparisons' / found.name / 'comparison.html'}"]
        )
    )


def measure(
    context: typer.Context,
    study: Study,
    out: Out,
    measures: Annotated[
        str | None, Option(metavar="NAMES", help=f"Some of {_MEASURES}. [default: all]")
    ] = None,
    reference: Reference = None,
    features: Features = "paper",
    anonymous: Anonymous = False,
    keep: Annotated[
        str, Option(metavar="COLUMNS", help="With --anonymous, the columns to write besides group.")
    ] = "",
    cache: CacheFolder = None,
    device: Device = "auto",
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Write each observer's weights, dwell, latencies and more, with their reliability."""
    found = started("measure", _WORK, jobs, scheduler)(**context.params | {"keep": keep or ()})
    typer.echo("\n".join([*found.findings, f"Report: {out / 'measures.html'}"]))


def power(
    context: typer.Context,
    study: Study,
    by: Annotated[
        str | None, Option(metavar="FORMULA", help="As for compare. [default: two equal groups]")
    ] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="The folder for power.csv.")] = None,
    measure: Measure = "weight",
    difference: Annotated[
        float | None, Option(metavar="SIZE", help="Also give the observers that this needs.")
    ] = None,
    duration_ms: Annotated[float, Option(metavar="MS", help="Of a brief difference.")] = 1000,
    power: Annotated[float, Option(metavar="SHARE", help="How often it must be found.")] = 0.8,
    groups: Groups = None,
    category: Category = None,
    window_ms: Window = None,
    features: Features = "paper",
    cache: CacheFolder = None,
    device: Device = "auto",
    jobs: Jobs = None,
) -> None:
    """Say how small a difference would be found, and how many observers one needs."""
    found = started("power", _WORK, jobs)(**context.params)
    typer.echo("\n".join(found.findings))
