"""`salfuse run` and `salfuse cache`."""

from typing import Annotated

import typer

import salfuse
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


def run(
    context: typer.Context,
    study: Study,
    out: Out,
    features: Features = "paper",
    save_maps: Annotated[
        bool, typer.Option("--save-maps", help="Also write each scheme's held-out maps.")
    ] = False,
    anonymous: Anonymous = False,
    cache: CacheFolder = None,
    device: Device = "auto",
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Learn weight curves from gaze, score them, and write a report."""
    results = started("run", "analysis.weights.held_out_scores", jobs, scheduler)(**context.params)
    overall = results.scores[results.scores["period"] == "all"]
    means = overall.groupby("scheme", sort=False)[["nss", "kld", "ig"]].mean()
    typer.echo(means.rename_axis(None).to_string(float_format="%.2f"))
    typer.echo(f"Overview: {out / 'index.html'}")
    typer.echo(f"Report: {out / 'report.html'}")


def cache(
    clear: Annotated[bool, typer.Option("--clear", help="Remove all cached maps.")] = False,
    cache: CacheFolder = None,
) -> None:
    """Show the size of the map cache, or clear it."""
    store = salfuse.Cache(cache)
    if clear:
        store.clear()
    typer.echo(f"{store.folder}: {store.size_gb:.3f} GB of {store.limit_gb:g} GB")
