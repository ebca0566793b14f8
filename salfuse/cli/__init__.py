"""The command line: a thin layer over the Python API, which each command imports when it runs."""

import sys

import typer

from salfuse.errors import InputError

app = typer.Typer(
    help="What draws the eye in a video, when, and for whom.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def main() -> None:
    try:
        app()
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
