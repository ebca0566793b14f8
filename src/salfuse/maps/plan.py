"""Deciding, before any long work, how every map of every clip will be made."""

import hashlib
import logging
import re
import shutil
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache as remembered
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import av
import cv2
import numpy as np
import pandas as pd

from salfuse._utils.errors import DiskError, InputError, as_input_error
from salfuse._utils.files import file_digest
from salfuse._utils.wording import some
from salfuse._utils.workers import one_thread
from salfuse.features.areas import Areas
from salfuse.features.extractor import Extractor
from salfuse.features.given import ArrayMaps, ImageMaps, Masks, VideoMaps, are_masks
from salfuse.features.people.corrections import CorrectedFaces
from salfuse.features.people.detectors import Detector, ViolaJones
from salfuse.features.people.faces import DetectedFaces, Faces
from salfuse.features.people.lips import LipMotion
from salfuse.features.video import footage
from salfuse.features.video.source import Source
from salfuse.maps.cache import Cache
from salfuse.maps.catalogue import (
    CATALOGUE,
    FACE_PARTS,
    FACIAL,
    REPLACEABLE,
    ROLE_AREAS,
    ROLES,
    SETS,
    WHOLE_FACE,
    factors,
    is_facial,
    is_for_prediction,
    resolve,
    roles,
)
from salfuse.maps.face_detector import choose_detector
from salfuse.maps.networks import Credit
from salfuse.maps.own import OwnMap, OwnMaps, drawn_faces, has_readable_lips
from salfuse.maps.people import (
    FaceSources,
    SpeechSources,
    face_sources,
    needs_detector,
    people_maps,
)
from salfuse.maps.stack import Chunk, Stack
from salfuse.study.areas.read import BoxTables, study_areas
from salfuse.study.dataset import Clip, Dataset
from salfuse.study.events.locking import awaited_event
from salfuse.study.pseudonyms import AnonymousDataset
from salfuse.study.settings import AnalysisSettings, Settings

if TYPE_CHECKING:
    from salfuse.maps.speakers import ClipSpeech

logger = logging.getLogger("salfuse")


@dataclass(frozen=True, eq=False)
class Plan:
    features: tuple[str, ...]
    """`uniform` is last."""
    chunks: dict[str, list[Chunk]]
    """By clip name."""
    cache: Cache
    detector: Detector | None
    digests: dict[Path, str]
    """The SHA-256 of every video and map file."""
    notes: tuple[str, ...]
    networks: dict[Credit, dict[str, str]]
    """The provenance of each network that a map runs."""
    faces: dict[str, FaceSources]
    """By clip name, as are the next two."""
    speech_sources: dict[str, SpeechSources]
    """Empty if it does not matter who speaks."""
    speech: "dict[str, ClipSpeech]" = field(default_factory=dict)
    """What `find_speakers` has found."""

    @property
    def all_chunks(self) -> list[Chunk]:
        return [chunk for chunks in self.chunks.values() for chunk in chunks]

    @cached_property
    def areas(self) -> tuple[str, ...]:
        """The maps that have outlines in every clip, and so a dwell."""
        first, *others = (chunks[0].areas for chunks in self.chunks.values())
        return tuple(name for name in first if all(name in areas for areas in others))

    @property
    def own(self) -> frozenset[str]:
        return next(iter(self.chunks.values()))[0].own

    def with_margin(self, margin_deg: float | None) -> "Plan":
        """Return the plan with another `area_margin_deg`. Its maps are the same."""
        chunks = {
            clip: [replace(chunk, margin_deg=margin_deg) for chunk in own]
            for clip, own in self.chunks.items()
        }
        return replace(self, chunks=chunks)

    def announce_disk(self) -> None:
        """Say how much the cache will grow, and stop if the disk cannot hold that."""
        cells = 0
        for chunk in self.all_chunks:
            keys = filter(None, map(chunk.key, chunk.extractors.values()))
            missing = sum(not self.cache.holds(key) for key in keys)
            share = len(chunk.source.analysed) / len(chunk.source.times_ms)
            cells += (
                int(missing * chunk.frames * share) * chunk.source.shape[0] * chunk.source.shape[1]
            )
        if cells:
            require_space(self.cache.folder, 2 * cells, "Cached maps", "--cache")


