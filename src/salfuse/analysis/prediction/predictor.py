"""Predicting gaze on videos that nobody has watched: choosing weights, and mixing maps by them."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from math import prod
from pathlib import Path
from typing import NamedTuple

import numpy as np

from salfuse import __version__
from salfuse._utils.errors import InputError
from salfuse._utils.wording import some
from salfuse._utils.workers import Task, Workers
from salfuse.analysis.prediction.model import Course, Model, read_model
from salfuse.features.people.detectors import Detector, YuNet
from salfuse.features.previous_shot import PreviousShot
from salfuse.features.video.bars import find_picture
from salfuse.features.video.decoding import probe
from salfuse.features.video.source import frame_shape, to_frame
from salfuse.fusion.trajectory import Trajectory
from salfuse.io.map_file import MapFile
from salfuse.maps.by_chunk import by_chunk, find_cuts
from salfuse.maps.catalogue import CATALOGUE, factors, is_facial, own_maps
from salfuse.maps.components import ComponentMaps
from salfuse.maps.face_detector import choose_detector
from salfuse.maps.networks import tempsal_obstacle
from salfuse.maps.own import OwnMap
from salfuse.maps.plan import Plan, plan_maps
from salfuse.maps.readout import Readout, predicted
from salfuse.maps.speakers import find_speakers
from salfuse.maps.stack import Chunk, Stack
from salfuse.study.areas.read import BoxTables
from salfuse.study.clock import Clock
from salfuse.study.dataset import Clip, Stimulus
from salfuse.study.settings import Faces, Settings

SHIPPED = Path(__file__).parent / "shipped"
SHIPPED_SETS = ("extended", "light")
_CREDIT = "learned from the eye tracking of Xu, Jiang, Sun, Ye and Wang (2017)"
# Degrees only set the blur of gaze, and a prediction has none.
_ANY_SIZE_DEG = 40.0


class ChosenModel(NamedTuple):
    """A model, and the face detector that its weights hold for."""

    model: Model
    detector: Detector | None
    notes: list[str]


@dataclass(frozen=True, eq=False)
class VideoPredictor:
    """One set of a model's weights."""

    choice: ChosenModel
    category: str | None
    method: str

    def __post_init__(self) -> None:
        model, category, method = self.choice.model, self.category, self.method
        if category is not None and category not in model.categories:
            raise InputError(
                f"The model has no category {category!r}. Leave it out, or choose from "
                f"{some(model.categories, 20)}."
            )
        if method not in (courses := self._courses):
            raise InputError(f"The model has no method {method!r}. Choose from {some(courses)}.")

    @property
    def _courses(self) -> dict[str, Course]:
        model = self.choice.model
        return model.overall if self.category is None else model.categories[self.category]

    def trajectory(self) -> Trajectory:
        return self._courses[self.method].trajectory()


def videos_as_clips(paths: list[Path], cuts_ms: Sequence[float] | None) -> list[Clip]:
    """Return each whole video as a clip that is named after its file; name every fault."""
    if not paths or (cuts_ms is not None and len(paths) > 1):
        raise InputError("Give at least one video, and exactly one with a list of cuts.")
    stems = Counter(path.stem.casefold() for path in paths)
    if alike := [str(path) for path in paths if stems[path.stem.casefold()] > 1]:
        raise InputError(f"{some(alike)} would have the same result file. Rename one.")
    clips, faults = [], []
    for path in paths:
        try:
            video = probe(path)
            picture = find_picture(video)
        except InputError as error:
            faults.append(str(error))
            continue
        if not all(0 <= cut < video.duration_ms for cut in cuts_ms or ()):
            faults.append(f"Cuts must lie within {path}: from 0 to {video.duration_ms:.0f} ms.")
        clip = Clip(
            name=path.stem,
            category="",
            scene="",
            video=video,
            first_frame=0,
            times_ms=video.times_ms,
            duration_ms=video.duration_ms,
            width=video.width,
            height=video.height,
            picture=picture,
            width_deg=_ANY_SIZE_DEG,
            height_deg=_ANY_SIZE_DEG,
            cuts_ms=None if cuts_ms is None else tuple(cuts_ms),
        )
        clips.append(clip)
    if faults:
        raise InputError("\n".join(faults))
    return clips


def choose(model: Model | str | Path | None, face_model: str | Path | None) -> ChosenModel:
    file = Path(face_model) if face_model else None
    if model is None or (model in SHIPPED_SETS and not Path(str(model)).exists()):
        return _shipped(None if model is None else str(model), file)
    choice = _own(model if isinstance(model, Model) else read_model(model), file)
    if choice.model.analysis.clock == "event":
        choice.notes.append(
            f"The model counts time from {choice.model.analysis.origin}, which new videos do not "
            "have. Its weights for the time away from events are used throughout."
        )
    return choice


