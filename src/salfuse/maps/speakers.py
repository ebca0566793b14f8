"""Who speaks when, in whole clips, from the lips or from the user's labels.

Both give intervals by id, and all else is made from those. So a table that is given back
unchanged gives the same results.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from salfuse._utils.wording import counted, natural_order, some
from salfuse._utils.workers import Task, Workers
from salfuse.features.extractor import Extractor, Maps
from salfuse.features.people.detectors import MIDDLE, SIZE
from salfuse.features.people.faces import padded
from salfuse.features.people.lips import LipMotion
from salfuse.features.people.roles import needs_speech
from salfuse.features.people.speech import FaceRows, LipActivity, speaks
from salfuse.features.people.tracking import PRESENCE
from salfuse.maps.by_chunk import by_chunk, find_cuts
from salfuse.maps.catalogue import PREVIOUS_SHOT, roles
from salfuse.maps.face_tracks import ShownFaces, shown_faces
from salfuse.maps.plan import Plan
from salfuse.maps.stack import Chunk, Stack
from salfuse.stats.propensity import by_covariates, by_identity
from salfuse.study.dataset import Dataset
from salfuse.study.events.locking import awaited_event
from salfuse.study.speaking import by_face, in_order

_TURN_TAKING = 0.25
"""People take turns in a shot if the main speaker leaves this share of its speech to others."""
_SEEN_BEFORE_MS, _ROUNDING_MS = 300, 0.51


class ClipSpeech(NamedTuple):
    faces: ShownFaces
    lips: np.ndarray
    """How active they have been lately. All 0 without a video."""
    intervals: pd.DataFrame
    """`id`, `start_ms` and `end_ms`, by start."""
    edges_ms: np.ndarray
    """When each frame begins, and the last one ends."""
    cuts: np.ndarray

    def speaks(self) -> np.ndarray:
        """Return whether each of the `faces` speaks as its frame begins."""
        found, times_ms = np.zeros(len(self.faces.ids), bool), self.edges_ms[self.faces.frames]
        rows = pd.Series(self.faces.ids).groupby(self.faces.ids).indices
        for face, own in self.intervals.groupby("id"):
            ends_ms = own[["start_ms", "end_ms"]].to_numpy().ravel() - _ROUNDING_MS
            found[rows[face]] = np.searchsorted(ends_ms, times_ms[rows[face]]) % 2
        return found

    def turns(self) -> Iterator[tuple[float, str, str]]:
        """Yield when a face that is not the last speaker begins, its id, and the last one's.

        The face must have been in sight for a moment, or gaze would be answering its arrival. The
        last speaker is "" unless that face is still there.
        """
        frames, ids, *_ = self.faces

        def in_sight(time_ms: float) -> np.ndarray:
            frame = np.searchsorted(self.edges_ms, time_ms + _ROUNDING_MS) - 1
            return ids[slice(*np.searchsorted(frames, [frame, frame + 1]))]

        last, last_end_ms, cuts_ms = "", -np.inf, self.edges_ms[self.cuts] - _ROUNDING_MS
        for start_ms, starting in self.intervals.groupby("start_ms"):
            earlier_ms = start_ms - _SEEN_BEFORE_MS
            shots, there = np.searchsorted(cuts_ms, [earlier_ms, start_ms]), in_sight(start_ms)
            new = [face for face in starting["id"] if face != last]
            # Of two that begin at once, neither is the target.
            is_clear = len(new) == 1 and shots[0] == shots[1]
            if is_clear and new[0] in there and new[0] in in_sight(earlier_ms):
                yield start_ms, new[0], last if last in there else ""
            face, end_ms = starting.loc[starting["end_ms"].idxmax(), ["id", "end_ms"]]
            if end_ms > last_end_ms:
                last, last_end_ms = face, end_ms


def find_speakers(plan: Plan, workers: Workers) -> Plan:
    """Make and cache the maps, and return the plan with its `speech`, if it needs any."""
    if plan.speech or not plan.speech_sources:
        return plan

    def first_pass(chunk: Chunk) -> partial[np.ndarray]:
        made = {name: each for name, each in chunk.extractors.items() if not needs_speech(each)}
        made.pop(PREVIOUS_SHOT, None)  # it is never cached, and would mix maps that must wait
        if lips := plan.speech_sources[chunk.source.name].lips:
            made["*lips"] = lips
        return partial(find_cuts, replace(chunk, extractors=made))

    cuts = by_chunk("Maps and lips", plan.chunks, workers, first_pass)
    tasks = [
        Task(
            own[0].about,
            partial(_faces_and_speech, own, *plan.speech_sources[clip][:2]),
            own[-1].stop,
        )
        for clip, own in plan.chunks.items()
    ]
    speech, unused, unseen = {}, list[str](), []
    for clip, (faces, lips, speaking) in zip(
        plan.chunks, workers.run("Speakers", tasks), strict=True
    ):
        edges_ms = frame_edges_ms(plan.chunks[clip][0].source.times_ms)
        if (labels := plan.speech_sources[clip].labels) is None:
            intervals = _intervals(faces.frames[speaking], faces.ids[speaking], edges_ms)
        else:
            intervals, others = by_face(labels, sorted(set(faces.ids), key=natural_order))
            unused += others
        speech[clip] = ClipSpeech(faces, lips, intervals, edges_ms, cuts[clip])
        unseen += [clip] * _count_unseen(speech[clip])
    notes = []
    if unused:
        notes.append(f"These tiers or labels name no face, and are not used: {some(unused, 20)}.")
    if unseen:
        notes.append(
            f"In {some(unseen)}, the face is out of sight throughout "
            f"{counted(len(unseen), 'interval')} of speech. An id lasts for one shot."
        )
    by_clip = {clip: each.speaks() for clip, each in speech.items()}
    propensities = _propensities(speech, by_clip)
    chunks = {
        clip: _with_speech(plan.chunks[clip], each, by_clip[clip], propensities[clip])
        for clip, each in speech.items()
    }
    return replace(plan, chunks=chunks, speech=speech, notes=(*plan.notes, *notes))


def rests_on_speakers(study: Dataset, plan: Plan) -> bool:
    """Whether any map, area or event does, and not only the choice among faces."""
    has_turns = "turn" in (awaited_event(study), study.built_in_event)
    return has_turns or bool(roles(plan.areas, plan.own))


def clips_read_from_lips(study: Dataset) -> list[str]:
    labelled = set() if study.speaking is None else set(study.speaking["clip"])
    return [clip.name for clip in study.clips if clip.name not in labelled]


def frame_edges_ms(times_ms: np.ndarray) -> np.ndarray:
    return np.append(times_ms, times_ms[-1] + np.diff(times_ms[-2:]).max(initial=1))


def lip_motion(chunks: Sequence[Chunk], lips: LipMotion) -> np.ndarray:
    """Return (rows of `face_tracks`, places, 3)."""
    found, extractors = [], {"face": lips.sources[0], "lips": lips}
    for stack in (Stack(replace(chunk, extractors=extractors)) for chunk in chunks):
        there = stack.maps_of("face").scalars["tracks"][..., PRESENCE] > 0
        found.append(stack.maps_of("lips").scalars["lips"][there])
    return np.concatenate(found)


def _faces_and_speech(
    chunks: Sequence[Chunk], extractor: Extractor, lips: LipMotion | None
) -> tuple[ShownFaces, np.ndarray, np.ndarray]:
    """Return a clip's faces, how active their lips have been, and which of them speak by those."""
    faces = shown_faces(chunks, extractor)
    if lips is None:
        return faces, np.zeros(len(faces.frames)), np.zeros(len(faces.frames), bool)
    rows = FaceRows(faces.frames, faces.tracks, lip_motion(chunks, lips)[faces.rows])
    activity = LipActivity.of(rows, frame_edges_ms(chunks[0].source.times_ms))
    return faces, activity.lately, speaks(activity)


