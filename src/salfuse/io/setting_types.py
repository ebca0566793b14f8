"""The types of values in a file of settings, with their checks."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from salfuse.io.tables.sources import cell_text

BACKSLASHES = (
    "Between double quotes a backslash starts a code, so put single quotes round a Windows path "
    "or a pattern, as in 'C:\\data\\gaze.csv'."
)
LARGEST = 10**9
"""No size, time or count in a study comes near this."""


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise ValueError('use a name such as "utf-8", "utf-16" or "cp1252"') from None
    return name


def checked_path(path: str | Path) -> str | Path:
    if re.search(r"[\x00-\x1f]", str(path)):  # "C:\temp\new" is sound TOML, with a tab in it
        raise ValueError(f"a path cannot hold a tab or a line break. {BACKSLASHES.rstrip('.')}")
    return path


def _name(value: object) -> object:
    """Let a number stand for its digits, as a trigger's code does."""
    return str(value).removesuffix(".0") if type(value) in (int, float) else value


Name = Annotated[str, BeforeValidator(_name)]
Encoding = Annotated[str, AfterValidator(_encoding)]
PathText = Annotated[str, AfterValidator(checked_path)]


class Section(BaseModel):
    """A part of a settings file: an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"not a regular expression ({error})") from None
    return text


def as_texts(value: Any) -> Any:
    """Let one value stand for a list of one, and a number for its digits."""
    values = value if isinstance(value, list | tuple) else [value]
    return [cell_text(item) if isinstance(item, int | float) else item for item in values]


Positive = Annotated[float, Field(gt=0, le=LARGEST)]
Share = Annotated[float, Field(ge=0, le=1)]
Pattern = Annotated[str, AfterValidator(_pattern)]
Texts = Annotated[tuple[str, ...], BeforeValidator(as_texts)]
