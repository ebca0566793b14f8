"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Study = Annotated[Path, Argument(help="The study.toml file.", show_default=False)]
Out = Annotated[Path, Option(metavar="DIR", help="The folder for the results.")]
Features = Annotated[str, Option(metavar="NAMES", help="paper, extended, or names with commas.")]
CacheFolder = Annotated[Path | None, Option(metavar="DIR", help="The folder that keeps maps.")]
Jobs = Annotated[int | None, Option(metavar="N", help="Processes to use. [default: one a core]")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler.")]
Anonymous = Annotated[
    bool, Option("--anonymous", help="Write no video frames and no observer names.")
]
