"""Where cells come from: delimited text, a workbook or a data frame."""

import codecs
import csv
import gzip
import io
import json
import re
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import webencodings
from pandas.api.types import infer_dtype

from salfuse._utils.errors import InputError, as_input_error
from salfuse.io.tables.cells import column_key, spaceless

MAX_FILE_BYTES = 50 * 10**9
MAX_WORKBOOK_BYTES = 500 * 10**6
MAX_LINE_CHARACTERS = 10**6
_TITLE_LINES = 100
_QUOTED_LINES = 100
_TITLE_BYTES = 2**16
_BLOCK_BYTES = 2**23
_FRAME_ROWS = 10**6
_TELLING_NAMES = 4
_BINARY = re.compile(rb"[\x01-\x08\x0e-\x19]|\x00{4}")
_VISIBLE = re.compile(r"\S")

# jsPsych keeps minutes of gaze in one cell.
csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))


class Block(NamedTuple):
    """Some rows of the wanted columns."""

    lines: np.ndarray
    columns: list[pa.Array]

    def without(self, unwanted: np.ndarray) -> "Block":
        return Block(self.lines[~unwanted], [cells.filter(~unwanted) for cells in self.columns])


class CellSource(Protocol):
    titles: str
    header: list[str]
    delimiter: str

    def blocks(self, wanted: Sequence[int]) -> Iterator[Block]: ...


def check_size(path: Path, limit_bytes: int = MAX_FILE_BYTES) -> None:
    if not path.is_file():
        raise InputError(f"{path}: no such file. Check the name and its folder.")
    if path.stat().st_size > limit_bytes:
        raise InputError(f"{path} is larger than {limit_bytes / 1e9:g} GB. Split it by observer.")


def text_blocks(
    path: Path, encoding: str = "utf-8", errors: str = "strict", block_bytes: int | None = None
) -> Iterator[str]:
    """Yield whole lines of a text file, gzipped or not, some megabytes at a time.

    Text is decoded as the WHATWG standard says: a byte-order mark overrules `encoding`.
    """
    check_size(path)
    codec = webencodings.Encoding(encoding, codecs.lookup(encoding))
    decoder = io.IncrementalNewlineDecoder(webencodings.IncrementalDecoder(codec, errors), True)
    rest, more = "", True
    try:
        with _opened(path) as stream:
            while more:
                data = stream.read(block_bytes or _BLOCK_BYTES)
                more = bool(stream.peek(1))
                text = rest + decoder.decode(data, final=not more)
                end = text.rfind("\n") + 1 if more else len(text)
                rest = text[end:]
                if len(rest) > MAX_LINE_CHARACTERS:
                    raise InputError(
                        f"{path} has a line of over a million characters: it is not a table."
                    )
                if end:
                    yield text[:end]
    except UnicodeError:
        raise _not_text_error(path, encoding) from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is damaged ({error}). Copy or export it again.") from None


def _opened(path: Path) -> gzip.GzipFile | io.BufferedReader:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def _not_text_error(path: Path, encoding: str) -> InputError:
    with _opened(path) as stream:
        is_binary = _BINARY.search(stream.read1(_TITLE_BYTES))
    if is_binary:
        return InputError(
            f"{path} is a binary file, not text. If it is the right file, export it as CSV or "
            "text from the program that made it."
        )
    return InputError(
        f"{path} is not {encoding.upper()} text. Save it as CSV UTF-8 or, in a study, name its "
        'encoding at the top of the study file: encoding = "cp1252" is that of Excel in '
        "Western Europe and America."
    )


def is_workbook(path: Path) -> bool:
    """Go by the first bytes: Data Viewer, for one, names its text reports `.xls`."""
    check_size(path)
    with path.open("rb") as stream:
        return stream.read(4) in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class _Fitness(NamedTuple):
    """How much a row looks like the header, in the order in which that counts."""

    telling: int
    """Its expected names, up to the number that leaves no doubt."""
    uncommented: bool
    """iMotions, for one, repeats the names in lines that start with #."""
    expected: int
    filled: int


def _fitness(cells: Sequence[str], expected: Collection[str]) -> _Fitness:
    names = [column_key(cell) for cell in cells if cell.strip()]
    known = len({*map(spaceless, names)} & {*map(spaceless, expected)})
    uncommented = bool(names) and (not names[0].startswith("#") or names[0] == "#")
    return _Fitness(min(known, _TELLING_NAMES), uncommented, known, len(names))


