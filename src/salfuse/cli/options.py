"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand

from salfuse._utils.errors import InputError

Study = Annotated[Path, Argument(help="The study.toml file.", show_default=False)]
Out = Annotated[Path, Option(metavar="DIR", help="The folder for the results.")]
Features = Annotated[
    str, Option(metavar="NAMES", help="paper, social, conversation, light, extended, or a list.")
]
CacheFolder = Annotated[Path | None, Option(metavar="DIR", help="The folder that keeps maps.")]
Device = Annotated[str, Option(metavar="NAME", help="For networks: auto, cpu, cuda[:N], mps.")]
Jobs = Annotated[int | None, Option(metavar="N", help="Processes to use. [default: one a core]")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler.")]
Anonymous = Annotated[
    bool, Option("--anonymous", help="Write no video frames and no observer names.")
]


class Command(TyperCommand):
    """Refuses an option that is given twice, of which only the last would count."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given = self.make_parser(ctx).parse_args(list(args))[2]
        for option in given:
            if given.count(option) > 1 and not option.multiple:
                raise InputError(f"{option.opts[0]} is given more than once. Give it once.")
        return super().parse_args(ctx, args)