def require_space(folder: Path, size_bytes: int, what: str, option: str = "--out") -> None:
    need = f"{what} need about {max(size_bytes / 1e6, 1):,.0f} MB"
    if size_bytes > (free := shutil.disk_usage(folder).free):
        raise DiskError(
            f"{need}, but the disk of {folder} has {free / 1e6:,.0f} MB free. Make room there, or "
            f"give another folder as {option}."
        )
    logger.info("%s of disk.", need)


def plan_study(
    study: Dataset,
    features: str | Sequence[str] = "paper",
    maps: Mapping[str, OwnMap] | None = None,
    cache: str | Path | None = None,
    device: str = "auto",
) -> Plan:
    boxes = BoxTables(study.stimuli, study.design.recording.ignore, study.settings.encoding)
    rows = study.areas
    listed_areas = (
        () if rows is None else set(zip(rows["name"].str.casefold(), rows["clip"], strict=True))
    )
    chooses_by_lips = is_for_prediction(features) and all(map(has_readable_lips, study.clips))
    plan = plan_maps(
        study.clips,
        study.settings,
        boxes,
        features,
        maps,
        cache,
        device,
        areas=study_areas(study),
        listed_areas=listed_areas,
        speaking=study.speaking,
        needs_speech=chooses_by_lips or "turn" in (awaited_event(study), study.built_in_event),
    ).with_margin(study.design.area_margin_deg)
    if isinstance(study, AnonymousDataset):
        return replace(plan, notes=study.pseudonyms.sentences(plan.notes))
    return plan


