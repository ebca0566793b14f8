"""Handing a file of annotations to its reader."""

from pathlib import Path

from salfuse.io.annotations import boris, elan, praat
from salfuse.io.annotations.document import Document
from salfuse.io.tables import open_table
from salfuse.io.tables.sources import is_workbook

READERS = {".textgrid": praat.read_textgrid, ".eaf": elan.read_eaf}
"""By the suffix of a program's own files. Exports are told by their content."""


def read_documents(path: Path, encoding: str) -> list[Document]:
    """Return what a file of Praat, ELAN or BORIS holds, or nothing if it is none of theirs."""
    if reader := READERS.get(path.suffix.lower()):
        return reader(path)
    if boris.is_export(table := open_table(path, boris.COLUMNS, encoding=encoding)):
        return boris.read_export(path, table)
    return [] if is_workbook(path) else elan.read_export(path, encoding)
