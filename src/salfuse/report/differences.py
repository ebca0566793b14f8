"""One difference of a comparison in words: what, how much, between whom and when."""

import re
from collections.abc import Mapping
from itertools import takewhile
from typing import Any

import numpy as np

from salfuse.analysis.groups.comparison import Comparison
from salfuse.analysis.observers.catalogue import MEASURES
from salfuse.report.measures import quantity
from salfuse.report.page import MINUS, p_text, shown
from salfuse.report.timing import whole_period

Row = Mapping[Any, Any]
"""Of `clusters` or `overall`."""


def term_name(term: str) -> str:
    """Write a term or a formula with the sign that a reader knows for an interaction."""
    return re.sub(r"\s*[:*]\s*", " \N{MULTIPLICATION SIGN} ", term)


def subject(comparison: Comparison, feature: str) -> str:
    return quantity(comparison.measure, feature, comparison.divides_face)


def period(comparison: Comparison, row: Row) -> str:
    if "start_ms" not in row:
        return whole_period(comparison)
    start, end = (shown(row[edge], ",.0f") for edge in ("start_ms", "end_ms"))
    return f"from about {start} to {end} ms since {comparison.analysis.origin}"


def claim(comparison: Comparison, row: Row) -> str:
    """State a significant difference in one sentence, with the two values that it lies between."""
    kind = kind_of(comparison, row)
    what, rises = subject(comparison, row["feature"]), row["difference"] > 0
    size, when = size_text(comparison, abs(row["difference"])), period(comparison, row)
    higher, lower = (row[side] for side in sides(row))
    values = [row.get(f"{side}_value", np.nan) for side in sides(row)]
    if kind == "slope":
        text = f"{what} {'rises' if rises else 'falls'} by {size} per unit of {row['term']} {when}"
    elif kind == "groups":
        more = MEASURES[comparison.measure].unit.more
        text = f"{what} is {size} {more} in {higher} than in {lower} {when}"
    else:
        text = _interaction(what, higher, lower, size) + f" {when}"
    if has_values := np.isfinite(values).all():
        texts = [value_text(comparison, each, row["difference"], kind) for each in values]
        text += f": {' against '.join(texts)}{footing(comparison, row)}"
    evidence = evidence_text(comparison, row, " of the difference" * bool(has_values))
    return f"{text[0].upper()}{text[1:]} ({evidence})."


def kind_of(comparison: Comparison, row: Row) -> str:
    return comparison.terms["kind"][comparison.terms["term"] == row["term"]].iloc[0]


def direction(row: Row) -> int:
    """Every sentence on a difference takes it the way round that makes it positive."""
    return -1 if row["difference"] < 0 else 1


def sides(row: Row) -> tuple[str, ...]:
    return ("first", "second")[:: direction(row)]


def contrast_text(comparison: Comparison, row: Row) -> str:
    """Name a difference in its `direction`."""
    kind = kind_of(comparison, row)
    if kind == "slope":
        return f"the {'rise' if direction(row) > 0 else 'fall'} per unit of {row['term']}"
    names = [row[side] if kind == "groups" else f"({row[side]})" for side in sides(row)]
    return " less ".join(names)


def footing(comparison: Comparison, row: Row) -> str:
    """Say why a group's value is not that of a plain count, nor that of `run`."""
    unit = comparison.terms["unit"][comparison.terms["term"] == row["term"]].iloc[0]
    return ", with tracking made equal" if unit == "observer" else ""


def _interaction(what: str, higher: str, lower: str, size: str) -> str:
    """Both sides are named `EFFECT in GROUP`.

    >>> _interaction("dwell", "a − b in old", "a − b in odd", "5")
    'in dwell, the lead of a over b is larger by 5 for old than for odd'
    >>> _interaction("dwell", "slope of age in x", "slope of age in y", "5")
    'in dwell, the change per unit of age is larger by 5 for x than for y'
    """  # noqa: RUF002
    pieces = zip(higher.split(" in ")[:-1], lower.split(" in ")[:-1], strict=False)
    effect = " in ".join(one for one, _ in takewhile(lambda pair: pair[0] == pair[1], pieces))
    higher, lower = (side.removeprefix(f"{effect} in ") for side in (higher, lower))
    if effect.count(MINUS) + effect.count("slope of ") > 1:
        effect = f"the interaction of {effect.replace(', ', ' with ')}"
    else:
        effect = re.sub(f"(.*) {MINUS} (.*)", r"the lead of \1 over \2", effect)
        effect = re.sub("^slope of", "the change per unit of", effect)
    if higher == f"{lower} + 1":
        return f"in {what}, {effect} grows by {size} per unit of {lower}"
    if lower == f"{higher} + 1":
        return f"in {what}, {effect} shrinks by {size} per unit of {higher}"
    return f"in {what}, {effect} is larger by {size} for {higher} than for {lower}"


def evidence_text(comparison: Comparison, row: Row, of: str = "") -> str:
    """Give any interval, in the difference's `direction`, and the family-wise p."""
    p = p_text(row.get("p_corrected", row["p"]))
    if "low" not in row:
        return p
    ends = sorted(direction(row) * row[end] for end in ("low", "high"))
    low, high = (size_text(comparison, end, with_unit=False) for end in ends)
    return f"95% interval{of} {low} to {high}; {p}"


def size_text(comparison: Comparison, value: float, with_unit: bool = True) -> str:
    unit = MEASURES[comparison.measure].unit
    return shown(value * unit.scale, _spec(value * unit.scale)) + unit.suffix * with_unit


def value_text(comparison: Comparison, value: float, difference: float, kind: str) -> str:
    """Write one side of a difference with the same decimals, so that the three numbers add up."""
    unit = MEASURES[comparison.measure].unit
    text = shown(value * unit.scale, _spec(difference * unit.scale))
    return text + ("" if kind != "groups" else "%" if unit.is_share else unit.suffix)


def _spec(value: float) -> str:
    """Two digits, however small a slope is."""
    decimals = int(np.nan_to_num(1 - np.floor(np.log10(abs(value) or 1))))
    return f",.{max(decimals, 0)}f" if abs(decimals) <= 8 else ".1e"
