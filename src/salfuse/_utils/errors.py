"""The errors that users are meant to see."""

import difflib
import errno
import re
import reprlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:  # pydantic would slow down --help
    from pydantic import BaseModel

Schema = TypeVar("Schema", bound="BaseModel")

FULL = (errno.ENOSPC, errno.EDQUOT)
FORBIDDEN = (errno.EACCES, errno.EPERM, errno.EROFS)
ANOTHER_FOLDER = "choose another folder"
RESUME = "Run the same command again to resume: the maps that were finished are kept."
_SHORT_WRITE = r"\d+ requested and \d+ written"
_OPENCV = "opencv-contrib-python-headless"
_BRIEF = reprlib.Repr()
_BRIEF.maxstring = _BRIEF.maxother = 200


class InputError(ValueError):
    """Something given to salfuse cannot be used; the message says where and what to do."""


class DiskError(InputError, OSError):
    """A folder is full, or may not be written to."""


class DeviceError(InputError):
    """The device that was asked for is absent, or does not work."""


@contextmanager
def as_input_error(*kinds: type[Exception], where: str = "") -> Iterator[None]:
    """Turn the named errors of an engine or library into an `InputError` about `where`."""
    try:
        yield
    except kinds as error:
        raise InputError(f"{where}: {error}" if where else str(error)) from error


def validated(schema: type[Schema], content: Mapping[str, Any], where: str = "") -> Schema:
    """Return `content` as a pydantic `schema`, or say what is wrong with each key of `where`."""
    from pydantic import ValidationError

    try:
        return schema.model_validate(content)
    except ValidationError as error:
        faults: dict[str, str] = {}
        for fault in error.errors():
            faults.setdefault(setting_name(fault["loc"]), _explained(schema, fault))
        message = " ".join(faults.values())
        raise InputError(f"{where}: {message}" if where else message) from None


def setting_name(location: Sequence[str | int]) -> str:
    """Name a setting as a TOML file has it.

    >>> setting_name(["display", "screen_px", 0]), setting_name(["clips"])
    ('[display] screen_px', 'clips')
    """
    keys = [key for key in location[:2] if isinstance(key, str)]
    return f"[{keys[0]}] {keys[1]}" if len(keys) > 1 else "".join(keys)


def _explained(schema: type["BaseModel"], fault: Mapping[str, Any]) -> str:
    location, reason = fault["loc"], fault["msg"].removeprefix("Value error, ")
    name = setting_name(location)
    if not location:
        return f"{reason}."
    if fault["type"] == "missing" and len(location) == 1:
        return f"{name} is missing. Add it at the top level."
    if fault["type"] != "extra_forbidden" or len(location) > 2:
        return f"{name} cannot be {_BRIEF.repr(fault['input'])}: {reason[0].lower()}{reason[1:]}."
    section = schema.model_fields[location[0]].annotation if len(location) > 1 else schema
    known = list(getattr(section, "model_fields", ()))
    if close := difflib.get_close_matches(location[-1], known, 1):
        return f"{name} is an unknown setting. Did you mean {close[0]}?"
    advice = f"Choose from {', '.join(known)}." if known else "Remove it."
    return f"{name} is an unknown setting. {advice}"


def opencv_remedy() -> str:
    """Say how to mend OpenCV, whose wheels overwrite each other's files and remove them too."""
    from importlib.metadata import distributions  # slow, and rarely needed

    names = {str(each.metadata["Name"]).replace("_", "-") for each in distributions()}
    wheels = sorted({_OPENCV, *filter(re.compile(r"opencv-(contrib-)?python").match, names)})
    return (
        "OpenCV's packages overwrite each other, so keep only one. Run: "
        f"pip uninstall -y {' '.join(wheels)} && pip install {_OPENCV}"
    )


@contextmanager
def needing_opencv() -> Iterator[None]:
    """Explain an OpenCV that cannot be loaded, is too old, or has lost its files."""
    try:
        yield
    except (ImportError, AttributeError) as error:
        if error.name != "cv2" and not str(error).startswith("module 'cv2"):
            raise
        raise InputError(f"OpenCV does not work ({error}). {opencv_remedy()}") from error


@contextmanager
def writing_to(
    folder: Path, elsewhere: str = ANOTHER_FOLDER, codes: Collection[int] = FULL + FORBIDDEN
) -> Iterator[None]:
    """Turn the system's refusals to write into a `DiskError` that ends with `elsewhere`."""
    try:
        yield
    except OSError as error:
        # Of a full disk, np.save only says how many values it wrote.
        code = errno.ENOSPC if re.fullmatch(_SHORT_WRITE, str(error)) else error.errno
        if code not in codes:
            raise
        if code in FULL:
            trouble = f"The disk of {folder} is full, or your quota is used up. Make room there"
        else:
            trouble = f"Cannot write to {folder} ({error.strerror}). Make it writable"
        raise DiskError(f"{trouble}, or {elsewhere}.") from error
