"""Worker processes on this computer, which never outlive the process that started them.

The standard library's pool would run a script without a main guard again in each worker, and cannot
send a notebook's functions. joblib's restarts a worker that grows, as by loading torch. Both leave
workers behind after a kill. Here a worker reads calls from a pipe, and ends when that pipe does.
"""

import atexit
import gc
import os
import pickle
import signal
import subprocess
import sys
import traceback
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Lock, Thread, Timer
from typing import IO, Any

import cloudpickle

from salfuse._utils.errors import RESUME, InputError

Call = Callable[[], Any]
Answer = tuple[bytes | None, bytes | None, str]
"""The result or else the error, each pickled, and the error's traceback."""
_IDLE_S = 300
_WAKE_S = 0.1
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
# Or glibc hands freed arrays back to the system, and every batch pays for new pages.
_KEEP_PAGES = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**26)}
# Ctrl-C reaches every process of a terminal; what follows is for the parent to decide.
_PROGRAM = (
    "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN);"
    "from salfuse._utils.processes import serve; serve()"
)


class _Worker:
    def __init__(self) -> None:
        search_path = os.pathsep.join(map(str, sys.path))
        self.process: subprocess.Popen = subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=_KEEP_PAGES | os.environ | _ONE_THREAD | {"PYTHONPATH": search_path},
        )

    def call(self, call: Call) -> Any:
        request = (Path.cwd(), sys.path, cloudpickle.dumps(call))
        process: Any = self.process
        try:
            _send(request, process.stdin)
            while isinstance(reply := pickle.load(process.stdout), bytes):
                _send(_answer(partial(in_main_process, pickle.loads(reply))), process.stdin)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise InputError(_death(process.wait())) from None
        return _result(reply)

    def load(self, module: str) -> None:
        with suppress(OSError):  # a dead worker is replaced when it is next taken
            _send(module, self.process.stdin)  # type: ignore[arg-type]

    def end(self) -> None:
        with suppress(OSError), self.process:  # leaving it closes the pipes
            self.process.kill()
        self.process.wait()


def _death(code: int) -> str:
    cause = signal.strsignal(-code) if code < 0 else f"exit code {code}"
    return (
        f"A worker process was killed or crashed ({cause}). The usual cause is a lack of memory, "
        f"and then fewer --jobs help. {RESUME}"
    )


class _Idle:
    """Workers between tasks. They are kept for a while, because starting one takes a second."""

    def __init__(self) -> None:
        self._workers: list[_Worker] = []
        self._lock, self._timer = Lock(), Timer(_IDLE_S, self.end)

    def take(self) -> _Worker:
        with self._lock:
            while self._workers:
                if (worker := self._workers.pop()).process.poll() is None:
                    return worker
                worker.end()
        return _Worker()

    def keep(self, workers: Sequence[_Worker]) -> None:
        with self._lock:
            self._workers += workers
            self._timer.cancel()
            self._timer = Timer(_IDLE_S, self.end)
            self._timer.daemon = True
            self._timer.start()

    def end(self) -> None:
        with self._lock:
            while self._workers:
                self._workers.pop().end()


_idle: dict[int, _Idle] = defaultdict(_Idle)
"""By process id: a fork must not share its parent's workers."""
atexit.register(lambda: _idle[os.getpid()].end())


def start_early(count: int, module: str) -> None:
    """Have workers import `module` for later calls, and start them if need be. Does not wait."""
    idle = _idle[os.getpid()]
    workers = [idle.take() for _ in range(count)]
    for worker in workers:
        worker.load(module)
    idle.keep(workers)


@contextmanager
def in_processes(calls: Sequence[Call], count: int) -> Iterator[Iterator[Any]]:
    """Start the calls in `count` workers, and give their results as they arrive.

    An error, in a call or in the block, ends these workers at once.
    """
    idle, threads = _idle[os.getpid()], ThreadPoolExecutor(count)
    workers, free = [idle.take() for _ in range(count)], SimpleQueue[_Worker]()
    for worker in workers:
        free.put(worker)

    def delegate(call: Call) -> Any:
        worker = free.get()
        try:
            return worker.call(call)
        finally:
            free.put(worker)

    try:
        finished = SimpleQueue[Future[Any]]()
        for call in calls:
            threads.submit(delegate, call).add_done_callback(finished.put)
        yield (_next_finished(finished).result() for _ in calls)
        threads.shutdown()
    except BaseException:
        threads.shutdown(wait=False, cancel_futures=True)
        for worker in workers:
            worker.process.kill()
        threads.shutdown()
        for worker in workers:
            worker.end()
        raise
    idle.keep(workers)


def _next_finished(finished: SimpleQueue[Future[Any]]) -> Future[Any]:
    """Wait in short steps: on Windows, Ctrl-C takes effect only when a wait has ended."""
    while True:
        with suppress(Empty):
            return finished.get(timeout=_WAKE_S)


_main_process = Lock()
_asking: list[Callable[[bytes], Answer]] = []
"""In a worker, its way to the process that started it."""


def in_main_process(call: Call) -> Any:
    """Make a call in the process that started this worker, or here if there is none; one at a time.

    It is for what only one process should hold, such as a network on a graphics card.
    """
    if _asking:
        return _result(_asking[0](cloudpickle.dumps(call)))
    with _main_process:
        return call()


def serve() -> None:
    """Be a worker. The pipes move off the standard streams, which a call may use."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    waiting = SimpleQueue[Any]()

    def listen() -> None:
        try:
            while True:
                waiting.put(pickle.load(requests))
        finally:  # the parent is gone
            os._exit(1)

    def ask(call: bytes) -> Answer:
        _send(call, replies)
        return waiting.get()

    _asking.append(ask)
    Thread(target=listen, daemon=True).start()
    with suppress(BrokenPipeError):
        while True:
            if isinstance(request := waiting.get(), str):
                with suppress(Exception), loading():  # a call that needs it will say what failed
                    import_module(request)
            else:
                _send(_answer(partial(_make_call, *request)), replies)


@contextmanager
def loading() -> Iterator[None]:
    """For imports in salfuse's own processes: searching them for garbage would add a fifth."""
    modules = len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > modules:
            gc.freeze()
        gc.enable()


def _make_call(folder: Path, search_path: list[str], call: bytes) -> Any:
    os.chdir(folder)
    sys.path[:] = search_path
    return pickle.loads(call)()


def _answer(call: Call) -> Answer:
    try:
        return cloudpickle.dumps(call()), None, ""
    except Exception as error:
        pickled = b""
        with suppress(Exception):  # it may hold anything
            pickled = cloudpickle.dumps(error)
        return None, pickled, traceback.format_exc()


def _result(answer: Answer) -> Any:
    result, error, trace = answer
    if result is not None:
        return pickle.loads(result)
    try:
        raised = pickle.loads(error or b"")
    except Exception:  # not every error can be built again from its arguments
        raised = RuntimeError(trace.splitlines()[-1])
    raise raised from RuntimeError(f"In another process:\n{trace}")


def _send(message: object, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe)
    pipe.flush()
