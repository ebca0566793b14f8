"""The built-in maps by name, and the sets that they come in."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from salfuse._utils.errors import InputError
from salfuse.features.detail import Detail
from salfuse.features.dynamic import Dynamic
from salfuse.features.extractor import Extractor
from salfuse.features.flicker import Flicker
from salfuse.features.lag import Lagged
from salfuse.features.previous_shot import PreviousShot
from salfuse.features.priors import Center, Uniform
from salfuse.features.segments import Segments
from salfuse.features.small_network import Learned
from salfuse.features.static import Static
from salfuse.maps.networks import SMALL_NETWORK, TEMPSAL, Credit, tempsal_extractor

PREVIOUS_SHOT = "previous_shot"
WHOLE_FACE, FACE_PARTS = "whole_face", ("eyes", "mouth")
FACIAL = ("face", *FACE_PARTS)
ROLES = ("speaker", "listener")
"""Together they are all faces. The user's own maps or areas of these names are no faces."""
ROLE_AREAS = {
    **{f"whole_{role}": f"{role}s' whole faces" for role in ROLES},
    **{f"{role}_eyes": f"{role}s' eyes" for role in ROLES},
    **{f"{role}_mouth": f"{role}s' mouths" for role in ROLES},
}
"""These have a dwell where faces are divided both by role and into parts."""
REPLACEABLE = (*FACE_PARTS, "body", "text")
"""A map of the user's may have one of these names, and then stands in the built-in one's place."""
PAPER = ("static", "dynamic", "center", "uniform", "face")
LIGHT = (
    *PAPER,
    "learned",
    "wide_center*learned",
    "wide_center*learned*learned*flicker",
    "wide_center*learned*lagged_motion",
    "mouth*learned",
    PREVIOUS_SHOT,
)
EXTENDED = (
    *PAPER,
    "tempsal",
    "wide_center*learned",
    "wide_center*learned*tempsal*flicker",
    "wide_center*tempsal*lagged_motion",
    "mouth*learned",
    PREVIOUS_SHOT,
)
SOCIAL = (*PAPER, *FACE_PARTS, "body", PREVIOUS_SHOT)
SETS = {
    "paper": PAPER,
    "social": SOCIAL,
    "conversation": (*PAPER, *ROLES),
    "light": LIGHT,
    "extended": EXTENDED,
}


@dataclass(frozen=True)
class Entry:
    meaning: str
    make: Callable[..., Extractor] | None = None
    """None for the maps of faces, which depend on the study."""
    needs_video: bool = True
    network: Credit | None = None
    takes_device: bool = False
    """Whether its `make` takes the name of one."""
    cited: str = ""
    """Its sources, for a methods paragraph."""
    is_prior: bool = False
    """Whether it differs between clips only with the shape of the picture."""
    is_low_level: bool = False
    """Whether it knows nothing of objects, and so lies on whatever stands out."""
    is_gaze: bool = False
    """Whether it is a density of gaze, and so has the scatter in it already."""

    def extractor(self, device: str) -> Extractor | None:
        if self.make is None:
            return None
        return self.make(device) if self.takes_device else self.make()


CATALOGUE = {
    "static": Entry(
        "luminance contrast", Static, is_low_level=True, cited="after Marat et al., 2009"
    ),
    "dynamic": Entry(
        "motion against the background",
        Dynamic,
        is_low_level=True,
        cited="after Marat et al., 2009, with the optical flow of Kroeger et al., 2016",
    ),
    "center": Entry("the centre of the picture", Center, needs_video=False, is_prior=True),
    "uniform": Entry(
        "anywhere: gaze that no other map explains", Uniform, needs_video=False, is_prior=True
    ),
    "face": Entry("faces"),
    WHOLE_FACE: Entry("whole faces"),
    "eyes": Entry("eyes"),
    "mouth": Entry("mouths"),
    "speaker": Entry("speakers' faces"),
    "listener": Entry("listeners' faces"),
    "body": Entry("people's bodies", partial(Segments, "body"), network=SMALL_NETWORK),
    "text": Entry("text", partial(Segments, "text"), network=SMALL_NETWORK),
    "wide_center": Entry(
        "a broad centre bias", lambda: Center(0.22, 0.22), needs_video=False, is_prior=True
    ),
    "detail": Entry("fine detail", Detail, is_low_level=True),
    "flicker": Entry("recent change in luminance", lambda: Lagged(Flicker()), is_low_level=True),
    "lagged_motion": Entry("recent motion", lambda: Lagged(Dynamic()), is_low_level=True),
    PREVIOUS_SHOT: Entry(
        "where gaze was just before a cut", PreviousShot, needs_video=False, is_gaze=True
    ),
    "learned": Entry(
        "what a small network expects people to look at",
        lambda: Lagged(Learned()),
        network=SMALL_NETWORK,
        is_gaze=True,
    ),
    "tempsal": Entry(
        "what a network expects people to look at in a still",
        tempsal_extractor,
        network=TEMPSAL,
        takes_device=True,
        is_gaze=True,
    ),
}
NETWORKS = tuple(dict.fromkeys(entry.network for entry in CATALOGUE.values() if entry.network))


