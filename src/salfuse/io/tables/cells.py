"""What the text of a cell means: a column name, a label or a number."""

import re
import unicodedata
from collections.abc import Callable, Collection
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from salfuse._utils.errors import InputError

FORMULA_START = r"'*[=+\-@\t\r]"
"""Text that a spreadsheet would run, with any apostrophes that already protect it."""

_MISSING = pa.array(
    ["", ".", "-", "--", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "null", "NULL", "None", "none"]
)
_NUMBER = r"^[+-]?((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|(?i:nan|inf|infinity))$"
_OTHER_MARK = {".": ",", ",": "."}


def column_key(name: str) -> str:
    """Return a column's name in the one form in which names are compared.

    >>> column_key(" Start  ms ")
    'start_ms'
    """
    name = unicodedata.normalize("NFKC", name).replace("\ufeff", "").strip().lower()
    return re.sub(r"\s+", "_", re.sub(f"^'({FORMULA_START})", r"\1", name))


@cache
def spaceless(key: str) -> str:
    """Return a `column_key` in the form in which spaces and the kind of bracket do not count."""
    return key.replace("_", "").replace("[", "(").replace("]", ")")


def label(text: str) -> str:
    """Return a cell's text without stray spaces or the apostrophe that disarms a formula."""
    text = unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ").strip()
    return re.sub(f"^'({FORMULA_START})", r"\1", text) if text.startswith("'") else text


def of_pairs(cells: pa.Array, which: int) -> pa.Array:
    """Return the first or second number of cells such as `(0.3, 0.4)`; other cells stay whole."""
    # Only between brackets is a comma without a space sure not to be a decimal mark.
    cells = pc.replace_substring_regex(cells, r"^\s*([(\[][^,;\s]+),([^,;\s]+)$", r"\1, \2")
    lone = r"^(\s*[+-]?\.?\d[^\s;]*\s*)$"  # it would pass as both x and y
    cells = pc.replace_substring_regex(cells, lone, r"(\1)")
    number = r"([^\s;()\[\]]*[^\s,;()\[\]])"
    pair = rf"^\s*[(\[]?\s*{number}(?:\s*,\s+|\s*;\s*|\s+){number}\s*[)\]]?\s*$"
    return pc.replace_substring_regex(cells, pair, rf"\{which + 1}")


def by_kind(cells: pa.Array, words: bool) -> pa.Array:
    """Return the words, or else the numbers, of a column that holds both; the rest is emptied."""
    numeric = pc.or_(_matches(cells, r"^[\d\s.,+\-]*$|" + _NUMBER), pc.is_in(cells, _MISSING))
    return pc.if_else(numeric, "", cells) if words else pc.if_else(numeric, cells, "")


def grouped_number(mark: str) -> str:
    """Return the pattern of a number in which `mark` separates thousands."""
    return rf"^[+-]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+([{_OTHER_MARK[mark]}]\d*)?$"


def _first(mask: pa.Array) -> int | None:
    row = pc.index(mask, True).as_py()
    return None if row < 0 else row


class NumberReader:
    """Reads the numbers of one file, which has one decimal mark throughout."""

    def __init__(self, decimal: str | None, small: Collection[str], point_may_group: bool) -> None:
        self._decimal, self._small = decimal, small
        self._point_may_group = point_may_group

    def read(
        self, columns: dict[str, pa.Array], where: Callable[[str, int], str]
    ) -> dict[str, np.ndarray]:
        """Return float64 columns, NaN where missing; `where` names a column's row in errors."""
        texts = {name: cells for name, cells in columns.items() if pa.types.is_string(cells.type)}
        ready = {name: _floats(cells) for name, cells in columns.items() if name not in texts}
        numbers = ready | self._parse(texts, where)
        for name, values in numbers.items():
            endless = np.isinf(values)
            if name in texts and endless.any():
                row = _first(pc.and_(endless, _matches(texts[name], r"\d")))
                if row is not None:
                    raise InputError(f"{where(name, row)}: the number is too large. Correct it.")
            values[endless] = np.nan
        return numbers

    def _parse(
        self, columns: dict[str, pa.Array], where: Callable[[str, int], str]
    ) -> dict[str, np.ndarray]:
        if self._decimal == "." or (self._decimal is None and not self._point_may_group):
            try:
                return {name: _floats(_with_nulls(cells)) for name, cells in columns.items()}
            except pa.ArrowInvalid:
                pass
        columns = {name: _with_nulls(_without_spaces(cells)) for name, cells in columns.items()}
        self._decimal = self._decimal or self._find_decimal(columns, where)
        return {name: self._convert(name, cells, where) for name, cells in columns.items()}

    def _find_decimal(
        self, columns: dict[str, pa.Array], where: Callable[[str, int], str]
    ) -> str | None:
        doubt = None
        for mark in ",.":
            for name, cells in columns.items():
                marked = pc.match_substring_regex(cells, rf"^[+-]?[\d.,]*[{mark}]\d+([eE].*)?$")
                if (row := _first(marked)) is None:
                    continue
                if pc.any(pc.and_not(marked, _matches(cells, grouped_number(mark)))).as_py():
                    return mark
                if name in self._small and pc.any(_matches(cells, rf"^-?\d\d+[{mark}]")).as_py():
                    return mark
                if pc.any(_matches(cells, rf"[{mark}]\d{{3}}[{mark}]")).as_py():
                    return _OTHER_MARK[mark]
                if doubt is None and (mark == "," or self._point_may_group):
                    doubt = f"{where(name, row)}: in {cells[row].as_py()!r}, {mark!r}"
        if doubt:
            raise InputError(
                f"{doubt} may mark decimals or thousands. Remove it if thousands, or add a fourth "
                'decimal; for gaze files, decimal = "." or "," under [recording] also settles it.'
            )
        return None

    def _convert(self, name: str, cells: pa.Array, where: Callable[[str, int], str]) -> np.ndarray:
        decimal = self._decimal or "."
        group = _OTHER_MARK[decimal]
        plain, wrong = cells, pc.match_substring(cells, group)
        if pc.any(wrong).as_py():
            wrong = pc.and_not(wrong, _matches(cells, grouped_number(group)))
            plain = pc.replace_substring(cells, group, "")
        plain = pc.replace_substring(plain, decimal, ".")
        if (row := _first(wrong)) is None:
            try:
                return _floats(plain)
            except pa.ArrowInvalid:
                row = _first(pc.invert(_matches(plain, _NUMBER))) or 0
        raise InputError(
            f"{where(name, row)}: {cells[row].as_py()[:40]!r} is not a number (with {decimal!r} as "
            "the decimal mark). Correct it, or leave the cell empty."
        )


def _matches(cells: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(cells, pattern)


def _without_spaces(cells: pa.Array) -> pa.Array:
    cells = pc.utf8_trim_whitespace(cells)
    if not pc.any(_matches(cells, r"[^0-9.,+\-A-Za-z]")).as_py():
        return cells
    cells = pc.replace_substring_regex(cells, r"[\p{Zs}'\x{2019}](\d{3})", r"\1")
    return pc.replace_substring(cells, "\N{MINUS SIGN}", "-")


def _with_nulls(cells: pa.Array) -> pa.Array:
    missing = pc.is_in(cells, _MISSING)
    return pc.if_else(missing, None, cells) if missing.true_count else cells


def _floats(cells: pa.Array) -> np.ndarray:
    return pc.cast(cells, pa.float64(), safe=False).to_numpy(zero_copy_only=False, writable=True)
