"""Matching the names in a recording to the clips of a study."""

import re
from collections import defaultdict
from fnmatch import fnmatchcase
from pathlib import PureWindowsPath
from typing import NamedTuple

from salfuse._utils.errors import InputError
from salfuse.features.video.still import STILL_SUFFIXES
from salfuse.io.file_names import STILL_SUFFIX, VIDEO_SUFFIX, VIDEO_SUFFIXES
from salfuse.io.tables.cells import label
from salfuse.study.dataset import Stimulus

_NOT_VIDEOS = (*(f"*{suffix}" for suffix in STILL_SUFFIXES), "*.wav", "*.mp3")


class Match(NamedTuple):
    stimuli: tuple[Stimulus, ...]
    whole_file: bool
    """True if the name is that of a video file, of which each stimulus may be only a part."""


def _folded(name: str) -> str:
    return label(name).casefold()


def bare_name(name: str) -> str:
    """Return a file's name without its folder, its video suffix or spaces."""
    path = PureWindowsPath(name)
    return _folded(path.stem if path.suffix.lower() in VIDEO_SUFFIXES else path.name).replace(
        " ", ""
    )


class ClipNames:
    """Finds a clip by its name, the tracker's name for it, or the name of its file.

    An image's name keeps its suffix, so that a picture is never taken for a video of its name.
    """

    def __init__(self, stimuli: list[Stimulus]) -> None:
        self._clips = {_folded(each.clip.name): each for each in stimuli}
        self._bare_clips: dict[str, list[Stimulus]] = defaultdict(list)
        self._aliases: dict[str, list[Stimulus]] = defaultdict(list)
        self._files: dict[str, list[Stimulus]] = defaultdict(list)
        self._still_stems: dict[str, list[Stimulus]] = defaultdict(list)
        for each in stimuli:
            self._bare_clips[bare_name(each.clip.name)].append(each)
            if each.alias:
                self._aliases[_folded(each.alias)].append(each)
            if each.clip.video:
                self._files[bare_name(each.clip.video.path.name)].append(each)
                if each.clip.is_still:
                    self._still_stems[bare_name(each.clip.video.path.stem)].append(each)

    def find(self, name: str) -> Match | None:
        if stimulus := self._clips.get(_folded(name)):
            return Match((stimulus,), whole_file=False)
        bare = bare_name(name)
        found = self._aliases.get(_folded(name)) or self._files.get(bare)
        names_video = name.lower().endswith(VIDEO_SUFFIXES)
        if found := found or (None if names_video else self._still_stems.get(bare)):
            if len({each.clip.video and each.clip.video.path for each in found}) > 1:
                raise InputError(
                    f"{name!r} could be the clip {found[0].clip.name!r} or {found[1].clip.name!r}. "
                    "Give each its recorded name in a `stimulus` column of the clips table."
                )
            return Match(tuple(found), whole_file=len(found) > 1 or bare in self._files)
        alike = [s for s in self._bare_clips.get(bare, []) if not (names_video and s.clip.is_still)]
        return Match(tuple(alike), whole_file=False) if len(alike) == 1 else None

    def mentioned_in(self, message: str) -> str | None:
        """Return the video file that a message names, in the study or not, or a listed still."""
        if suffix := VIDEO_SUFFIX.search(message):
            endings = _endings(message[: suffix.end()])
            return self._first_known(endings) or endings[-1]
        suffix = STILL_SUFFIX.search(message) if self._still_stems else None
        if suffix and (still := self._first_known(_endings(message[: suffix.end()]))):
            return still
        # Without a suffix, only a trial's id or variable can be trusted to be a clip's name.
        stated = re.fullmatch(r"(?:TRIALID|!V TRIAL_VAR \S+)\s+(.*\D.*)", message)
        return stated[1] if stated and self.find(stated[1]) else None

    def _first_known(self, names: list[str]) -> str | None:
        return next((PureWindowsPath(name).name for name in names if self.find(name)), None)

    def spelled_like(self, name: str) -> str | None:
        """Return the clip whose name differs from `name` only by leading zeros."""
        alike = (
            s.clip.name for key, s in self._clips.items() if key.lstrip("0") == name.lstrip("0")
        )
        return next(alike, None)


def _endings(text: str) -> list[str]:
    """A file's name may hold spaces, so any word may be its start. The earliest comes first."""
    text = text[-300:]
    return [text, *(text[gap.end() :] for gap in re.finditer(r"""[\s\\/=:,"']""", text))]


def is_ignored(name: str, patterns: tuple[str, ...]) -> bool:
    """Tell whether a stimulus that is no clip may be passed over: a picture, a sound or listed."""
    return is_listed(name, (*patterns, *_NOT_VIDEOS))


def is_listed(name: str, patterns: tuple[str, ...]) -> bool:
    return any(name == each or fnmatchcase(_folded(name), _folded(each)) for each in patterns)
