"""Splitting work by the chunks of clips, and joining the pieces again."""

from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from salfuse._utils.workers import Result, Task, Workers
from salfuse.maps.stack import Chunk, Stack

Arrays = TypeVar("Arrays", bound=np.ndarray | tuple)


def by_chunk(
    label: str,
    chunks: Mapping[str, Sequence[Chunk]],
    workers: Workers,
    work_on: Callable[[Chunk], Callable[[], Arrays]],
    *,
    cached: bool = False,
    meanwhile: Callable[[], object] = tuple,
) -> dict[str, Arrays]:
    """Have workers call `work_on(chunk)` for every chunk, and join the results of each clip.

    `work_on` itself runs here, so that a worker is sent only its own chunk's data. Once the maps
    are `cached`, a chunk's cost no longer depends on the size of its frames.
    """
    results = chunk_results(label, chunks, workers, work_on, cached=cached, meanwhile=meanwhile)
    return {name: concatenated(pieces) for name, pieces in results.items()}


def chunk_results(
    label: str,
    chunks: Mapping[str, Sequence[Chunk]],
    workers: Workers,
    work_on: Callable[[Chunk], Callable[[], Result]],
    *,
    cached: bool = False,
    meanwhile: Callable[[], object] = tuple,
) -> dict[str, list[Result]]:
    """Do the same, but leave each clip's results in a list."""
    tasks = [
        Task(chunk.about, work_on(chunk), chunk.frames if cached else chunk.cost)
        for clip_chunks in chunks.values()
        for chunk in clip_chunks
    ]
    results = iter(workers.run(label, tasks, meanwhile))
    return {name: list(islice(results, len(clip_chunks))) for name, clip_chunks in chunks.items()}


def find_cuts(chunk: Chunk) -> np.ndarray:
    """Compute and cache the chunk's maps; return the frames that open a shot."""
    return Stack(chunk).cuts


def concatenated(pieces: Sequence[Arrays]) -> Arrays:
    """Join arrays, or named tuples of arrays field by field."""
    first: Any = pieces[0]
    if isinstance(first, np.ndarray):
        return np.concatenate(pieces)  # type: ignore[return-value]
    return first._make(map(np.concatenate, zip(*pieces, strict=True)))
