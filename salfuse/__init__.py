"""What draws the eye in a video, when, and for whom."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from salfuse.errors import InputError as InputError
    from salfuse.init import init_study as init_study
    from salfuse.study import make_study as make_study
    from salfuse.study import read_study as read_study

__version__ = "0.1.0"

# Names load on first use, so that `salfuse --help` starts at once.
_HOMES = {
    "InputError": "salfuse.errors",
    "init_study": "salfuse.init",
    "make_study": "salfuse.study",
    "read_study": "salfuse.study",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'salfuse' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
