"""The areas that EyeLink's Data Viewer, Tobii Pro Lab and CVAT save, as rows of a table."""

import json
import re
from collections.abc import Iterator
from itertools import dropwhile
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from salfuse._utils.errors import InputError, as_input_error
from salfuse._utils.wording import some
from salfuse.io.areas.rows import Pixels, Rows, checked
from salfuse.io.tables.cells import label

Row = dict[str, Any]

_NUMBER = r"[-+]?\d+(?:\.\d*)?"
_IAS_LINE = re.compile(
    rf"(?:(?P<start>{_NUMBER})\s+(?:(?P<end>{_NUMBER})\s+)?)?(?:"
    rf"(?P<shape>RECTANGLE|ELLIPSE)\s+(?P<id>\d+)(?P<edges>(?:\s+{_NUMBER}){{4}})|"
    rf"FREEHAND\s+(?P<free_id>\d+)(?P<points>(?:\s+{_NUMBER}\s*,\s*{_NUMBER})+)"
    r")(?:\s+(?P<label>.*))?",
    re.IGNORECASE,
)
_MESSAGE_DELAY_MS = 100
"""An area may have appeared this long before the message that names its file."""
_JUST_BEFORE_MS = 0.1
_CVAT_WITHOUT_AREA = ("points", "polyline", "skeleton", "tag")


def passed_over(names: list[str], path: Path) -> tuple[str, ...]:
    """Return the note on a file's points, lines and tags, if it has any."""
    note = f"In {path.name}, the marks {some(names)} enclose no area, and are passed over."
    return (note,) if names else ()


def _box(left: float, top: float, right: float, bottom: float) -> Row:
    return {"x": left, "y": top, "width": right - left, "height": bottom - top}


def read_eyelink(path: Path, encoding: str) -> list[Rows]:
    """A line is `[START [END]] SHAPE ID POSITION [LABEL]`, and `#` opens a remark."""
    with as_input_error(UnicodeError, where=f"{path} is not {encoding} text. Set `encoding`"):
        lines = path.read_text(encoding).removeprefix("\ufeff").splitlines()
    rows: dict[int, Row] = {}
    open_ended: dict[str, Row] = {}
    numbered = enumerate(map(str.strip, lines), 1)
    content = [(number, line) for number, line in numbered if line and not line.startswith("#")]
    for number, line in list(dropwhile(lambda each: _is_ias_header(each[1]), content)) or content:
        if not (found := _IAS_LINE.fullmatch(line)):
            raise InputError(
                f"{path}, line {number}: {line[:60]!r} is no interest area. One reads like "
                "RECTANGLE 1 100 50 300 200 toy. Save the areas again from Data Viewer."
            )
        area = found["id"] or found["free_id"]
        row: Row = {"name": label(found["label"] or f"area {area}"), "id": area}
        if found["points"]:
            row |= {"shape": "polygon", "points": found["points"].strip()}
        else:
            row |= {"shape": found["shape"], **_box(*map(float, found["edges"].split()))}
        if found["start"]:
            start_ms, end_ms = 0 - float(found["start"]), 0 - float(found["end"] or "nan")
            if end_ms < 0 or (not found["end"] and start_ms < -_MESSAGE_DELAY_MS):
                raise InputError(
                    f"{path}, line {number}: positive times do not say when the clip began. Give "
                    "negative ones that count from its first frame, as in 0 -39."
                )
            row |= {"start_ms": start_ms, "end_ms": end_ms + 1}  # the last millisecond is its own
        if found["start"] and not found["end"]:
            # It stays until its id is given another place.
            if (earlier := open_ended.get(area)) and earlier["start_ms"] < start_ms:
                earlier["end_ms"] = start_ms
            open_ended[area] = row
        rows[number] = row
    return [checked(Rows(pd.DataFrame(rows.values(), list(rows)), str(path), "screen"))]


def _is_ias_header(line: str) -> bool:
    """A title, or the names of the columns, unless those promise sizes in the place of edges."""
    words = re.split(r"[\s,;]+", line.casefold())
    numbers = sum(bool(re.fullmatch(_NUMBER, word)) for word in words)
    return numbers < 4 and not {"rectangle", "ellipse", "freehand", "width", "w"} & set(words)


def read_tobii(path: Path, _encoding: str) -> list[Rows]:
    """JSON with `Aois`, each of which has `Vertices`, or `KeyFrames` that have them."""
    try:
        saved = json.loads(path.read_bytes())
        rows = [
            {"name": label(area["Name"]), "id": str(number), **row}
            for number, area in enumerate(saved["Aois"], 1)
            for row in _tobii_rows(area)
        ]
        size = _size(saved["Media"]["Width"], saved["Media"]["Height"])
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise InputError(
            f"{path} is not as Tobii Pro Lab saves areas ({error!r}). Export them again."
        ) from error
    return [checked(Rows(pd.DataFrame(rows, range(1, len(rows) + 1)), str(path), size, "keyframe"))]


