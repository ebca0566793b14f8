"""MATLAB files of any version, read in worker processes."""

import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from salfuse._utils.progress import progress_bar
from salfuse.io.isolated import MAX_BYTES, hdf5_members, load_in_worker, open_hdf5

Extract = Callable[[dict[str, np.ndarray]], Any]
_FILES_PER_CALL = 100
_WORKERS = 4


def load_matlab(path: Path, extract: Extract | None = None) -> Any:
    """Return a file's variables as plain dicts, lists, text and arrays of their MATLAB shape.

    Or return what `extract` makes of SciPy's own arrays. It runs in the worker, so only its result
    has to travel, and it may assume the published structure.
    """
    return _load_in_worker([path], extract)[0]


def load_many_matlab(paths: Sequence[Path], extract: Extract, label: str) -> list[Any]:
    """Load files as `load_matlab` does, in several workers and with a progress bar."""
    lots = [paths[i : i + _FILES_PER_CALL] for i in range(0, len(paths), _FILES_PER_CALL)]
    loaded: list[Any] = []
    with (
        progress_bar(label, len(paths)) as advance,
        ThreadPoolExecutor(min(_WORKERS, os.cpu_count() or 1)) as threads,
    ):
        for lot in threads.map(partial(_load_in_worker, extract=extract), lots):
            loaded += lot
            advance(len(lot))
    return loaded


def _load_in_worker(paths: Sequence[Path], extract: Extract | None) -> list[Any]:
    return load_in_worker(paths, partial(_load, extract=extract), "a MATLAB file")


def _load(path: Path, extract: Extract | None) -> Any:
    with path.open("rb") as stream:
        is_hdf5 = stream.read(10) == b"MATLAB 7.3"
    if is_hdf5 and not extract:
        with open_hdf5(path) as file:
            return _from_hdf5(file)
    from scipy.io import loadmat

    if extract:
        return extract(loadmat(path))
    return {k: _from_version_5(v) for k, v in loadmat(path).items() if not k.startswith("__")}


def _from_version_5(value: Any) -> Any:
    if not isinstance(value, np.ndarray):
        return None
    if value.dtype.names and value.size == 1:
        return {name: _from_version_5(value[name].item()) for name in value.dtype.names}
    if value.dtype.kind == "U":
        return "".join(value.ravel())
    return [*map(_from_version_5, value.ravel("F"))] if value.dtype == object else value


def _from_hdf5(node: Any) -> Any:
    if isinstance(node, Mapping):  # a group
        members = hdf5_members(node).items()
        return {name: _from_hdf5(member) for name, member in members if not name.startswith("#")}
    if node.external or node.is_virtual or node.nbytes > MAX_BYTES:  # a reference may lead to these
        return None
    if node.dtype == object:
        return [_from_hdf5(node.file[reference]) for reference in node[()].ravel()]
    if node.attrs.get("MATLAB_class") == b"char":
        return node[()].astype("<u2").tobytes().decode("utf-16-le")
    return node[()].T
