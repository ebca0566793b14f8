"""A first study file and clips table for the files in a folder.

The files are sorted by kind, the first gaze files are previewed, and what they show is written into
a commented template.
"""

import glob
import json
import os
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice, takewhile
from pathlib import Path, PureWindowsPath

import pandas as pd

from salfuse._utils.errors import InputError
from salfuse._utils.files import atomic_file
from salfuse._utils.wording import natural_order, some
from salfuse.features.video.still import is_image
from salfuse.io.file_names import VIDEO_SUFFIXES, file_stem, matching_files, name_fields
from salfuse.io.gaze.formats import best_format
from salfuse.io.gaze.read import family_of, read_recording
from salfuse.io.gaze.recording import Positions, Recording
from salfuse.io.gaze.table_reader import open_gaze_table
from salfuse.io.gaze.trackers import FORMATS, PLAIN
from salfuse.io.gaze.trial import Screen, message_kinds
from salfuse.io.image_sets.published import NUS_MS
from salfuse.io.tables import write_table
from salfuse.study.clip_names import bare_name

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods", ".gazedata", ".json")
_GAZE_SUFFIXES = (*_TABLE_SUFFIXES, ".asc", ".hdf5", ".mat", ".edf", ".idf")
_SET_FILES = ("data.mat", "video_database.mat", "coutrot_database1.mat", "coutrot_database2.mat")
_STILL_SET_FILE = "eye/fixations.mat"
_TABLES = ("observers", "events", "areas", "speaking")
_NOT_GAZE = ("_events.tsv", "_physioevents.tsv", "clips.csv", "readme.txt", "license.txt")
_LAST_RESORTS = ("images", "unknown", "unreadable")
# ioHub files are only read once their unit is stated, on which names and messages do not depend.
_ANY_UNIT: Positions = "screen_height"
# Beyond this, a look at the first file would keep the user waiting.
_MAX_PEEK_BYTES = 500 * 10**6
_UNIT = """\
# The units of PsychoPy's window: "screen_px" for pix, "screen_height" or "screen_norm".
# positions = "screen_height"
"""
_TEMPLATE = """\
# Paths are relative to this file. To use a setting below, remove the # before it.
# `salfuse check study.toml` says which are still needed, and shows whether gaze and video line up.

# One row per clip. Fill in `category`, and give clips of the same footage the same `scene`.
# An image needs `duration_ms`: how long it was shown.
clips = "clips.csv"
{gaze}
{tables}
# For tables that are not UTF-8, such as Excel's plain CSV on Windows:
# encoding = "cp1252"

[display]
{stated}# Give the visual angle of the video's width...
# video_width_deg = 40
# ...or the screen's size and the viewing distance.
# screen_cm = [53.1, 29.9]
# distance_cm = 60
# For those, and for positions in screen pixels, say where the video was on the screen:
# "centered" (pixel for pixel), "fit", "stretch" or [x, y, width, height].
# video = "fit"
# screen_px = [1920, 1080]

[recording]
{found}# Which clip did a trial show? A column, a message or the file's name can tell.
{columns}
# clip_message = 'TRIAL_VAR video (.+)'
{file_name}
# When did it begin? Name the message sent with the first frame or with every frame,
# or say that playback began with the trial.
# onset_message = 'VIDEO_START'
# frame_message = 'FRAME (\\d+)'
# onset = "trial_start"
# Stimuli that are no clips, and whether observers saw a clip more than once:
# ignore = ["practice*"]
# repeats = true

[picture]
# black_bars = "keep"
# exclude = [[0, 620, 1280, 100]]  # such as subtitles: x, y, width, height in video pixels

[select]
# exclude = ["P07"]
# max_data_loss = 0.4
"""


@dataclass(frozen=True)
class _Survey:
    """The files in a folder, by what they hold."""

    videos: list[Path]
    stills: list[Path]
    gaze: list[list[Path]]
    """The files of each kind, the likeliest kind first: a lab often keeps its gaze in several."""
    tables: dict[str, Path]
    """Those of `_TABLES` that were found."""


@dataclass
class _Preview:
    """What the first gaze files show about the settings that they need."""

    clip_column: str | None = None
    file_name: str | None = None
    columns: tuple[str, ...] = ()
    """Those of a table that is in no known format."""
    messages: list[str] = field(default_factory=list)
    boxes: list[str] = field(default_factory=list)
    screen: Screen = field(default_factory=Screen)
    needs_unit: bool = False
    fault: str | None = None


