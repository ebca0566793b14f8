"""Binary files, parsed in a worker process.

One wrong byte can crash SciPy's parser or hang HDF5's, which must not end the user's process.
"""

import faulthandler
import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from salfuse._utils.errors import InputError
from salfuse._utils.processes import in_processes

MAX_BYTES = 2 * 10**9
_PATIENCE_S = 60
_SLOWEST_BYTES_PER_S = 10**6


def load_in_worker(paths: Sequence[Path], load: Callable[[Path], Any], kind: str) -> list[Any]:
    """Return what `load` makes of each file; `kind` is what they should be, as "a MATLAB file"."""
    try:
        with in_processes([partial(_attempt, paths, load, kind)], 1) as results:
            loaded = next(results)
    except InputError:  # the worker died
        if len(paths) > 1:  # one at a time, to name the file
            return [load_in_worker([path], load, kind)[0] for path in paths]
        loaded = _damaged(paths[0], kind, "its reader stopped")
    if isinstance(loaded, InputError):
        raise loaded
    return loaded


def _attempt(
    paths: Sequence[Path], load: Callable[[Path], Any], kind: str
) -> list[Any] | InputError:
    loaded = []
    with Path(os.devnull).open("wb") as nowhere:
        for path in paths:
            try:
                limit_s = _PATIENCE_S + path.stat().st_size / _SLOWEST_BYTES_PER_S
                faulthandler.dump_traceback_later(limit_s, exit=True, file=nowhere)
                loaded.append(load(path))
            except FileNotFoundError:
                return InputError(f"{path} is missing. Copy or download it again.")
            except InputError as error:
                return error
            except Exception as error:  # the libraries answer damage with errors of any kind
                return _damaged(path, kind, str(error)[:80])
            finally:
                faulthandler.cancel_dump_traceback_later()
    return loaded


def _damaged(path: Path, kind: str, reason: str) -> InputError:
    return InputError(f"{path} is not {kind}, or is damaged ({reason}). Copy or download it again.")


def open_hdf5(path: Path) -> Any:
    try:
        import h5py
    except ImportError as error:
        raise InputError(
            f"{path} is an HDF5 file, which needs the package h5py ({error}). Run: pip install "
            "h5py. If there is none for your Python yet, install salfuse under Python 3.14."
        ) from None
    return h5py.File(path, "r")


def hdf5_members(group: Any) -> dict[str, Any]:
    """Return a group's groups and data sets, without any that could make us read another file."""
    import h5py

    names = [name for name in group if isinstance(group.get(name, getlink=True), h5py.HardLink)]
    return {
        name: node
        for name, node in ((name, group[name]) for name in names)
        if isinstance(node, h5py.Group) or not (node.external or node.is_virtual)
    }