def _intervals(frames: np.ndarray, ids: np.ndarray, edges_ms: np.ndarray) -> pd.DataFrame:
    rows = pd.DataFrame({"id": ids, "frame": frames}).drop_duplicates().sort_values(["id", "frame"])
    runs = rows.groupby((rows.groupby("id")["frame"].diff() != 1).cumsum())
    starts_ms, ends_ms = edges_ms[runs["frame"].min()], edges_ms[runs["frame"].max() + 1]
    columns = {"id": runs["id"].first(), "start_ms": starts_ms.round(), "end_ms": ends_ms.round()}
    return in_order(pd.DataFrame(columns))


def _count_unseen(speech: ClipSpeech) -> int:
    """Count the intervals within the clip that have no frame with their face."""
    shown_ms = pd.Series(speech.edges_ms[speech.faces.frames]).groupby(speech.faces.ids)
    count = 0
    for face, own in speech.intervals.groupby("id"):
        ends_ms = own[["start_ms", "end_ms"]].to_numpy() - _ROUNDING_MS
        frames, seen = (
            np.diff(np.searchsorted(times_ms, ends_ms))
            for times_ms in (speech.edges_ms[:-1], shown_ms.get_group(face))
        )
        count += int(((frames > 0) & (seen == 0)).sum())
    return count


