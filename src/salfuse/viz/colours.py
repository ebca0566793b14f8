"""The colours of every figure."""

import zlib
from collections.abc import Iterable

# Okabe and Ito's colours, which readers with any colour vision can tell apart.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000", "#999999")
INK, SOFT, RULE, WASH = "#1c2430", "#566171", "#e2e6eb", "#f4f6f9"
Look = tuple[str, str]
"""A colour and the dashes of a line."""

_COLOURS = {
    "static": PALETTE[0],
    "dynamic": PALETTE[1],
    "center": PALETTE[2],
    "face": PALETTE[3],
    "uniform": PALETTE[7],
    "eyes": PALETTE[4],
    "mouth": "#882255",
    "speaker": "#C1272D",
    "listener": PALETTE[5],
    "body": "#8C6D31",
    "text": "#117733",
    "previous_shot": "#BBCC33",
    "tempsal": "#6F4C9B",
    "learned": "#4E79C5",
}
_KIN = {
    "whole_face": ("face", "dashed"),
    "whole_speaker": ("speaker", "dashed"),
    "whole_listener": ("listener", "dashed"),
    "speaker_eyes": ("eyes", "dashed"),
    "speaker_mouth": ("mouth", "dashed"),
    "listener_eyes": ("eyes", "dotted"),
    "listener_mouth": ("mouth", "dotted"),
    "wide_center": ("center", "dashed"),
    "detail": ("static", "dashed"),
    "flicker": ("dynamic", "dashed"),
    "lagged_motion": ("dynamic", "dotted"),
}
_BUILT_IN = {name: (colour, "solid") for name, colour in _COLOURS.items()} | {
    name: (_COLOURS[kin], dashes) for name, (kin, dashes) in _KIN.items()
}
_OTHER_COLOURS = ("#332288", "#AA4499", "#999933", "#00A6C2", "#EE6677", "#66A61E")
"""No built-in map has one of these."""


def feature_looks(features: Iterable[str]) -> dict[str, Look]:
    """Return each feature's look, which follows from its name and not from its rank.

    Other names than the built-in ones take the first free look from a place that their hash
    gives. The user's own maps and areas have solid lines, and products broken ones.

    >>> feature_looks(["ball", "face"])["ball"] == feature_looks(["eyes", "ball"])["ball"]
    True
    """
    looks: dict[str, Look] = {}
    for name in sorted(set(features)):
        start = zlib.crc32(name.encode()) % len(_OTHER_COLOURS)
        colours = _OTHER_COLOURS[start:] + _OTHER_COLOURS[:start]
        lines = ("dashed", "dashdot") if "*" in name else ("solid", "dotted")
        wanted = [(colour, dashes) for dashes in lines for colour in colours]
        free = (look for look in wanted if look not in looks.values())
        looks[name] = _BUILT_IN.get(name) or next(free, wanted[0])
    return looks
