"""Fitting every frame of a study, and scoring each clip with what was learned without it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import prod
from pathlib import Path

import numpy as np

from salfuse._utils.errors import InputError
from salfuse._utils.files import portable_name
from salfuse._utils.workers import Workers
from salfuse.analysis.prediction.model import Course, FaceDetector, Model
from salfuse.analysis.weights.chance import Donors, donations_per_chunk
from salfuse.analysis.weights.frame_fits import (
    ChunkExtras,
    FitSettings,
    FrameFits,
    chunk_random,
    fit_chunk,
)
from salfuse.analysis.weights.held_out_scores import FrameScores, HeldOut, score_chunk
from salfuse.analysis.weights.readouts import ReadoutLearner
from salfuse.analysis.weights.sampled_frames import SampledChoices
from salfuse.analysis.weights.scatter import ScatterProfile, profile_scatter
from salfuse.analysis.weights.schemes import scheme_names
from salfuse.analysis.weights.warm_up import compile_behind_maps
from salfuse.features.people.detectors import YuNet
from salfuse.features.previous_shot import PreviousShot, Recorded
from salfuse.features.video.source import LEAD_IN_MS, frame_shape
from salfuse.fusion.heldout import Unit, baselines, make_units
from salfuse.fusion.trajectory import Learner, Tally, Trajectory, as_shares, find_choice_sets
from salfuse.io.map_file import MapFile
from salfuse.maps.by_chunk import by_chunk, chunk_results, concatenated
from salfuse.maps.plan import Plan
from salfuse.maps.stack import Chunk
from salfuse.stats.means import finite_mean
from salfuse.study.clock import Clock
from salfuse.study.dataset import Dataset, count_observers

METHODS = ("lasso", "em")
_REDUCED = "lasso_without_each"
"""These fits are learned side by side, as one trajectory."""


@dataclass(frozen=True, eq=False)
class Fitted:
    study: Dataset
    plan: Plan
    fits: dict[str, FrameFits]
    """By clip name, as are `chunk_fits`."""
    chunk_fits: dict[str, list[ChunkExtras]]
    settings: FitSettings
    scatter: ScatterProfile

    @cached_property
    def readouts(self) -> ReadoutLearner:
        choices: dict[str, list[tuple[str, SampledChoices]]] = {}
        for clip, fits in self.chunk_fits.items():
            for feature, samples in (item for fit in fits for item in fit.sampled.choices.items()):
                choices.setdefault(feature, []).extend((clip, sample) for sample in samples)
        return ReadoutLearner(self.study, self.units, self.scatter, choices)

    @cached_property
    def clocks(self) -> dict[str, Clock]:
        analysis = self.study.settings.analysis
        return {c.name: Clock(c, self.fits[c.name].opens_shot, analysis) for c in self.study.clips}

    @cached_property
    def categories(self) -> dict[str, list[str]]:
        """The names of each category's clips."""
        groups: dict[str, list[str]] = {}
        for clip in self.study.clips:
            groups.setdefault(clip.category, []).append(clip.name)
        return groups

    @cached_property
    def units(self) -> list[Unit]:
        return _units(self.study)

    def shares(self, clip: str, method: str) -> np.ndarray:
        """Return a clip's weights, (frames, features), with 0 for an absent map."""
        return as_shares(getattr(self.fits[clip], method))

    def trajectory(self, method: str, category: str | None = None) -> Trajectory:
        """Learn from every clip of a category, or of the study."""
        chosen = [i for i, unit in enumerate(self.units) if category in (None, unit.category)]
        return self._learner(method, chosen).without()

    def held_out(self) -> dict[str, list[HeldOut]]:
        """Return, by clip name, what is predicted for each of its units without its own fold."""
        names = [self.study.clips[unit.clip].name for unit in self.units]
        gaze = [self.study.gaze[name] for name in names]
        gaze = [own.between(u.start, u.stop) for own, u in zip(gaze, self.units, strict=True)]
        floors = baselines(self.units, [np.column_stack([own.x, own.y]) for own in gaze])
        chunks = np.array(
            [
                finite_mean(self.fits[name].uniform_parts[unit.start : unit.stop])
                for name, unit in zip(names, self.units, strict=True)
            ]
        )
        folds, kinds = (
            np.array([u.fold for u in self.units]),
            np.array([u.category for u in self.units]),
        )
        found: dict[str, list[HeldOut]] = {name: [] for name in names}
        for name, unit in zip(names, self.units, strict=True):
            times_ms = self.clocks[name].middles_ms(slice(unit.start, unit.stop))
            learners = self._learners[None if self._borrows(unit) else unit.category]
            lasso, em, reduced = (learner.without(unit.fold) for learner in learners)
            constant = np.tile(lasso.constant, (len(times_ms), 1))
            weights = np.stack([lasso.at(times_ms), em.at(times_ms), constant], axis=1)
            without = reduced.at(times_ms).astype(np.float32)
            without = without.reshape(len(times_ms), -1, len(self.plan.features))
            training = (folds != unit.fold) & ((kinds == unit.category) | self._borrows(unit))
            learned = weights, floors[unit.fold], without, finite_mean(chunks[training])
            found[name].append(
                HeldOut(unit.start, unit.stop, *learned, self.readouts.without(unit.fold))
            )
        return found

    def borrowing(self) -> list[str]:
        """Name the clips that are predicted from other categories, for want of another scene."""
        return [self.study.clips[unit.clip].name for unit in self.units if self._borrows(unit)]

    def model(self) -> Model:
        def courses(category: str | None) -> dict[str, Course]:
            return {method: Course.of(self.trajectory(method, category)) for method in METHODS}

        detector = self.plan.detector
        named = FaceDetector(name="viola-jones") if detector else None
        if isinstance(detector, YuNet):
            named = FaceDetector(name="yunet", sha256=detector.sha256)
        return Model(
            features=list(self.plan.features),
            analysis=self.study.settings.analysis,
            face_detector=named,
            readout=self.readouts.without(),
            overall=courses(None),
            categories={name: courses(name) for name in self.categories},
        )

    @cached_property
    def _tallies(self) -> dict[str, list[Tally]]:
        bin_ms = self.study.settings.analysis.bin_ms
        choice_sets = find_choice_sets(np.concatenate([fit.em for fit in self.fits.values()]))
        tallies: dict[str, list[Tally]] = {name: [] for name in (*METHODS, _REDUCED)}
        for unit in self.units:
            name, frames = self.study.clips[unit.clip].name, slice(unit.start, unit.stop)
            schedule = self.clocks[name].schedule(frames)
            for method, own in tallies.items():
                weights = getattr(self.fits[name], method)[frames]
                weights = weights.reshape(len(weights), -1, choice_sets.shape[1])
                own.append(Tally(weights, choice_sets, schedule, unit.fold, bin_ms))
        return tallies

    @cached_property
    def _training_units(self) -> dict[str | None, list[int]]:
        """The units with weights: those of each category, and under None all of them."""
        usable = [bool(np.isfinite(tally.whole).any()) for tally in self._tallies["em"]]
        _require_two_folds(self.study, self.units, usable)
        found: dict[str | None, list[int]] = {None: np.flatnonzero(usable).tolist()}
        for index in found[None]:
            found.setdefault(self.units[index].category, []).append(index)
        return found

    def _borrows(self, unit: Unit) -> bool:
        """Whether no other fold of the unit's category has weights."""
        own = self._training_units.get(unit.category, [])
        return all(self.units[index].fold == unit.fold for index in own)

    @cached_property
    def _learners(self) -> dict[str | None, list[Learner]]:
        return {
            category: [self._learner(method, units) for method in (*METHODS, _REDUCED)]
            for category, units in self._training_units.items()
        }

    def _learner(self, method: str, units: list[int]) -> Learner:
        smooth = self.study.settings.analysis.smoothing == "auto"
        return Learner([self._tallies[method][unit] for unit in units], smooth)


