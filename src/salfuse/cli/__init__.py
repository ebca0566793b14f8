"""The command line: a thin layer over the Python API, which each command imports when it runs."""

import gc
import io
import logging
import signal
import sys

import typer

from salfuse._utils.errors import RESUME, InputError, needing_opencv
from salfuse.cli import compare, demo, follow, predict, run, study, tempsal, view
from salfuse.cli.options import Command

app = typer.Typer(
    help="What draws the eye in a video, when, and for whom.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    demo.demo,
    study.init,
    study.check,
    run.run,
    compare.measure,
    compare.compare,
    compare.power,
    view.view,
    view.draw,
    follow.follow,
    predict.predict,
    run.cache,
):
    app.command(cls=Command)(command)
app.add_typer(tempsal.app, name="tempsal")


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Windows would write files and pipes in its code page, which has no minus sign.
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    logger = logging.getLogger("salfuse")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    received: list[signal.Signals] = []

    def stop(number: int, _frame: object) -> None:
        """Unwind, which ends the workers and removes half-written results."""
        received.append(signal.Signals(number))
        signal.signal(number, signal.SIG_DFL)  # a second one does not wait for that
        raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, stop)
    try:
        with needing_opencv():
            app()
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
    finally:
        gc.freeze()  # collecting the libraries one last time would take a third of a second
        if received:
            _report_stop(received[0])


def _report_stop(number: signal.Signals) -> None:
    cause = "Ctrl-C" if number == signal.SIGINT else f"{number.name}, as from kill or a time limit"
    own = {
        "tempsal": "A training continues with --resume.",
        "draw": "The link no longer works.",
        "follow": "Nothing was written.",
    }
    advice = own.get("".join(sys.argv[1:2]), RESUME)
    typer.echo(f"Stopped by {cause}. {advice}", err=True)
    sys.exit(128 + number)
