"""The command that follows things through their shots."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

import salfuse
from salfuse.cli.options import Device, Study


def follow(
    study: Study,
    seeds: Annotated[
        Path, Argument(help="A table of areas: a box or point on each thing.", show_default=False)
    ],
    out: Annotated[Path, Option(metavar="FILE", help="The table of areas to write.")],
    device: Device = "auto",
    jobs: Annotated[
        int | None, Option(metavar="N", help="Cores to use. [default: up to 8]")
    ] = None,
) -> None:
    """Follow things through their shots from one box each, and write their outlines as areas."""
    salfuse.follow(study, seeds, out, device=device, jobs=jobs)
    echo(f"Wrote {out}. List it under `areas` in the study, and look at it with salfuse view.")
