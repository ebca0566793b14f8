"""The commands that set a study up."""

from pathlib import Path
from typing import Annotated

import typer


def init(
    folder: Annotated[Path, typer.Argument(help="The folder with the videos and gaze files.")],
) -> None:
    """Write a commented study.toml and clips.csv for the files in a folder."""
    from salfuse.init import init_study

    study = init_study(folder)
    typer.echo(f'Wrote {study}. Fill in its [display] part, then run: salfuse check "{study}"')
