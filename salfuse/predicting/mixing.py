"""A worker's tasks in a prediction."""

import numpy as np

from features.regrid import to_frame
from fusion.schemes import mix
from salfuse.map_file import MapFile
from salfuse.maps.stack import Part, Stack


def find_cuts(part: Part) -> np.ndarray:
    """Compute and cache the part's maps; return the frames that open a shot."""
    return Stack(part).cuts


def write_prediction(part: Part, weights: np.ndarray, file: MapFile) -> None:
    """Mix the part's maps by `weights`, (frames, features), into its frames of `file`."""
    stack = Stack(part)
    for batch in stack.batches():
        mixed = mix(batch.maps[batch.rows], weights[batch.start : batch.stop, None])[:, 0]
        file.write(part.start + batch.start, to_frame(part.source, stack.grid.unflatten(mixed)))
