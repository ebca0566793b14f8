"""ELAN's own file, and its export as tab-delimited text."""

import csv
import io
import math
import re
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

from salfuse._utils.errors import InputError, as_input_error
from salfuse.io.annotations.document import Annotation, Document
from salfuse.io.tables.sources import check_size, text_blocks

_MAX_BYTES = 500 * 10**6
_MEDIA_LINE = re.compile(r"#(.+) -- offset: (-?\d+)")
_ANNOTATION_ID = re.compile(r"\s+\[a\d+\]$")
_TIME_FORMATS = {
    "hh:mm:ss.ms": r"\d+:\d\d:\d\d\.\d+",
    "msec": r"\d{1,12}",
    "ss.msec": r"\d{1,9}([.,]\d+)?",
    "frames": r"\d+:\d\d:\d\d[:;]\d\d",
}
_NO_TIER = "default"

Rows = list[list[str]]


def read_eaf(path: Path) -> list[Document]:
    check_size(path, _MAX_BYTES)
    faults = ElementTree.ParseError, LookupError, ValueError
    with as_input_error(*faults, where=f"{path} is not a sound ELAN file"):
        root = ElementTree.parse(path).getroot()
        if root.tag != "ANNOTATION_DOCUMENT":
            raise ValueError(f"it holds {root.tag}")
        if (units := root.findall("HEADER")[0].get("TIME_UNITS")) not in (None, "milliseconds"):
            raise ValueError(f"its times are {units}. Save it again with a recent ELAN")
        media = {
            unquote(each.attrib["MEDIA_URL"]): float(each.get("TIME_ORIGIN", 0))
            for each in root.iter("MEDIA_DESCRIPTOR")
        }
        return [Document(path, media=media, annotations=list(_eaf_annotations(root)))]


def _eaf_annotations(root: ElementTree.Element) -> Iterator[Annotation]:
    slots = {
        slot.attrib["TIME_SLOT_ID"]: float(slot.get("TIME_VALUE", "nan"))
        for slot in root.iter("TIME_SLOT")
    }
    by_id = {each.attrib["ANNOTATION_ID"]: each for each in root.iterfind("TIER/ANNOTATION/*")}
    followed = {each.get("PREVIOUS_ANNOTATION") for each in by_id.values()}
    for tier in root.iter("TIER"):
        for annotation in tier.iterfind("ANNOTATION/*"):
            # One that refers to another has its times, except where several divide that one.
            chain = [annotation]
            while chain[-1].tag == "REF_ANNOTATION":
                if (parent := by_id[chain[-1].attrib["ANNOTATION_REF"]]) in chain:
                    raise ValueError("an annotation refers to itself")
                chain.append(parent)
            start_ms, end_ms = (slots[chain[-1].attrib[f"TIME_SLOT_REF{n}"]] for n in "12")
            yield Annotation(
                tier.attrib["TIER_ID"],
                annotation.findtext("ANNOTATION_VALUE", ""),
                math.nan if any(each.get("PREVIOUS_ANNOTATION") for each in chain) else start_ms,
                math.nan
                if any(each.get("ANNOTATION_ID") in followed for each in chain)
                else end_ms,
            )