def _tobii_rows(area: Row) -> Iterator[Row]:
    def polygon(holder: Row) -> Row:
        points = " ".join(f"{float(each['X'])},{float(each['Y'])}" for each in holder["Vertices"])
        return {"shape": "polygon", "points": points}

    keyframes = sorted(area.get("KeyFrames") or (), key=lambda each: float(each["Seconds"]))
    if not keyframes:
        yield polygon(area)
    active = False
    for each in keyframes:
        time_ms = 1000 * float(each["Seconds"])
        if not np.isfinite(time_ms):
            raise ValueError("a keyframe has no time")
        if each["IsActive"]:
            end_ms = np.inf if each is keyframes[-1] else np.nan
            yield {"time_ms": time_ms, "end_ms": end_ms, **polygon(each)}
        elif active:
            yield {"time_ms": time_ms - _JUST_BEFORE_MS, **polygon(each)}
            yield {"time_ms": time_ms}
        active = each["IsActive"]


def read_cvat(path: Path, _encoding: str) -> list[Rows]:
    """XML with a `track` for each area of a video, or an `image` for each still."""
    by_size: dict[Pixels, dict[int, Row]] = {}
    try:
        root = ElementTree.parse(path).getroot()
        if root.tag != "annotations":
            raise ValueError(f"it holds {root.tag}, not annotations")
        skipped = _remove_cvat_marks(root)
        for number, (size, row) in enumerate(_cvat_rows(root), 1):
            by_size.setdefault(size, {})[number] = row
    except (ValueError, LookupError, TypeError, ElementTree.ParseError) as error:
        raise InputError(
            f"{path} cannot be read as CVAT's areas: {error}. Export each task, without masks "
            'or cuboids, as "CVAT for video 1.1" and unpack it.'
        ) from error
    notes = passed_over(skipped, path)
    return [
        checked(Rows(pd.DataFrame(rows.values(), list(rows)), str(path), size, "shape", notes))
        for size, rows in (by_size or {"video": {}}).items()
    ]


def _remove_cvat_marks(root: ElementTree.Element) -> list[str]:
    """Take out what encloses no area, and return its labels."""
    labels = []
    for holder in (*root.findall("track"), *root.findall("image")):
        marks = [each for each in holder if each.tag in _CVAT_WITHOUT_AREA]
        labels += [label(each.get("label") or holder.attrib["label"]) for each in marks]
        holder[:] = [each for each in holder if each.tag not in _CVAT_WITHOUT_AREA]
    return labels


def _cvat_rows(root: ElementTree.Element) -> Iterator[tuple[Pixels, Row]]:
    """Yield each shape, with the size of the picture that it was drawn on."""
    if len({track.get("task_id") for track in root.findall("track")}) > 1:
        raise ValueError("it holds the tracks of several videos")
    for track in root.findall("track"):
        size: Pixels = "video"
        if (original := root.find("meta//original_size")) is not None:
            size = _size(original.findtext("width"), original.findtext("height"))
        for shape in track:
            row = {"name": label(track.attrib["label"]), "id": track.attrib["id"]}
            row |= {} if shape.get("outside") == "1" else _cvat_shape(shape)
            yield size, {**row, "frame": int(shape.attrib["frame"])}
    for image in root.findall("image"):
        if re.fullmatch(r"frame_\d+(\.\w+)?", image.attrib["name"]):
            raise ValueError("it lists a video's frames as images")
        for shape in image:
            names = {"name": label(shape.attrib["label"]), "clip": label(image.attrib["name"])}
            yield _size(image.attrib["width"], image.attrib["height"]), names | _cvat_shape(shape)


def _cvat_shape(shape: ElementTree.Element) -> Row:
    if shape.tag == "polygon":
        return {"shape": "polygon", "points": shape.attrib["points"]}
    if shape.tag == "box":
        box = _box(*(float(shape.attrib[name]) for name in ("xtl", "ytl", "xbr", "ybr")))
    elif shape.tag == "ellipse":
        x, y, across, down = (float(shape.attrib[name]) for name in ("cx", "cy", "rx", "ry"))
        box = _box(x - across, y - down, x + across, y + down)
    else:
        raise ValueError(f"it has a {shape.tag}")
    return {"shape": shape.tag, "angle_deg": float(shape.get("rotation", 0)), **box}


def _size(width: Any, height: Any) -> tuple[float, float]:
    if not (0 < float(width) < np.inf and 0 < float(height) < np.inf):
        raise ValueError("the picture has no size")
    return float(width), float(height)


READERS = {".ias": read_eyelink, ".aois": read_tobii, ".xml": read_cvat}
