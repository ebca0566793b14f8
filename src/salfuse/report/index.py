"""The front page of a result folder, made from the digests that its other pages left there."""

import glob
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from salfuse._utils.wording import counted
from salfuse.analysis.groups import shelf
from salfuse.io.anonymous_files import not_anonymous
from salfuse.report.cautions import SOME_SHIFTED
from salfuse.report.headlines import RECORDS, Caution, Digest, Headline
from salfuse.report.links import INDEX, NAVIGATION, PAGES
from salfuse.report.page import write_page

_HEADINGS = {
    "what": "What drew the gaze",
    "areas": "Where gaze fell",
    "when": "When",
    "who": "Who differed",
}
_COMMANDS = ("run", "compare", "measure", "check")
_MOST_CLAUSES = 3


class Entry(NamedTuple):
    command: str
    digest: Digest
    is_anonymous: bool


class FrontPage:
    def __init__(self, out: Path, anonymous: bool) -> None:
        """An `anonymous` page repeats nothing from results that were not written so."""
        self._out, entries = out, list(_entries(out))
        self._entries = [entry for entry in entries if entry.is_anonymous or not anonymous]
        self._withheld = len({e.digest.page for e in entries if e not in self._entries})
        self.pages = [name for name in PAGES if name != INDEX and (out / name).is_file()]

    @property
    def is_anonymous(self) -> bool:
        return all(entry.is_anonymous for entry in self._entries)

    def write_navigation(self, folder: Path) -> None:
        """Show the links to the pages that are there, so that no page need be written again."""
        links = ",\n".join(f'.pages a[href$="{name}"]' for name in self.pages)
        text = f"/* Written by salfuse. */\n{links} {{ display: inline; }}\n"
        (folder / NAVIGATION).write_text(text, encoding="utf-8", newline="\n")

    def write(self, folder: Path) -> None:
        main = {e.command: e.digest for e in self._entries if e.command in _COMMANDS}
        if "check" in main and len(main) > 1:
            # Results flag the observers that they have, and others may have been left out since.
            kept = [each for each in main["check"].cautions if each.clause != SOME_SHIFTED]
            main["check"] = main["check"].model_copy(update={"cautions": kept})
        digests = [main[command] for command in _COMMANDS if command in main]
        comparisons = {
            entry.digest.page: entry.digest
            for entry in sorted(self._entries, key=lambda entry: entry.command != "compare")
            if entry.digest.page.startswith(f"{shelf.FOLDER}/")
        }
        told: dict[str, tuple[Headline, Digest]] = {}
        for digest in (*digests, *comparisons.values()):
            for headline in digest.headlines:
                told.setdefault(headline.topic, (headline, digest))
        order = sorted(filter(told.__contains__, _HEADINGS), key=lambda t: not told[t][0].is_asked)
        cautions = _cautions(digests, earlier=list(comparisons.values()))
        drawn = [each for each in cautions if self._figure(each)][:1]
        shown: list[Headline | Caution] = [*(headline for headline, _ in told.values()), *drawn]
        context = {
            "sections": [(_HEADINGS[topic], *told[topic]) for topic in order],
            "figures": {each.figure: self._figure(each) for each in shown},
            "drawn": drawn,
            "warning": _warning(cautions),
            "cautions": cautions,
            "comparisons": list(comparisons.values()),
            "subtitle": main["run"].gist if "run" in main else "",
            "pages": self.pages,
            "gists": {digest.page: digest.gist for digest in digests},
            "withheld": self._withheld and counted(self._withheld, "report"),
        }
        write_page(INDEX, folder / INDEX, context)

    def _figure(self, headline: Headline | Caution) -> Path | None:
        path = self._out / headline.figure
        is_ours = path.resolve().is_relative_to(self._out.resolve()) and path.suffix == ".svg"
        if not is_ours or not path.is_file():
            return None
        is_edited = self.is_anonymous and not_anonymous(self._out, glob.escape(headline.figure))
        return None if is_edited else path


def _entries(out: Path) -> Iterator[Entry]:
    others = not_anonymous(out, f"{RECORDS}/*.json")
    for path in sorted((out / RECORDS).glob("*.json")):
        with suppress(OSError, ValidationError):  # its page is then only linked to
            digest = Digest.model_validate_json(path.read_bytes())
            if not Path(digest.page).is_absolute() and (out / digest.page).is_file():
                yield Entry(path.stem, digest, path.name not in others)


def _cautions(digests: list[Digest], earlier: list[Digest]) -> list[Caution]:
    """Return each caution once, the gravest first. Those of `earlier` comparisons stay theirs."""
    found = [caution for digest in digests for caution in digest.cautions]
    versions: dict[str, dict[str, None]] = {}
    for digest in (digest for digest in (*digests, *earlier) if digest.version):
        versions.setdefault(digest.version, {})[digest.title] = None
    if len(versions) > 1:
        details = [f"From one version: {'; '.join(titles)}." for titles in versions.values()]
        clause = "the study's tables changed between these results"
        found.append(Caution(clause=clause, details=details, gravity=1))
    merged: dict[str, Caution] = {}
    for caution in sorted(found, key=lambda caution: caution.gravity):
        first = merged.setdefault(caution.clause, caution)
        # A comparison of some of the gaze can flag the same thing with slightly other numbers.
        about = {each.partition(" seems about ")[0] for each in first.details}
        new = (each for each in caution.details if each.partition(" seems about ")[0] not in about)
        details = [*first.details, *new]
        drawn = first if first.figure else caution
        merged[caution.clause] = drawn.model_copy(update={"details": details})
    return list(merged.values())


def _warning(cautions: list[Caution]) -> str:
    text = "; ".join(caution.clause for caution in cautions[:_MOST_CLAUSES])
    if more := cautions[_MOST_CLAUSES:]:
        text += f"; and {len(more)} more"
    return text and f"{text[0].upper()}{text[1:]}."
