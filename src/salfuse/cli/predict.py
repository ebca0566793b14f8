"""`salfuse predict`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from salfuse._utils.errors import InputError, as_input_error
from salfuse.cli.options import CacheFolder, Device, Jobs, Out, Scheduler
from salfuse.cli.start import started


def predict(
    videos: Annotated[list[Path], Argument(metavar="VIDEO...", show_default=False)],
    out: Out,
    model: Annotated[
        str | None,
        Option(metavar="FILE", help="A model.json, or shipped weights: extended, light."),
    ] = None,
    category: Annotated[str | None, Option(metavar="NAME", help="One of the model's.")] = None,
    method: Annotated[str, Option(metavar="NAME", help="em or lasso.")] = "em",
    overlay: Annotated[bool, Option("--overlay", help="Also write a heat-map video.")] = False,
    cuts_ms: Annotated[
        str | None, Option(metavar="TIMES", help='Shot changes, as "1200 3400", or none.')
    ] = None,
    own_maps: Annotated[
        list[str] | None, Option("--map", metavar="NAME=PATH", help="A map of the model's own.")
    ] = None,
    face_model: Annotated[Path | None, Option(metavar="FILE", help="A YuNet file.")] = None,
    cache: CacheFolder = None,
    device: Device = "auto",
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Predict where people will look in videos."""
    if any("=" not in pair for pair in own_maps or ()):
        raise InputError("Give each --map as NAME=PATH.")
    with as_input_error(ValueError, where="--cuts-ms takes milliseconds between spaces, or none"):
        cuts = None if cuts_ms is None else [float(t) for t in cuts_ms.split() if t != "none"]
    written = started("predict", "analysis.prediction.predictor", jobs, scheduler)(
        videos,
        out,
        model=model,
        category=category,
        method=method,
        overlay=overlay,
        cuts_ms=cuts,
        maps=dict(pair.split("=", 1) for pair in own_maps or ()),
        face_model=face_model,
        cache=cache,
        device=device,
        jobs=jobs,
        scheduler=scheduler,
    )
    typer.echo("\n".join(map(str, written)))
