"""Running tasks in parallel, here or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, Generic, TypeVar

import cv2
from joblib import Parallel, cpu_count, delayed, parallel_config
from threadpoolctl import threadpool_limits

from features.errors import MediaError
from salfuse.errors import InputError, as_input_error
from salfuse.progress import progress_bar

Result = TypeVar("Result")
_SCHEDULER_TIMEOUT_S = 15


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
                'A scheduler needs Dask. In the salfuse folder: pip install ".[cluster]"'
            )

    def run(self, label: str, tasks: Sequence[Task[Result]]) -> list[Result]:
        """Return the tasks' results in order.

        Bad input in one task does not stop the others, whose cached work is then kept; afterwards
        one error names every task that failed.
        """
        order = sorted(range(len(tasks)), key=lambda index: -tasks[index].cost)
        results: dict[int, Any] = {}
        total = sum(task.cost for task in tasks)
        with self._backend(len(tasks)), progress_bar(label, total) as advance:
            calls = (delayed(_attempt)(index, tasks[index].work) for index in order)
            for index, result in Parallel(return_as="generator_unordered", batch_size=1)(calls):
                results[index] = result
                advance(tasks[index].cost)
        ordered = [results[index] for index in range(len(tasks))]
        pairs = zip(tasks, ordered, strict=True)
        faults = {t.about: f"{t.about}: {r}" for t, r in pairs if isinstance(r, InputError)}
        if faults:
            raise InputError("\n".join(faults.values()))
        return ordered

    @contextmanager
    def _backend(self, tasks: int) -> Iterator[None]:
        if self.scheduler is None:
            jobs = 1 if tasks < 2 else self.jobs or cpu_count(only_physical_cores=False)
            with parallel_config("loky", n_jobs=jobs, inner_max_num_threads=1, max_nbytes=None):
                yield
            return
        from distributed import Client

        with as_input_error(OSError, ValueError, where=f"No Dask scheduler at {self.scheduler}"):
            client = Client(self.scheduler, timeout=_SCHEDULER_TIMEOUT_S)
        with client, parallel_config("dask", n_jobs=-1):
            yield


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep libraries to one thread, so that sums round alike for any number of workers."""
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        cv2.setNumThreads(threads)


def _attempt(index: int, work: Callable[[], Result]) -> tuple[int, Result | InputError]:
    try:
        with one_thread():
            return index, work()
    except (InputError, MediaError) as error:
        return index, InputError(str(error))
