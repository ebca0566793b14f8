"""What the main job returns, and how it is written to a folder."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from features.faces.detectors import YuNet
from salfuse.analysis import tables
from salfuse.analysis.fitted import METHODS, Fitted
from salfuse.dataset import Dataset
from salfuse.model import Course, FaceDetector, Model
from salfuse.tables import write_table
from salfuse.workers import Workers

TABLES = ("weights", "curves", "scores", "score_curves", "frames", "quality")
FILES = (*(f"{name}.csv" for name in TABLES), "model.json")


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """The tables of `salfuse.run`, as data frames with the columns of their files."""

    fitted: Fitted
    frame_scores: dict[str, np.ndarray]
    """By clip: (frames, schemes, metrics), in the order of `scores`."""

    def __repr__(self) -> str:
        return f"<Results of {len(self.study.clips)} clips: {', '.join(TABLES)}, model>"

    @property
    def study(self) -> Dataset:
        return self.fitted.study

    @property
    def features(self) -> tuple[str, ...]:
        return self.fitted.plan.features

    @cached_property
    def frames(self) -> pd.DataFrame:
        return tables.frames_table(self.fitted)

    @cached_property
    def weights(self) -> pd.DataFrame:
        return tables.weights_table(self.fitted, self.frames)

    @cached_property
    def curves(self) -> pd.DataFrame:
        return tables.curves_table(self.fitted)

    @cached_property
    def curves_without_faces(self) -> pd.DataFrame:
        """The Lasso's curves from a second fit, in which no map involves faces."""
        return tables.curves_table(self.fitted, ["lasso_without_faces"]).assign(method="lasso")

    @cached_property
    def scores(self) -> pd.DataFrame:
        return tables.scores_table(self.fitted, self.frame_scores)

    @cached_property
    def score_curves(self) -> pd.DataFrame:
        return tables.score_curves_table(self.fitted, self.frame_scores)

    @property
    def quality(self) -> pd.DataFrame:
        return self.study.quality

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What a reader of these results should know."""
        return (*self.study.notes, *self.fitted.plan.notes, *self.fitted.notes())

    @cached_property
    def model(self) -> Model:
        def courses(category: str | None) -> dict[str, Course]:
            return {m: Course.of(self.fitted.trajectory(m, category)) for m in METHODS}

        detector = self.fitted.plan.detector
        named = FaceDetector(name="viola-jones") if detector else None
        if isinstance(detector, YuNet):
            named = FaceDetector(name="yunet", sha256=detector.sha256)
        return Model(
            features=list(self.features),
            analysis=self.study.settings.analysis,
            face_detector=named,
            overall=courses(None),
            categories={name: courses(name) for name in self.frames["category"].unique()},
            notes=list(self.notes),
        )


def write_results(results: Results, folder: Path, workers: Workers, anonymous: bool) -> None:
    for name in TABLES:
        write_table(getattr(results, name), folder / f"{name}.csv")
    results.model.save(folder / "model.json")
