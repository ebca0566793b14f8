"""Running tasks in parallel, here or on a Dask cluster."""

import operator
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import lru_cache, partial
from importlib.util import find_spec
from typing import Any, Generic, TypeVar

import cv2
from joblib import Parallel, cpu_count, delayed, parallel_config
from threadpoolctl import ThreadpoolController

from salfuse._utils.errors import (
    RESUME,
    DeviceError,
    DiskError,
    InputError,
    as_input_error,
    needing_opencv,
)
from salfuse._utils.processes import Call, in_processes, start_early
from salfuse._utils.progress import progress_bar

Result = TypeVar("Result")
_SCHEDULER_TIMEOUT_S = 15
_WARMED = 4


@dataclass(frozen=True, eq=False)
class Task(Generic[Result]):
    about: str
    """What to name if it fails."""
    work: Callable[[], Result]
    cost: int = 1


@dataclass(frozen=True)
class Workers:
    jobs: int | None = None
    """None uses every core."""
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise InputError(f"jobs cannot be {self.jobs}. Give 1 or more, or leave it out.")
        if self.scheduler and not find_spec("distributed"):
            raise InputError(
                'A scheduler needs Dask. In the salfuse folder: pip install -e ".[cluster]"'
            )

    def warm_up(self, module: str) -> None:
        """Have local workers start and import `module` now, while this process does other work."""
        if self.scheduler is None and (jobs := self.jobs or cpu_count()) > 1:
            start_early(min(jobs, _WARMED), module)

    @needing_opencv()
    def run(
        self, label: str, tasks: Sequence[Task[Result]], meanwhile: Callable[[], object] = tuple
    ) -> list[Result]:
        """Return the tasks' results in order. This process calls `meanwhile` as they start.

        Bad input in one task does not stop the others, whose cached work is then kept; afterwards
        one error names every task that failed.
        """
        order = sorted(range(len(tasks)), key=lambda index: -tasks[index].cost)
        results: dict[int, Any] = {}
        total = sum(task.cost for task in tasks)
        calls = [partial(_attempt, index, tasks[index].work) for index in order]
        with progress_bar(label, total) as advance, self._started(calls) as arriving:
            meanwhile()
            for index, result in arriving:
                results[index] = result
                advance(tasks[index].cost)
        ordered = [results[index] for index in range(len(tasks))]
        pairs = zip(tasks, ordered, strict=True)
        faults = {t.about: f"{t.about}: {r}" for t, r in pairs if isinstance(r, InputError)}
        if faults:
            raise InputError("\n".join(faults.values()))
        return ordered

    def _started(self, calls: Sequence[Call]) -> AbstractContextManager[Iterator[Any]]:
        """Start the calls, and give their results as they arrive."""
        if self.scheduler:
            return _on_cluster(calls, self.scheduler)
        jobs = min(self.jobs or cpu_count(), len(calls))
        return in_processes(calls, jobs) if jobs > 1 else nullcontext(call() for call in calls)


@contextmanager
def _on_cluster(calls: Sequence[Call], scheduler: str) -> Iterator[Iterator[Any]]:
    from distributed import Client, KilledWorker

    with as_input_error(OSError, ValueError, where=f"No Dask scheduler at {scheduler}"):
        client = Client(scheduler, timeout=_SCHEDULER_TIMEOUT_S)
    try:
        with client, parallel_config("dask", n_jobs=-1):
            parallel = Parallel(return_as="generator_unordered", batch_size=1)
            yield parallel(delayed(operator.call)(call) for call in calls)
    except KilledWorker as error:
        raise InputError(
            f"Dask's workers died on the same task again and again. Give them more memory. {RESUME}"
        ) from error


@lru_cache(maxsize=1)
def _thread_pools(modules: int) -> ThreadpoolController:
    """Finding the pools is slow, and new ones only come with new modules."""
    return ThreadpoolController()


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep libraries to one thread, so that sums round alike for any number of workers."""
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with _thread_pools(len(sys.modules)).limit(limits=1):
            yield
    finally:
        cv2.setNumThreads(threads)


def _attempt(index: int, work: Callable[[], Result]) -> tuple[int, Result | InputError]:
    try:
        with one_thread():
            return index, work()
    except (DiskError, DeviceError):  # every other task would meet it too
        raise
    except InputError as error:
        return index, InputError(str(error))
