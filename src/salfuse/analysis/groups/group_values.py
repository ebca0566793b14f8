"""What the groups and their observers have, on the footing of the differences that are tested."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from salfuse._utils.long_form import long_table
from salfuse._utils.wording import natural_order
from salfuse.stats.term_tests import Effect
from salfuse.stats.terms import TermFit

_MEANS = dict.fromkeys(["term", "group", "feature"], "str") | dict.fromkeys(
    ["mean", "low", "high"], "float"
)
_VALUES = dict.fromkeys(["term", "group", "observer", "feature"], "str") | {"value": "float"}


def side_values(fit: TermFit, effect: Effect, bounds: tuple[float, float]) -> tuple[float, float]:
    """Return an effect's first and second, whose difference it is; NaN for a slope.

    They are two groups' marginal means in its bins or, of an interaction, two simple effects.
    """
    if not (sides := fit.term.sides.get(effect.pair)):
        return np.nan, np.nan
    bins, half = effect.bins or slice(None), float(effect.estimate.value) / 2
    sums = fit.values.during(bins)
    middle = np.mean([fit.curve(side, sums).value[0, effect.feature] for side in sides])
    if fit.term.kind == "groups":
        middle += fit.centre(bins)[effect.feature]
        # Only noise takes a mean out of bounds. These are the nearest with this difference.
        middle = np.clip(middle, bounds[0] + abs(half), bounds[1] - abs(half))
    return float(middle + half), float(middle - half)


def group_means(fit: TermFit, features: Sequence[str]) -> pd.DataFrame:
    """Return each group's marginal mean over the whole period, with its 95% interval."""
    rows = []
    for group in fit.term.members:
        level = fit.level(fit.term.levels[group], whole=True)
        for feature, mean, half in zip(features, level.value[0], level.half_width[0], strict=True):
            rows.append((fit.term.name, group, feature, mean, mean - half, mean + half))
    return pd.DataFrame(rows, columns=list(_MEANS)).astype(_MEANS)


def observer_values(fit: TermFit, features: Sequence[str]) -> pd.DataFrame:
    """Return each observer's first-stage estimate over the whole period, in each of their groups.

    It allows for the frames that they saw and for their tracking, but not for covariates.
    """
    if fit.term.unit != "observer" or not fit.term.members:
        return pd.DataFrame(columns=list(_VALUES)).astype(_VALUES)
    names, sums, tables = fit.term.unit_names, fit.values.during(), []
    # By name, as the order of the study's table would tell who has which pseudonym.
    order = np.array(sorted(range(len(names)), key=lambda unit: natural_order(names[unit])))
    for group, is_member in fit.term.members.items():
        values, weights = sums.responses(fit.term.levels[group].within)
        values = np.where(weights[..., None] > 0, values, np.nan).reshape(len(names), -1)
        units = order[is_member[order]]
        axes = {"term": [fit.term.name], "group": [group], "observer": [names[u] for u in units]}
        tables.append(long_table(axes | {"feature": features}, value=values[units] + fit.centre()))
    return pd.concat(tables, ignore_index=True).astype(_VALUES)
