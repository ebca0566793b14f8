"""Tying a file of annotations to the study's videos."""

from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

import pandas as pd

from salfuse._utils.errors import InputError
from salfuse._utils.wording import some
from salfuse.io.annotations.document import Document
from salfuse.io.tables.cells import label
from salfuse.study.clip_names import ClipNames, bare_name, is_listed
from salfuse.study.dataset import Stimulus

COLUMNS = ["clip", "tier", "label", "start_ms", "end_ms"]


class AnnotatedVideos:
    """Finds which of a study's videos a document is about."""

    def __init__(self, stimuli: Sequence[Stimulus], ignore: tuple[str, ...]) -> None:
        self.names, self._stimuli, self._ignore = ClipNames(list(stimuli)), stimuli, ignore
        paths = [each.clip.video.path for each in stimuli if each.clip.video]
        self._files = {bare_name(path.stem): path.name for path in paths}

    def table(self, document: Document, clip: str | None = None) -> pd.DataFrame:
        """Return the labelled annotations in `COLUMNS`; `clip` is what a file's name says.

        As in a table of events, the column `clip` names a clip or a video file, and times count
        from its first frame.
        """
        rows = [
            (name, label(tier), " ".join(label(text).split()), start + shift_ms, end + shift_ms)
            for name, origin_ms in self._origins_ms(document, clip).items()
            for shift_ms in [origin_ms - self._first_frame_ms(name)]
            for tier, text, start, end in document.annotations
            if label(text)
        ]
        table = pd.DataFrame(rows, columns=COLUMNS).astype({"start_ms": float, "end_ms": float})
        return table.round(6)  # seconds times 1000 can fall just short of a frame's time

    def _origins_ms(self, document: Document, clip: str | None) -> dict[str, float]:
        """Return the annotated clips or videos, each with its time at the document's 0."""
        linked = {PureWindowsPath(url).name: ms for url, ms in document.media.items()}
        known = {name: ms for name, ms in linked.items() if self.names.find(name)}
        if known and (not clip or self._video(clip) in map(self._video, known)):
            return known
        if any(is_listed(name, self._ignore) for name in linked):
            return {}
        own_names = [*linked, document.file_name] if document.file_name else list(linked)
        stems = [clip] if clip else [PureWindowsPath(name).stem for name in own_names]
        # A program saw the whole file, even if a clip of the same name is only a part of it.
        guesses = [self._files.get(bare_name(stem), stem) for stem in stems]
        if (name := next(filter(self.names.find, guesses), None)) is None:
            if any(is_listed(name, self._ignore) for name in (*own_names, *stems)):
                return {}
            raise InputError(
                f"{document.name} is about {some([clip] if clip else own_names)}, but the clips "
                f"are {some(each.clip.name for each in self._stimuli)}. Show where the file's name "
                'has that of its clip, as in "{clip}_words.TextGrid", or list it under [recording] '
                "as ignore."
            )
        if len(origins_ms := set(linked.values()) or {0}) > 1:
            raise InputError(
                f"{document.name} links to files with different offsets, and it is not clear "
                f"which of them is {name!r}. In ELAN, link the study's video."
            )
        return {name: origins_ms.pop()}

    def _video(self, name: str) -> Path | None:
        video = (match := self.names.find(name)) and match.stimuli[0].clip.video
        return video.path if video else None

    def _first_frame_ms(self, name: str) -> float:
        """A player's clock, like the sound, may start before the first frame."""
        match = self.names.find(name)
        if match is None or (video := match.stimuli[0].clip.video) is None:
            return 0
        return video.offset_ms if match.whole_file or not match.stimuli[0].clip.first_frame else 0
