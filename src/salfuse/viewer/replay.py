"""A study as it is replayed: who watched, in which groups, and what lies over each frame."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from salfuse._utils.errors import InputError
from salfuse._utils.wording import some
from salfuse._utils.workers import Workers
from salfuse.analysis.observers.tracking_quality import by_observer
from salfuse.analysis.weights.found_faces import faces_table
from salfuse.analysis.weights.results import Results
from salfuse.features.geometry import fit_shape
from salfuse.features.video.source import cut_frames
from salfuse.maps.catalogue import CATALOGUE, ROLE_AREAS, ROLES, WHOLE_FACE, divides_face, factors
from salfuse.maps.components import ComponentMaps
from salfuse.maps.face_tracks import study_tracks
from salfuse.maps.own import OwnMap
from salfuse.maps.plan import Plan, map_name, plan_study
from salfuse.maps.readout import Readout, predicted
from salfuse.maps.stack import Chunk, Stack
from salfuse.study.areas.read import COLUMNS
from salfuse.study.clock import Clock
from salfuse.study.dataset import Clip, Dataset, Gaze
from salfuse.study.events.locking import trial_table
from salfuse.study.pseudonyms import LABELS
from salfuse.viewer.saved_results import Saved, with_event_clock

PREDICTION = "prediction"
TRAIL_MS = 300
DIFFERENCE_LIMIT = 0.3
"""The difference between two groups' shares of gaze near a place that has the full colour."""
STRETCH_FRAMES = 250
"""So many frames are held in memory, and loaded by a browser, at a time."""
_MOST_GROUPS = 8
_HEAT = ("heat", "difference")


def choose_clips(study: Dataset, names: Sequence[str]) -> list[Clip]:
    known = [clip.name for clip in study.clips]
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"No clip with gaze is named {some(unknown)}. Choose from {some(known)}.")
    return [clip for clip in study.clips if clip.name in names or not names]


def drawn_names(study: Dataset) -> set[str]:
    """Return the maps of a study's areas, which can be drawn without any map being made."""
    return set() if study.areas is None else set(map(map_name, study.areas["name"].unique()))


def plan_replay(
    study: Dataset,
    saved: Saved,
    features: str | Sequence[str] | None,
    maps: Mapping[str, OwnMap] | None,
    cache: str | Path | None,
    device: str,
) -> Plan | None:
    """Plan the maps that are asked for, or else those of the results that can still be made."""
    if features is None:
        known = {*CATALOGUE, *study.settings.maps, *(maps or ()), *drawn_names(study)}
        features = [*saved.features, *(maps or ()), *_mixed(saved.run, saved.features)]
        features = [n for n in features if known.issuperset(factors(n)) and n != "uniform"]
    elif features == "none":
        features = []
    # Curves on the shot clock cannot be laid out without the cuts, which come with any map.
    if not features and saved.features and study.settings.analysis.clock == "shot":
        features = ["center"]
    return plan_study(study, features, maps, cache, device) if features else None


def _mixed(run: Results | None, features: Sequence[str]) -> list[str]:
    """Name a run's maps as they are called among `features`, where the face may be divided."""
    if run is None:
        return []
    is_renamed = divides_face(features) and not divides_face(run.features)
    names = {"face": WHOLE_FACE} if is_renamed else {}
    return ["*".join(names.get(each, each) for each in factors(name)) for name in run.features]


class Layers(NamedTuple):
    """What is laid over the clip."""

    gaze: bool
    areas: bool
    heat: str
    """`heat`, `difference`, or empty."""
    map: str


def choose_layers(show: Sequence[str], maps: Collection[str], groups: int) -> Layers:
    choices = ["gaze", "areas", *_HEAT, *maps]
    if unknown := [name for name in show if name not in choices]:
        raise InputError(
            f"show cannot be {some(unknown)}. Choose from {', '.join(choices)}. Maps need features "
            f"or results in the folder, and {PREDICTION} needs those of salfuse run."
        )
    heat, shown = ([name for name in show if name in kind] for kind in (_HEAT, maps))
    if len(heat + shown) > 1:
        raise InputError(f"{some(heat + shown)} would hide each other. Show one of them.")
    if "difference" in heat and groups < 2:
        raise InputError("A difference needs two groups. Name their column as by.")
    return Layers("gaze" in show, "areas" in show, "".join(heat), "".join(shown))


class Prediction(NamedTuple):
    weights: np.ndarray
    """(frames of the clip, features)."""
    readout: Readout | None


