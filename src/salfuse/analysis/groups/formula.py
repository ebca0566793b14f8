"""Reading `group * age + site` against a study's columns. Names are data, and nothing is run."""

import re
from collections.abc import Collection, Sequence
from itertools import combinations
from typing import NamedTuple

import pandas as pd

from salfuse._utils.errors import InputError
from salfuse._utils.wording import some
from salfuse.io.tables import column_key
from salfuse.study.variables import among, covariate_values, factor_levels, known_column

_MOST_LEVELS, _MOST_TERMS, _LONGEST = 50, 16, 300
_KIND = re.compile(r"(C|factor|number|square)\(\s*`?([^()`]+?)`?\s*\)")
_COLUMN = r"(`[^`]+`|[\w.]+)"
_POWER = re.compile(rf"(?:(\w*)\(\s*{_COLUMN}\s*\)|{_COLUMN})\s*(?:\*\*|\^)\s*([\d.]+)")
_TIMES_ITSELF = re.compile(rf"(?<![\w.]){_COLUMN}\s*[*:]\s*\1(?![\w.])", re.IGNORECASE)
_EXAMPLE = 'Write columns joined by + and *, as in "group * age + site".'

Names = tuple[str, ...]
"""The columns whose interaction a term is."""


class Formula(NamedTuple):
    terms: list[Names]
    """Main effects first, in the order given."""
    kinds: dict[str, str]
    """For every column, `factor`, `number`, or "" where its values decide."""
    squares: dict[str, str]
    """The column of which each such name in the terms is the square."""


def read_formula(text: str, columns: Collection[str]) -> Formula:
    if column_key(text) in columns:  # whatever signs its name has
        return Formula([(column_key(text),)], {column_key(text): ""}, {})
    kinds, squares, order, terms = dict[str, str](), {}, [], []
    for factors in _parsed(text):
        names = []
        for factor in factors:
            stated = _KIND.fullmatch(factor)
            name = known_column(stated[2] if stated else factor, columns, "by")
            kind = ("factor" if stated[1] in ("C", "factor") else "number") if stated else ""
            kinds[name] = kind or kinds.get(name, "")
            if stated and stated[1] == "square":
                squares[f"{name}**2"], name = name, f"{name}**2"
            names.append(name)
        order += names
        terms.append(tuple(sorted(set(names), key=order.index)))
    terms = sorted(dict.fromkeys(terms), key=len)
    if not 0 < len(terms) <= _MOST_TERMS:
        raise InputError(f"by has {len(terms)} terms. Give 1 to {_MOST_TERMS}.")
    for square, name in squares.items():
        if kinds[name] != "number" or (name,) not in terms:
            raise InputError(f"{square} needs {name} beside it, as a number. Write {square} alone.")
        if any({square, name} <= set(term) for term in terms):
            raise InputError(f"{name} cannot interact with its own square. Write {square} alone.")
    for term in terms:
        if len(term) > 1 and not set(combinations(term, len(term) - 1)) <= set(terms):
            raise InputError(
                f"{':'.join(term)} needs the terms that it is made of. Write {' * '.join(term)}."
            )
    return Formula(terms, kinds, squares)


def _with_squares(text: str) -> str:
    """Spell out a column's square, which formulaic would take for the column itself."""

    def spelled(power: re.Match[str]) -> str:
        column = power[2] or power[3]
        if power[4] != "2" or power[1] not in (None, "", "number"):
            raise InputError(
                f"by cannot have {power[0]!r}. Only a number's square is known, as in age**2; for "
                "any other function of it, add a column."
            )
        return f"({column} + square({column}))"

    if twice := _TIMES_ITSELF.search(text):
        raise InputError(f"by cannot have {twice[0]!r}. For a square, write {twice[1]}**2.")
    as_in_r = re.sub(rf"\bI\(\s*({_COLUMN}\s*(\*\*|\^)\s*[\d.]+)\s*\)", r"\1", text)
    return _POWER.sub(spelled, as_in_r)


def _parsed(text: str) -> list[list[str]]:
    """Return the text of each term's factors. Of formulaic only the parser is used."""
    from formulaic.errors import FormulaicError  # slow to import, and one column does without
    from formulaic.parser import DefaultFormulaParser

    spelled = _with_squares(text) if len(text) <= _LONGEST else None
    if spelled is None or spelled.count("*") > 4 or re.search(r"\*\*\s*(\d\d|[4-9])|\^", spelled):
        raise InputError(f"by is too long, or has too many interactions. {_EXAMPLE}")
    parser = DefaultFormulaParser(include_intercept=False, feature_flags=set())
    try:
        terms = parser.get_terms(spelled).root
        return [[factor.expr for factor in term.factors] for term in terms if term.degree]
    except (FormulaicError, SyntaxError, LookupError, AttributeError, TypeError):
        raise InputError(f"by cannot be {text!r}. {_EXAMPLE}") from None


class Regressor(NamedTuple):
    """A column as numbers: a covariate such as age, or the index of each row's level."""

    name: str
    values: pd.Series
    """NaN where the row has none, or a level that is not compared."""
    levels: tuple[str, ...]
    """Empty for a covariate."""


def read_predictor(cells: pd.Series, kind: str, groups: Sequence[str] | None) -> Regressor:
    """A column of more than six different numbers is a covariate, unless `kind` or `groups` say."""
    name, may_measure = str(cells.name), kind == "number" or (not kind and groups is None)
    if may_measure and (numbers := covariate_values(cells, kind == "number")) is not None:
        if numbers.nunique() < 2:
            raise InputError(f"{name} has only one value, so it can explain nothing.")
        return Regressor(name, numbers, ())
    levels = factor_levels(cells) if groups is None else among(groups, cells[cells != ""], name)
    if len(levels) < 2:
        raise InputError(f"A comparison needs two groups, but {name} gives {some(levels)}.")
    if len(levels) > _MOST_LEVELS:
        raise InputError(f"{name} has {len(levels)} values. Add a column that joins some of them.")
    codes = cells.map({level: index for index, level in enumerate(levels)})
    return Regressor(name, codes.astype(float), tuple(levels))