def plan_maps(
    clips: Sequence[Clip],
    settings: Settings,
    boxes: BoxTables,
    features: str | Sequence[str] = "paper",
    maps: Mapping[str, OwnMap] | None = None,
    cache: str | Path | None = None,
    device: str = "auto",
    detector: Detector | None = None,
    areas: Mapping[str, Mapping[str, Areas]] | None = None,
    listed_areas: Collection[tuple[str, str]] = (),
    speaking: pd.DataFrame | None = None,
    needs_speech: bool = False,
) -> Plan:
    """Check every map of every clip. A `detector` replaces the one that `settings` lead to.

    `listed_areas` holds the name, in lower case, and the clip of every row of the `areas`.
    `speaking` is the user's labels. A plan `needs_speech` anyway if `speaker` is among its maps.
    """
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", device):
        raise InputError(f"There is no device {device!r}. Choose auto, cpu, cuda, cuda:N or mps.")
    own: dict[str, OwnMap] = {**settings.maps, **(maps or {})}
    renamed = {name: map_name(name) for name in areas or {}}
    areas = {renamed[name]: clips for name, clips in (areas or {}).items()}
    if len(areas) < len(renamed):
        raise InputError("Two areas' names differ only by , or *. Rename one.")
    if twice := [name for name in areas if name in own]:
        raise InputError(f"{twice[0]!r} names both an area and a map of your own. Rename one.")
    names = resolve(features, [*own, *(name for name in areas if name != "face")])
    notes: list[str] = []
    needed = list(dict.fromkeys(factor for name in names for factor in factors(name)))
    replaced = {*own, *(areas.keys() & {"text", *ROLES})}  # areas of people still divide each other
    named = [name for name in needed if name in CATALOGUE and name not in replaced]
    yours = frozenset(needed).difference(named) | replaced.intersection(ROLES)
    needs_speech = needs_speech or bool(roles(named))
    if needs_speech and "face" not in needed:  # as an area
        needed, named = [*needed, "face"], [*named, "face"]
    labels = dict(iter(speaking.groupby("clip"))) if speaking is not None else {}
    unlabelled = [clip for clip in clips if needs_speech and clip.name not in labels]
    if mute := [clip.name for clip in unlabelled if not clip.video]:
        raise InputError(
            f"There is no video of {some(mute)}, so nothing tells who speaks. Give your own labels "
            'in the study file, as in speaking = "speaking.csv".'
        )
    if labels and (reads_lips := [clip.name for clip in unlabelled]):
        notes.append(
            f"The labels of who speaks have no row for {some(reads_lips)}, so lips are read there. "
            "To say that nobody speaks in a clip, give it a row with only the clip."
        )
    built_in = {name: CATALOGUE[name].extractor(device) for name in named if name not in areas}
    notes += [
        f"The area {old!r} is called {new!r} here, as a map cannot have its name."
        for old, new in renamed.items()
        if old.casefold() != new.casefold()
    ]

    facial_areas = [name for name in FACIAL if name in areas]
    faces = face_sources(clips, areas, listed_areas, any(map(is_facial, named)))
    for name in facial_areas:
        if unlisted := [clip for clip, each in faces.items() if name not in each.given]:
            notes.append(
                f"The areas have no row for {name} in {some(unlisted)}, so the detector is used "
                "there. To say that a clip has none, give it a row with only the name and the clip."
            )

    def detects(clip: Clip) -> bool:
        sources = faces[clip.name]
        return sources.may_be_copied or needs_detector([*named, *facial_areas], sources.given)

    if detector is None and any(clip.video and detects(clip) for clip in clips):
        detector, stand_in = choose_detector(settings.faces)
        notes += stand_in
    detected = DetectedFaces(detector) if detector else None
    faces |= {c.name: faces[c.name]._replace(detected=detected) for c in clips if detects(c)}
    divided = [name for name in FACE_PARTS if name in names and name not in own]
    if isinstance(detector, ViolaJones) and any(
        needs_detector(divided, each.given) for each in faces.values()
    ):
        notes.append("Viola-Jones sees no eyes or mouth: they are where an upright face has them.")

    files, store, digest = OwnMaps(boxes), Cache(cache), remembered(file_digest)

    def extractor(name: str, clip: Clip) -> Extractor | None:
        """Return None for a map that comes from the face detector, or from another map."""
        with as_input_error(InputError, where=f"Clip {clip.name!r}, map {name!r}"):
            sources = faces[clip.name]
            if name == "face" and (shapes := sources.drawn.get(name)):
                if clip.faces:
                    raise InputError("both `areas` and the clips table give faces. Keep one.")
                if sources.detected and sources.may_be_copied:
                    return CorrectedFaces((sources.detected,), shapes, drawn_faces(shapes))
                return drawn_faces(shapes)
            if name in sources.drawn or (name in areas and name not in FACIAL):
                return areas[name][clip.name]
            if name == "face" and clip.faces:
                return files.faces(clip.faces, clip)
            if not clip.video and (
                callable(own[name]) if name in own else CATALOGUE[name].needs_video
            ):
                raise InputError("there is no video. Choose as features your map files and center.")
            return files.extractor(name, own[name], clip) if name in own else built_in.get(name)

    def extractors_of(clip: Clip) -> dict[str, Extractor]:
        whole = (WHOLE_FACE, *roles(named))
        wanted = dict.fromkeys("face" if name in whole else name for name in [*needed, *areas])
        if clip.faces and any(map(is_facial, named)):
            wanted["face"] = None
        given = {name: each for name in wanted if (each := extractor(name, clip))}
        found = faces[clip.name].detected
        people = people_maps(named, names, given, found)
        unlisted = [name for name in facial_areas if name not in given]
        given |= people_maps(unlisted, (), given, found)
        # An area that is not among the features still has a dwell.
        return {name: people.get(name) or given[name] for name in [*needed, *areas]} | people

    chunks, by_clip = {}, {clip.name: extractors_of(clip) for clip in clips}
    for name in own.keys() & set(needed):
        _outline_masks(name, by_clip.values())
    for clip in clips:
        source, extractors = clip_source(clip, settings.analysis), by_clip[clip.name]
        identity = _identity(source, digest(clip.video.path) if clip.video else "")
        if clip.video:
            clip.video.require_unchanged()
        sigma = clip.in_cells(settings.analysis.sigma_deg, source.shape)
        per_deg = clip.in_cells(1, source.shape)
        chunks[clip.name] = [
            Chunk(source, start, stop, names, extractors, sigma, store, identity, yours, per_deg)
            for start, stop in source.chunks
        ]
    videos = {clip.video.path: digest(clip.video.path) for clip in clips if clip.video}
    digests = videos | files.digests
    credits = filter(None, (CATALOGUE[name].network for name in built_in))
    networks = {credit: credit.provenance(device) for credit in credits}
    speech = {
        c: _speech_sources(own[0], labels.get(c)) for c, own in chunks.items() if needs_speech
    }
    notes += boxes.notes()
    return Plan(names, chunks, store, detector, digests, tuple(notes), networks, faces, speech)


