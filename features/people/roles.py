"""Faces, eyes and mouths by their owner's role: those of the speakers, and all the others."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from salfuse.features.extractor import Derived, Extractor, Maps, Outlined
from salfuse.features.members import Members
from salfuse.features.outlines import Outlines
from salfuse.features.people.detectors import MIDDLE, SIZE
from salfuse.features.people.faces import gaussians, padded
from salfuse.features.video.footage import Footage

SPEAKS, LIPS, PROPENSITY = 4, 5, 6
"""After a face's middle and size: whether it speaks; how active its lips have been `lately`;
and how likely it is to be a speaker, given only how many there are."""
_OWN_FACE = 1.0
"""Eyes or a mouth that are further from every face, in its sizes, belong to none."""


@dataclass(frozen=True)
class Speech:
    """Stands for a chunk's `speech`, which only the whole clip tells: see `find_speakers`.

    That has a map for each frame, which draws nothing. Its scalar `faces` is (frames, most faces,
    columns), padded with 0.
    """

    key = None

    def __call__(self, footage: Footage) -> Maps:
        raise RuntimeError("The speakers have not been found yet.")


def speech_at(speech: Maps, frames: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Return (..., columns) of the face at each of `places` (..., xy), or 0 where there is none."""
    faces = speech.scalars["faces"][speech.rows(frames)]
    steps = (places[..., None, :] - faces[..., MIDDLE]) / np.maximum(faces[..., SIZE], 1e-9)
    apart = np.linalg.norm(steps, axis=-1, keepdims=True)
    faces = faces * (apart < _OWN_FACE)
    return np.take_along_axis(faces, apart.argmin(axis=-2, keepdims=True), axis=-2)[..., 0, :]


@dataclass(frozen=True, eq=False)
class ByRole(Derived, Outlined):
    """The shapes of the first source whose face `speaks`, or does not. The second is `Speech`."""

    sources: tuple[Extractor, Speech]
    speaks: bool
    method = "by role"

    def derive(self, footage: Footage, maps: Sequence[Maps]) -> Maps:
        whole, speech = maps
        if whole.outlines is None:
            raise TypeError("These maps have no outlines.")
        changes = np.diff(speech.scalars["faces"][..., SPEAKS], axis=0).any(axis=1)
        frames = np.union1d(whole.frames.clip(footage.start), speech.frames[1:][changes])
        rows = whole.rows(frames)
        outlines = whole.outlines.take(rows)
        owners = np.arange(len(frames)).repeat(np.diff(outlines.sets))
        kept = speech_at(speech, frames[owners], outlines.middles)[:, SPEAKS] == self.speaks
        counts = np.bincount(owners[kept], minlength=len(frames))
        outlines = outlines.singly(np.flatnonzero(kept))._replace(
            sets=np.append(0, counts.cumsum())
        )
        scalars = {name: values[rows] for name, values in whole.scalars.items()}
        members = self.members(Maps(frames, whole.values[:0], scalars), outlines)
        filling = np.hstack([outlines.middles, outlines.sizes / 4])
        peaks = filling if members.gaussians is None else members.gaussians
        dealt = padded(np.column_stack([peaks, members.masses]), counts)
        values = gaussians(dealt[..., :2], dealt[..., 2:4], dealt[..., 4], footage.shape)
        return Maps(frames, values, scalars, outlines)

    def members(self, maps: Maps, outlines: Outlines) -> Members:
        whole = self.sources[0]
        if isinstance(whole, Outlined):
            return whole.members(maps, outlines)
        return Members.filling(outlines)


def needs_speech(extractor: Extractor) -> bool:
    sources = extractor.sources if isinstance(extractor, Derived) else ()
    return isinstance(extractor, Speech) or any(map(needs_speech, sources))