def init_study(folder: Path) -> Path:
    """Write `study.toml` into `folder`, and `clips.csv` unless there is one; return the former."""
    study, clips_path = folder / "study.toml", folder / "clips.csv"
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Name the one with your videos and gaze files.")
    if study.exists():
        raise InputError(f"{study} exists already. Edit it, or move it away to start again.")
    found = _survey(folder)
    if not (found.videos or found.stills or clips_path.exists()):
        raise InputError(
            f"{folder} holds no videos or images, nor do the folders in it. Put them there."
        )
    clips = _clips_table(folder, [*found.videos, *_shown_stills(found)])
    text = _study_text(
        [_as_patterns(folder, files) for files in found.gaze],
        {name: path.relative_to(folder).as_posix() for name, path in found.tables.items()},
        _preview(folder, found.gaze[0] if found.gaze else [], _names(clips)),
    )
    if not clips_path.exists():
        write_table(clips, clips_path, marked=True)
    with atomic_file(study) as partial:
        partial.write_text(text, encoding="utf-8")
    return study


def _shown_stills(found: _Survey) -> list[Path]:
    """Return the images that share a folder with one which the gaze names.

    Others are likely to be masks, maps or screenshots, unless nothing else can be a stimulus.
    """
    words = _words_of_gaze(found.gaze[0]) if found.gaze and found.stills else set()
    taken = {video.stem.casefold() for video in found.videos}
    named = {
        path.parent
        for path in found.stills
        if {path.name.casefold(), path.stem.casefold()} & (words - taken)
        and not (found.videos and path.stem.isdecimal() and path.name.casefold() not in words)
    }
    if not named:
        return [] if found.videos else found.stills
    return [path for path in found.stills if path.parent in named]


def _words_of_gaze(files: list[Path]) -> set[str]:
    """Return whatever may be a stimulus's name, in the files' names and in the first file."""
    texts = [part for path in files for part in re.split("[_-]", file_stem(path), maxsplit=1)]
    if files[0].stat().st_size < _MAX_PEEK_BYTES:
        with suppress(InputError):
            for trial in read_recording(files[:1], Recording(positions=_ANY_UNIT)):
                texts += [trial.stimulus, *trial.media, *trial.conditions.values()]
                texts += {word for message in trial.messages for word in message.text.split()}
    return {PureWindowsPath(text).name.casefold() for text in set(texts)}


def _clips_table(folder: Path, videos: list[Path]) -> pd.DataFrame:
    """Name clips after their files, and take sibling folders of several videos for categories."""
    paths = [video.relative_to(folder) for video in videos]
    names = pd.Series([path.stem for path in paths], dtype="str")
    clashing = names.str.casefold().duplicated(keep=False)
    names[clashing] = ["_".join(path.parts) for path, c in zip(paths, clashing, strict=True) if c]
    parents = {path.parent for path in paths}
    sorted_by_kind = 1 < len(parents) < len(paths) and len({p.parent for p in parents}) == 1
    table = pd.DataFrame(
        {
            "clip": names,
            "video": [path.as_posix() for path in paths],
            "category": [path.parent.name if sorted_by_kind else "" for path in paths],
            "scene": "",
        }
    )
    if any(is_image(path.name) for path in paths):
        table.insert(2, "duration_ms", NUS_MS if (folder / _STILL_SET_FILE).is_file() else "")
    return table


def _names(clips: pd.DataFrame) -> list[str]:
    """Return what the gaze may call the clips. An image's suffix is a part of its name."""
    return [*clips["clip"], *(Path(file).name for file in clips["video"] if is_image(file))]


def _survey(folder: Path) -> _Survey:
    kinds: dict[str, list[Path]] = defaultdict(list)
    for path in sorted(_walk(folder), key=lambda each: natural_order(str(each))):
        kinds[_kind(path)].append(path)
    videos, stills, _ = (kinds.pop(kind, []) for kind in ("video", "still", "other"))
    tables = {kind: kinds.pop(kind)[0] for kind in _TABLES if kind in kinds}
    # Pupil writes fixations beside its samples, which say more.
    last = {"pupil fixations": 1} | dict.fromkeys(_LAST_RESORTS, 2)
    order = sorted(kinds, key=lambda k: (last.get(k, 0), -len(kinds[k]), k != "table", k))
    return _Survey(videos, stills, [kinds[kind] for kind in order], tables)