def _speech_sources(chunk: Chunk, labels: pd.DataFrame | None) -> SpeechSources:
    if not isinstance(faces := chunk.undivided("face"), Faces):
        raise InputError(
            f"{chunk.about}: its faces are masks, in which no speaker can be told from the others. "
            "Give them as a table of boxes."
        )
    return SpeechSources(faces, LipMotion.of(faces) if chunk.source.video else None, labels)


def _outline_masks(name: str, by_clip: Collection[dict[str, Extractor]]) -> None:
    """Give a map of the user's outlines if it is a mask in every clip."""
    given = [extractors[name] for extractors in by_clip]
    maps = [each for each in given if isinstance(each, ArrayMaps | ImageMaps | VideoMaps)]
    verdicts = set()
    for each in maps if len(maps) == len(given) else ():
        verdicts.add(are_masks(each))
        if False in verdicts:
            return
    if True in verdicts:
        for extractors, each in zip(by_clip, maps, strict=True):
            extractors[name] = Masks(each)


def planned_maps(plan: Plan, clip: str, frames: range) -> dict[str, np.ndarray]:
    """Return each feature's densities in some frames of a clip: (frames, rows, columns)."""
    pieces = []
    for chunk in plan.chunks[clip]:
        start, stop = max(frames.start, chunk.start), min(frames.stop, chunk.stop)
        if start < stop:
            with as_input_error(InputError, where=chunk.about), one_thread():
                maps = Stack(chunk).maps_at(np.arange(start, stop) - chunk.start)
            pieces.append(chunk.grid.unflatten(maps))
    return dict(zip(plan.features, np.concatenate(pieces).swapaxes(0, 1), strict=True))


def map_name(area: str) -> str:
    """An area called Face stands in for that map, but one called center or light is another."""
    name, known = " ".join(re.sub("[,*]", " ", area).split()), area.casefold()
    if known in ("face", *REPLACEABLE):
        return known
    is_taken = name in (*CATALOGUE, *ROLE_AREAS, *SETS, "") and name not in ROLES
    return f"{name} area".strip() if is_taken else name


def clip_source(clip: Clip, analysis: AnalysisSettings) -> Source:
    frames = (clip.video, clip.first_frame, clip.times_ms)
    geometry = ((clip.width, clip.height), clip.picture, clip.excluded)
    resolution = (analysis.grid_cells, analysis.map_rate_hz)
    return Source(clip.name, *frames, *geometry, clip.cuts_ms, *resolution)


def _identity(source: Source, video_digest: str) -> str:
    arrays = (source.times_ms, source.analysed, source.given_cuts)
    timing = hashlib.sha256(b"|".join(array.tobytes() for array in arrays)).hexdigest()
    geometry = [tuple(map(float, box)) for box in (source.size, source.picture, *source.excluded)]
    versions = (footage.VERSION, av.__version__, cv2.__version__)
    detects_cuts = source.cuts_ms is None
    first = int(source.first_frame)
    return repr((video_digest, first, timing, geometry, source.shape, detects_cuts, versions))
