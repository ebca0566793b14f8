"""Writing files so that a failure never costs earlier results or anybody else's files."""

import json
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock, Timeout

from salfuse.errors import InputError

_WINDOWS_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def portable_name(text: str) -> str:
    """Return `text` as a file name that every system accepts; distinct texts stay distinct.

    >>> portable_name("café 011"), portable_name("a/b:c"), portable_name("NUL")
    ('café 011', 'a%2Fb%3Ac', '%4EUL')
    """
    name = re.sub(r'[<>:"/\\|?*%\x00-\x1f]', lambda match: quote(match[0], safe=""), text)
    name = re.sub(r"^\.|[. ]$", lambda match: f"%{ord(match[0]):02X}", name)
    return f"%{ord(name[0]):02X}{name[1:]}" if _WINDOWS_DEVICES.fullmatch(name) else name


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{uuid.uuid4().hex}{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def result_folder(
    out: Path, command: str, expected: Iterable[str] = (), *, keep_earlier: bool = False
) -> Iterator[Path]:
    """Yield an empty folder whose files move into `out` if the block ends without an error.

    `out/.salfuse` records what each command wrote. Only those files are ever replaced, and those
    that the command does not write again are removed, unless they were edited or `keep_earlier`
    is set. Names in `expected` are checked before the block, so that a clash costs no work.
    """
    records = out / ".salfuse"
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file; choose a folder for the results.")
    records.mkdir(parents=True, exist_ok=True)
    manifest, staging = records / f"{command}.json", records / f"{command}.partial"
    lock = FileLock(records / f"{command}.lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another salfuse {command} is writing to {out}.") from None
    try:
        earlier = _read_manifest(manifest)
        _refuse_foreign(out, expected, earlier, command)
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        yield staging
        written = _stamps(staging)
        _refuse_foreign(out, written, earlier, command)
        # Everything that can fail for lack of space happens before the first file moves.
        for name in written:
            (out / name).parent.mkdir(parents=True, exist_ok=True)
        _write_manifest(manifest, earlier | written)
        for name in written:
            (staging / name).replace(out / name)
        if not keep_earlier:
            _remove_outdated(out, {k: v for k, v in earlier.items() if k not in written})
            _write_manifest(manifest, written)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        lock.release()


def _stamp(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size}:{status.st_mtime_ns}"


def _stamps(folder: Path) -> dict[str, str]:
    files = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return {path.relative_to(folder).as_posix(): _stamp(path) for path in files}


def _read_manifest(path: Path) -> dict[str, str]:
    try:
        return dict(json.loads(path.read_text(encoding="utf-8")))
    except (FileNotFoundError, ValueError, TypeError):
        return {}


def _write_manifest(path: Path, stamps: dict[str, str]) -> None:
    with atomic_file(path) as partial:
        partial.write_text(json.dumps(stamps, indent=1), encoding="utf-8")


def _refuse_foreign(out: Path, names: Iterable[str], ours: dict[str, str], command: str) -> None:
    for name in names:
        if name not in ours and (out / name).exists():
            raise InputError(
                f"{out / name} exists and was not written by salfuse {command}. "
                "Move it, or choose another folder for the results."
            )


def _remove_outdated(out: Path, stamps: dict[str, str]) -> None:
    for name, stamp in stamps.items():
        path = out / name
        if (
            path.is_file()
            and path.resolve().is_relative_to(out.resolve())
            and _stamp(path) == stamp
        ):
            path.unlink()
            with suppress(OSError):  # its folder goes too, if nothing else is in it
                path.parent.rmdir()
