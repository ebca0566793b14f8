"""Numbering the Dask workers of one machine, so that each can take a card of its own."""

import platform
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout


def local_rank() -> int:
    """Return the lowest number that no other Dask worker of this machine has; 0 outside Dask."""
    if "distributed" not in sys.modules:
        return 0
    from distributed import get_worker

    try:
        scratch = Path(get_worker().local_directory).parent
    except ValueError:
        return 0
    return _claim(scratch)[0]


@cache
def _claim(scratch: Path) -> tuple[int, BaseFileLock]:
    """The lock lasts as long as the process, so a dead worker's successor gets its number."""
    rank = 0
    while True:
        lock = FileLock(scratch / f"salfuse-{platform.node()}-{rank}.lock", thread_local=False)
        with suppress(Timeout):
            lock.acquire(timeout=0)
            return rank, lock
        rank += 1