def _propensities(
    speech: Mapping[str, ClipSpeech], speaking: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """Deal each frame's speech among its faces, as if its timing did not matter.

    Where people take turns, each keeps their share of it. That would explain away all gaze in a
    shot with one speaker, so there it goes by size and place, as it does in the whole study.
    """
    columns = []
    for number, (clip, each) in enumerate(speech.items()):
        frames, ids, boxes, *_ = each.faces
        columns.append(
            pd.DataFrame(
                {"clip": number, "frame": frames, "id": ids, "speaks": speaking[clip]}
                | {"shot": np.searchsorted(each.cuts, frames, side="right")}
                | {"size": np.log(boxes[:, SIZE].prod(axis=1) + 1e-9)}
                | {"eccentricity": np.square(boxes[:, MIDDLE] - 0.5).sum(axis=1)}
            )
        )
    rows = pd.concat(columns, ignore_index=True)
    found = rows["speaks"].to_numpy(float, copy=True)
    rows = rows[rows.groupby(["clip", "frame"])["speaks"].transform("nunique") > 1]
    if len(rows):
        chosen, frames = found[rows.index], rows.groupby(["clip", "frame"]).ngroup().to_numpy()
        faces = rows.groupby(["clip", "shot", "id"])
        shots = rows.assign(spoken=faces["speaks"].transform("sum")).groupby(["clip", "shot"])
        main = shots["spoken"].transform("max") / shots["speaks"].transform("sum")
        own = np.minimum((1 - main.to_numpy()) / _TURN_TAKING, 1)
        framing = by_covariates(chosen, frames, rows[["size", "eccentricity"]].to_numpy())
        shares = by_identity(chosen, frames, faces.ngroup().to_numpy())
        found[rows.index] = own * shares + (1 - own) * framing
    return dict(zip(speech, np.split(found, np.cumsum(list(map(len, columns)))), strict=False))


def _with_speech(
    chunks: Sequence[Chunk], speech: ClipSpeech, speaking: np.ndarray, propensity: np.ndarray
) -> list[Chunk]:
    frames = speech.faces.frames
    rows = np.column_stack([speech.faces.boxes, speaking, speech.lips, propensity])

    def own(chunk: Chunk) -> Maps:
        kept = slice(*np.searchsorted(frames, [chunk.start, chunk.stop]))
        faces = padded(rows[kept], np.bincount(frames[kept] - chunk.start, minlength=chunk.frames))
        faces = np.pad(faces, [(0, 0), (0, int(not faces.size)), (0, 0)]).astype(np.float32)
        return Maps(np.arange(chunk.start, chunk.stop), faces[:, :0, :0], {"faces": faces})

    return [replace(chunk, speech=own(chunk)) for chunk in chunks]