class Stretch(NamedTuple):
    """Consecutive frames' maps and outlines."""

    start: int
    maps: dict[str, np.ndarray]
    """By name: (frames, rows, columns)."""
    outlines: list[list[np.ndarray]]
    """By frame: polygons in fractions of the picture."""


def stretch_starts(chunk: Chunk) -> range:
    return range(chunk.start, chunk.stop, STRETCH_FRAMES)


def stretches(
    stack: Stack, prediction: Prediction | None, drawn: Collection[str]
) -> Iterator[Stretch]:
    """Go through a chunk.

    The maps that are `drawn` in another way get no outlines here.
    """
    chunk, source = stack.chunk, ComponentMaps(stack)
    twice = [WHOLE_FACE] if "face" in (*chunk.areas, *drawn) else []
    twice += {*ROLES, *ROLE_AREAS} - chunk.own
    outlined = [name for name in chunk.areas if name not in (*drawn, *twice)]
    for start in stretch_starts(chunk):
        stop = min(start + STRETCH_FRAMES, chunk.stop)
        frames = range(start - chunk.start, stop - chunk.start)
        flat = stack.maps_at(np.array(frames))
        maps = dict(zip(chunk.features, flat.swapaxes(0, 1), strict=True))
        if prediction:
            weights, readout = prediction
            maps[PREDICTION] = predicted(source, np.array(frames), weights[start:stop], readout)
        outlines = [[p for n in outlined for p in stack.polygons(n, each)] for each in frames]
        yield Stretch(start, {n: stack.grid.unflatten(m) for n, m in maps.items()}, outlines)