def _shipped(name: str | None, face_model: Path | None) -> ChosenModel:
    notes = []
    if name is None:
        obstacle = tempsal_obstacle()
        name = "light" if obstacle else "extended"
        notes += [f"The extended weights predict better. {obstacle}"] if obstacle else []
    # Weights hold for one detector only, so each set ships once for each.
    detector, stand_in = choose_detector(Faces(model=face_model))
    model = read_model(SHIPPED / f"{name}-{detector.name}.json")
    return ChosenModel(
        model, detector, [f"Using the shipped {name} weights, {_CREDIT}.", *notes, *stand_in]
    )


def _maps(model: Model) -> set[str]:
    return {name for feature in model.features for name in factors(feature)}


def _own(model: Model, face_model: Path | None) -> ChosenModel:
    if not any(map(is_facial, _maps(model).difference(own_maps(model.provenance)))):
        return ChosenModel(model, None, [])
    named = model.face_detector
    if named is None:
        detector, notes = choose_detector(Faces(model=face_model))
        note = f"The model was learned with given faces; here {detector.name} finds them."
        return ChosenModel(model, detector, [note, *notes])
    if face_model and named.name != "yunet":
        raise InputError(f"The model was learned with {named.name}. Leave out the face model.")
    detector = choose_detector(Faces(detector=named.name, model=face_model))[0]
    if isinstance(detector, YuNet) and detector.sha256 != named.sha256:
        raise InputError(
            f"The model was learned with another YuNet file (SHA-256 {named.sha256}). "
            "Give that file as the face model."
        )
    return ChosenModel(model, detector, [])


def plan_prediction(
    clips: list[Clip],
    choice: ChosenModel,
    maps: Mapping[str, OwnMap] | None,
    cache: str | Path | None,
    device: str,
) -> Plan:
    features, settings = choice.model.features, Settings(analysis=choice.model.analysis)
    built_in = CATALOGUE.keys() - set(own_maps(choice.model.provenance))
    if missing := sorted(_maps(choice.model).difference(built_in, maps or ())):
        raise InputError(
            f"The model was learned with your own maps or areas, {some(missing)}. Give each for "
            f'these videos, as in --map "{missing[0]}=boxes.csv", or run the study without them.'
        )
    boxes = BoxTables([Stimulus(clip, "", None, None, None) for clip in clips], None, "utf-8")
    hears = bool(choice.model.readout and choice.model.readout.needs_speech)
    plan = plan_maps(
        clips, settings, boxes, features, maps, cache, device, choice.detector, needs_speech=hears
    )
    if list(plan.features) != features:
        raise InputError(f"The model's features, {some(features)}, are not as salfuse writes them.")
    return plan


def predicted_bytes(plan: Plan) -> int:
    return 4 * sum(chunk.frames * prod(frame_shape(chunk.source)) for chunk in plan.all_chunks)


def write_predictions(
    clips: list[Clip], predictor: VideoPredictor, plan: Plan, workers: Workers, folder: Path
) -> dict[str, MapFile]:
    """Write each clip's densities, and a record of what made them; return the former."""
    trajectory, model = predictor.trajectory(), predictor.choice.model
    plan = find_speakers(plan, workers)
    cuts = by_chunk("Maps", plan.chunks, workers, lambda chunk: partial(find_cuts, chunk))
    files, mixing, readout = {}, [], model.readout_for(predictor.method)
    for clip in clips:
        chunks = plan.chunks[clip.name]
        clock = Clock(clip, np.isin(np.arange(clip.frames), cuts[clip.name]), model.analysis)
        shape = frame_shape(chunks[0].source)
        file = files[clip.name] = MapFile.create(folder / f"{clip.name}.npy", clip.frames, shape)
        for chunk in chunks:
            weights = trajectory.at(clock.middles_ms(slice(chunk.start, chunk.stop)))
            blind = chunk.with_previous_shot(PreviousShot(weights=trajectory.constant))
            mixing.append(Task(chunk.about, partial(_write_mixture, blind, weights, readout, file)))
        record = {
            "salfuse": __version__,
            "video_sha256": clip.video and plan.digests[clip.video.path],
            "features": model.features,
            "method": predictor.method,
            "category": predictor.category,
            "notes": predictor.choice.notes,
            "cuts_ms": clip.times_ms[cuts[clip.name]].round(3).tolist(),
            "times_ms": clip.times_ms.round(3).tolist(),
        }
        (folder / f"{clip.name}.json").write_text(json.dumps(record) + "\n", encoding="utf-8")
    workers.run("Predictions", mixing)
    return files


def _write_mixture(
    chunk: Chunk, weights: np.ndarray, readout: Readout | None, file: MapFile
) -> None:
    """Mix the chunk's maps by `weights`, (frames, features), into its frames of `file`."""
    source = ComponentMaps(Stack(chunk))
    for frames in source.stack.in_batches(np.arange(chunk.frames)):
        mixed = chunk.grid.unflatten(predicted(source, frames, weights[frames], readout))
        file.write(chunk.start + frames[0], to_frame(chunk.source, mixed))
