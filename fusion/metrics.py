"""Saliency metrics of one map, as the MIT/Tuebingen benchmark defines them.

Maps are (rows, columns). Gaze points are the 0-based cells `x` (column) and `y` (row); a repeated
point counts each time. `fusion.scoring` computes the same values for many frames at once.
"""

import numpy as np

EPSILON = 2.2204e-16


def as_density(values: np.ndarray) -> np.ndarray:
    """Scale a map to sum 1, lifting it first if it goes below 0. An empty map becomes uniform."""
    values = np.asarray(values, np.float64)
    values = values - min(values.min(), 0)
    total = values.sum()
    return values / total if total > 0 else np.full(values.shape, 1 / values.size)


def _standardised(values: np.ndarray) -> np.ndarray:
    values = np.asarray(values, np.float64)
    return (values - values.mean()) / values.std() if np.ptp(values) else np.zeros(values.shape)


def nss(saliency: np.ndarray, x: np.ndarray, y: np.ndarray) -> float:
    """Return the map's mean z-score at the gaze points; 0 for a constant map."""
    return float(_standardised(saliency)[y, x].mean())


def cc(saliency: np.ndarray, density: np.ndarray) -> float:
    """Return Pearson's correlation; 0 if either map is constant."""
    return float((_standardised(saliency) * _standardised(density)).mean())


def kld(saliency: np.ndarray, density: np.ndarray) -> float:
    """Return the Kullback-Leibler divergence of the map from the gaze density, in nats."""
    predicted, observed = as_density(saliency), as_density(density)
    return float((observed * np.log(EPSILON + observed / (predicted + EPSILON))).sum())


def sim(saliency: np.ndarray, density: np.ndarray) -> float:
    """Return the mass that the two densities share."""
    return float(np.minimum(as_density(saliency), as_density(density)).sum())


def _area(positives: np.ndarray, negatives: np.ndarray) -> float:
    ordered = np.sort(negatives, axis=None)
    below = np.searchsorted(ordered, positives, "left") + np.searchsorted(
        ordered, positives, "right"
    )
    return float(below.mean() / (2 * ordered.size))


def auc(saliency: np.ndarray, x: np.ndarray, y: np.ndarray) -> float:
    """Return the area under the ROC curve against all cells; a tie counts one half."""
    return _area(saliency[y, x], saliency)


def sauc(
    saliency: np.ndarray, x: np.ndarray, y: np.ndarray, other_x: np.ndarray, other_y: np.ndarray
) -> float:
    """Return the shuffled AUC: the negatives are gaze points from other stimuli."""
    return _area(saliency[y, x], saliency[other_y, other_x])


def auc_judd(saliency: np.ndarray, x: np.ndarray, y: np.ndarray) -> float:
    """Return the AUC with thresholds at the fixated values, against unfixated cells."""
    unfixated = np.ones(saliency.shape, bool)
    unfixated[y, x] = False
    negatives = np.sort(saliency[unfixated])
    thresholds = np.sort(saliency[y, x])[::-1]
    false = 1 - np.searchsorted(negatives, thresholds, "left") / max(negatives.size, 1)
    true = 1 - np.searchsorted(thresholds[::-1], thresholds, "left") / len(thresholds)
    return float(np.trapezoid(np.r_[0, true, 1], np.r_[0, false, 1]))


def information_gain(
    saliency: np.ndarray, baseline: np.ndarray, x: np.ndarray, y: np.ndarray
) -> float:
    """Return the bits per gaze point that the map gains over `baseline`."""
    predicted, prior = as_density(saliency)[y, x], as_density(baseline)[y, x]
    return float(np.log2((predicted + EPSILON) / (prior + EPSILON)).mean())
