"""What an observers' column or a condition means: its levels, its numbers, and what is missing.

A study's variables are tidied once, as it is read, and stay text. After that a missing value is
empty and a level has one spelling. A doubt about numbers stops only the analysis that needs them.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from decimal import Decimal

import pandas as pd

from salfuse._utils.errors import InputError
from salfuse._utils.wording import natural_order, some
from salfuse.io.tables import column_key
from salfuse.io.tables.cells import grouped_number, label

MOST_GROUPS = 6
"""A column with more different numbers than this is a covariate."""

_MISSING = {"", "n/a", "#n/a", "<na>", "#null!", "."}
_MISSING_AMONG_NUMBERS = {"na", "nan", "null", "-", "--"}
"""Among words these may be names: NA is also North America, and - is the opposite of +."""
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,2})?")
_DOUBTFUL = re.compile(r"[+-]?[1-9][0-9]{0,2}([.,])[0-9]{3}")
_ZERO_PADDED = re.compile(r"0[0-9]+")


def tidy_variables(table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Return a table's text columns with one spelling for each value, and notes on what changed.

    >>> table = pd.DataFrame({"group": ["asd", "ASD", "asd", "td", "n/a"]})
    >>> tidy_variables(table)[0]["group"].tolist()
    ['asd', 'asd', 'asd', 'td', '']
    """
    columns = {name: _without_missing(table[name]) for name in table}
    marks = {name: _decimal_mark(cells.unique()) for name, cells in columns.items()}
    shown = set(marks.values()) - {None}
    table_mark = shown.pop() if len(shown) == 1 else None
    notes = []
    for name, cells in columns.items():
        cells = _without_doubtful_marks(cells, marks[name] or table_mark)
        spellings = _usual_spellings(cells)
        columns[name] = cells.map(spellings).astype("str")
        if merged := [text for text, usual in spellings.items() if text != usual]:
            pairs = ", ".join(f"{text!r} as {spellings[text]!r}" for text in merged[:6])
            notes.append(f"In {name!r}, values that differ only in spelling are one: {pairs}.")
        if unsure := [text for text in spellings if text.casefold() in _MISSING_AMONG_NUMBERS]:
            notes.append(
                f"In {name!r}, {some(unsure)} is taken as a name. If it means missing, empty the "
                "cells."
            )
    return pd.DataFrame(columns, table.index), notes


def level_key(text: str) -> str | Decimal:
    """Return what all spellings of a level have in common. `011` is a name, and so is not `11`.

    >>> level_key("ASD") == level_key("asd"), level_key("0") == level_key("0.0")
    (True, True)
    """
    text = " ".join(unicodedata.normalize("NFKC", label(text)).casefold().split())
    number = None if _ZERO_PADDED.fullmatch(text) else _number(text)
    if number is not None:
        return number
    return "" if text in _MISSING else text.removesuffix(".")


def find_level(asked: str, levels: Iterable[str]) -> str | None:
    """Return the level that a user means, in the study's spelling."""
    levels = list(dict.fromkeys(levels))
    alike = [level for level in levels if level_key(level) == level_key(asked)]
    return asked if asked in levels else alike[0] if len(alike) == 1 else None


def factor_levels(cells: pd.Series) -> list[str]:
    """Return the levels of a tidy column, in order."""
    return sorted(set(cells) - {""}, key=natural_order)


def covariate_values(cells: pd.Series, required: bool = False) -> pd.Series | None:
    """Return a tidy column as numbers, NaN where missing; or None if it names groups."""
    texts = [text for text in cells.unique() if not _is_missing_number(text)]
    numbers = {text: _number(text) for text in texts}
    if not required and len(set(numbers.values()) - {None}) <= MOST_GROUPS:
        return None
    if words := [text for text in texts if numbers[text] is None]:
        raise InputError(
            f"{cells.name} holds numbers, but also {some(words)}. Correct those cells or empty "
            f"them; if the numbers only name groups, write factor({cells.name})."
        )
    if doubtful := _doubtful(texts):
        raise InputError(
            f"{cells.name} holds {some(doubtful, 3)}, where the mark may be for decimals or for "
            "thousands. Remove it if thousands, or add a fourth decimal."
        )
    return cells.map({text: float(number or 0) for text, number in numbers.items()}).astype(float)


