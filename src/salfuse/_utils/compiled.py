"""Compiling sums that may be reordered for speed, yet give the same digits in every process.

numba optimises a called function again inside each caller, and which copy runs depends on whether
it was loaded from the cache. Reordered sums would then round differently on a first run. So only
functions that Python calls are `vectorised`, and the helpers that sum for them are `inlined`.
Neither kind may use `**`: numba compiles it once in a process, with the options of its first user.
"""

import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba import njit
from numba.extending import is_jitted

_CACHE_BYTES = 20 * 10**6
_folders: dict[str, Path] = {}
"""By module, where its kernels are kept."""


def _compiler(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return a decorator that keeps compiled code on disk, if numba has a place for it."""

    def decorate(function: Callable[..., Any]) -> Any:
        with suppress(RuntimeError):  # none of numba's folders can be written to
            cached = njit(cache=True, **options)(function)
            folder = is_jitted(cached) and cached.stats.cache_path
            if folder and shutil.disk_usage(folder).free > _CACHE_BYTES:  # a failed write is fatal
                _folders[function.__module__] = Path(folder)
                return cached
        return njit(**options)(function)

    return decorate


def awaits_compiling(module: str) -> bool:
    """Whether a module's kernels can be kept on disk, but none is yet, as after an installation."""
    return module in _folders and not any(_folders[module].glob(f"{module.split('.')[-1]}.*.nbi"))


compiled = _compiler()
unchecked = _compiler(error_model="numpy")
"""Division by zero gives infinity or NaN, as in numpy."""
vectorised = _compiler(error_model="numpy", fastmath={"reassoc", "contract", "nsz"})
inlined = njit(inline="always")
