"""What a measure is: a score for every gaze point or trial, whose mean over any is their value.

Means are not biased by the number of points, so each observer has one, and groups, covariates and
interactions are an ordinary linear model.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from salfuse.analysis.observers.looks import Targets
from salfuse.maps.stack import Chunk
from salfuse.quality.clip_gaze import Positions

if TYPE_CHECKING:  # workers start sooner without pandas and pydantic
    from salfuse.maps.plan import Plan
    from salfuse.study.settings import AnalysisSettings


class Reference(NamedTuple):
    """The gaze that others are measured against, with NaN for viewings outside that group."""

    positions: Positions
    """(times, viewings): first the scored viewings, and then those that serve only for this."""
    observers: np.ndarray


@dataclass(frozen=True, eq=False)
class ChunkGaze:
    """The gaze at some times of a chunk: what a worker is sent to score."""

    chunk: Chunk
    times_ms: np.ndarray
    frames: np.ndarray
    """(times,), counted within the chunk."""
    positions: Positions
    """(times, viewings), advanced by any lag."""
    unmoved: Positions
    """The same, with any offsets still in."""
    viewings: np.ndarray
    observers: np.ndarray
    reference: Reference | None
    sigma_deg: float
    scatter_deg: float
    """NaN unless the measure `uses_scatter`."""
    seed: int
    features: tuple[str, ...]
    targets: Targets
    """Without areas, unless the measure `uses_targets`."""

    @property
    def clip(self) -> str:
        return self.chunk.source.name

    def cells(self, positions: Positions) -> np.ndarray:
        """Return each position's grid cell; -1 if it is lost, excluded or off the picture."""
        x, y, _ = positions
        on_picture = (x >= 0) & (x < 1) & (y >= 0) & (y < 1)
        cells = self.chunk.grid.cells(np.where(on_picture, x, 0), np.where(on_picture, y, 0))
        return np.where(on_picture, cells, -1)


class AddedError(NamedTuple):
    """The variance that matching gives the gaze, on each axis."""

    mean_deg2: float = 0.0
    """Over all viewings, less what taking out their offsets saves."""
    best_tracked_deg2: float = 0.0
    """Over those that had the least error, at whose level values are given."""
    skew_evidence: float = 0.0
    """From 0 to 1: that some group looks beside the others' targets, which error hides."""


class Scorer(NamedTuple):
    score: Callable[[Positions], np.ndarray]
    """From (draws, times, viewings) to float32 (..., outcomes), NaN where a point has no score.

    The outcomes are a value for each feature and then, if that is another number, its evidence.
    """
    gains: np.ndarray
    """(times, features): how far the evidence moves when the value moves by 1."""
    showing: np.ndarray | None = None
    """(times, 1 or viewings, features): 1 where a feature is there, if it is not always."""
    means: np.ndarray | None = None
    """(times, features): the value of all gaze, if a fit knows it better than the scores' mean."""


class MeasureUnit(NamedTuple):
    """How values are worded."""

    spec: str = ".2f"
    """The format of a value."""
    scale: float = 1
    """Differences are multiplied by this, and followed by the `suffix`."""
    suffix: str = ""
    more: str = "higher"

    @property
    def is_share(self) -> bool:
        """Whether pages give it in per cent. Tables keep it between 0 and 1."""
        return self.scale == 100


class Measure(ABC):
    name: str
    meaning: str
    """What a report says that it is."""
    phrase: str
    """Its name within a sentence, in which `{feature}` is filled in."""
    noun = ""
    """What follows "No" in a sentence, if its name cannot."""
    estimator: str
    """What the tables' column `method` says."""
    unit = MeasureUnit()
    bounds: tuple[float, float] = (0, 1)
    """What a group's value cannot leave."""
    uses_scatter = False
    needs = ""
    """What to tell a user whose study gives it no feature."""
    every_frame = False
    """Whether `measure` scores each frame, and not each tick. `compare` always takes ticks."""
    corrects_observers = False
    """Whether `measure` corrects it for each observer's tracking. `compare` then lists these."""
    is_attenuated = False
    """Whether it is a share that error lowers. `compare` then undoes what it has added."""
    takes_reference = False
    needs_events = False
    """Whether it counts from the study's events, whatever the study's clock."""
    uses_targets = False
    by_trial = False
    """Whether it follows gaze through whole trials, as in `trial_measures.py`."""
    has_outcomes = False
    """Whether trials without a value are counted, by their `Outcome`."""
    over_time = True
    after_event = False
    """Whether its whole period leaves out the time before an event."""
    first_time = ""
    """The name under which `measure` also gives the time of the first score above 0."""
    margins_deg: tuple[float, ...] = ()
    """The margins around areas with which a comparison is made again."""
    error_method = ""
    """If it allows for the error that matching adds, the methods' sentence on how."""

    @property
    def title(self) -> str:
        """For an axis, on which values are not scaled."""
        return (self.noun or self.name).capitalize() + " (ms)" * (self.unit.suffix == " ms")

    @abstractmethod
    def features(self, plan: Plan, roles: tuple[str, ...] = ()) -> tuple[str, ...]:
        """Return what it is taken for. `roles` are those of `ROLES` that the events name."""

    @abstractmethod
    def scorer(self, gaze: ChunkGaze, added: AddedError, random: np.random.Generator) -> Scorer:
        """Prepare to score gaze at these times, once matching has `added` error to it."""

    @abstractmethod
    def method(self, analysis: AnalysisSettings) -> str:
        """Define it for a paper's methods."""

    def needed_maps(self, chunk: Chunk, plan: Plan) -> Chunk:
        """Return the chunk without maps that the scorer has no use for."""
        return chunk
