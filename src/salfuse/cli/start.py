"""Getting a command's workers and its function ready at the same time."""

from collections.abc import Callable
from typing import Any

import salfuse


def started(
    name: str, work: str, jobs: int | None, scheduler: str | None = None
) -> Callable[..., Any]:
    """Return the API's function `name`, while workers import the module `salfuse.<work>`."""
    from salfuse._utils.processes import loading  # --help does without these

    with loading():
        from salfuse._utils.workers import Workers

        Workers(jobs, scheduler).warm_up(f"salfuse.{work}")
        return getattr(salfuse, name)
