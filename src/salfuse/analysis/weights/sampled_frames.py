"""What a run learns from one frame in about every fixation, as more would add little.

That is the choice among faces, the fixed schemes' uniform parts, and how the weights depend on the
scatter and on an offset that all the observers share.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from salfuse.analysis.weights.evidence import Evidence, Located
from salfuse.analysis.weights.schemes import fixed_maps, fixed_names
from salfuse.fusion.choice import Choices
from salfuse.fusion.grid import Points
from salfuse.fusion.heldout import TIME_BLOCKS
from salfuse.fusion.mixture import Mixtures
from salfuse.fusion.trust import uniform_parts
from salfuse.maps.catalogue import FACE_PARTS, PREVIOUS_SHOT, factors, is_facial, is_prior
from salfuse.maps.components import MOST_COMPONENTS, ComponentMaps
from salfuse.maps.readout import attributes
from salfuse.maps.stack import Chunk

SHIFTS_DOWN_DEG = np.array([-1, -0.5, 0, 0.5, 1])
_STEP_MS = 320
_WIDER = 1.25
_OFF_FACES = 0.1
"""A point is off the faces where their maps are below this multiple of the uniform density."""


class SampledChoices(NamedTuple):
    """The frames in which one feature has several components."""

    frames: np.ndarray
    """Within the clip."""
    names: tuple[str, ...]
    """Of the attributes."""
    choices: Choices


class Shifted(NamedTuple):
    """Sums over a chunk, with all gaze moved by each of `SHIFTS_DOWN_DEG`."""

    weights: np.ndarray
    """(shifts, features): EM's mean weights, less those of the gaze as it is."""
    log_likelihoods: np.ndarray
    """(`TIME_BLOCKS`, panels of observers, shifts): of gaze off the faces, under the other maps."""


class SampledFits(NamedTuple):
    choices: dict[str, list[SampledChoices]]
    shifted: Shifted | None
    """None unless the maps tell eyes from mouths."""


def fit_sampled_frames(
    source: ComponentMaps,
    located: Located,
    block: np.ndarray,
    panel: np.ndarray,
    panels: int,
    scatter_deg: float,
) -> tuple[SampledFits, np.ndarray, np.ndarray]:
    """Also return, for every frame, the weights' slopes in ln(scatter) and the uniform parts.

    `block` is each frame's, and `panel` each point's.
    """
    chunk = source.stack.chunk
    frames = located.sampled_frames(chunk, _STEP_MS)
    if not len(frames):
        parts_shape = chunk.frames, len(fixed_names(chunk.features, chunk.own))
        slopes = np.zeros((chunk.frames, len(chunk.features)))
        return SampledFits({}, None), slopes, np.full(parts_shape, np.nan, np.float32)
    sample, panel = located.of_frames(frames), panel[np.isin(located.gaze.frame, frames)]
    has_parts = set(FACE_PARTS) <= set(chunk.features) - chunk.own
    shifted = [_moved(sample, shift, chunk) for shift in SHIFTS_DOWN_DEG if has_parts]
    scatter, wider = (chunk.in_cells(scatter_deg * factor) for factor in (1, _WIDER))
    choices: dict[str, list[SampledChoices]] = {}
    likelihoods, present, parts = [], [], []
    for rows in source.stack.in_batches(np.arange(len(frames))):
        now, start, stop = frames[rows], rows[0], rows[-1] + 1
        points = sample.between(start, stop).points
        evidence = Evidence.of(source.at(now, scatter), points)
        versions = [evidence, Evidence.of(source.at(now, wider), points)]
        versions += [
            Evidence.of(evidence.scattered, moved.between(start, stop).points) for moved in shifted
        ]
        likelihoods.append([version.likelihoods for version in versions])
        present.append(evidence.scattered.present)
        batch = source.stack.batch(now)
        parts.append(uniform_parts(fixed_maps(chunk, batch, batch.rows), points))
        for name, found in _choices(source, now, evidence, points).items():
            choices.setdefault(name, []).append(found)
    as_is, widened, *moved = (
        Mixtures(
            np.concatenate(version),
            sample.points.frame,
            np.concatenate(present),
            block[frames],
            chunk.rivals,
        )
        for version in zip(*likelihoods, strict=True)
    )
    weights = as_is.weights()
    slopes = np.nan_to_num(widened.weights() - weights) / np.log(_WIDER)
    latest = np.maximum(np.searchsorted(frames, np.arange(chunk.frames), side="right") - 1, 0)
    held = np.where(located.points.counts[:, None] > 0, np.concatenate(parts)[latest], np.nan)
    offset = _shifted(chunk, moved, weights, panel, panels) if moved else None
    return SampledFits(choices, offset), slopes[latest], held.astype(np.float32)


def _moved(sample: Located, down_deg: float, chunk: Chunk) -> Located:
    """A point that would leave the picture, or enter an excluded region, stays where it is."""
    y = sample.gaze.y + chunk.in_cells(down_deg)[0] / chunk.grid.shape[0]
    cells = np.where((y >= 0) & (y < 1), chunk.grid.cells(sample.gaze.x, y.clip(0, 1)), -1)
    points = Points(sample.points.starts, np.where(cells >= 0, cells, sample.points.cells))
    return Located(points, sample.gaze)


def _choices(
    source: ComponentMaps, frames: np.ndarray, evidence: Evidence, points: Points
) -> dict[str, SampledChoices]:
    chunk, scattered, found = source.stack.chunk, evidence.scattered, {}
    for index, components in scattered.components.items():
        prior = components.prior[scattered.rows]
        if (kept := ((prior > 0).sum(axis=1) > 1) & (points.counts > 0)).any():
            known = attributes(source, frames, scattered, index)
            values = np.stack(list(known.values()), axis=2)[scattered.rows]
            chosen = evidence.allocations[index].counts / np.maximum(points.counts, 1)[:, None]
            room = (0, 0), (0, MOST_COMPONENTS - prior.shape[1]), (0, 0)
            padded = (np.pad(array[kept], room[: array.ndim]) for array in (values, prior, chosen))
            found[chunk.features[index]] = SampledChoices(
                chunk.start + frames[kept], tuple(known), Choices(*padded)
            )
    return found


def _shifted(
    chunk: Chunk, moved: list[Mixtures], weights: np.ndarray, panel: np.ndarray, panels: int
) -> Shifted:
    facial = np.array([is_facial(name, chunk.own) for name in chunk.features])
    # These maps would be in the same place whatever was on the screen, and so tell of no offset.
    blind = np.array([is_prior(name) or PREVIOUS_SHOT in factors(name) for name in chunk.features])
    off_faces = np.max([each.likelihoods[:, facial].max(axis=1) for each in moved], 0) < _OFF_FACES
    unmoved, sums = moved[len(moved) // 2].likelihoods, []
    for mixtures in moved:
        likelihoods = np.where(blind, unmoved, mixtures.likelihoods)
        rest = replace(mixtures, likelihoods=likelihoods)
        log_likelihoods = rest.among(~facial).of_points(off_faces).log_likelihoods()
        cell = (mixtures.frame * TIME_BLOCKS // len(mixtures.block) * panels + panel)[off_faces]
        sums.append(np.bincount(cell, log_likelihoods, TIME_BLOCKS * panels))
    changes = [(mixtures.weights() - weights).mean(axis=0) for mixtures in moved]
    return Shifted(np.array(changes), np.column_stack(sums).reshape(TIME_BLOCKS, panels, -1))
