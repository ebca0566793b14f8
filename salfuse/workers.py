"""Running tasks in parallel, here or on a Dask cluster."""

import gc
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from importlib.util import find_spec
from threading import Thread
from typing import Any, Generic, TypeVar

import cv2
from joblib import Parallel, cpu_count, delayed, parallel_config
from joblib.externals.loky import process_executor
from threadpoolctl import ThreadpoolController

from features.errors import MediaError
from salfuse.errors import InputError, as_input_error
from salfuse.progress import progress_bar

Result = TypeVar("Result")
_SCHEDULER_TIMEOUT_S = 15
_WARMED = 2
_LEAK_BYTES = 4 * 10**9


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

    def warm_up(self, module: str) -> None:
        """Have local workers start and import `module` now, while this process does other work."""

        def start() -> None:
            with self._backend(_WARMED):
                Parallel()(delayed(_load)(module) for _ in range(_WARMED))

        if self.scheduler is None and (self.jobs or cpu_count()) > 1:
            Thread(target=start).start()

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
        with self._backend(len(tasks)), progress_bar(label, total) as advance:
            calls = (delayed(_attempt)(index, tasks[index].work) for index in order)
            arriving = Parallel(return_as="generator_unordered", batch_size=1)(calls)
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

    @contextmanager
    def _backend(self, tasks: int) -> Iterator[None]:
        if self.scheduler is None:
            jobs = 1 if tasks < 2 else self.jobs or cpu_count()
            with parallel_config("loky", n_jobs=jobs, inner_max_num_threads=1, max_nbytes=None):
                yield
            return
        from distributed import Client

        with as_input_error(OSError, ValueError, where=f"No Dask scheduler at {self.scheduler}"):
            client = Client(self.scheduler, timeout=_SCHEDULER_TIMEOUT_S)
        with client, parallel_config("dask", n_jobs=-1):
            yield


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


def _load(module: str) -> None:
    import_module(module)
    gc.freeze()  # or the collector would go through every library again after each task


def _attempt(index: int, work: Callable[[], Result]) -> tuple[int, Result | InputError]:
    # joblib takes growth by 300 MB for a leak, and would restart a worker for loading torch.
    process_executor._MAX_MEMORY_LEAK_SIZE = _LEAK_BYTES
    try:
        with one_thread():
            return index, work()
    except (InputError, MediaError) as error:
        return index, InputError(str(error))
