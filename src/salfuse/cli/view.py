"""The commands that write the viewer, and serve its editor."""

from pathlib import Path
from typing import Annotated

from typer import Option, echo

from salfuse.cli.options import Anonymous, CacheFolder, Device, Jobs, Out, Study
from salfuse.cli.start import started

_SHOW = "gaze, areas, and one of heat, difference, prediction or a map; with commas."
Clips = Annotated[
    list[str] | None, Option(metavar="NAME", help="Only this clip; repeat it for more.")
]


def view(
    study: Study,
    out: Out = Path("results"),
    by: Annotated[str | None, Option(metavar="COLUMN", help="Colour gaze by these groups.")] = None,
    show: Annotated[str, Option(metavar="LAYERS", help=_SHOW)] = "gaze,areas",
    clip: Clips = None,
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
    """Write a page that plays the clips with gaze, maps and results."""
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


def draw(
    study: Study,
    clip: Clips = None,
    features: Annotated[
        str | None, Option(metavar="NAMES", help="Maps to include, or none. [default: face]")
    ] = None,
    port: Annotated[
        int, Option(metavar="N", show_default=False, help="The port. [default: a free one]")
    ] = 0,
    browser: Annotated[bool, Option(help="Open the link in your browser.")] = True,
    cache: CacheFolder = None,
    device: Device = "auto",
    jobs: Jobs = None,
) -> None:
    """Draw, follow and correct areas in your browser, and save them into the study."""
    with started("draw", "viewer.page", jobs)(
        study,
        clips=clip or (),
        features=features,
        port=port,
        browser=browser,
        cache=cache,
        device=device,
        jobs=jobs,
    ) as editor:
        echo(f"Open {editor.link}\nWhen you have saved your areas, stop this with Ctrl-C.")
        editor.wait()
