"""The command that writes the viewer."""

from pathlib import Path
from typing import Annotated

from typer import Option, echo

from salfuse.cli.options import Anonymous, CacheFolder, Device, Jobs, Out, Study
from salfuse.cli.start import started

_SHOW = "gaze, areas, and one of heat, difference, prediction or a map; with commas."


def view(
    study: Study,
    out: Out = Path("results"),
    by: Annotated[str | None, Option(metavar="COLUMN", help="Colour gaze by these groups.")] = None,
    show: Annotated[str, Option(metavar="LAYERS", help=_SHOW)] = "gaze,areas",
    clip: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only this clip; repeat it for more.")
    ] = None,
    movie: Annotated[bool, Option("--movie", help="Also write the overlay as videos.")] = False,
    features: Annotated[
        str | None,
        Option(metavar="NAMES", help="Maps to include, or none. [default: the results']"),
    ] = None,
    anonymous: Anonymous = False,
    cache: CacheFolder = None,
    device: Device = "auto",
    jobs: Jobs = None,
) -> None:
    """Write a page that plays the clips with gaze, maps and results, and lets you draw areas."""
    page = started("view", "viewer.page", jobs)(
        study,
        out,
        by=by,
        show=show,
        clips=clip or (),
        movie=movie,
        features=features,
        anonymous=anonymous,
        cache=cache,
        device=device,
        jobs=jobs,
    )
    echo(f"Open {page}")
