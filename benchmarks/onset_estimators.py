"""Would another estimator find a later onset more often than the half rise, and as fairly?

    python benchmarks/onset_estimators.py

Each simulated observer has a curve: looks to a picture in one condition less those in another. One
group is 250 ms later; or it is not, but is a quarter as large, or has an effect half as strong.
"""

from itertools import product

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d, uniform_filter1d
from scipy.special import chdtri, ndtr

from salfuse.stats.bootstrap import Interval
from salfuse.stats.onsets import half_rise_ms

BIN_MS, STUDIES, RESAMPLES, POOL = 40, 200, 199, 6000
TIMES_MS = (np.arange(50) + 0.5) * BIN_MS
SHAPES = {
    "step": lambda t: ndtr((t - 700) / 80),
    "slow": lambda t: ndtr((t - 800) / 280),
    "hump": lambda t: ndtr((t - 600) / 120) * (1 - 0.8 * ndtr((t - 1400) / 200)),
    "two steps": lambda t: 0.55 * ndtr((t - 500) / 100) + 0.45 * ndtr((t - 1300) / 120),
    "no plateau": lambda t: np.clip((t - 400) / 1500, 0, 1),
}
CASES = {"later": (24, 24, 0.5, 250), "smaller": (10, 40, 0.5, 0), "weaker": (24, 24, 0.25, 0)}
"""The two groups' sizes, and the first one's effect and delay. The second's are 0.5 and 0."""
random = np.random.default_rng(3)


def looks(shape: str, trials: int, effect: float, delay_ms: float) -> np.ndarray:
    """Return (`POOL`, bins). A fixation keeps its predecessor's luck half the time."""
    starts_ms = np.cumsum(random.gamma(4, 80, (16, POOL, trials)), axis=0) - 900
    luck = random.random(starts_ms.shape)
    for index in range(1, len(luck)):
        luck[index] = np.where(random.random((POOL, trials)) < 0.5, luck[index - 1], luck[index])
    rise = SHAPES[shape](starts_ms + 160 - random.normal(delay_ms, 120, (POOL, 1)))
    is_on = luck < 0.2 + effect * random.uniform(0.5, 1.5, (POOL, 1)) * rise
    fixation = (TIMES_MS[:, None, None, None] >= starts_ms).sum(axis=1) - 1
    return np.take_along_axis(is_on, fixation.clip(0), axis=0).mean(axis=2).T


def resampled(pool: np.ndarray, size: int) -> np.ndarray:
    curves = pool[random.integers(POOL, size=size)]
    errors = random.standard_normal((RESAMPLES, size)) @ (curves - curves.mean(axis=0))
    errors /= np.sqrt(size * chdtri(size - 1, random.random((RESAMPLES, 1))))
    return curves.mean(axis=0) + np.pad(errors, ((1, 0), (0, 0)))


def _up_to_plateau(curves: np.ndarray) -> np.ndarray:
    levels = uniform_filter1d(curves, 13, axis=1)
    is_past = np.arange(curves.shape[1]) > levels.argmax(axis=1)[:, None]
    return np.where(is_past, levels.max(axis=1)[:, None], curves)


def half_rise(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return half_rise_ms(a, BIN_MS) - half_rise_ms(b, BIN_MS)


def centroid(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The area between a rise and its plateau."""
    first, second = (
        (1 - curves / uniform_filter1d(curves, 13, axis=1).max(axis=1)[:, None].clip(1e-9)).sum(1)
        for curves in map(_up_to_plateau, (a, b))
    )
    return BIN_MS * (first - second)


def shift_and_scale(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    a, b = (np.pad(gaussian_filter1d(each, 1.5, axis=1), ((0, 0), (20, 0))) for each in (a, b))
    shifts, bins, fits = np.arange(-20, 21), a.shape[1], []
    for shift in shifts:
        x, y = (c[:, max(s, 0) : bins + min(s, 0)] for c, s in ((a, shift), (b, -shift)))
        fits.append(np.vecdot(x, y) / np.sqrt(np.vecdot(x, x) * np.vecdot(y, y) + 1e-12))
    return _peak(np.transpose(fits), shifts * BIN_MS)


def sigmoid(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Two S-curves of one width, by least squares under autocorrelated noise."""

    def whitened(curves: np.ndarray) -> np.ndarray:
        return np.concatenate([0.6 * curves[..., :1], curves[..., 1:] - 0.8 * curves[..., :-1]], -1)

    middles_ms, widths_ms = np.arange(100, 1900, BIN_MS), np.geomspace(60, 480, 6)
    templates = whitened(ndtr((TIMES_MS - middles_ms[:, None]) / widths_ms[:, None, None]))
    templates /= np.linalg.norm(templates, axis=2, keepdims=True)
    fits = [np.tensordot(whitened(_up_to_plateau(each)), templates, (1, 2)) for each in (a, b)]
    width = sum(each.max(axis=2) ** 2 for each in fits).argmax(axis=1)
    return np.subtract(*(_peak(each[np.arange(len(a)), width], middles_ms) for each in fits))


def _peak(fits: np.ndarray, times_ms: np.ndarray) -> np.ndarray:
    best = fits.argmax(axis=1).clip(1, len(times_ms) - 2)
    before, top, after = (fits[np.arange(len(fits)), best + step] for step in (-1, 0, 1))
    vertex = (after - before) / np.maximum(2 * (2 * top - before - after), 1e-12)
    return times_ms[best] + BIN_MS * vertex.clip(-0.5, 0.5)


def main() -> None:
    rows = []
    for shape, trials, (case, (*sizes, effect, delay_ms)) in product(
        SHAPES, (4, 16), CASES.items()
    ):
        pools = [
            looks(shape, trials, *own) - looks(shape, trials, 0, 0)
            for own in ((effect, delay_ms), (0.5, 0))
        ]
        for _ in range(STUDIES):
            curves = list(map(resampled, pools, sizes))
            for estimator in (half_rise, centroid, shift_and_scale, sigmoid):
                value, low, high, p = Interval.of(estimator(*curves))
                shares = 100 * (p <= 0.05), 100 * (low <= delay_ms <= high)
                rows.append((case, estimator.__name__, shape, *shares, value, high - low))
    columns = ["case", "estimator", "shape", "found", "covers", "difference_ms", "width_ms"]
    table = pd.DataFrame(rows, columns=columns)
    print(table.groupby(columns[:2]).mean(numeric_only=True).round(1).to_string())
    print(table.query("case == 'later'").groupby(columns[2:0:-1]).mean(numeric_only=True).round())


if __name__ == "__main__":
    main()
