"""Which files in a result folder were written anonymously. Any other could tell who took part."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from salfuse._utils.files import atomic_file, file_digest

_RECORDS = Path(".salfuse", "anonymous")


def record_anonymous(out: Path, command: str, staging: Path) -> None:
    """Note the contents that a command is about to move from `staging` into `out`."""
    path = out / _RECORDS / f"{command}.json"
    written = {
        file.relative_to(staging).as_posix(): file_digest(file)
        for file in sorted(staging.rglob("*"))
        if file.is_file()
    }
    with atomic_file(path) as partial:
        partial.write_text(json.dumps(_digests([path]) | written, indent=1), encoding="utf-8")


def not_anonymous(out: Path, pattern: str = "*") -> list[str]:
    """Name the files and folders matching `pattern` that hold anything else. Hidden ones aside."""
    digests = _digests((out / _RECORDS).glob("*.json"))

    def is_other(path: Path) -> bool:
        if path.name.startswith("."):
            return False
        digest = digests.get(path.relative_to(out).as_posix())
        try:
            if path.is_dir():
                return path.is_symlink() or any(map(is_other, path.iterdir()))
            return digest is None or digest != file_digest(path)
        except OSError:
            return True

    return [path.name for path in sorted(out.glob(pattern)) if is_other(path)]


def _digests(records: Iterable[Path]) -> dict[str, str]:
    digests: dict[str, str] = {}
    for path in records:
        with suppress(FileNotFoundError, ValueError, TypeError):  # its files then count as others
            digests |= json.loads(path.read_text(encoding="utf-8"))
    return digests