def factors(feature: str) -> list[str]:
    """Return the maps whose product a feature is.

    >>> factors("face*dynamic"), factors("face")
    (['face', 'dynamic'], ['face'])
    """
    return feature.split("*")


def is_facial(feature: str, own: Collection[str] = ()) -> bool:
    """Whether a feature is, or is a product with, faces or parts of them."""
    return not {WHOLE_FACE, *FACIAL, *roles(ROLES, own)}.isdisjoint(factors(feature))


def roles(names: Collection[str], own: Collection[str] = ()) -> list[str]:
    """Return `speaker` and `listener`, if they are among some names and not the user's `own`."""
    return [role for role in ROLES if role in names and role not in own]


def is_prior(feature: str) -> bool:
    return all(name in CATALOGUE and CATALOGUE[name].is_prior for name in factors(feature))


def divides_face(features: Collection[str], own: Collection[str] = ()) -> bool:
    """Whether `face` stands for the rest of the face. Products and `own` maps do not divide it."""
    return any(name in FACE_PARTS and name not in own for name in features)


def own_maps(provenance: Mapping[str, Any]) -> Collection[str]:
    """Return which maps of a stored result were the user's."""
    return provenance.get("settings", {}).get("own_maps", ())


def meaning(feature: str, divided: bool = False) -> str:
    """Say in a few words what a feature stands for, where the face is `divided` or not.

    >>> meaning("face", divided=True), meaning("face*toy")
    ('the rest of the face', 'faces, times your map toy')
    """
    known = {name: entry.meaning for name, entry in CATALOGUE.items()} | ROLE_AREAS
    if divided:
        known |= {"face": "the rest of the face"} | {r: f"the rest of {known[r]}" for r in ROLES}
    return ", times ".join(known.get(name, f"your map {name}") for name in factors(feature))


def listed(features: str | Sequence[str]) -> list[str]:
    """Return the names and sets in a list, or between commas."""
    asked = features.split(",") if isinstance(features, str) else features
    return ["*".join(map(str.strip, factors(name))) for name in asked if name.strip()]


def is_for_prediction(features: str | Sequence[str]) -> bool:
    """Whether some names and sets hold all of `light` or of `extended`."""
    names = {name for each in listed(features) for name in SETS.get(each, [each])} | {"uniform"}
    return names.issuperset(LIGHT) or names.issuperset(EXTENDED)


def resolve(features: str | Sequence[str], own: Collection[str] = ()) -> tuple[str, ...]:
    """Return the features that a list of names and sets stands for, with `uniform` last.

    A set alone also brings the user's `own` maps. `speaker` and `listener` come together, and
    leave nothing of `face`.

    >>> resolve("center,face,speaker")
    ('center', 'speaker', 'listener', 'uniform')
    """
    for name in own:
        taken = name in SETS or (name in CATALOGUE and name not in (*REPLACEABLE, *ROLES))
        if taken or not name.strip() or set(name) & set(",*"):
            raise InputError(f"Rename your map {name!r}: not a built-in name, and without , or *.")
    asked = listed(features)
    if len(asked) == 1 and asked[0] in SETS:
        asked += own
    names = dict.fromkeys(name for each in asked for name in SETS.get(each, [each]))
    for name in (factor for each in names for factor in factors(each)):
        if name not in CATALOGUE and name not in own:
            choices = ", ".join(dict.fromkeys([*SETS, *CATALOGUE, *own]))
            raise InputError(f"There is no feature {name!r}. Choose from {choices}.")
    if roles([factor for each in names for factor in factors(each)], own):
        if yours := [role for role in ROLES if role in own]:
            raise InputError(
                f"Your map or area {yours[0]!r} has the name of a built-in map that is needed "
                "here. Rename it."
            )
        if roles(names):
            names = dict.fromkeys(name for name in [*names, *ROLES] if name != "face")
    names.pop("uniform", None)
    if not names:
        raise InputError("Name at least one feature besides uniform.")
    return (*names, "uniform")