def _walk(folder: Path) -> Iterator[Path]:
    for root, folders, files in os.walk(folder):
        here = Path(root)
        if ".salfuse" in folders and here != folder:  # earlier results
            folders.clear()
        elif here.name == "fixation" and "0001.png" in files:
            folders.clear()
            yield here
        else:
            folders[:] = [name for name in folders if not name.startswith((".", "__"))]
            yield from (here / name for name in files if not name.startswith((".", "~$")))


def _kind(path: Path) -> str:
    name = path.name.lower().removesuffix(".gz")
    if path.is_dir():
        return "images"
    if name.endswith(VIDEO_SUFFIXES):
        return "video"
    if is_image(name):
        return "still"
    if not name.endswith(_GAZE_SUFFIXES) or name.endswith(_NOT_GAZE) or not path.is_file():
        return "other"
    if name.endswith(".mat"):
        return "matlab" if name in _SET_FILES or path.match(_STILL_SET_FILE) else "other"
    # Gazepoint writes a fixation table with the same columns next to each table of samples.
    samples = path.with_name(path.name.replace("_fixations.", "_all_gaze."))
    if samples != path and samples.exists():
        return "other"
    if "-calibration-" in name:  # Gorilla's have the columns of its gaze
        return "other"
    try:
        family = "table" if name.endswith(".json") else family_of(path)
        return _table_kind(path) if family == "table" else family
    except InputError:
        return "other" if name.endswith(".json") else "unreadable"  # most JSON is no table


def _table_kind(path: Path) -> str:
    # The names that tell are ASCII, and Latin-1 reads them whatever else the file holds.
    columns = set(open_gaze_table(path, Recording(encoding="latin-1")).columns)
    if known := best_format(FORMATS, columns):
        return f"{known.name} {'fixations' if 'start' in known.columns else 'samples'}"
    roles = set(PLAIN.find(columns))
    if ({"width", "height"} <= columns or "points" in columns) and "observer" not in roles:
        return "areas" if path.stem.lower() in ("areas", "aois") else "other"  # or faces' boxes
    if {"x", "y"} <= roles:
        return "table"
    if {"clip", "event", "time_ms"} <= columns:
        return "events"
    if {"clip", "id", "start_ms", "end_ms"} <= columns:
        return "speaking"
    named_so = path.stem.lower() in ("observers", "participants", "subjects")
    if (named_so or roles == {"observer"}) and columns & {"observer", "participant_id"}:
        return "observers"
    return "unknown" if len(columns) >= 3 and not named_so else "other"


def _as_patterns(folder: Path, files: list[Path]) -> list[str]:
    """Return one glob that matches exactly these files or, if there is none, their names."""
    names = [path.relative_to(folder).as_posix() for path in files]
    levels = [name.split("/") for name in names]
    if len(files) > 1 and len({len(parts) for parts in levels}) == 1:
        for narrow in (False, True):
            pattern = "/".join(_wildcard(parts, narrow) for parts in zip(*levels, strict=True))
            if set(matching_files(folder, pattern, [folder / "clips.csv"])) == set(files):
                return [pattern]
    return names


def _wildcard(names: tuple[str, ...], narrow: bool) -> str:
    if len(set(names)) == 1:
        return glob.escape(names[0])
    start = _shared_start(names).rstrip("0123456789")
    end = _shared_start([name[len(start) :][::-1] for name in names])[::-1]
    if not narrow:
        start, end = "", end[end.find(".") :] if "." in end else ""
    return f"{glob.escape(start)}*{glob.escape(end)}"


def _shared_start(names: Sequence[str]) -> str:
    columns = takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    return "".join(letters[0] for letters in columns)


def _preview(folder: Path, files: list[Path], clips: list[str]) -> _Preview:
    preview = _Preview()
    if not files:
        return preview
    try:
        family = family_of(files[0])
        names_clips = family == "table" and _look_at_table(files[0], clips, preview)
        preview.needs_unit = family == "iohub"
        if family in ("table", "eyelink", "iohub") and not names_clips:
            preview.file_name = _name_template(folder, files, clips)
        if not preview.columns and files[0].stat().st_size < _MAX_PEEK_BYTES:
            recording = Recording(file_name=preview.file_name, positions=_ANY_UNIT)
            trials = list(islice(read_recording(files[:1], recording), 3))
            preview.messages = message_kinds([m for trial in trials for m in trial.messages])
            boxes = (name for trial in trials for name in trial.screen.boxes or ())
            preview.boxes = list(dict.fromkeys(boxes))
            preview.screen = trials[0].screen if trials else Screen()
    except InputError as error:
        preview.fault = str(error)
    return preview