def _units(study: Dataset) -> list[Unit]:
    described = [(clip.category, clip.scene, clip.frames) for clip in study.clips]
    return make_units(*zip(*described, strict=True))


def require_enough_gaze(study: Dataset) -> None:
    """Stop, before any map is made, if leave-one-out would have nothing to learn from."""
    units = _units(study)
    observers = study.viewings["observer"].factorize()[0]
    counts = [count_observers(study.gaze[c.name], observers, c.frames) for c in study.clips]
    least = study.settings.analysis.min_observers
    usable = [counts[unit.clip][unit.start : unit.stop].max() >= least for unit in units]
    _require_two_folds(study, units, usable)


def _require_two_folds(study: Dataset, units: list[Unit], usable: list[bool]) -> None:
    if len({unit.fold for unit, ok in zip(units, usable, strict=True) if ok}) < 2:
        raise InputError(
            "Leave-one-out needs two scenes (or two stretches of a single one) with frames that "
            f"{study.settings.analysis.min_observers} observers saw. Add observers, or lower "
            "min_observers under [analysis]."
        )


def _with_recorded_gaze(study: Dataset, plan: Plan) -> Plan:
    """Give `previous_shot` the gaze before each cut. Scoring takes it away again."""
    stops: dict[int, list[int]] = {}
    for unit in _units(study):
        stops.setdefault(unit.clip, []).append(unit.stop)

    def recorded(chunk: Chunk, blocks: list[int]) -> Chunk:
        gaze, times_ms = study.gaze[chunk.source.name], chunk.source.times_ms
        first = np.searchsorted(times_ms, times_ms[chunk.start] - LEAD_IN_MS) - 1
        near = gaze.take(slice(*np.searchsorted(gaze.frame, [first, chunk.stop])))
        seen = Recorded(near.frame, near.x, near.y, chunk.sigma_cells, np.array(blocks))
        return chunk.with_previous_shot(PreviousShot(seen))

    chunks = {
        clip.name: [recorded(chunk, stops[number]) for chunk in plan.chunks[clip.name]]
        for number, clip in enumerate(study.clips)
    }
    return replace(plan, chunks=chunks)