def _block(
    name: str, rows: list[tuple[int, list[str]]], width: int, wanted: Sequence[int]
) -> Block:
    for line, cells in rows:
        if "".join(cells[width:]).strip():
            raise InputError(
                f"{name}, line {line}: {len(cells)} cells under {width} column names. "
                "Put quotes round any cell that holds the separator."
            )
    columns = [[cells[i] if i < len(cells) else "" for _, cells in rows] for i in wanted]
    lines = np.array([line for line, _ in rows], dtype=np.int64)
    return Block(lines, [pa.array(column, pa.string()) for column in columns])


class TextSource:
    """Delimited text. The header is the line, near the top, that has the expected names."""

    def __init__(
        self, path: Path, expected: Collection[str], encoding: str, names: Sequence[str] | None
    ) -> None:
        self._path, self._encoding = path, encoding
        start = text_blocks(path, encoding, block_bytes=_TITLE_BYTES)
        top = list(islice((line for text in start for line in io.StringIO(text)), _TITLE_LINES))
        if not "".join(top).strip("\ufeff \t\n"):
            raise InputError(f"{path} is empty.")
        if "\0" in "".join(top):
            raise _not_text_error(path, encoding)
        best = _Fitness(-1, False, -1, -1)
        for number, line in enumerate(top, 1):
            for delimiter in ",\t;|":
                with as_input_error(csv.Error, where=f"{path}, line {number}"):
                    cells = _cells(line, delimiter)
                if (fitness := _fitness(cells, expected)) > best:
                    best, self._skip = fitness, number
                    self.header, self.delimiter = cells, delimiter
            # No line below a full header, or below a row of data, is a better header.
            full = best.telling >= max(min(len(expected), _TELLING_NAMES), 1)
            if (full and best.uncommented) or (names and best.filled):
                break
        if names:
            self.header, self._skip = list(names), 0
        self.titles = _titles(
            _cells(line, self.delimiter) for line in top[: max(self._skip - 1, 0)]
        )

    def blocks(self, wanted: Sequence[int]) -> Iterator[Block]:
        first_line = 1
        for text in _whole_rows(text_blocks(self._path, self._encoding)):
            while first_line <= self._skip and text:
                text, first_line = text.partition("\n")[2], first_line + 1
            if text := text.replace("\ufeff", "").removesuffix("\x1a"):
                count = text.count("\n") + (not text.endswith("\n"))
                lines = np.arange(first_line, first_line + count)
                yield self._regular(text, lines, wanted) or self._ragged(text, first_line, wanted)
                first_line += count

    def _regular(self, text: str, lines: np.ndarray, wanted: Sequence[int]) -> Block | None:
        """Parse text in which every line is one full row: the usual case, and the fast one."""
        names = [str(i) for i in range(len(self.header))]
        if f'{self.delimiter} "' in text:
            return None
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(text.encode()),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**27),
                pyarrow.csv.ParseOptions(delimiter=self.delimiter, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    include_columns=[names[i] for i in wanted],
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid:
            return None
        if len(table) != len(lines):
            return None
        return Block(lines, [column.combine_chunks() for column in table.columns])

    def _ragged(self, text: str, first_line: int, wanted: Sequence[int]) -> Block:
        lines = io.StringIO(text + "\n\n")
        rows: list[tuple[int, list[str]]] = []
        line = first_line
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True)
        try:
            for cells in reader:
                rows.append((line, cells))
                line = first_line + reader.line_num
            # The blank lines added above come back as an empty row unless a quote swallowed them.
            line = rows[-1][0] if rows[-1][1] else 0
        except csv.Error:
            pass
        if line:
            raise InputError(f"{self._path}, line {line}: a quote is never closed. Remove it.")
        return _block(str(self._path), [row for row in rows if row[1]], len(self.header), wanted)


def _whole_rows(texts: Iterator[str]) -> Iterator[str]:
    """Move the ends of blocks of lines, so that none is inside a quoted cell."""
    rest = ""
    for lines in texts:
        text, rest = rest + lines, ""
        end, quotes = len(text), text.count('"') if '"' in text else 0
        for _ in range(_QUOTED_LINES):
            if quotes % 2 == 0:
                text, rest = text[:end], text[end:]
                break
            start = text.rfind("\n", 0, max(end - 1, 0)) + 1
            end, quotes = start, quotes - text.count('"', start, end)
        yield text
    yield rest


def _cells(line: str, delimiter: str) -> list[str]:
    rows = csv.reader([line.lstrip("\ufeff")], delimiter=delimiter, skipinitialspace=True)
    return next(rows, [])