def _look_at_table(path: Path, clips: list[str], preview: _Preview) -> bool:
    """Tell whether a column names the clips, and note it if its format does not know it."""
    table = open_gaze_table(path, Recording())
    table_format = best_format(FORMATS, table.columns) or PLAIN
    roles = set(table_format.find(table.columns))
    if table_format is PLAIN and not ({"x", "y"} <= roles and roles & {"time", "start", "frame"}):
        preview.columns = table.columns
    if "clip" in roles or table_format.name in ("jspsych", "labvanced"):
        return True
    known = {bare_name(clip) for clip in clips}
    for batch in islice(table.batches(table.unique_columns, []), 1):
        for name in table.unique_columns:
            values = {bare_name(value) for value in batch[name].cat.categories[:200]} - {"", "."}
            # Trial numbers can look like clips that are named by number.
            numbered = all(value.isdecimal() for value in batch[name].cat.categories[:200])
            if not numbered and 2 * len(values & known) > len(values):
                preview.clip_column = name
                return True
    return False


def _name_template(folder: Path, files: list[Path], clips: list[str]) -> str | None:
    """Return a `file_name` pattern under which every file names a clip and its own observer."""
    first = files[0].relative_to(folder).with_name(file_stem(files[0]))
    separators = dict.fromkeys(["/", *re.findall(r"[_\- .]", first.name)])
    orders = (("{observer}", "{clip}"), ("{clip}", "{observer}"))
    for template in (separator.join(order) for separator in separators for order in orders):
        with suppress(InputError):
            if all(name_fields(path, template)["clip"] in clips for path in files):
                return template
    return None


def _study_text(gaze: list[list[str]], tables: dict[str, str], preview: _Preview) -> str:
    """Return a commented study; `gaze` has the patterns of each kind of file, the chosen first."""
    gaze_lines = [f"gaze = {_toml(patterns)}" for patterns in gaze] or [
        '# No gaze files were found. Name them: a file, a glob or a list.\ngaze = "gaze/*"'
    ]
    others = [_comment(f"Also found: {line[:300]}").rstrip() for line in gaze_lines[1:]]
    columns = '# columns = { clip = "stimulus" }'
    if preview.columns:
        roles = ", ".join(f'{role} = "..."' for role in ("observer", "clip", "time", "x", "y"))
        columns = f'# columns = {{ {roles} }}\n# time_unit = "ms"'
    elif preview.clip_column:
        columns = f"columns = {{ clip = {_toml([preview.clip_column])} }}"
    found = [
        preview.fault and f"The first gaze file cannot be read yet. {preview.fault}",
        preview.columns and f"The format is unknown. Map its columns: {some(preview.columns, 40)}.",
        preview.messages and f"The first trials have the messages {some(preview.messages, 25)}.",
    ]
    return _TEMPLATE.format(
        gaze="\n".join([gaze_lines[0], *others]),
        tables="\n".join(_setting(name, tables.get(name), f"{name}.csv") for name in _TABLES),
        stated=_stated(preview),
        found="".join(_comment(text) for text in found if text) + _UNIT * preview.needs_unit,
        columns=columns,
        file_name=_setting("file_name", preview.file_name, "{observer}_{clip}"),
    )


def _stated(preview: _Preview) -> str:
    screen = preview.screen
    facts = {"screen_px": screen.px, "screen_cm": screen.cm, "distance_cm": screen.distance_cm}
    names = [name for name, value in {**facts, "video": screen.video}.items() if value]
    text = _comment(f"The gaze files state {', '.join(names)}; leave those out.") if names else ""
    if preview.boxes:
        text += _comment(
            f"Which part of the page held the video? It has {some(preview.boxes, 25)}."
        )
        text += '# box = "..."\n'
    return text


def _setting(name: str, value: str | None, example: str) -> str:
    return f"{name} = {_toml([value])}" if value else f"# {name} = {_toml([example])}"


def _toml(texts: list[str]) -> str:
    value = texts[0] if len(texts) == 1 else texts
    return json.dumps(value, ensure_ascii=False, indent=4 if len(texts) > 3 else None)


def _comment(text: str) -> str:
    printable = "".join(each if each.isprintable() else " " for each in text)
    return "".join(f"# {line}\n" for line in textwrap.wrap(" ".join(printable.split()), 96))
