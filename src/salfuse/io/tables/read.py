"""Reading a table's columns as text or numbers, whole or in batches."""

from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from salfuse._utils.errors import InputError
from salfuse.io.tables import sources
from salfuse.io.tables.cells import NumberReader, by_kind, column_key, label

MAX_ROWS = 200_000_000


class Table:
    """A table whose header is known and whose rows are still unread."""

    def __init__(
        self, name: str | Path, source: sources.CellSource, decimal: str | None = None
    ) -> None:
        self.name, self.path = str(name), name if isinstance(name, Path) else None
        self.small: Collection[str] = ()
        """The columns whose numbers stay below 10,000, so that in 23,976 the comma is decimal."""
        self.has_remarks = False
        """True if a line with only words, where its first cell should be a number, is no row."""
        self.derived: dict[str, tuple[str, Callable[[pa.Array], pa.Array]]] = {}
        """Columns that are made from the text of a real one: its name, and how."""
        self.titles = source.titles
        """The lines above the header, with tabs between their cells."""
        self.headings = source.header
        """As they were typed."""
        self._source, self._decimal = source, decimal
        self._keys = [column_key(cell) for cell in source.header]
        self.columns = tuple(dict.fromkeys(key for key in self._keys if key))
        """The column names, as `column_key` gives them."""
        self.unique_columns = tuple(key for key in self.columns if self._keys.count(key) == 1)

    def require(self, names: Collection[str], remedy: str = "Add or rename it.") -> None:
        if missing := [name for name in names if name not in self.columns]:
            raise InputError(
                f"{self.name} has no column {', '.join(map(repr, missing))}; it has "
                f"{', '.join(self.columns)[:300] or 'none'}. {remedy}"
            )

    def read(self, numbers: Collection[str] = (), columns: Sequence[str] = ()) -> pd.DataFrame:
        """Return these columns, or all: those in `numbers` as floats, the rest as text."""
        columns = columns or self.columns
        numbers = [name for name in columns if name in numbers]
        text = [name for name in columns if name not in numbers]
        parts = [part.astype(dict.fromkeys(text, "str")) for part in self.batches(text, numbers)]
        if not parts:
            raise InputError(f"{self.name} has no rows under its header.")
        return pd.concat(parts)[list(columns)]

    def batches(self, text: Sequence[str], numbers: Sequence[str]) -> Iterator[pd.DataFrame]:
        """Yield the rows that are not blank, indexed by line; text is categorical, "" if empty."""
        wanted = list(dict.fromkeys([*numbers, *text]))
        names = list(dict.fromkeys(self.derived.get(name, (name,))[0] for name in wanted))
        self.require(names)
        if twice := [name for name in names if self._keys.count(name) > 1]:
            raise InputError(f"{self.name} has two columns named {twice[0]!r}. Rename one.")
        reader = NumberReader(
            self._decimal, self.small, point_may_group=self._source.delimiter == ";"
        )
        rows = 0
        for block in self._source.blocks([self._keys.index(name) for name in names]):
            rows += len(block.lines)
            if rows > MAX_ROWS:
                raise InputError(f"{self.name} has over {MAX_ROWS:,} rows. Split it by observer.")
            block = self._without_headers(block, names)
            if self.has_remarks and self._keys[0] in numbers and self._keys[0] in names:
                block = _without_remarks(block, names.index(self._keys[0]))
            real = dict(zip(names, block.columns, strict=True))
            cells = {name: self._cells(name, real) for name in wanted}
            batch = self._convert(block.lines, cells, numbers, reader)
            if len(batch):
                yield batch

    def _cells(self, name: str, real: dict[str, pa.Array]) -> pa.Array:
        if name not in self.derived:
            return real[name]
        column, derive = self.derived[name]
        return derive(real[column].cast(pa.string()).fill_null(""))

    def _without_headers(self, block: sources.Block, names: list[str]) -> sources.Block:
        """Drop the header where it comes again, as it does in files that were joined."""
        repeated = np.full(len(block.lines), len(names) > 1)
        for name, cells in zip(names, block.columns, strict=True):
            if not repeated.any() or not pa.types.is_string(cells.type):
                return block
            title = self._source.header[self._keys.index(name)]
            repeated &= pc.equal(cells, title).to_numpy(zero_copy_only=False)
        return block.without(repeated)

    def _convert(
        self,
        lines: np.ndarray,
        cells: dict[str, pa.Array],
        numbers: Sequence[str],
        reader: NumberReader,
    ) -> pd.DataFrame:
        def where(column: str, row: int) -> str:
            return f"{self.name}, line {lines[row]}, column {column}"

        columns = reader.read({name: cells[name] for name in numbers}, where)
        filled = np.zeros(len(lines), dtype=bool)
        for values in columns.values():
            filled |= ~np.isnan(values)
        labels = {name: _labels(cells[name]) for name in cells if name not in columns}
        if not filled.all():
            for texts in labels.values():
                filled |= texts != ""
        batch = pd.DataFrame(columns | labels, index=pd.Index(lines, name="line"), copy=False)
        return batch if filled.all() else batch[filled]


def _without_remarks(block: sources.Block, first: int) -> sources.Block:
    if not all(pa.types.is_string(cells.type) for cells in block.columns):
        return block
    alone = np.ones(len(block.lines), bool)
    for cells in block.columns[:first] + block.columns[first + 1 :]:
        alone &= pc.equal(cells, "").to_numpy(zero_copy_only=False)
        if not alone.any():
            return block
    words = pc.not_equal(by_kind(block.columns[first], words=True), "")
    return block.without(alone & words.to_numpy(zero_copy_only=False))


def _labels(cells: pa.Array) -> pd.Categorical:
    encoded = pc.dictionary_encode(cells, null_encoding="encode")
    texts = [label(sources.cell_text(value)) for value in encoded.dictionary.to_pylist()]
    codes, names = pd.factorize(pd.Index(texts, dtype="str"))
    return pd.Categorical.from_codes(codes[encoded.indices.to_numpy()], names, validate=False)


def open_table(
    source: Path | pd.DataFrame,
    expected: Collection[str] = (),
    *,
    name: str = "the table",
    names: Sequence[str] | None = None,
    encoding: str = "utf-8",
    decimal: str | None = None,
) -> Table:
    """Find a table's header, which holds some of `expected`; a file without one takes `names`.

    `name` stands for a data frame in messages.
    """
    if isinstance(source, pd.DataFrame):
        return Table(name, sources.FrameSource(source, name), decimal)
    if source.suffix.lower() == ".json":
        return Table(source, sources.FrameSource(sources.json_records(source), str(source)))
    if sources.is_workbook(source):
        return Table(source, sources.WorkbookSource(source, expected))
    return Table(source, sources.TextSource(source, expected, encoding, names), decimal)


def read_table(
    source: str | Path | pd.DataFrame,
    required: Collection[str] = (),
    numbers: Collection[str] = (),
    *,
    encoding: str = "utf-8",
    decimal: str | None = None,
) -> pd.DataFrame:
    """Read delimited text or a workbook, whatever its separator, decimal mark or title rows.

    Column names come back as `column_key` gives them, and the index is the line in the file.
    Columns in `numbers` are floats, NaN where missing. All others are text, "" where empty, so
    `011` and `NA` stay what they are. A column of `required` that is absent is an `InputError`.
    """
    source = Path(source) if isinstance(source, str) else source
    table = open_table(source, {*required, *numbers}, encoding=encoding, decimal=decimal)
    table.require(required)
    return table.read(numbers)
