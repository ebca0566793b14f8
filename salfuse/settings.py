"""How a study is analysed: the `[faces]`, `[analysis]` and `[maps]` parts of a study file."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class Section(BaseModel):
    """A part of a settings file: an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Faces(Section):
    detector: Literal["yunet", "viola-jones"] | None = None
    model: Path | None = None


class Analysis(Section):
    sigma_deg: float = Field(1.0, gt=0, le=10)


class Settings(Section):
    faces: Faces = Faces()
    analysis: Analysis = Analysis()
    maps: dict[str, str] = {}

    def relative_to(self, folder: Path) -> "Settings":
        """Return these settings with their paths taken from `folder`."""
        model = self.faces.model and folder / self.faces.model
        faces = self.faces.model_copy(update={"model": model})
        maps = {name: str(folder / pattern) for name, pattern in self.maps.items()}
        return self.model_copy(update={"faces": faces, "maps": maps})
