"""The scatter of gaze around its targets: one blur for all maps, fitted by maximum likelihood."""

from functools import partial
from typing import NamedTuple

import numpy as np

from salfuse._utils.workers import Task, Workers
from salfuse.analysis.weights.evidence import Evidence, locate
from salfuse.fusion.mixture import Mixtures
from salfuse.fusion.replicates import deal_panels
from salfuse.maps.components import ComponentMaps
from salfuse.maps.plan import Plan
from salfuse.maps.stack import Chunk, Stack
from salfuse.study.dataset import Dataset, Gaze
from salfuse.study.settings import AnalysisSettings

_COARSE_DEG, _FINE_STEPS = 0.2 * 2.0 ** np.arange(5), 1.2 ** np.arange(-2, 3)
"""The likelihood is too skewed for a coarse search alone: other maps make up for a narrow blur."""
_MOST_CHUNKS, _FRAMES, _MOST_POINTS = 12, 300, 24_000
"""The fit rests on so many of a study's chunks, and on about so many of their frames and points."""


class ScatterProfile(NamedTuple):
    """The log-likelihood of a sample of frames, at some values of the scatter."""

    tried_deg: np.ndarray
    """Evenly spaced in the logarithm. A single one is the user's own."""
    clips: np.ndarray
    frames: np.ndarray
    log_likelihoods: np.ndarray
    """(frames, panels of observers, `tried_deg`), in nats."""

    def best_deg(self, kept: np.ndarray | slice = slice(None)) -> float:
        """Return the scatter that fits these frames: a standard deviation on each axis."""
        return self._peak_deg(self.log_likelihoods[kept].sum(axis=(0, 1)))

    def jackknife_deg(self) -> np.ndarray:
        """Return the scatter without each panel of observers."""
        by_panel = self.log_likelihoods.sum(axis=0)
        return np.array([self._peak_deg(by_panel.sum(axis=0) - panel) for panel in by_panel])

    def _peak_deg(self, log_likelihoods: np.ndarray) -> float:
        """Interpolate by a parabola in the logarithm. Where no map depends on it, it is 0."""
        tried = self.tried_deg
        if len(tried) == 1 or np.ptp(log_likelihoods) < 1e-3:
            return float(tried[0]) if len(tried) == 1 else 0.0
        best = int(np.clip(log_likelihoods.argmax(), 1, len(tried) - 2))
        below, middle, above = log_likelihoods[best - 1 : best + 2]
        step = (above - below) / max(2 * (2 * middle - below - above), 1e-12)
        return float(np.exp(np.interp(best + step, range(len(tried)), np.log(tried))))


def profile_scatter(study: Dataset, plan: Plan, workers: Workers) -> ScatterProfile:
    """Search coarsely on a few frames, and then finely around the best value."""
    analysis, observers = study.settings.analysis, study.observer_of_viewing
    if analysis.scatter_deg != "auto":
        nothing = np.zeros((0, deal_panels(observers.max() + 1, analysis.seed).max() + 1, 1))
        return ScatterProfile(np.array([analysis.scatter_deg]), np.zeros(0), np.zeros(0), nothing)
    spread = np.unique(np.linspace(0, len(plan.all_chunks) - 1, _MOST_CHUNKS).astype(int))
    chunks = [plan.all_chunks[index] for index in spread]

    def profile(tried_deg: np.ndarray, part: float) -> ScatterProfile:
        tasks = []
        for chunk in chunks:
            gaze = study.gaze[chunk.source.name].between(chunk.start, chunk.stop)
            frames = min(_FRAMES, _MOST_POINTS * chunk.frames / max(len(gaze), 1))
            count = int(part * frames / len(chunks)) + 1
            work = partial(_profile_chunk, chunk, gaze, observers, analysis, tried_deg, count)
            tasks.append(Task(chunk.about, work, chunk.cost))
        pieces = zip(*workers.run("Maps and scatter", tasks), strict=True)
        return ScatterProfile(tried_deg, *map(np.concatenate, pieces))

    found = profile(_COARSE_DEG, 0.3)
    for _ in range(2 if found.best_deg() else 0):
        found = profile(found.best_deg() * _FINE_STEPS, 1)
        if not found.best_deg() or found.tried_deg[1] <= found.best_deg() <= found.tried_deg[-2]:
            break
    return found


def _profile_chunk(
    chunk: Chunk,
    gaze: Gaze,
    observer_of_viewing: np.ndarray,
    analysis: AnalysisSettings,
    tried_deg: np.ndarray,
    count: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    source, panels = (
        ComponentMaps(Stack(chunk)),
        deal_panels(observer_of_viewing.max() + 1, analysis.seed),
    )
    located, _ = locate(gaze, chunk.grid, chunk.frames, observer_of_viewing, 1)
    seen = np.flatnonzero(located.points.counts)
    frames = seen[
        np.unique(((np.arange(count) + 0.5) / count * len(seen)).astype(int))[: len(seen)]
    ]
    points, gaze = located.of_frames(frames)
    found = np.zeros((len(frames), panels.max() + 1, len(tried_deg)))
    for index, degrees in enumerate(tried_deg if len(frames) else ()):
        scattered = source.at(frames, chunk.in_cells(degrees))
        likelihoods, block = Evidence.of(scattered, points).likelihoods, np.zeros(len(frames), int)
        mixtures = Mixtures(likelihoods, points.frame, scattered.present, block, chunk.rivals)
        where = gaze.frame, panels[observer_of_viewing[gaze.viewing]]
        np.add.at(found[..., index], where, mixtures.log_likelihoods())
    return np.full(len(frames), chunk.source.name), chunk.start + frames, found
