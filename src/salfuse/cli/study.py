"""The commands that set a study up."""

from pathlib import Path
from typing import Annotated

import typer

import salfuse
from salfuse.cli.options import Anonymous, CacheFolder, Jobs, Out, Study
from salfuse.cli.start import started


def init(
    folder: Annotated[Path, typer.Argument(help="The folder with the videos and gaze files.")],
) -> None:
    """Write a commented study.toml and clips.csv for the files in a folder."""
    study = salfuse.init_study(folder)
    typer.echo(f'Wrote {study}. Fill in its [display] part, then run: salfuse check "{study}"')


def check(
    study: Study,
    out: Out = Path("salfuse-check"),
    overlay: Annotated[
        list[str] | None,
        typer.Option(metavar="CLIP", help="Make a video of this clip, or of all. [default: three]"),
    ] = None,
    anonymous: Anonymous = False,
    cache: CacheFolder = None,
    jobs: Jobs = None,
) -> None:
    """Report data quality, flag likely misalignment, and draw the gaze on the videos."""
    found = started("check_study", "viz.gaze", jobs)(
        study, out, overlays=overlay or (), anonymous=anonymous, cache=cache, jobs=jobs
    )
    typer.echo(f"{found.summary()}\nSee {out / 'check.html'}")
