"""What a study file may say, and how its mistakes are reported."""

import os
import re
import tomllib
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationInfo,
    field_validator,
)

from salfuse._utils.errors import InputError, as_input_error, setting_name, validated
from salfuse.features.geometry import Rect
from salfuse.io.gaze.recording import Recording
from salfuse.io.setting_types import (
    BACKSLASHES,
    LARGEST,
    PathText,
    Positive,
    Section,
    Share,
    Texts,
    as_texts,
)
from salfuse.io.tables.sources import check_size
from salfuse.study.settings import Settings

_MAX_STUDY_BYTES = 10**7
_MAX_DEPTH = 8
_MAX_BITS = 128  # numpy suggests seeds of this size
# The parser's time grows with the square of a dotted key's length.
_DEEP_KEY = re.compile(
    r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.){0,99}+"|'[^'\n]{0,99}+')[ \t]*+){50}"""
)


def _rect(value: tuple[float, float, float, float]) -> Rect:
    if min(value[2:]) <= 0 or max(map(abs, value)) > LARGEST:
        raise ValueError("a rectangle is [x, y, width, height] with a positive size")
    return Rect(*value)


Rectangle = Annotated[Rect, AfterValidator(_rect)]


class Display(Section):
    video_width_deg: float | None = Field(default=None, gt=0, le=360)
    screen_px: tuple[Positive, Positive] | None = None
    screen_cm: tuple[Positive, Positive] | None = None
    distance_cm: Positive | None = None
    video: Literal["centered", "fit", "stretch"] | Rectangle | None = None
    box: str | None = None
    """The part of a web page that holds the video: a Gorilla zone or a jsPsych target."""


class Correction(Section):
    """How to move gaze that was recorded wrongly. A study's, a clip's and an observer's add up."""

    move_gaze_right_deg: float = Field(default=0, ge=-90, le=90)
    move_gaze_down_deg: float = Field(default=0, ge=-90, le=90)
    move_gaze_later_ms: float = Field(default=0, ge=-LARGEST, le=LARGEST)

    @property
    def moves(self) -> tuple[float, float, float]:
        return self.move_gaze_right_deg, self.move_gaze_down_deg, self.move_gaze_later_ms


def correction_columns(names: Iterable[str]) -> list[str]:
    """Return the columns that are meant as a `Correction`, misspelt ones included."""
    return [name for name in names if name.startswith("move_gaze")]


class CorrectedRecording(Recording, Correction):
    """`[recording]`, which also holds the correction of the whole study."""


class Picture(Section):
    black_bars: Literal["crop", "keep"] = "crop"
    exclude: tuple[Rectangle, ...] = ()


class Select(Section):
    observers: Texts | None = None
    exclude: Texts = ()
    where: dict[str, Texts] = Field(default_factory=dict)
    max_data_loss: Share = 1.0
    max_viewing_data_loss: Share = 1.0


class StudyConfig(Settings):
    """Everything in a study but its tables."""

    display: Display = Display()
    recording: CorrectedRecording = Field(default=CorrectedRecording(), validate_default=True)
    picture: Picture = Picture()
    select: Select = Select()
    area_margin_deg: float | None = Field(default=None, ge=0, le=10)

    @field_validator("recording")
    @classmethod
    def _inherit_encoding(
        cls, recording: CorrectedRecording, info: ValidationInfo
    ) -> CorrectedRecording:
        if "encoding" in recording.model_fields_set or "encoding" not in info.data:
            return recording
        return recording.model_copy(update={"encoding": info.data["encoding"]})

    def settings(self, folder: Path) -> Settings:
        parts = {name: getattr(self, name) for name in self.model_fields_set}
        own = {name: part for name, part in parts.items() if name in Settings.model_fields}
        return Settings(**own).relative_to(folder)


class StudyFile(StudyConfig):
    clips: PathText
    gaze: Annotated[tuple[PathText, ...], BeforeValidator(as_texts), Field(min_length=1)]
    observers: PathText | None = None
    areas: Annotated[tuple[PathText, ...], BeforeValidator(as_texts)] = ()
    events: PathText | None = None
    speaking: PathText | None = None


def read_study_file(path: Path) -> StudyFile:
    check_size(path, _MAX_STUDY_BYTES)
    with as_input_error(UnicodeError, where=f"{path} is not UTF-8 TOML"):
        text = path.read_text(encoding="utf-8-sig")
    with as_input_error(InputError, where=str(path)):
        return validated(StudyFile, plain(_parsed(text)))


def _parsed(text: str) -> dict[str, Any]:
    too_deep = InputError("its settings are nested too deeply. None needs more than three levels.")
    if _DEEP_KEY.search(text):
        raise too_deep
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise too_deep from None
    except tomllib.TOMLDecodeError as error:
        number = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(number[1]) - 1] if number else text.rstrip().rpartition("\n")[2]
        remedy = BACKSLASHES if re.search(r'"[^"]*\\', line) else "Correct that line."
        if re.search("[\u00a0\u2018\u2019\u201c\u201d]", line):
            remedy = "That line has curly quotes or a no-break space. Type plain ones."
        raise InputError(f"it is not sound TOML: {error}. {remedy}") from None
    except ValueError:
        raise InputError("a number in it has thousands of digits. Correct it.") from None


def plain(value: Any, keys: tuple[str, ...] = (), depth: int = 0) -> Any:
    """Return settings in Python's own types: numpy's numbers, arrays and paths are converted."""
    if depth > _MAX_DEPTH:
        raise InputError(f"{setting_name(keys)} is nested too deeply. None needs four levels.")
    if hasattr(value, "tolist") and not isinstance(value, type):
        value = value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        names = [plain(name, keys, depth + 1) for name in value]
        return {
            str(name): plain(item, (*keys, str(name)), depth + 1)
            for name, item in zip(names, value.values(), strict=True)
        }
    if isinstance(value, Collection) and not isinstance(value, str | bytes):
        return [plain(item, keys, depth + 1) for item in value]
    if isinstance(value, str):
        with as_input_error(UnicodeError, where=f"{setting_name(keys)} is not sound text"):
            value.encode()
    if isinstance(value, int) and value.bit_length() > _MAX_BITS:
        raise InputError(f"{setting_name(keys)} holds a number that is too large. Correct it.")
    return value
