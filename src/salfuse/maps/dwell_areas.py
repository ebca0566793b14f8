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
    for name in chunk.areas:
        extractor = chunk.extractors[name]
        sources = extractor.sources if isinstance(extractor, Rest) else (extractor,)
        found = zip(sources, stack.layers(name), stack.outlines(name), strict=True)
        for source, maps, (outlines, sets) in found:
            is_found = COPIED in maps.scalars or _is_detected_face(source)
            default = FACE_MARGIN_DEG if is_found else 0
            layers[id(maps)] = Layer(outlines, sets)
            margins_deg[id(maps)] = default if chunk.margin_deg is None else chunk.margin_deg
    (rows, columns), (per_row, per_column) = chunk.source.shape, chunk.cells_per_deg
    size_deg = columns / per_column, rows / per_row
    widened = with_margins(list(layers.values()), list(margins_deg.values()), size_deg)
    by_maps = dict(zip(layers, widened, strict=True))
    return {name: [by_maps[id(maps)] for maps in stack.layers(name)] for name in chunk.areas}


def _is_detected_face(extractor: Extractor) -> bool:
    """Not its parts: their margins would take the nose and the brow from the rest of the face."""
    if isinstance(extractor, CorrectedFaces | FacePart | GivenPart):
        return False
    if isinstance(extractor, DetectedFaces):
        return True
    return isinstance(extractor, Derived) and _is_detected_face(extractor.sources[0])