def _number(text: str, decimal: str = ".") -> Decimal | None:
    """Read a cell by itself. `decimal` settles only cells such as `1,400`."""
    text = re.sub(r"(?<=\d)[\s'\u2019](?=\d{3}(?!\d))", "", text).replace("\N{MINUS SIGN}", "-")
    for mark in ",.":
        is_decimal = mark == decimal and _DOUBTFUL.fullmatch(text)
        if re.match(grouped_number(mark), text) and not is_decimal:
            text = text.replace(mark, "")
    text = text.replace(",", ".")
    return Decimal(text) if _NUMBER.fullmatch(text) else None


def _is_missing_number(text: str) -> bool:
    return not text or text.casefold() in _MISSING_AMONG_NUMBERS


def _without_missing(cells: pd.Series) -> pd.Series:
    cells = cells.mask(cells.str.casefold().isin(_MISSING) | cells.isin(["NaN", "nan"]), "")
    keys = {level_key(text) for text in cells.unique() if not _is_missing_number(text)}
    numbers = {key for key in keys if isinstance(key, Decimal)}
    if len(numbers) > MOST_GROUPS or (len(numbers) > 1 and numbers == keys):
        return cells.mask(cells.map(_is_missing_number), "")
    return cells


def _decimal_mark(texts: Iterable[str]) -> str | None:
    """Return the decimal mark of a column of numbers, if its cells show one beyond doubt."""
    marks = set()
    for text in filter(None, texts):
        if _number(text) is None:
            return None
        if (found := re.findall("[.,]", text)) and not _DOUBTFUL.fullmatch(text):
            only_groups = found.count(found[-1]) > 1
            marks.add(".,".replace(found[-1], "") if only_groups else found[-1])
    return marks.pop() if len(marks) == 1 else None


def _without_doubtful_marks(cells: pd.Series, decimal: str | None) -> pd.Series:
    """Write numbers plainly, where only the rest of the table tells what `1,400` means."""
    texts = [text for text in cells.unique() if text]
    is_plain = decimal == "." and "," not in "".join(texts)
    if decimal is None or is_plain or not any(map(_DOUBTFUL.fullmatch, texts)):
        return cells
    numbers = {text: _number(text, decimal) for text in texts}
    plain = {text: f"{number:f}" for text, number in numbers.items() if number is not None}
    return cells.replace({t: f"{n}0" if _DOUBTFUL.fullmatch(n) else n for t, n in plain.items()})


def _doubtful(texts: list[str]) -> list[str]:
    """Return the numbers that could be a thousand times larger or smaller."""
    marked = [found for text in texts if (found := _DOUBTFUL.fullmatch(text))]
    commas = [found[0] for found in marked if found[1] == ","]
    if commas or not marked or _decimal_mark(texts):
        return commas
    # A point is nearly always decimal, but not so surely in 1.400 beside 807.
    largest_whole = max((abs(float(_number(t) or 0)) for t in texts if "." not in t), default=0.0)
    return [found[0] for found in marked if largest_whole > 10 * abs(float(found[0]))]


def _usual_spellings(cells: pd.Series) -> dict[str, str]:
    """Map each value to its commonest spelling, whatever the order of the rows."""
    counts = Counter(cells)
    texts = sorted(counts, key=lambda text: (-counts[text], len(text), text))
    usual = {level_key(text): text for text in reversed(texts)}
    keys = set(usual) - {""}
    if len(keys) == 1 and isinstance(keys.pop(), str):  # as in the genotypes AA, Aa and aa
        return {text: text for text in texts}
    return {text: usual[level_key(text)] for text in texts}


def free_names(columns: Collection[str], taken: Collection[str]) -> dict[str, str]:
    """Rename the user's columns that are named like a result's.

    >>> free_names(["age", "category", "points", "observer_points"], ["category", "points"])
    {'category': 'observer_category', 'points': 'observer_observer_points'}
    """
    renamed = {}
    for name in filter(taken.__contains__, columns):
        renamed[name] = name
        while renamed[name] in columns:
            renamed[name] = f"observer_{renamed[name]}"
    return renamed


def known_column(name: str, columns: Collection[str], setting: str) -> str:
    if column_key(name) not in columns:
        raise InputError(
            f"{setting} cannot be {name!r}. Choose from {some(columns, 20)}, or add that column to "
            "the observers table or the gaze."
        )
    return column_key(name)


def among(asked: Sequence[str], values: pd.Series, what: str) -> list[str]:
    levels = {name: find_level(name, values) for name in asked}
    if unknown := [name for name, level in levels.items() if level is None]:
        raise InputError(f"{what} is never {some(unknown)}. Choose from {some(values, 12)}.")
    return list(dict.fromkeys(level for level in levels.values() if level is not None))
