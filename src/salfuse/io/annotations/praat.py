"""Praat's TextGrid, in its long and its short text format."""

import re
from collections.abc import Iterator
from pathlib import Path

from salfuse._utils.errors import InputError
from salfuse.io.annotations.document import Annotation, Document
from salfuse.io.tables.sources import check_size, text_blocks

_MAX_BYTES = 500 * 10**6
# Both formats are the same quoted texts and free-standing numbers. All else is comment.
_TOKEN = re.compile(r'"((?:[^"]|"")*+)"|!.*|(?<![^\s=])([+-]?[\d.]+(?:[eE][+-]?\d+)?)(?!\S)')
_REMEDY = 'In Praat, save the TextGrid with "Save as text file", in UTF-8 or UTF-16.'


def read_textgrid(path: Path) -> list[Document]:
    check_size(path, _MAX_BYTES)
    try:
        found = _TOKEN.finditer("".join(text_blocks(path)))
        tokens = (
            m[1].replace('""', '"') if m[2] is None else float(m[2]) for m in found if m.lastindex
        )
        annotations = _annotations(tokens)
    except ValueError:  # also an InputError, whose advice would be that for a table
        raise InputError(f"{path} is not a whole TextGrid in text. {_REMEDY}") from None
    return [Document(path, annotations=annotations)]


def _annotations(tokens: Iterator[str | float]) -> list[Annotation]:
    def text() -> str:
        if not isinstance(token := next(tokens, None), str):
            raise ValueError(token)
        return token

    def number() -> float:
        if not isinstance(token := next(tokens, None), float) or abs(token) > _MAX_BYTES:
            raise ValueError(token)
        return token

    if not text().startswith("ooTextFile") or text() != "TextGrid":
        raise ValueError("another kind of object")
    annotations = []
    _, _, tiers = number(), number(), number()
    for _ in range(int(tiers)):
        kind, tier, _, _, count = text(), text(), number(), number(), number()
        for _ in range(int(count)):
            start = number()
            end = number() if kind == "IntervalTier" else start
            annotations.append(Annotation(tier, text(), 1000 * start, 1000 * end))
    if next(tokens, None) is not None:
        raise ValueError("more annotations than it states")
    return annotations
