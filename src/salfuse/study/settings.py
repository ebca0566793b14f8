"""How a study is analysed: a study file's `encoding`, `[faces]`, `[analysis]` and `[maps]`."""

import math
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from salfuse.io.file_names import local_path
from salfuse.io.setting_types import LARGEST, Encoding, Name, PathText, Section, checked_path

_LONGEST_WINDOW_MS = 600_000


class Faces(Section):
    detector: Literal["yunet", "viola-jones"] | None = None
    model: Annotated[Path, AfterValidator(checked_path)] | None = None

    @model_validator(mode="after")
    def _consistent(self) -> "Faces":
        if self.model and self.detector == "viola-jones":
            raise ValueError('model names a YuNet file; remove it or detector = "viola-jones"')
        return self


class AnalysisSettings(Section):
    sigma_deg: float = Field(default=1.0, ge=0.05, le=10)
    scatter_deg: Literal["auto"] | Annotated[float, Field(ge=0, le=10)] = "auto"
    grid_cells: int = Field(default=64, ge=16, le=192)
    map_rate_hz: float = Field(default=30, ge=1, le=LARGEST)
    min_observers: int = Field(default=4, ge=1, le=LARGEST)
    lasso: Literal["shares", "paper", "least_squares"] = "shares"
    bic: Literal["cells", "points"] = "cells"
    clock: Literal["clip", "shot", "event"] = "clip"
    event: Name | None = None
    """The kind that time counts from, be it built in. None means every event of the table."""
    tier: Name | None = None
    """The tier of Praat or ELAN, or the subject of BORIS, that events come from."""
    before_ms: float = Field(default=1000, ge=0, le=_LONGEST_WINDOW_MS)
    after_ms: float = Field(default=2000, ge=200, le=_LONGEST_WINDOW_MS)
    smoothing: Literal["auto", "off"] = "auto"
    bin_ms: float = Field(default=40, ge=1, le=LARGEST)
    bridge_ms: float = Field(default=150, ge=0, le=2000)
    min_visit_ms: float = Field(default=100, ge=0, le=2000)
    max_gap_ms: float = Field(default=800, ge=0, le=_LONGEST_WINDOW_MS)
    early_ms: float = Field(default=600, gt=0, le=LARGEST)
    seed: int = Field(default=0, ge=0)

    @property
    def origin(self) -> str:
        """What time counts from, in words."""
        others = {"clip": "clip onset", "shot": "the last cut"}
        return others.get(self.clock, f"the event “{self.event}”" if self.event else "the event")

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
    analysis: AnalysisSettings = AnalysisSettings()
    maps: dict[str, PathText] = Field(default_factory=dict)

    def relative_to(self, folder: Path) -> "Settings":
        """Return these settings with their paths taken from `folder`."""
        model = self.faces.model and local_path(folder, str(self.faces.model))
        faces = self.faces.model_copy(update={"model": model})
        maps = {name: str(local_path(folder, pattern)) for name, pattern in self.maps.items()}
        return self.model_copy(update={"faces": faces, "maps": maps})
