"""Where faces come from, and dividing people among the maps: eyes, mouth, face and body."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from salfuse.features.areas import Areas
from salfuse.features.extractor import Extractor
from salfuse.features.people.corrections import looks_copied
from salfuse.features.people.lips import LipMotion
from salfuse.features.people.parts import FacePart, GivenPart, Rest
from salfuse.features.people.roles import ByRole, Speech
from salfuse.maps.catalogue import FACE_PARTS, FACIAL, WHOLE_FACE, is_facial, roles
from salfuse.study.dataset import Clip


class FaceSources(NamedTuple):
    """What one clip's faces, eyes and mouths are made from."""

    drawn: dict[str, Areas]
    """Those that the study's areas give for this clip, if only to say that it has none."""
    in_clips_table: bool
    may_be_copied: bool
    """Whether the drawn ones may be the detector's, given back. They are then compared with it."""
    detected: Extractor | None = None

    @property
    def given(self) -> list[str]:
        return [*self.drawn, *(["face"] if self.in_clips_table else [])]


class SpeechSources(NamedTuple):
    """What tells who speaks in one clip."""

    faces: Extractor
    """Those whose ids speak."""
    lips: LipMotion | None
    """Theirs, if there is a video. A prediction will have no labels, so it learns from these."""
    labels: pd.DataFrame | None
    """The clip's rows of `Dataset.speaking`."""


def face_sources(
    clips: Sequence[Clip],
    areas: Mapping[str, Mapping[str, Areas]],
    listed: Collection[tuple[str, str]],
    has_facial_maps: bool,
) -> dict[str, FaceSources]:
    """Give each clip the facial areas that are `listed` with it. The detector does the rest."""
    drawn = {
        clip.name: {
            name: areas[name][clip.name]
            for name in FACIAL
            if name in areas
            and ((name, clip.name) in listed or not (clip.video or (name == "face" and clip.faces)))
        }
        for clip in clips
    }
    copied = {clip for clip in drawn if any(map(looks_copied, drawn[clip].values()))}
    if copied:  # that a clip has no faces may then be the detector's finding too
        copied |= {c for c in drawn if drawn[c] and not any(a.spans for a in drawn[c].values())}
    return {
        clip.name: FaceSources(
            drawn[clip.name],
            in_clips_table=bool(clip.faces),
            may_be_copied=has_facial_maps and clip.name in copied and bool(clip.video),
        )
        for clip in clips
    }


def needs_detector(names: Collection[str], given: Collection[str]) -> bool:
    """Whether a clip needs one for these built-in maps, if the user has `given` some of them."""
    facial = filter(is_facial, names)
    return any((name if name in FACE_PARTS else "face") not in given for name in facial)


def people_maps(
    names: Collection[str],
    features: Collection[str],
    given: Mapping[str, Extractor],
    detected: Extractor | None,
) -> dict[str, Extractor]:
    """Return the facial maps among `names`, and `body`, each less its parts among `features`.

    `given` has the whole outlines that are not the detector's. A divided face brings `whole_face`.
    """
    faces = tuple(each for each in (detected, given.get("face")) if each)
    parts: dict[str, Extractor] = {
        name: GivenPart((given[name],)) if name in given else FacePart(faces, name)
        for name in FACE_PARTS
        if name in names
    }
    made, holes = dict(parts), [part for name, part in parts.items() if name in features]
    if "face" in names:
        made["face"] = Rest((faces[-1], *holes), is_face=True) if holes else faces[-1]
    if WHOLE_FACE in names or ("face" in names and holes):
        made[WHOLE_FACE] = faces[-1]
    for role in roles(names):
        whole = made[role] = ByRole((faces[-1], Speech()), role == "speaker")
        if holes:
            made |= {role: Rest((whole, *holes), is_face=True), f"whole_{role}": whole}
        for name, part in parts.items():
            made[f"{role}_{name}"] = ByRole((part, Speech()), role == "speaker")
    if "body" in names:
        without = faces[-1:] if made.keys() - parts.keys() else holes
        made["body"] = Rest((given["body"], *without), is_face=False)
    return made
