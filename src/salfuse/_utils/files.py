"""Writing files so that a failure never costs earlier results or anybody else's files."""

import errno
import hashlib
import json
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from filelock import FileLock, Timeout

from salfuse._utils.errors import ANOTHER_FOLDER, FULL, InputError, writing_to

_RECORDS = ".salfuse"
_CLASHES_SHOWN = 10
_COPYING_S = 600
_WINDOWS_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def portable_name(text: str) -> str:
    """Return `text` as a file name that every system accepts; distinct texts stay distinct.

    >>> portable_name("café 011"), portable_name("a/b:c"), portable_name("NUL")
    ('café 011', 'a%2Fb%3Ac', '%4EUL')
    """
    name = re.sub(r'[<>:"/\\|?*%\x00-\x1f]', lambda match: quote(match[0], safe=""), text)
    name = re.sub(r"^\.|[. ]$", lambda match: f"%{ord(match[0]):02X}", name)
    return f"%{ord(name[0]):02X}{name[1:]}" if _WINDOWS_DEVICES.fullmatch(name) else name


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _is_open(path: Path) -> bool:
    """Tell whether a program holds a file so that it cannot be replaced, as on Windows."""
    if not path.is_file() or not os.access(path.parent, os.W_OK):
        return False
    try:
        path.rename(path)  # changes nothing, but Windows asks for the same rights as in a move
        if os.access(path, os.W_OK):  # other systems pass over that, even on a Windows disk
            path.open("r+b").close()
    except OSError as error:
        return error.errno in (errno.EACCES, errno.EBUSY)
    return False


def _refuse_open(paths: Iterable[Path]) -> None:
    held = [
        f"{path} is open in another program, such as Excel." for path in paths if _is_open(path)
    ]
    _refuse(held, "Close {}, and run the command again.")


def _refuse(reasons: Iterable[str], remedy: str) -> None:
    """Raise an error if there are `reasons`, one for each file. `remedy` has a place for "it"."""
    if not (distinct := list(dict.fromkeys(reasons))):
        return
    lines = distinct[:_CLASHES_SHOWN]
    if len(distinct) > len(lines):
        lines.append(f"Other such files: {len(distinct) - len(lines)}.")
    remedy = remedy.format("them" if len(distinct) > 1 else "it")
    raise InputError("\n".join([*lines, f"Nothing was replaced. {remedy}"]))


