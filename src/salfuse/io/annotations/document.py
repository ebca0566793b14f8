"""What every reader of annotations returns."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple


class Annotation(NamedTuple):
    """A labelled interval. A point ends where it starts, and a time that is not known is NaN."""

    tier: str
    label: str
    start_ms: float
    end_ms: float


@dataclass
class Document:
    """The annotations of one recording."""

    path: Path
    title: str = ""
    """Which one it is, in a file that holds several."""
    media: dict[str, float] = field(default_factory=dict)
    """The files that it links to, each with its own time at the annotations' 0, in ms."""
    annotations: list[Annotation] = field(default_factory=list)
    unused_columns: tuple[str, ...] = ()

    @property
    def file_name(self) -> str:
        """The name of the file that held it alone, which may be that of its video."""
        if self.title.endswith(".eaf"):
            return self.title
        return "" if self.title and self.media else self.path.name

    @property
    def name(self) -> str:
        return f"{self.path} ({self.title})" if self.title else str(self.path)
