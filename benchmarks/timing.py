"""What the benchmarks share: timing a command, and the cost of bare decoding."""

import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import av

SALFUSE = (sys.executable, "-m", "salfuse")


class Cost(NamedTuple):
    seconds: float
    peak_gb: float
    """The resident memory of the largest process."""
    cores: float
    """Processor time over wall time."""


# A child's peak memory starts from its parent's, so a small process stands in between.
_WATCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - started, usage.ru_maxrss, usage.ru_utime + usage.ru_stime)
"""


def measure(*command: object) -> Cost:
    """Run a command to its end. Needs POSIX, for the resource figures."""
    watched = [sys.executable, "-c", _WATCHER, *map(str, command)]
    done = subprocess.run(watched, capture_output=True, encoding="utf-8")
    if done.returncode:
        sys.exit(done.stderr)
    seconds, peak, processor_s = map(float, done.stdout.split())
    unit = 1 if sys.platform == "darwin" else 1024
    return Cost(seconds, peak * unit / 1e9, processor_s / seconds)


def best_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def _decode_all(path: Path) -> None:
    with av.open(str(path)) as container:
        container.streams.video[0].codec_context.thread_count = 1
        deque(container.decode(video=0), maxlen=0)


def decode_floor_s(videos: Iterable[Path]) -> float:
    """Return the seconds that all cores need just to decode these videos, largest first."""
    queue = sorted(set(videos), key=lambda path: path.stat().st_size, reverse=True)
    with get_context("fork").Pool() as pool:
        return best_seconds(lambda: pool.map(_decode_all, queue, chunksize=1), repeats=1)


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*names: str) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))
