"""What a page hands to the folder's front page. It is saved with the page, in the page's words."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel

RECORDS = ".salfuse/pages"
Topic = Literal["areas", "what", "when", "who"]


class Headline(BaseModel):
    topic: Topic
    sentence: str
    section: str
    """The id of the page's section that has the details."""
    figure: str = ""
    """An SVG file, from the top of the result folder."""
    caption: str = ""
    watch: str = ""
    scope: str = ""
    """The part of the study that it is about, if that is not all."""
    others: list[str] = []
    """Further findings, which stand under the figure."""
    is_asked: bool = False
    """Whether it is about what the user added to the defaults, and so comes first."""


class Caution(BaseModel):
    clause: str
    """A few words for the front page's one sentence."""
    details: list[str]
    gravity: int
    """From 0, which can void every result, to 3, which limits how far they reach."""
    figure: str = ""
    """As a headline's. The front page shows that of the gravest caution that has one."""
    caption: str = ""


class Digest(BaseModel):
    page: str
    """Its path from the top of the result folder."""
    title: str
    gist: str
    headlines: list[Headline] = []
    cautions: list[Caution] = []
    version: str = ""
    """A hash of the study's tables, if it has files."""

    def save(self, folder: Path, command: str) -> None:
        path = folder / RECORDS / f"{command}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(self.model_dump_json(indent=1), encoding="utf-8")
