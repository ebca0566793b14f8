"""How gaze changes while an image is viewed: the paper's section 3, for any image set."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from salfuse._utils.images import Shape
from salfuse._utils.progress import progress_bar
from salfuse._utils.rasters import fitted_shape
from salfuse.analysis.tempsal.slices import slice_table
from salfuse.fusion import metrics
from salfuse.io.image_sets.image_set import ImageSet
from salfuse.stats.anova import holm, paired_t
from salfuse.temporal_net.settings import TrainingSettings
from salfuse.temporal_net.stimuli import FixatedImage, gaze_densities

_GRID_SIDE = 80
_TIME_BINS, _SALIENCY_BINS = 20, 20


@dataclass(frozen=True, repr=False)
class Analysis:
    """How gaze changes over a viewing, as `analyze` returns it.

    Attributes
    ----------
    slices : DataFrame
        Each slice's times in ms, its fixations, and `cc_with_average` (the paper's table 2).
    correlations : DataFrame
        The mean correlation between two slices of an image (table 1).
    tests : DataFrame
        Paired t-tests over images between the entries of each row of those tables.
    saliency_over_time : DataFrame
        The saliency under fixations, as a share of the image's peak, by bin of onset.
    averages : ndarray, (slices, rows, columns)
        Each slice's density, averaged over images.
    histogram : ndarray, (20, 20)
        Fixations by bin of onset and of saliency.
    """

    slices: pd.DataFrame
    correlations: pd.DataFrame
    tests: pd.DataFrame
    saliency_over_time: pd.DataFrame
    averages: np.ndarray
    histogram: np.ndarray


@dataclass(frozen=True)
class _Patterns:
    """Correlations are NaN where an image's slice has no fixations."""

    averages: np.ndarray  # slices, rows, columns
    cc_between_slices: np.ndarray  # images, slices, slices
    cc_with_average: np.ndarray  # images, slices
    onset_ms: np.ndarray  # fixations
    saliency: np.ndarray  # fixations: the whole-image map under each, as a share of its peak


def analyse_slices(data: ImageSet, settings: TrainingSettings) -> Analysis:
    """Analyse all images, stretched to their median shape."""
    stimuli = data.fixated()
    shapes = sorted((stimulus.shape_px for stimulus in stimuli), key=lambda s: s[0] / s[1])
    grid = fitted_shape(shapes[len(shapes) // 2], _GRID_SIDE)
    with progress_bar("Analysing", 2 * len(stimuli)) as advance:
        patterns = _measure(stimuli, settings, grid, advance)
    names = [f"T{k + 1}" for k in range(settings.slices)]
    with_average = pd.DataFrame(patterns.cc_with_average, columns=[f"{n}~average" for n in names])
    between = [
        pd.DataFrame(patterns.cc_between_slices[:, k], columns=[f"{name}~{n}" for n in names])
        for k, name in enumerate(names)
    ]
    correlations = pd.DataFrame([row.mean().to_numpy() for row in between], names, names)
    correlations.loc["average"] = correlations.mean()
    with_others = [row.drop(columns=row.columns[k]) for k, row in enumerate(between)]
    time_edges_ms = np.linspace(0, data.viewing_ms, _TIME_BINS + 1)
    bins = (time_edges_ms, np.linspace(0, 1, _SALIENCY_BINS + 1))
    return Analysis(
        slices=slice_table(data, settings).assign(cc_with_average=with_average.mean().to_numpy()),
        correlations=correlations.rename_axis("slice").reset_index(),
        tests=pd.concat([_paired_tests(1, with_others), _paired_tests(2, [with_average])]),
        saliency_over_time=_saliency_over_time(patterns, time_edges_ms),
        averages=patterns.averages,
        histogram=np.histogram2d(patterns.onset_ms, patterns.saliency, bins)[0],
    )


def _measure(
    stimuli: Sequence[FixatedImage],
    settings: TrainingSettings,
    grid: Shape,
    advance: Callable[[int], None],
) -> _Patterns:
    """Go through the images twice, so that their maps never have to be in memory together."""
    sums = np.zeros((settings.slices, *grid))
    for stimulus in stimuli:
        sums += gaze_densities(stimulus, settings, grid)[1:]
        advance(1)
    averages = sums / sums.sum(axis=(1, 2), keepdims=True).clip(metrics.EPSILON)
    between = np.full((len(stimuli), settings.slices, settings.slices), np.nan)
    with_average = np.full((len(stimuli), settings.slices), np.nan)
    saliency = []
    for index, stimulus in enumerate(stimuli):
        whole, *slices = gaze_densities(stimulus, settings, grid)
        filled = [k for k, density in enumerate(slices) if density.any()]
        if filled:
            flat = [slices[k].ravel() for k in filled]
            between[index][np.ix_(filled, filled)] = np.corrcoef(flat)
        with_average[index, filled] = [metrics.cc(slices[k], averages[k]) for k in filled]
        x, y = stimulus.cells(grid)
        saliency.append(whole[y, x] / whole.max())
        advance(1)
    onset_ms = np.concatenate([stimulus.onset_ms for stimulus in stimuli])
    return _Patterns(averages, between, with_average, onset_ms, np.concatenate(saliency))


def _paired_tests(table: int, rows: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Compare the entries within each row of a table over images; Holm's method corrects p."""
    results = [
        (table, first, second, *paired_t(row[first].to_numpy(), row[second].to_numpy()))
        for row in rows
        for first, second in combinations(row.columns, 2)
    ]
    columns = ["table", "first", "second", "images", "difference", "t", "p"]
    tests = pd.DataFrame(results, columns=columns)
    return tests.assign(p_holm=holm(tests["p"].to_numpy(float)))


def _saliency_over_time(patterns: _Patterns, edges_ms: np.ndarray) -> pd.DataFrame:
    bins = pd.Series(patterns.saliency).groupby(np.digitize(patterns.onset_ms, edges_ms[1:-1]))
    table = pd.DataFrame({"start_ms": edges_ms[:-1], "end_ms": edges_ms[1:]})
    table["fixations"] = bins.size().reindex(table.index, fill_value=0)
    return table.assign(mean_saliency=bins.mean())
