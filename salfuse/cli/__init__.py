"""The command line: a thin layer over the Python API, which each command imports when it runs."""

import gc
import logging
import sys

import typer

from salfuse.cli import compare, demo, inputs, main_job, predict, tempsal
from salfuse.errors import InputError

app = typer.Typer(
    help="What draws the eye in a video, when, and for whom.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    demo.demo,
    inputs.init,
    inputs.check,
    main_job.run,
    compare.compare,
    predict.predict,
    main_job.cache,
):
    app.command()(command)
app.add_typer(tempsal.app, name="tempsal")


def main() -> None:
    logger = logging.getLogger("salfuse")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    try:
        app()
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
    finally:
        gc.freeze()  # collecting the libraries one last time would take a third of a second
