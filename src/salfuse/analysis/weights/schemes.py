"""The ways of combining maps that a run compares, and the maps of those that learn no weights."""

from collections.abc import Collection

import numpy as np

from salfuse.fusion.heldout import marat, mix
from salfuse.maps.catalogue import divides_face, factors
from salfuse.maps.stack import Chunk, MapBatch

LEARNED = ("lasso", "em", "lasso_constant")
_ALONE = "map:"
_MARAT = {
    "marat2009": {"static", "dynamic", "center"},
    "marat2013": {"static", "dynamic", "center", "face"},
}


def scheme_names(features: Collection[str], own: Collection[str]) -> tuple[str, ...]:
    """Return the schemes that these features allow. `human`, which has no map, is last."""
    return (*LEARNED, *fixed_names(features, own), "center_prior", "human")


def fixed_names(features: Collection[str], own: Collection[str]) -> list[str]:
    alone = [_ALONE + name for name in features if not set(factors(name)).isdisjoint(own)]
    usable = set(features) - ({"face"} if divides_face(features, own) else set())
    return ["mean", *alone, *(name for name, needs in _MARAT.items() if needs <= usable)]


def fixed_maps(chunk: Chunk, batch: MapBatch, sets: np.ndarray | slice = slice(None)) -> np.ndarray:
    """Return (sets, schemes, cells) for the schemes between `LEARNED` and the floor.

    Their uniform part is still to be added.
    """
    features, maps, found = chunk.features, batch.maps[sets], []
    named = dict(zip(features, maps.swapaxes(0, 1), strict=True))
    scalars = {name: values[sets] for name, values in batch.scalars.items()}
    for scheme in fixed_names(features, chunk.own):
        if scheme in _MARAT:
            faces = (named["face"], scalars["face.confidence"]) if "face" in _MARAT[scheme] else ()
            static, dynamic, center = (named[name] for name in ("static", "dynamic", "center"))
            strengths = scalars["static.maximum"], scalars["dynamic.skewness"]
            found.append(marat(static, dynamic, center, *strengths, *faces))
        else:
            chosen = [scheme in ("mean", _ALONE + name) for name in features[:-1]]
            found.append(mix(maps, np.array([[*chosen, False]]))[:, 0])
    return np.stack(found, axis=1)
