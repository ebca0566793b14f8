"""How a study is analysed: a study file's `encoding`, `[faces]`, `[analysis]` and `[maps]`."""

import math
import re
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from salfuse._utils.errors import InputError

BACKSLASHES = (
    "Between double quotes a backslash starts a code, so put single quotes round a Windows path "
    "or a pattern, as in 'C:\\data\\gaze.csv'."
)
LARGEST = 10**9
"""No size, time or count in a study comes near this."""
_LONGEST_WINDOW_MS = 600_000


def local_path(folder: Path, text: str) -> Path:
    """Return the file that `text` names, also if it was typed on Windows."""
    if "\0" in text:
        raise InputError(f"{text!r} cannot be the name of a file. Correct it.")
    return folder / text.replace("\\", "/")


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise ValueError('use a name such as "utf-8", "utf-16" or "cp1252"') from None
    return name


def _path(path: str | Path) -> str | Path:
    if re.search(r"[\x00-\x1f]", str(path)):  # "C:\temp\new" is sound TOML, with a tab in it
        raise ValueError(f"a path cannot hold a tab or a line break. {BACKSLASHES.rstrip('.')}")
    return path


def _name(value: object) -> object:
    """Let a number stand for its digits, as a trigger's code does."""
    return str(value).removesuffix(".0") if type(value) in (int, float) else value


Name = Annotated[str, BeforeValidator(_name)]
Encoding = Annotated[str, AfterValidator(_encoding)]
PathText = Annotated[str, AfterValidator(_path)]


class Section(BaseModel):
    """A part of a settings file: an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Faces(Section):
    detector: Literal["yunet", "viola-jones"] | None = None
    model: Annotated[Path, AfterValidator(_path)] | None = None

    @model_validator(mode="after")
    def _consistent(self) -> "Faces":
        if self.model and self.detector == "viola-jones":
            raise ValueError('model names a YuNet file; remove it or detector = "viola-jones"')
        return self


class Analysis(Section):
    sigma_deg: float = Field(default=1.0, ge=0.05, le=10)
    grid_cells: int = Field(default=64, ge=16, le=192)
    map_rate_hz: float = Field(default=30, ge=1, le=LARGEST)
    min_observers: int = Field(default=4, ge=1, le=LARGEST)
    lasso: Literal["shares", "paper", "least_squares"] = "shares"
    bic: Literal["cells", "points"] = "cells"
    clock: Literal["clip", "shot", "event"] = "clip"
    event: Name | None = None
    """The one that the event clock counts from. A table with only one kind need not name it."""
    tier: Name | None = None
    """The tier of Praat or ELAN, or the subject of BORIS, that events come from."""
    before_ms: float = Field(default=1000, ge=0, le=_LONGEST_WINDOW_MS)
    after_ms: float = Field(default=2000, ge=200, le=_LONGEST_WINDOW_MS)
    smoothing: Literal["auto", "off"] = "auto"
    bin_ms: float = Field(default=40, ge=1, le=LARGEST)
    early_ms: float = Field(default=600, gt=0, le=LARGEST)
    seed: int = Field(default=0, ge=0)

    @property
    def origin(self) -> str:
        """What time counts from, in words."""
        others = {"clip": "clip onset", "shot": "the last cut"}
        return others.get(self.clock, f"the event “{self.event}”")

    @property
    def early_period(self) -> str:
        """The early period, in words."""
        start = f"after {self.origin}" if self.clock == "event" else f"of a {self.clock}"
        return f"the first {self.early_ms:g} ms {start}"

    @property
    def window_ms(self) -> tuple[float, float]:
        return self.before_ms, self.after_ms

    def first_bin_ms(self, bin_ms: float | None = None) -> float:
        """Return where the first bin of a curve begins. Another begins at 0."""
        bin_ms = bin_ms or self.bin_ms
        return -math.ceil(self.before_ms / bin_ms) * bin_ms if self.clock == "event" else 0

    def bin_starts_ms(self, bins: int, bin_ms: float | None = None) -> np.ndarray:
        return self.first_bin_ms(bin_ms) + np.arange(bins) * (bin_ms or self.bin_ms)


class Settings(Section):
    encoding: Encoding = "utf-8"
    """Of every table in text that has no byte-order mark."""
    faces: Faces = Faces()
    analysis: Analysis = Analysis()
    maps: dict[str, PathText] = {}

    def relative_to(self, folder: Path) -> "Settings":
        """Return these settings with their paths taken from `folder`."""
        model = self.faces.model and local_path(folder, str(self.faces.model))
        faces = self.faces.model_copy(update={"model": model})
        maps = {name: str(local_path(folder, pattern)) for name, pattern in self.maps.items()}
        return self.model_copy(update={"faces": faces, "maps": maps})