def read_export(path: Path, encoding: str) -> list[Document]:
    """Return the documents in an export, or none if the text is no such export."""
    check_size(path, _MAX_BYTES)
    text = "".join(text_blocks(path, encoding))
    with as_input_error(csv.Error, where=str(path)):
        if "\t" in text:  # without a quote's special meaning, as speech may hold one
            lines = [[_unquoted(cell) for cell in line.split("\t")] for line in text.split("\n")]
        else:
            lines = list(csv.reader(io.StringIO(text)))
    header = next((row for row in lines if any(c.startswith("Begin Time") for c in row)), None)
    sections: list[tuple[Document, Rows]] = [(Document(path), [])]
    for cells in lines:
        linked = _MEDIA_LINE.match(cells[0]) if cells else None
        is_title = bool(cells) and cells[0].endswith(".eaf") and not any(cells[1:])
        if (linked or is_title) and sections[-1][1]:
            sections.append((Document(path), []))
        if linked and int(linked[2]):
            raise InputError(
                f"{path}: {linked[1]} has an offset, and the export does not say whether it was "
                "added to the times. Name the .eaf file instead."
            )
        if linked:
            sections[-1][0].media[unquote(linked[1])] = 0
        elif is_title:
            sections[-1][0].title = cells[0]
        elif any(cells) and cells != header:
            sections[-1][1].append(cells)
    documents: dict[tuple[int, str], Document] = {}
    for number, (section, rows) in enumerate(sections):
        found = _column_per_tier(path, header, rows) if header else _row_per_annotation(rows)
        if rows and found is None:
            return []
        for cells, annotation in found or ():
            title = next((cell for cell in cells if cell.endswith(".eaf")), section.title)
            document = documents.setdefault((number, title), Document(path, title, section.media))
            document.annotations.append(
                annotation._replace(label=_ANNOTATION_ID.sub("", annotation.label))
            )
    return list(documents.values())


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if re.fullmatch('".*"', cell) else cell


def _time_format(cells: Sequence[str]) -> str:
    fitting = (k for k, form in _TIME_FORMATS.items() if all(re.fullmatch(form, c) for c in cells))
    return next(fitting, "")


def _in_ms(cell: str, time_format: str) -> float:
    parts = enumerate(reversed(cell.replace(",", ".").split(":")))
    return sum(float(part) * 60**n for n, part in parts) * (1 if time_format == "msec" else 1000)


def _row_per_annotation(rows: Rows) -> list[tuple[list[str], Annotation]] | None:
    """Without a header, find the times: tier, participant, begin, end, duration, then the label.

    The tier, the participant and the duration may be absent, and each time is in 1 to 4 formats.
    """
    width = max(map(len, rows), default=0)
    columns = list(zip(*(cells + [""] * (width - len(cells)) for cells in rows), strict=True))
    for times, first, formats in product((3, 2), (2, 1, 0), (4, 3, 2, 1)):
        if (label := first + times * formats) >= width:
            continue
        kinds = [
            _time_format(sum(columns[first + n : label : formats], ())) for n in range(formats)
        ]
        if not all(kinds) or len(set(kinds)) < formats or kinds[0] == "frames":
            continue
        starts, ends, *durations = (
            [_in_ms(cell, kinds[0]) for cell in column] for column in columns[first:label:formats]
        )
        spans = [end - start for start, end in zip(starts, ends, strict=True)]
        agree = all(abs(a - b) < 2 for own in durations for a, b in zip(own, spans, strict=True))
        if agree and min(spans) >= 0:
            tiers = columns[0] if first else [_NO_TIER] * len(rows)
            return list(
                zip(rows, map(Annotation, tiers, columns[label], starts, ends), strict=True)
            )
    return None


def _column_per_tier(
    path: Path, header: list[str], rows: Rows
) -> list[tuple[list[str], Annotation]]:
    usable = [name for name in _TIME_FORMATS if f"Begin Time - {name}" in header]
    if not usable:
        raise InputError(f"{path} gives times only in frames. Export them in msec.")
    begin, end = f"Begin Time - {usable[0]}", f"End Time - {usable[0]}"
    others = re.compile(r"(Begin Time|End Time|Duration) - .*|File|File Path|")
    found, before = [], dict[str, str]()
    for cells in rows:
        row = dict(zip(header, cells, strict=False))
        labels = {tier: cell for tier, cell in row.items() if cell and not others.fullmatch(tier)}
        with as_input_error(ValueError, where=f"{path} has a time that cannot be read"):
            start_ms, end_ms = (_in_ms(row.get(name, "nan"), usable[0]) for name in (begin, end))
        for tier, label in labels.items():
            # ELAN repeats a label beside each annotation that it spans, with the times of those.
            is_repeat = before.get(tier) == label and len(before | labels) > 1
            found.append(
                (cells, Annotation(tier, label, math.nan if is_repeat else start_ms, end_ms))
            )
        before = labels
    return found
