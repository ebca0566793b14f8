"""A study reduced to what anonymous results may hold. `docs/running.md` has the list.

Any other text of the user's is dropped or numbered here, so that nothing made later can write it.
"""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

from salfuse._utils.errors import InputError
from salfuse._utils.wording import natural_order, some
from salfuse.study.dataset import ROLES, Dataset
from salfuse.study.events.locking import KEYS
from salfuse.study.speaking import with_new_ids

LABELS = ["observer", "clip", "viewing"]
_FILE = "an input file"
# As `repr` writes text: in single quotes or, if it holds one, in double quotes.
_QUOTED = re.compile(r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"[^"']*'[^"]*")(?!\w)""")
_LETTER = r"[^\W\d_]"
_SHORTEST_NAME = 3
_MOST_LEVELS = 6
"""A column with no more values than this describes groups, even in a study of few observers."""


@dataclass(frozen=True, eq=False, kw_only=True)
class AnonymousDataset(Dataset):
    pseudonyms: "Pseudonyms"


class Pseudonyms:
    """A study's observers by number, and the hiding of their names in any text about it."""

    def __init__(self, study: Dataset) -> None:
        self.original = study
        observers, names = study.viewings["observer"].factorize()
        # Numbers in the order of the names would give those away, so they follow the gaze instead.
        key = np.zeros(len(names))
        for gaze in study.gaze.values():
            key += np.bincount(observers[gaze.viewing], gaze.x, len(names))
        numbers = np.argsort(np.argsort(np.mod(key, 1), kind="stable")) + 1
        width = len(str(len(names)))
        self._of = {name: f"observer-{n:0{width}}" for name, n in zip(names, numbers, strict=True)}
        self._telling = _telling(names)
        patterns = "|".join(f"({_pattern(name)})" for name in self._telling)
        self._names = re.compile(patterns or "(?!)")

    def study(self, columns: Collection[str] | None = ()) -> AnonymousDataset:
        """Return the study without names. Rows keep their order, so results stay the same.

        Of the observers' and conditions' columns only `columns` remain. None keeps all, for a
        command that writes only those that its user names.
        """
        self._refuse_named_stimuli()
        study = self.original
        viewings = study.viewings
        analysis = study.settings.analysis.model_copy(update={"tier": None})  # may be a speaker
        labels = {"observer": viewings["observer"].map(self._of), "viewing": self._viewings()}
        kept = [n for n in viewings.columns.drop(LABELS) if columns is None or n in columns]
        events = _numbered((name for clip in study.clips for _, name in clip.events), "event")
        notes = study.notes
        if analysis.event:
            event = events[analysis.event] = self.event(analysis.event)
            notes = tuple(note.replace(f"“{analysis.event}”", f"“{event}”") for note in notes)
            analysis = analysis.model_copy(update={"event": event})
        areas, remarks = self._areas()
        reasons = {each: self._reason(each) for each in study.quality["dropped"].unique()}
        hidden = replace(
            study,
            clips=tuple(
                replace(clip, events=tuple((ms, events[name]) for ms, name in clip.events))
                for clip in study.clips
            ),
            viewings=viewings[LABELS].assign(
                **labels, **{name: self._cells(viewings[name]) for name in kept}
            ),
            quality=study.quality.assign(**labels, dropped=study.quality["dropped"].map(reasons)),
            settings=study.settings.model_copy(update={"analysis": analysis}),
            areas=areas,
            events=self._events(areas, columns),
            speaking=self._speaking(areas),
            notes=(*self.sentences(notes), *remarks),
            corrections={
                (level, self._of[name] if level == "observer" else name): correction
                for (level, name), correction in study.corrections.items()
            },
        )
        parts = {each.name: getattr(hidden, each.name) for each in fields(Dataset)}
        return AnonymousDataset(**parts, pseudonyms=self)

    def identifies(self, text: str) -> bool:
        """Whether a text holds an observer's name, or a cell that tells who one is."""
        return bool(self._names.search(text) or self._identifiers.search(text))

    def event(self, name: str) -> str:
        """Return what the event is called that the clock counts from."""
        return "event" if self.identifies(name) else name

    def sentences(self, texts: Iterable[str]) -> tuple[str, ...]:
        """Hide, whatever the wording, the input files, the names, and all quotes but of clips."""
        study = self.original
        clips = set(study.viewings["clip"])
        inputs = [*study.inputs, *map(Path, study.settings.maps.values())]
        inputs += [clip.faces for clip in study.clips if clip.faces]
        files = {str(path) for path in inputs} | {path.name for path in inputs}
        # A folder can be named after somebody too.
        folders = {str(folder) for path in inputs for folder in path.parents[:-1]}
        known = [
            *(rf"(?<!\w){re.escape(file)}" for file in sorted(files, key=len, reverse=True)),
            *(
                rf"{re.escape(each)}[/\\][^\s,:]*"
                for each in sorted(folders, key=len, reverse=True)
            ),
        ]
        paths = re.compile("|".join(known) or "(?!)")

        def quote(match: re.Match[str]) -> str:
            text = match[0][1:-1]
            return match[0] if text in clips else repr(self._of.get(text, "…"))

        hidden = (self._hide(_QUOTED.sub(quote, paths.sub(_FILE, text))) for text in texts)
        return tuple(dict.fromkeys(hidden))

    @cached_property
    def _identifiers(self) -> re.Pattern[str]:
        """Match the cells of columns that tell most observers apart, such as their full names."""
        viewings, cells = self.original.viewings, list[str]()
        for name in viewings.columns.drop(LABELS):
            pairs = viewings[["observer", name]].drop_duplicates()
            unique = pairs[name].drop_duplicates(keep=False).dropna()
            if len(unique) > max(len(pairs) / 2, _MOST_LEVELS):
                cells += map(str, unique)
        return re.compile("|".join(map(_pattern, _telling(cells))) or "(?!)")

    def _viewings(self) -> pd.Series:
        """Keep labels that half the observers have. Others could be a date, or siblings' name."""
        viewings = self.original.viewings
        labels = viewings["viewing"]
        sharing = viewings.groupby("viewing")["observer"].transform("nunique")
        repeats = viewings.groupby(["observer", "clip"]).cumcount() + 1
        is_rare = sharing < len(self._of) / 2
        numbered = labels.map(_numbered(labels[is_rare & (sharing > 1)], "label"))
        shared = self._cells(labels).mask(is_rare, numbered)
        return shared.where(sharing > 1, "viewing-" + repeats.astype(str))

    def _areas(self) -> tuple[pd.DataFrame | None, list[str]]:
        """Number all ids, and the names that tell who someone is. Returns notes too."""
        if (areas := self.original.areas) is None:
            return None, []
        names = areas["name"].unique()
        renamed = _numbered(filter(self.identifies, names), "area", taken=set(names))
        ids = _numbered(filter(None, areas["id"].dropna()), "id")
        note = f"Areas whose names could tell who an observer is are now {some(renamed.values())}."
        return areas.replace({"name": renamed, "id": ids}), [note] if renamed else []

    def _events(
        self, areas: pd.DataFrame | None, columns: Collection[str] | None
    ) -> pd.DataFrame | None:
        """Follow the `areas` to their new names and ids. Of the conditions, keep `columns`."""
        if (events := self.original.events) is None:
            return None
        names, ids = {}, {}
        if areas is not None and (old := self.original.areas) is not None:
            names = dict(zip(old["name"].str.casefold(), areas["name"], strict=True))
            ids = dict(zip(zip(old["clip"], old["id"], strict=True), areas["id"], strict=True))

        def region(clip: str, text: str) -> str:
            if (whole := names.get(text.casefold(), ids.get((clip, text)))) is not None:
                return whole
            name, colon, own = text.rpartition(":")
            name = names.get(name.casefold(), name)
            return self._hide(name + colon + ids.get((clip, own), own))

        def condition(cells: pd.Series) -> pd.Series:
            is_kept = columns is None or cells.name in columns
            hidden = filter(self.identifies, cells.unique()) if is_kept else cells
            return cells.replace(_numbered(filter(None, hidden), "event", set(cells)))

        others = events.columns.drop([*KEYS, *ROLES])
        kept = [name for name in others if columns is None or name in ("event", *columns)]
        roles = {role: list(map(region, events["clip"], events[role])) for role in ROLES}
        return events[KEYS].assign(**roles, **{name: condition(events[name]) for name in kept})

    def _speaking(self, areas: pd.DataFrame | None) -> pd.DataFrame | None:
        """Only the ids of faces are ever written, and never the labels' own text."""
        speaking, old = self.original.speaking, self.original.areas
        if speaking is None or areas is None or old is None:
            return speaking
        return with_new_ids(speaking, old, areas["id"])

    def _reason(self, dropped: str) -> str:
        """Word why a viewing is left out without the name of a column."""
        if dropped.removesuffix(" not selected") in self.original.viewings.columns.drop(LABELS):
            return "not selected"
        return self.sentences([dropped])[0]

    def _hide(self, text: str) -> str:
        return self._names.sub(lambda m: self._of[self._telling[(m.lastindex or 0) - 1]], text)

    def _cells(self, column: pd.Series) -> pd.Series:
        changes = {v: self._hide(v) for v in column.unique() if isinstance(v, str)}
        return column.replace({old: new for old, new in changes.items() if new != old})

    def _refuse_named_stimuli(self) -> None:
        """Clips cannot be renamed here: the user's maps and boxes are found by their names."""
        texts = list(self.original.viewings["clip"].unique())
        for name, pattern in self.original.settings.maps.items():
            texts += [name, Path(pattern).name]
        for clip in self.original.clips:
            texts += [clip.category, clip.scene]
            texts += [clip.video.path.name] if clip.video else []
            texts += [clip.faces.name] if clip.faces else []
        if named := [text for text in texts if self._names.search(text)]:
            raise InputError(
                "Anonymous results name the clips, with their categories, scenes and maps, but "
                f"an observer's name is in {some(named)}. Rename these, or the observers."
            )


def _numbered(texts: Iterable[str], kind: str, taken: Collection[str] = ()) -> dict[str, str]:
    """Name each text by a number.

    >>> _numbered(["b", "a", "b"], "area", taken={"area-1"})
    {'a': 'area-2', 'b': 'area-3'}
    """
    free = (name for number in count(1) if (name := f"{kind}-{number}") not in taken)
    return dict(zip(sorted(dict.fromkeys(texts), key=natural_order), free, strict=False))


def _telling(names: Iterable[str]) -> list[str]:
    """Within other text, a name such as 7 or AB cannot be told from a count or a word."""
    telling = (n for n in names if len(n) >= _SHORTEST_NAME and re.search(_LETTER, n))
    return sorted(telling, key=len, reverse=True)


def _pattern(name: str) -> str:
    """Match a name as words of its own, in any letter case and with any separators.

    >>> texts = ("ann_lee.png", "calibAnnLee2", "Joann Lee", "Ann Leeds")
    >>> [bool(re.search(_pattern("Ann Lee"), text)) for text in texts]
    [True, True, False, False]
    """
    words = re.findall(r"[^\W_]+", name)
    word_edge = rf"(?:(?<!{_LETTER})|(?!{_LETTER})|(?<=[a-z])(?=[A-Z]))"
    before = r"(?<!\d)" if words[0][0].isdigit() else word_edge
    after = r"(?!\d)" if words[-1][-1].isdigit() else word_edge
    return before + "(?i:" + r"[\W_]*".join(words) + ")" + after


def pseudonymised(study: Dataset, columns: Collection[str] | None = ()) -> AnonymousDataset:
    return Pseudonyms(study).study(columns)


def listed(table: pd.DataFrame) -> pd.DataFrame:
    """Sort rows by pseudonym: they would otherwise still follow the real names."""
    return table.sort_values("observer", kind="stable", ignore_index=True)