@contextmanager
def atomic_file(path: Path, elsewhere: str = ANOTHER_FOLDER) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block ends without an error.

    `elsewhere` is the remedy to offer if the folder is full or read-only.
    """
    as_users_know_it = Path(*takewhile(lambda part: part != _RECORDS, path.parent.parts))
    with writing_to(as_users_know_it, elsewhere):
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".partial-{uuid.uuid4().hex}{path.suffix}")
        try:
            yield partial
            try:
                partial.replace(path)
            except OSError:
                _refuse_open([path])
                raise
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def result_folder(
    out: Path,
    command: str,
    expected: Iterable[str] = (),
    *,
    inputs: Iterable[Path] = (),
    keep_earlier: bool = False,
) -> Iterator[Path]:
    """Yield an empty folder whose files move into `out` if the block ends without an error.

    Only files that this command wrote, that are unedited and that are not among `inputs` are ever
    replaced. Those that it does not write again are removed, unless `keep_earlier` is set. Names
    in `expected` are checked before the block, so that a clash or an open file costs no work.
    """
    staging = out / _RECORDS / f"{command}.partial"
    lock = FileLock(staging.with_suffix(".lock"), timeout=0)
    with writing_to(out):
        if out.exists() and not out.is_dir():
            raise InputError(f"{out} is a file; choose a folder for the results.")
        staging.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(f"Another salfuse {command} is writing to {out}.") from None
    try:
        with writing_to(out):
            manifest = _Manifest(out, command, inputs, keep_earlier)
            manifest.refuse_clashes(expected)
            shutil.rmtree(staging, ignore_errors=True)
            staging.mkdir()
        with writing_to(out, codes=FULL):  # a file that is forbidden here may be an input
            yield staging
        with writing_to(out):
            manifest.move_in(staging)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        lock.release()


class _Manifest:
    """What one command wrote to a folder: by name, the SHA-256 of each content that it may have."""

    def __init__(self, out: Path, command: str, inputs: Iterable[Path], keep_earlier: bool) -> None:
        self._out, self._command, self._keep_earlier = out, command, keep_earlier
        self._path = out / _RECORDS / f"{command}.json"
        self._inputs = {path.resolve() for path in inputs}
        try:
            stored = dict(json.loads(self._path.read_text(encoding="utf-8")))
        except (FileNotFoundError, ValueError, TypeError):
            stored = {}
        self._digests = {name: each for name, each in stored.items() if isinstance(each, list)}
        if stamps := {name: each for name, each in stored.items() if isinstance(each, str)}:
            self._digests |= self._from_stamps(stamps)

    def refuse_clashes(self, names: Iterable[str]) -> None:
        """Refuse unless `names` can be written, and the outdated results removed."""
        wanted = dict.fromkeys(names)
        going = (name for name in self._digests if name in wanted or not self._keep_earlier)
        paths = (self._out / name for name in going)
        _refuse_open(path for path in paths if self._is_removable(path))
        clashes = filter(None, map(self._clash, wanted))
        _refuse(clashes, "Move or rename {}, or choose another folder for the results.")

    def move_in(self, staging: Path) -> None:
        files = (path for path in sorted(staging.rglob("*")) if path.is_file())
        written = {path.relative_to(staging).as_posix(): [file_digest(path)] for path in files}
        self.refuse_clashes(written)
        # Everything that can fail for lack of space happens before the first file moves.
        for name in written:
            (self._out / name).parent.mkdir(parents=True, exist_ok=True)
        # A kill between two moves leaves old and new files, and both must count as unedited.
        either = {name: new + self._digests.get(name, []) for name, new in written.items()}
        self._save(self._digests | either)
        for name in written:
            (staging / name).replace(self._out / name)
        kept = {name: each for name, each in self._digests.items() if name not in written}
        if not self._keep_earlier:
            kept = {name: each for name, each in kept.items() if not self._remove(name)}
        self._save(kept | written)

    def _clash(self, name: str) -> str | None:
        """Say why `name` may not be written, if it may not."""
        path = self._out / name
        for folder in (self._out / parent for parent in Path(name).parents):
            if os.path.lexists(folder) and not folder.is_dir():
                return f"{folder} is a file, and salfuse {self._command} needs a folder there."
        if not os.path.lexists(path):
            return None
        if path.resolve() in self._inputs:
            return f"{path} is an input, and has the name of a result."
        if name not in self._digests or not path.is_file():
            return f"{path} exists and was not written by salfuse {self._command}."
        if file_digest(path) not in self._digests[name]:
            return f"{path} was edited after salfuse {self._command} wrote it."
        return None

    def _is_removable(self, path: Path) -> bool:
        real = path.resolve()
        return real.is_relative_to(self._out.resolve()) and real not in self._inputs

    def _remove(self, name: str) -> bool:
        """Remove an outdated file, if it is ours alone; tell whether it is gone."""
        path = self._out / name
        if not self._is_removable(path) or self._clash(name):
            return False
        path.unlink(missing_ok=True)
        with suppress(OSError):  # its folder goes too, if nothing else is in it
            path.parent.rmdir()
        return True

    def _save(self, digests: dict[str, list[str]]) -> None:
        with atomic_file(self._path) as partial:
            partial.write_text(json.dumps(digests, indent=1), encoding="utf-8")

    def _from_stamps(self, stamps: dict[str, str]) -> dict[str, list[str]]:
        """Read a manifest of version 0.1, which has `size:modification time` for each file.

        If no file has kept its time, the folder is a copy. A file then counts as unedited if it
        has its size, and is not much newer than the copy of the manifest.
        """
        found = {name: path.stat() for name in stamps if (path := self._out / name).is_file()}
        unedited = [n for n, s in found.items() if stamps[n] == f"{s.st_size}:{s.st_mtime_ns}"]
        if not unedited:
            copied_s = self._path.stat().st_mtime + _COPYING_S
            unedited = [
                name
                for name, status in found.items()
                if stamps[name].startswith(f"{status.st_size}:") and status.st_mtime <= copied_s
            ]
        return {name: [] for name in stamps} | {n: [file_digest(self._out / n)] for n in unedited}


class Stamp(NamedTuple):
    """A file's size and time of writing, which all machines that share the file see alike."""

    path: Path
    state: tuple[int, int] | None

    @classmethod
    def of(cls, path: Path) -> "Stamp":
        try:
            status = path.stat()
        except OSError:
            return cls(path, None)
        return cls(path, (status.st_size, status.st_mtime_ns))

    def require_unchanged(self) -> None:
        if Stamp.of(self.path) != self:
            raise InputError(
                f"{self.path} has been changed, replaced or removed since it was first read. "
                "Start again from reading the study, and leave its files alone until the run ends."
            )


@contextmanager
def unchanged(stamps: Sequence[Stamp]) -> Iterator[None]:
    """Check the files once they have been read, or have failed to be: a change explains that."""
    try:
        yield
    except (InputError, OSError):
        _check(stamps)
        raise
    _check(stamps)


def _check(stamps: Sequence[Stamp]) -> None:
    for stamp in stamps:
        stamp.require_unchanged()
