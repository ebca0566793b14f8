"""A worker's second task: every scheme's held-out maps for one chunk, and their scores."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from salfuse.analysis.weights.chance import StandIns, chance_levels
from salfuse.analysis.weights.evidence import locate
from salfuse.analysis.weights.frame_fits import FitSettings
from salfuse.analysis.weights.schemes import LEARNED, fixed_maps, scheme_names
from salfuse.features.previous_shot import PreviousShot
from salfuse.features.video.source import to_frame
from salfuse.fusion.frame_metrics import METRICS, score_humans, score_maps
from salfuse.fusion.heldout import Baseline, mix, with_uniform
from salfuse.fusion.trust import mixture_scores
from salfuse.io.map_file import MapFile
from salfuse.maps.components import ComponentMaps
from salfuse.maps.readout import Readout
from salfuse.maps.stack import Chunk, Stack
from salfuse.study.dataset import Gaze


@dataclass(frozen=True, eq=False)
class HeldOut:
    """What other clips say about frames `start` to `stop - 1` of a clip."""

    start: int
    stop: int
    weights: np.ndarray
    """(frames, `LEARNED`, features)."""
    baseline: Baseline
    without: np.ndarray
    """(frames, the map left out, features): the Lasso's weights, learned again without it."""
    uniform_parts: np.ndarray
    """One for each scheme of `fixed_maps`."""
    readout: Readout

    def within(self, start: int, stop: int) -> "HeldOut | None":
        start, stop = max(start, self.start), min(stop, self.stop)
        if start >= stop:
            return None
        frames = slice(start - self.start, stop - self.start)
        weights, without = self.weights[frames], self.without[frames]
        return replace(self, start=start, stop=stop, weights=weights, without=without)


class FrameScores(NamedTuple):
    scores: np.ndarray
    """(frames, schemes, `METRICS`)."""
    losses: np.ndarray
    """(frames, maps, 2): the NSS and the bits that the Lasso loses without each map."""
    chance: np.ndarray
    """From `chance_levels`."""


def score_chunk(
    chunk: Chunk,
    gaze: Gaze,
    held_out: list[HeldOut],
    stand_ins: list[StandIns],
    settings: FitSettings,
    map_files: list[MapFile],
) -> FrameScores:
    """Score every scheme, and write its maps to its file, if given."""
    grid, analysis, people = chunk.grid, settings.analysis, settings.observer_of_viewing
    located, _ = locate(gaze, grid, chunk.frames, people, analysis.min_observers)
    schemes, recorded = scheme_names(chunk.features, chunk.own), ComponentMaps(Stack(chunk))
    scores = np.empty((chunk.frames, len(schemes), len(METRICS)), np.float32)
    losses = np.empty((chunk.frames, len(chunk.features) - 1, 2))
    for stretch in held_out:
        # The gaze before a cut is held out too, so it is predicted like the rest.
        constant = stretch.weights[0, LEARNED.index("lasso_constant")]
        blind = chunk.with_previous_shot(PreviousShot(weights=constant))
        source = recorded if blind is chunk else ComponentMaps(Stack(blind))
        floor, negatives = stretch.baseline.on(grid)
        offset = stretch.start - chunk.start
        for frames in source.stack.in_batches(np.arange(offset, stretch.stop - chunk.start)):
            weights, drawn = stretch.weights[frames - offset], source.stack.batch(frames)
            rows, maps = stretch.readout.maps(source, frames)
            predicted = np.empty((len(frames), len(schemes) - 1, grid.size), np.float32)
            predicted[:, : len(LEARNED)] = mix(maps[rows], weights)
            if analysis.lasso == "paper":  # its weights hold for the maps as they are drawn
                maps, literal = drawn.maps, [name != "em" for name in LEARNED]
                predicted[:, np.flatnonzero(literal)] = mix(maps[rows], weights[:, literal])
            fixed = with_uniform(fixed_maps(chunk, drawn), stretch.uniform_parts)
            predicted[:, len(LEARNED) : -1], predicted[:, -1] = fixed[rows], floor
            for scheme, file in enumerate(map_files):
                whole = to_frame(chunk.source, grid.unflatten(predicted[:, scheme]))
                file.write(chunk.start + frames[0], whole)
            points, seen = located.between(frames[0], frames[-1] + 1)
            densities, observers = grid.densities(points), people[seen.viewing]
            scores[frames, :-1] = score_maps(predicted, densities, points, floor, negatives)
            scores[frames, -1] = score_humans(grid, densities, points, observers, floor, negatives)
            mixtures = np.hstack([weights[:, :1], stretch.without[frames - offset]])
            reduced = mixture_scores(maps, rows, mixtures, points)
            losses[frames] = reduced[:, :1] - reduced[:, 1:]
    block = np.arange(len(held_out)).repeat([each.stop - each.start for each in held_out])
    scatter = chunk.in_cells(settings.scatter_deg)
    chance = chance_levels(recorded, located, block, stand_ins, scatter, analysis)
    return FrameScores(scores, losses, chance)
