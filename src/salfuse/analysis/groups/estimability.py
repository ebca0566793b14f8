"""Whether a design can answer its question. Checks raise an error, or return notes for the user."""

from collections.abc import Callable, Sequence
from math import factorial, prod

import numpy as np
import pandas as pd

from salfuse._utils.errors import InputError
from salfuse._utils.wording import joined
from salfuse.analysis.groups.coding import Coding
from salfuse.analysis.groups.formula import Names
from salfuse.stats.linear_model import Responses, estimate
from salfuse.stats.terms import Term
from salfuse.study.variables import MOST_GROUPS

_FEW_PERMUTATIONS, _LEAST_PERMUTATIONS = 100, 20
"""With fewer than the second, no p can reach .05."""
_LEAST_TOLERANCE = 0.2
"""A variance inflation factor of 5."""


def check_collinearity(rows: Coding, terms: Sequence[Names]) -> list[str]:
    root, notes = np.sqrt(rows.weights)[:, None], []

    def tolerance(
        term: Names, others: Sequence[Names], code: Callable[[Sequence[Names]], np.ndarray]
    ) -> float:
        """The share of variance that the others leave, in the term's least distinct direction."""
        y, x = root * code([term]), root * code(others)
        residuals = y - x @ np.linalg.lstsq(x, y, rcond=1e-9)[0] if others else y
        total = np.linalg.norm(root * rows.centred([term]), 2)
        return float(np.linalg.svd(residuals, compute_uv=False).min() / max(total, 1e-12)) ** 2

    for index, term in enumerate(terms):
        name, earlier = ":".join(term), terms[:index]
        if tolerance(term, earlier, rows.centred) < 1e-9:
            aliases = [t for t in earlier if tolerance(term, [t], rows.centred) < 1e-9] or earlier
            others = joined([":".join(alias) for alias in aliases] or ["a constant"])
            reason = (
                "some of its combinations have no data"
                if len(term) > 1
                else "one follows from the other"
            )
            raise InputError(
                f"{name} cannot be told apart from {others}: {reason}. No analysis can "
                "separate them; leave one out of the formula."
            )
        if tolerance(term, earlier, rows.within_clips) < 1e-9:
            raise InputError(
                f"{name} cannot be told apart from the clips that were seen: too few were "
                "seen under more than one of its values. Name groups that share clips."
            )
        main_effects = [t for t in terms if t != term and len(t) == 1]
        least = _LEAST_TOLERANCE * tolerance(term, [], rows.centred)
        if len(term) == 1 and tolerance(term, main_effects, rows.within_clips) < least:
            notes.append(
                f"{name} largely goes together with the other terms or the clips that were "
                "seen, so little is left to estimate it from."
            )
    return notes


def checked_strata(rows: Coding, column: str, term: Names) -> tuple[np.ndarray, list[str]]:
    """Return each unit's stratum, and notes. Refuse strata that leave too little to permute."""
    if rows.varies(column).any():
        raise InputError(
            f"{rows.unit.capitalize()}s are permuted, so strata need one value for each, but "
            f"{column} has several. Choose another column."
        )
    strata, by = rows.table[column].iloc[rows.first_rows].factorize()[0], ":".join(term)
    labels = pd.MultiIndex.from_arrays([rows.values[name][rows.first_rows] for name in term])
    counts = pd.crosstab(strata, labels.factorize()[0]).to_numpy()
    permutations = prod(map(_multinomial, counts.tolist()))
    fixed = counts[(counts > 0).sum(axis=1) == 1].sum()
    fault = (
        f"{fixed} of {len(strata)} {rows.unit}s share their {column} with no other group of {by}"
    )
    if permutations == 1:
        fault = f"No {column} holds two groups of {by}"
    elif 2 * fixed <= len(strata) or len(counts) <= MOST_GROUPS:
        if permutations >= _LEAST_PERMUTATIONS:
            return strata, [f"{fault}, so they add nothing to the tests."] if fixed else []
        fault = f"Within {column}, the {rows.unit}s can be relabelled in only {permutations} ways"
    raise InputError(
        f"{fault}. That leaves too little to permute. To allow for a measure such as age, add "
        f'it to the formula, as in "{term[0]} + age"; or choose other strata, or none.'
    )


def check_influence(term: Term, used: np.ndarray) -> tuple[list[str], list[str]]:
    """Return a fault if the `used` units cannot give a term, or a note if one outweighs all."""
    model, contrasts = term.model, list(term.differences.values())
    blank = Responses(np.zeros((len(used), 1)), used.astype(float))
    influence = np.square(contrasts[0].between @ np.linalg.pinv(model.between * used[:, None]))
    cause = f"too few {term.unit}s bear on it."
    if is_dominated := influence.max() > 0.51 * influence.sum():
        cause = (
            f"the {term.unit} {term.unit_names[influence.argmax()]} outweighs all the others in "
            "it. Leave that one out, or make groups of the values."
        )
    if not any(np.isfinite(estimate(blank, model, c.between).value[0]) for c in contrasts):
        return [f"{term.name} cannot be estimated: {cause}"], []
    is_weak = is_dominated and len(contrasts) == 1
    return [], [f"{term.name} can hardly be tested: {cause}"] if is_weak else []


def check_permutations(term: Term, used: np.ndarray, is_within: bool) -> list[str]:
    count = 2 ** int(used.sum()) if is_within else _multinomial(list(term.sizes.values()))
    if count >= _FEW_PERMUTATIONS:
        return []
    return [f"The {term.unit}s can be relabelled in only {count} ways, so p cannot be small."]


def _multinomial(sizes: Sequence[int]) -> int:
    return factorial(sum(sizes)) // prod(map(factorial, sizes))
