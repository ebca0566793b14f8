"""The scheme x period ANOVA of the held-out scores, with the scene as its unit."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from salfuse.stats.anova import FTest, holm, one_way, paired_t, two_way

ANOVA_SCENES = 3
"""The fewest that can be tested."""
_LABELS = ("metric", "effect", "period", "first", "second")
_NUMBERS = ("statistic", "df1", "df2", "epsilon", "p", "p_corrected", "effect_size")
COLUMNS = (*_LABELS, *_NUMBERS, "test", "difference")
_METRICS, _PERIODS = ("nss", "kld"), ("early", "late")
_REFERENCES = ("center_prior", "human")
Row = dict[str, Any]


class Anova(NamedTuple):
    table: pd.DataFrame
    """Empty with too few scenes."""
    scenes: int
    """Those with scores in both periods."""
    clips_left_out: int


def scheme_anova(scores: pd.DataFrame, scenes: Mapping[str, str]) -> Anova:
    """Test `Results.scores`, given each clip's scene."""
    scores = scores[~scores["scheme"].isin(_REFERENCES)]
    schemes = list(scores["scheme"].unique())
    by_clip = scores.pivot(index="clip", columns=["scheme", "period"], values=list(_METRICS))
    complete = by_clip[pd.MultiIndex.from_product([_METRICS, schemes, _PERIODS])].dropna()
    by_scene = complete.groupby(complete.index.map(scenes)).mean()
    if len(by_scene) < ANOVA_SCENES:
        return Anova(pd.DataFrame(columns=COLUMNS), len(by_scene), len(by_clip) - len(complete))
    values = by_scene.to_numpy().reshape(len(by_scene), len(_METRICS), len(schemes), len(_PERIODS))
    rows = [
        {"metric": metric, **row}
        for index, metric in enumerate(_METRICS)
        for row in _tests(values[:, index], schemes)
    ]
    return Anova(pd.DataFrame(rows, columns=COLUMNS), len(by_scene), len(by_clip) - len(complete))


def _tests(values: np.ndarray, schemes: Sequence[str]) -> list[Row]:
    """`values` is (scenes, schemes, periods)."""
    overall = zip(("scheme", "period", "scheme:period"), two_way(values), strict=True)
    rows = [_f_test(found) | {"effect": name} for name, found in overall]
    periods = dict(zip(_PERIODS, np.moveaxis(values, 2, 0), strict=True))
    in_period = [_f_test(one_way(own)) | {"period": name} for name, own in periods.items()]
    in_scheme = [
        _t_test(values[:, index]) | {"period": "early-late", "first": scheme}
        for index, scheme in enumerate(schemes)
    ]
    pairs = [
        _t_test(own[:, [i, j]]) | {"period": name, "first": schemes[i], "second": schemes[j]}
        for name, own in periods.items()
        for i, j in combinations(range(len(schemes)), 2)
    ]
    return [*rows, *_family(in_period), *_family(in_scheme), *_family(pairs)]


def _family(rows: list[Row]) -> list[Row]:
    corrected = holm(np.array([row["p_corrected"] for row in rows]))
    return [row | {"p_corrected": p} for row, p in zip(rows, corrected, strict=True)]


def _f_test(found: FTest) -> Row:
    labels = {"effect": "simple", "period": "", "first": "", "second": "", "test": "F"}
    sizes = {"statistic": found.f, "effect_size": found.partial_eta_squared, "difference": np.nan}
    return found._asdict() | labels | sizes


def _t_test(pair: np.ndarray) -> Row:
    pairs, difference, t, p = paired_t(*pair.T)
    as_f = FTest(t**2, 1, pairs - 1, 1.0 if np.isfinite(t) else np.nan, p, p, np.nan)
    sizes = {"statistic": t, "effect_size": t / np.sqrt(pairs), "difference": difference}
    return _f_test(as_f) | sizes | {"test": "t"}