def _titles(rows: Iterable[Sequence[object]]) -> str:
    return "\n".join("\t".join(map(cell_text, row)).strip() for row in rows)


def cell_text(value: object) -> str:
    """Return a cell as a spreadsheet shows it: 7.0 as 7, nothing for NaN, and a list as JSON."""
    if isinstance(value, str):
        return value
    if isinstance(value, list | tuple | dict | np.ndarray):
        return json.dumps(value, ensure_ascii=False, default=lambda each: each.tolist())
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return str(value)


class WorkbookSource:
    """The one sheet of a workbook that has the expected names."""

    delimiter = ""

    def __init__(self, path: Path, expected: Collection[str]) -> None:
        import python_calamine

        check_size(path, MAX_WORKBOOK_BYTES)
        self._path = path
        found = []
        with (
            as_input_error(python_calamine.CalamineError, where=f"{path} is not a sound workbook"),
            python_calamine.CalamineWorkbook.from_path(path) as book,
        ):
            for title in book.sheet_names:
                sheet = book.get_sheet_by_name(title, load_merged_cells=False)
                rows = sheet.to_python(skip_empty_area=False)
                ranks = [_fitness([*map(str, row)], expected) for row in rows[:_TITLE_LINES]]
                if ranks:
                    found.append((max(ranks), title, ranks.index(max(ranks)), rows))
        if not found:
            raise InputError(f"{path} is empty.")
        rank, _, top, rows = max(found, key=lambda sheet: sheet[0])
        rivals = [title for other, title, _, _ in found if other.expected == rank.expected > 0]
        if len(rivals) > 1:
            raise InputError(
                f"{path}: the sheets {', '.join(rivals)} all look like the table. "
                "Save each in a file of its own."
            )
        self.titles, self.header = _titles(rows[:top]), [cell_text(cell) for cell in rows[top]]
        self._rows, self._first_line = rows[top + 1 :], top + 2

    def blocks(self, wanted: Sequence[int]) -> Iterator[Block]:
        columns = [pa.array([cell_text(row[i]) for row in self._rows], "string") for i in wanted]
        yield Block(np.arange(len(self._rows)) + self._first_line, columns)


def json_records(path: Path) -> pd.DataFrame:
    """Return the objects of a JSON list as rows; JATOS writes one such list on each line."""
    check_size(path, MAX_WORKBOOK_BYTES)
    decoder, position = json.JSONDecoder(), 0
    records: list[object] = []
    with (
        path.open(encoding="utf-8-sig") as stream,
        as_input_error(ValueError, RecursionError, where=f"{path} is not UTF-8 JSON"),
    ):
        text = stream.read()
        while start := _VISIBLE.search(text, position):
            value, position = decoder.raw_decode(text, start.start())
            value = value.get("trials") if isinstance(value, dict) else value
            records += value if isinstance(value, list) else [None]
    if not all(isinstance(record, dict) for record in records):
        raise InputError(f"{path} is not a table: that is a JSON list with an object for each row.")
    return pd.DataFrame(records, dtype=object)


class FrameSource:
    """A data frame, whose rows are numbered as they would be in a file."""

    titles = delimiter = ""

    def __init__(self, frame: pd.DataFrame, name: str) -> None:
        self._frame, self._name = frame, name
        self.header = [str(name) for name in frame.columns]

    def blocks(self, wanted: Sequence[int]) -> Iterator[Block]:
        for start in range(0, len(self._frame), _FRAME_ROWS):
            part = self._frame.iloc[start : start + _FRAME_ROWS]
            yield Block(np.arange(len(part)) + start + 2, [self._array(part, i) for i in wanted])

    def _array(self, part: pd.DataFrame, number: int) -> pa.Array:
        column = part.iloc[:, number]
        if column.dtype.kind == "f":
            return pa.array(column.to_numpy(float, na_value=np.nan))
        if column.dtype.kind in "iu":  # a float would round a long id
            whole = column.to_numpy(f"{column.dtype.kind}8", na_value=0)
            return pa.array(whole, mask=np.asarray(column.isna()))
        where = f"{self._name}, column {self.header[number]}, holds neither text nor numbers"
        with as_input_error(ValueError, TypeError, AttributeError, RecursionError, where=where):
            if column.dtype == object and infer_dtype(column) in ("mixed", "mixed-integer"):
                column = column.map(cell_text)  # lists cannot be counted
            codes, values = pd.factorize(column)
            texts = pa.array([*map(cell_text, values), ""], pa.string())
        return texts.take(np.where(codes < 0, len(values), codes))
