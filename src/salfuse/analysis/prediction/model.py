"""`model.json`: learned weights, with the settings that they hold for."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, Field, model_validator

from salfuse._utils.errors import InputError, as_input_error, validated
from salfuse._utils.files import atomic_file
from salfuse.analysis.older import upgrade
from salfuse.fusion.trajectory import Trajectory
from salfuse.io.setting_types import Section
from salfuse.maps.readout import Readout
from salfuse.study.settings import AnalysisSettings

FORMAT_VERSION = 2
Weights = list[Annotated[float, Field(ge=0)]]


class Course(Section):
    """Weights over time, one for each of the model's features."""

    times_ms: list[float] = Field(min_length=1)
    weights: list[Weights]
    end_ms: float
    plateau: Weights
    constant: Weights
    smoothing: float

    @classmethod
    def of(cls, trajectory: Trajectory) -> "Course":
        fields = trajectory._asdict().items()
        # Only ratios of strengths count, so small ones need their digits too.
        rounded = np.vectorize(lambda number: float(f"{number:.7g}"))
        return cls.model_validate({name: rounded(value).tolist() for name, value in fields})

    def trajectory(self) -> Trajectory:
        times_ms, weights = np.array(self.times_ms), np.array(self.weights)
        plateau, constant = np.array(self.plateau), np.array(self.constant)
        return Trajectory(times_ms, weights, self.end_ms, plateau, constant, self.smoothing)


class FaceDetector(Section):
    name: Literal["yunet", "viola-jones"]
    sha256: str | None = None


class Model(Section):
    """Learned weights, with the settings that they hold for: the content of a `model.json`.

    Attributes
    ----------
    format_version : int
        The version of the file's layout.
    features : list of str
        The maps, in the order of the weights.
    analysis : AnalysisSettings
        The study's `[analysis]` settings.
    face_detector : FaceDetector or None
        The detector that found the faces, if one did.
    readout : tuple or None
        The scatter, as a fraction of the picture's longer side, and the rule by which gaze chooses
        among faces or areas. None in format 1, whose weights hold for the maps as they are drawn.
    overall : dict
        The weights over time (ms) that were learned from all clips, by method.
    categories : dict
        The same by category, then by method.
    notes : list of str
        What a reader of the weights should know.
    provenance : dict
        The versions and input files that they came from.
    """

    format_version: int = FORMAT_VERSION
    features: list[str] = Field(min_length=1)
    analysis: AnalysisSettings
    face_detector: FaceDetector | None
    readout: Readout | None = None
    overall: dict[str, Course] = Field(min_length=1)
    categories: dict[str, dict[str, Course]]
    notes: list[str] = Field(default_factory=list)
    provenance: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _complete(self) -> "Model":
        for courses in (self.overall, *self.categories.values()):
            for course in courses.values():
                rows = (*course.weights, course.plateau, course.constant)
                one_each = {len(row) for row in rows} == {len(self.features)}
                if not one_each or len(course.weights) != len(course.times_ms):
                    raise ValueError("there must be one weight for each feature and time")
        if self.readout and not 0 <= self.readout.scatter <= 10:
            raise ValueError("the scatter must be from 0 to 10")
        return self

    def readout_for(self, method: str) -> Readout | None:
        """Return how to make the maps for a method's weights; None takes them as drawn."""
        return None if (method, self.analysis.lasso) == ("lasso", "paper") else self.readout

    def save(self, path: str | Path) -> None:
        """Write the model as JSON, for `read_model` and `predict`."""
        with atomic_file(Path(path)) as partial:
            partial.write_text(self.model_dump_json() + "\n", encoding="utf-8")


class _Versioned(BaseModel):
    format_version: int


def read_model(path: str | Path) -> Model:
    """Read a `model.json`, given as the file or as the folder of results that holds it."""
    path = Path(path) / "model.json" if Path(path).is_dir() else Path(path)
    if not path.is_file():
        raise InputError(f"{path} does not exist. Give the model.json that salfuse run wrote.")
    damaged = f"{path} is damaged, or is not from salfuse run"
    with as_input_error(ValueError, RecursionError, where=damaged):
        content = json.loads(path.read_text(encoding="utf-8-sig", errors="replace"))
    if (
        not 1
        <= (version := validated(_Versioned, content, damaged).format_version)
        <= FORMAT_VERSION
    ):
        raise InputError(f"{path} has format {version}, which needs a newer salfuse.")
    return validated(Model, upgraded_model(content), damaged)


def upgraded_model(content: dict[str, Any]) -> dict[str, Any]:
    with suppress(KeyError, TypeError, AttributeError):  # validation then names what is wrong
        upgrade("model", content["format_version"], content)
    return content | {"format_version": FORMAT_VERSION}