def fit_study(study: Dataset, plan: Plan, workers: Workers) -> Fitted:
    compile_behind_maps(plan, workers)
    scatter = profile_scatter(study, plan, workers)
    plan = _with_recorded_gaze(study, plan)
    settings = FitSettings(
        study.settings.analysis,
        study.observer_of_viewing,
        scatter.best_deg(),
        scatter.jackknife_deg(),
        donations_per_chunk(plan),
    )
    stops: dict[str, list[int]] = {}
    for unit in _units(study):
        stops.setdefault(study.clips[unit.clip].name, []).append(unit.stop)

    def fit(chunk: Chunk) -> Callable[[], tuple[FrameFits, ChunkExtras]]:
        gaze = study.gaze[chunk.source.name].between(chunk.start, chunk.stop)
        unit = np.searchsorted(stops[chunk.source.name], range(chunk.start, chunk.stop), "right")
        return partial(fit_chunk, chunk, gaze, unit - unit[0], settings)

    results = chunk_results("Maps and weights", plan.chunks, workers, fit)
    extras = {name: [extra for _, extra in pairs] for name, pairs in results.items()}
    fits = {name: concatenated([frames for frames, _ in results.pop(name)]) for name in extras}
    return Fitted(study, plan, fits, extras, settings, scatter)


def evaluate(fitted: Fitted, workers: Workers, save_to: Path | None) -> dict[str, FrameScores]:
    """Score every clip's held-out maps, and save them if asked."""
    study, plan = fitted.study, fitted.plan
    held_out, names = fitted.held_out(), saved_maps(plan)
    files: dict[str, list[MapFile]] = {clip.name: [] for clip in study.clips}
    if save_to:
        for clip in study.clips:
            shape = frame_shape(plan.chunks[clip.name][0].source)
            files[clip.name] = [
                MapFile.create(save_to / name, clip.frames, shape) for name in names[clip.name]
            ]

    given = {
        name: [donation for fit in fits for donation in fit.donations]
        for name, fits in fitted.chunk_fits.items()
    }
    donors, analysis = Donors(study, plan, given), study.settings.analysis

    def score(chunk: Chunk) -> Callable[[], FrameScores]:
        name, stand_ins = chunk.source.name, donors.deal(chunk, chunk_random(chunk, analysis.seed))
        gaze = study.gaze[name].between(chunk.start, chunk.stop)
        own = [some for each in held_out[name] if (some := each.within(chunk.start, chunk.stop))]
        return partial(score_chunk, chunk, gaze, own, stand_ins, fitted.settings, files[name])

    scored = by_chunk("Leave-one-out scores", plan.chunks, workers, score, cached=True)
    for name, fits in fitted.chunk_fits.items():
        by_role = np.concatenate([fit.role_chance for fit in fits])
        np.copyto(scored[name].chance[:, : len(METHODS)], by_role, where=np.isfinite(by_role))
    return scored


def saved_maps(plan: Plan) -> dict[str, list[str]]:
    """Return, by clip, the file of each scheme's held-out maps within the results."""
    folders = [
        portable_name(scheme.replace(":", "-"))
        for scheme in scheme_names(plan.features, plan.own)[:-1]
    ]
    return {c: [f"maps/{folder}/{portable_name(c)}.npy" for folder in folders] for c in plan.chunks}


def saved_maps_bytes(plan: Plan) -> int:
    cells = sum(chunk.frames * prod(frame_shape(chunk.source)) for chunk in plan.all_chunks)
    return 4 * cells * (len(scheme_names(plan.features, plan.own)) - 1)