@dataclass(frozen=True, eq=False)
class Replay:
    study: Dataset
    saved: Saved
    plan: Plan | None
    """None where no map is wanted, which spares decoding."""
    anonymous: bool
    by: str | None
    """The column whose groups were asked for."""

    @cached_property
    def viewings(self) -> pd.DataFrame:
        """The study's viewings by name, and so not in an order that would betray a pseudonym."""
        table = self.study.viewings.reset_index(drop=True)
        return table.take(by_observer(table[["observer"]].reset_index())["index"])

    def own_viewings(self, clip: Clip) -> pd.DataFrame:
        return self.viewings[self.viewings["clip"] == clip.name]

    @cached_property
    def groupings(self) -> dict[str, list[str]]:
        """The values of each column that makes a few groups, rather than telling people apart."""
        found, columns = {}, self.viewings.columns.drop(LABELS)
        for name in columns:
            values = _labels(self.viewings[name])
            sizes = self.viewings["observer"].groupby(values).nunique().drop("", errors="ignore")
            if 2 <= len(sizes) <= _MOST_GROUPS and sizes.max() > 1:
                found[str(name)] = sizes.index.tolist()
        # The comparison's order gives the same colours as in its report.
        if self.saved.compared:
            for term, own in self.saved.compared.terms.groupby("term")["group"]:
                if set(own) <= set(found.get(str(term), ())):
                    found[str(term)] = list(dict.fromkeys([*own, *found[str(term)]]))
        return found

    def grouping(self) -> str:
        """Check `by` or, without it, choose what was compared, or else the first column."""
        if self.by is None:
            usual = [*self.saved.terms, "group", *self.groupings]
            return next((name for name in usual if name in self.groupings), "")
        if self.by not in self.groupings:
            remedy = f"Choose from {some(self.groupings)}" if self.groupings else "Leave it out"
            raise InputError(
                f"by cannot be {self.by!r}: it must be a column with 2 to {_MOST_GROUPS} groups. "
                f"{remedy}."
            )
        return self.by

    def groups(self, clip: Clip, by: str) -> np.ndarray:
        """Number the group of each of a clip's viewings; -1 is none."""
        own = self.own_viewings(clip)
        if not by:
            return np.zeros(len(own), int)
        return pd.Index(self.groupings[by]).get_indexer(_labels(own[by]))

    @cached_property
    def quality(self) -> pd.DataFrame:
        """A row for each of `viewings`, with the tracking that results have found."""
        table = self.study.quality.reset_index(drop=True).take(self.viewings.index)
        table = table[["observer", "viewing", "dropped", "data_loss", "off_frame"]]
        compared, measured = self.saved.compared, self.saved.measured
        if measured and "measure" in self.saved.same_observers:
            tracking = measured.tracking
        elif compared and "compare" in self.saved.same_observers:
            tracking = pd.DataFrame(compared.observer_quality)
        else:
            return table
        means = tracking.groupby("observer")[["offset_deg", "jitter_deg", "lag_ms"]].mean()
        return table.join(means, on="observer")

    @cached_property
    def trials(self) -> dict[str, pd.DataFrame]:
        """By clip, each viewing's events. One lasts until `end_ms`, when the next cuts it short."""
        if self.study.events is None:
            return {}
        trials = trial_table(self.study)
        following_ms = trials.groupby("viewing_row")["time_ms"].shift(-1)
        ends_ms = np.fmin(trials["time_ms"] + self.study.settings.analysis.after_ms, following_ms)
        trials = trials.assign(end_ms=ends_ms, event=trials.get("event", "event"))
        return {str(clip): own for clip, own in trials.groupby("clip")}

    def gaze(self, clip: Clip) -> Gaze:
        """Return a clip's gaze, with viewings numbered as in `own_viewings`."""
        gaze, own = self.study.gaze[clip.name], self.own_viewings(clip).index
        numbers = np.zeros(len(self.viewings), np.int32)
        numbers[own] = np.arange(len(own))
        return replace(gaze, viewing=numbers[gaze.viewing])

    def grid(self, clip: Clip) -> tuple[tuple[int, int], tuple[float, float]]:
        """Return the cells and blur of a clip's heat maps, which are those of its analysis."""
        analysis = self.study.settings.analysis
        shape = fit_shape(clip.picture.width, clip.picture.height, analysis.grid_cells)
        return shape, clip.in_cells(analysis.sigma_deg, shape)

    @cached_property
    def maps(self) -> list[str]:
        features = self.plan.features if self.plan else ()
        predicts = self.saved.run and set(_mixed(self.saved.run, features)) <= set(features)
        return [*features[:-1], *([PREDICTION] if predicts else [])]

    def detected_faces(self, workers: Workers) -> pd.DataFrame:
        """Return the detector's faces and their parts as a table of areas."""
        if self.plan is None:
            return pd.DataFrame(columns=COLUMNS)
        tracks = study_tracks(self.plan, workers)
        # A table of boxes has no ids, which speech and targets need.
        boxed = [clip.name for clip in self.study.clips if clip.faces and clip.name in tracks]
        named = [name for name in boxed if name in self.plan.speech or name in self.trials]
        return faces_table(self.plan, tracks, workers, named).astype({"id": "str"})

    def speaking(self, clip: Clip) -> list[tuple[str, int, int]]:
        """Return each stretch of speech: the face's id, and its first frame and stop."""
        if not (self.plan and (speech := self.plan.speech.get(clip.name))):
            return []
        whole_ms = clip.times_ms.round()  # as the intervals are
        frames = np.searchsorted(whole_ms, speech.intervals[["start_ms", "end_ms"]].round())
        return list(zip(speech.intervals["id"], *frames.T, strict=True))

    def prediction(self, clip: Clip) -> Prediction | None:
        """Return what the Lasso learned from the clip's category."""
        if not (self.plan and (run := self.saved.run) and PREDICTION in self.maps):
            return None
        course = run.model.categories.get(clip.category, run.model.overall)["lasso"]
        learned = course.trajectory().at(run.clocks[clip.name].middles_ms(slice(None)))
        weights = np.zeros((clip.frames, len(self.plan.features)))
        names = dict(zip(run.features, _mixed(run, self.plan.features), strict=True))
        weights[:, list(map(self.plan.features.index, names.values()))] = learned
        if readout := run.model.readout_for("lasso"):
            readout = readout._replace(rules={names[old]: r for old, r in readout.rules.items()})
        return Prediction(weights, readout)

    def clock(self, clip: Clip, cuts: Mapping[str, np.ndarray]) -> Clock:
        """`cuts` are those found with the maps. Without maps, only the user's are known."""
        given = cut_frames(clip.times_ms, clip.cuts_ms)
        opens_shot = np.isin(np.arange(clip.frames), cuts.get(clip.name, given))
        return Clock(clip, opens_shot, self.study.settings.analysis)

    def event_clock(self, clip: Clip) -> Clock | None:
        """Return the clock of the measures that count from events, whatever the study's own."""
        if (study := self.locked) is None:
            return None
        own = next(each for each in study.clips if each.name == clip.name)
        return Clock(own, np.zeros(clip.frames, bool), study.settings.analysis)

    @cached_property
    def locked(self) -> Dataset | None:
        return with_event_clock(self.study)


def _labels(column: pd.Series) -> pd.Series:
    return column.astype("str").fillna("")
