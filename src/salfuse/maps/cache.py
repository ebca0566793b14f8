"""Maps on disk, named by everything that they depend on."""

import hashlib
import os
import re
import time
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import platformdirs

from salfuse._utils.arguments import checked
from salfuse._utils.errors import InputError, as_input_error, writing_to
from salfuse._utils.files import atomic_file
from salfuse.features.extractor import Maps
from salfuse.features.outlines import Outlines

DEFAULT_LIMIT_GB = 20.0
_LEVELS = np.iinfo(np.uint16).max
_OURS = re.compile(r"maps-[0-9a-f]{40}\.npz|\.partial-[0-9a-f]{32}\.npz")
_OUTLINES = [f"outline {field}" for field in Outlines._fields]
_ABANDONED_S = 3600
_ELSEWHERE = "keep the cache elsewhere, with --cache DIR or the variable SALFUSE_CACHE"


class Cache:
    """A folder of maps that any number of runs may share. Other files in it are left alone.

    Parameters
    ----------
    folder : path, optional
        Made if it is missing. The default is the variable `SALFUSE_CACHE` or, without that, the
        system's folder for caches.

    Attributes
    ----------
    folder : Path
    size_gb : float
        What the maps take up now.
    limit_gb : float
        What `trim` leaves: the variable `SALFUSE_CACHE_GB`, or 20.

    Examples
    --------
    >>> cache = Cache("my-cache")
    >>> cache.clear()
    >>> cache.size_gb
    0.0
    """

    @checked
    def __init__(self, folder: str | Path | None = None) -> None:
        default = os.environ.get("SALFUSE_CACHE") or platformdirs.user_cache_dir("salfuse")
        self.folder = Path(folder or default).absolute()
        with writing_to(self.folder, _ELSEWHERE):
            if self.folder.is_file():
                raise InputError(f"{self.folder} is a file; choose a folder for the cache.")
            self.folder.mkdir(parents=True, exist_ok=True)
        with as_input_error(ValueError, where="SALFUSE_CACHE_GB must be a number"):
            self.limit_gb = float(os.environ.get("SALFUSE_CACHE_GB") or DEFAULT_LIMIT_GB)

    def holds(self, key: str) -> bool:
        with writing_to(self.folder, _ELSEWHERE):
            return self._path(key).is_file()

    def load_arrays(self, key: str) -> dict[str, np.ndarray] | None:
        """Return the stored arrays, or None if they are missing or fail their checksum."""
        path = self._path(key)
        try:
            with path.open("rb") as stream, np.load(stream, allow_pickle=False) as stored:
                arrays = dict(stored)
        except (OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile):
            return None
        with suppress(OSError):  # it may belong to someone else
            os.utime(path)
        return arrays

    def store_arrays(self, key: str, arrays: Mapping[str, np.ndarray]) -> None:
        with atomic_file(self._path(key), _ELSEWHERE) as partial:
            np.savez(partial, allow_pickle=False, **arrays)

    def load(self, key: str) -> Maps | None:
        """Return the stored maps, or None as `load_arrays` does."""
        arrays = self.load_arrays(key)
        if arrays is None or not {"frames", "values"} <= arrays.keys():
            return None
        outlines = Outlines(*map(arrays.pop, _OUTLINES)) if _OUTLINES[0] in arrays else None
        return Maps(arrays.pop("frames"), arrays.pop("values"), arrays, outlines)

    def store(self, key: str, maps: Maps) -> Maps:
        """Save maps in 16 bits of their own peak; return them as `load` will."""
        peaks = maps.values.max(axis=(1, 2), keepdims=True)
        scaled = maps.values * (_LEVELS / np.where(peaks > 1e-30, peaks, np.inf))
        values = np.rint(scaled, out=scaled).astype(np.uint16)
        outlines = dict(zip(_OUTLINES, maps.outlines or (), strict=False))
        self.store_arrays(
            key, {"frames": maps.frames, "values": values, **maps.scalars, **outlines}
        )
        return replace(maps, values=values)

    @property
    def size_gb(self) -> float:
        return sum(status.st_size for _, status in self._entries()) / 1e9

    def trim(self) -> None:
        """Remove the maps that were used longest ago, down to the limit, and abandoned writes."""
        total = 0
        for path, status in sorted(self._entries(), key=lambda entry: -entry[1].st_mtime):
            if path.name.startswith("."):
                unwanted = time.time() - status.st_mtime > _ABANDONED_S
            else:
                total += status.st_size
                unwanted = total > 1e9 * self.limit_gb
            if unwanted:
                with suppress(OSError):  # another run may have it open, or have removed it
                    path.unlink()

    def clear(self) -> None:
        with writing_to(self.folder, _ELSEWHERE):
            for path, _ in self._entries():
                path.unlink(missing_ok=True)

    def _entries(self) -> list[tuple[Path, os.stat_result]]:
        entries = []
        for path in self.folder.glob("*.npz"):
            if _OURS.fullmatch(path.name):
                with suppress(FileNotFoundError):
                    entries.append((path, path.stat()))
        return entries

    def _path(self, key: str) -> Path:
        return self.folder / f"maps-{hashlib.sha256(key.encode()).hexdigest()[:40]}.npz"
