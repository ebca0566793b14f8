"""A chunk's areas as dwell counts them: with their margins. The maps have none."""

from salfuse.features.extractor import Derived, Extractor
from salfuse.features.margins import FACE_MARGIN_DEG, Layer, with_margins
from salfuse.features.people.corrections import COPIED, CorrectedFaces
from salfuse.features.people.faces import DetectedFaces
from salfuse.features.people.parts import FacePart, GivenPart, Rest
from salfuse.maps.stack import Stack

Area = list[Layer]
"""Its outlines, and then any holes'."""


def dwell_areas(stack: Stack) -> dict[str, Area]:
    """Return every area of the chunk. Each one's margin depends on where the others are."""
    chunk, layers, margins_deg = stack.chunk, dict[int, Layer](), dict[int, float]()
    copied = any(COPIED in stack.layers(name)[0].scalars for name in chunk.areas)
    for name in chunk.areas:
        extractor = chunk.extractors[name]
        sources = extractor.sources if isinstance(extractor, Rest) else (extractor,)
        found = zip(sources, stack.layers(name), stack.outlines(name), strict=True)
        for source, maps, (outlines, sets) in found:
            is_found = COPIED in maps.scalars or _is_detected(source, copied)
            default = FACE_MARGIN_DEG if is_found else 0
            layers[id(maps)] = Layer(outlines, sets)
            margins_deg[id(maps)] = default if chunk.margin_deg is None else chunk.margin_deg
    (rows, columns), (per_row, per_column) = chunk.source.shape, chunk.cells_per_deg
    size_deg = columns / per_column, rows / per_row
    widened = with_margins(list(layers.values()), list(margins_deg.values()), size_deg)
    by_maps = dict(zip(layers, widened, strict=True))
    return {name: [by_maps[id(maps)] for maps in stack.layers(name)] for name in chunk.areas}


def _is_detected(extractor: Extractor, copied: bool) -> bool:
    """Given eyes and mouths count as the detector's if their faces were `copied` from it."""
    if isinstance(extractor, DetectedFaces | FacePart | GivenPart):
        return copied or not isinstance(extractor, GivenPart)
    if isinstance(extractor, CorrectedFaces) or not isinstance(extractor, Derived):
        return False
    return _is_detected(extractor.sources[0], copied)
