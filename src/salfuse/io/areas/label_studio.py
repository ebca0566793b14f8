"""The areas that Label Studio exports as JSON or JSON-MIN, of videos and of stills."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd

from salfuse._utils.errors import InputError
from salfuse.features.video.still import STILL_SUFFIXES
from salfuse.io.areas.programs import Row, passed_over
from salfuse.io.areas.rows import BOX, Rows, checked
from salfuse.io.file_names import VIDEO_SUFFIXES
from salfuse.io.tables.cells import label

_SUFFIXES = "|".join(map(re.escape, (*VIDEO_SUFFIXES, *STILL_SUFFIXES)))
# An upload gains eight hexadecimal digits before its name, and a link may end in a query.
_MEDIA = re.compile(rf"(?:upload/\d+/[0-9a-f]{{8}}-)?([^/\\=]+(?:{_SUFFIXES}))(?:\?.*)?$", re.I)


def is_label_studio(path: Path) -> bool:
    """Other JSON is a plain table, with an object for each row."""
    marks = rb'"(annotations|sequence)"\s*:\s*\[|"original_width"\s*:[^{]*}\s*]\s*[,}]'
    return path.suffix.lower() == ".json" and bool(re.search(marks, path.read_bytes()))


def read_label_studio(path: Path) -> Rows:
    """A list of tasks, each with a video or a still, and regions in percentages of it."""
    rows: list[Row] = []
    skipped = []
    try:
        tasks = json.loads(path.read_bytes())
        tasks = tasks if isinstance(tasks, list) else [tasks]
        annotations = [each for task in tasks for each in _annotations(task)]
        clips = [clip for clip, _ in annotations]
        if twice := [clip for clip, count in pd.Series(clips).value_counts().items() if count > 1]:
            raise InputError(
                f"{path} has several annotations of {twice[0]!r}. Keep the one that counts, or "
                "mark it as the ground truth, and export again."
            )
        for clip, regions in annotations:
            for number, region in enumerate(regions, 1):
                shapes, names = list(_shapes(region)), _names(region)
                skipped += [] if shapes else names
                rows += [
                    {"name": name, "clip": clip, "id": str(number), **shape}
                    for name in names
                    for shape in shapes
                ]
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError) as error:
        raise InputError(
            f"{path} cannot be read as Label Studio's areas: {error}. Export the project as JSON, "
            "with rectangles, ellipses and polygons."
        ) from error
    table = pd.DataFrame(rows, range(1, len(rows) + 1))
    notes = passed_over(skipped, path)
    return checked(Rows(table, str(path), "percent", "shape", notes, turns_about_corner=True))


def _annotations(task: Row) -> Iterator[tuple[str, list[Row]]]:
    """Yield the name of a task's file with the regions of each annotation that counts."""
    texts = [unquote(each) for each in task.get("data", task).values() if isinstance(each, str)]
    files = {label(found[1]) for text in texts if (found := _MEDIA.search(text))}
    if len(files) != 1:
        raise ValueError("a task does not name exactly one video or image")
    (file,) = files
    if "annotations" not in task:  # JSON-MIN lists the regions under the name of their tool
        lists = {tool: each for tool, each in task.items() if isinstance(each, list)}
        regions = [(tool, each) for tool in lists for each in lists[tool] if isinstance(each, dict)]
        yield file, [{"from_name": tool, **region} for tool, region in regions]
        return
    done = [each for each in task["annotations"] if not each.get("was_cancelled")]
    for annotation in [each for each in done if each.get("ground_truth")] or done:
        by_id: dict[Any, Row] = {}  # a region's shape and its labels may be two results
        for number, result in enumerate(annotation["result"]):
            if "value" in result:  # a relation has none
                key = result.get("id", number)
                by_id[key] = result | result["value"] | by_id.get(key, {})
        yield file, list(by_id.values())


def _names(region: Row) -> list[str]:
    names = [name for key in region if key.endswith("labels") for name in region[key] or ()]
    return [*dict.fromkeys(map(label, names or [region["from_name"]]))]


def _shapes(region: Row) -> Iterator[Row]:
    if "rle" in region:
        raise ValueError("it has a brush's mask")
    if region.get("image_rotation"):
        raise ValueError("an image was turned while it was labelled")
    if "sequence" in region:
        yield from _keyframes(region)
    elif "points" in region:
        points = " ".join(f"{float(x)},{float(y)}" for x, y in region["points"])
        yield {"shape": "polygon", "points": points}
    elif "radiusX" in region:
        x, y, across, down = (float(region[key]) for key in ("x", "y", "radiusX", "radiusY"))
        box = {"x": x - across, "y": y - down, "width": 2 * across, "height": 2 * down}
        yield _rectangle(region | box) | {"shape": "ellipse"}
    elif "height" in region:
        yield _rectangle(region)


def _rectangle(region: Row) -> Row:
    x, y, width, height = (float(region[key]) for key in BOX)
    if not (angle_deg := float(region.get("rotation") or 0)):  # it may have been drawn backwards
        x, y, width, height = min(x, x + width), min(y, y + height), abs(width), abs(height)
    box = dict(zip(BOX, (x, y, width, height), strict=True))
    return {"shape": "box", "angle_deg": angle_deg, **box}


def _keyframes(region: Row) -> Iterator[Row]:
    """Frames count from 1. A box shows at each keyframe, and goes on if that is `enabled`."""
    sequence = sorted(region["sequence"], key=lambda each: each["frame"])
    for keyframe, following in zip(sequence, [*sequence[1:], None], strict=False):
        frame, frame_ms = keyframe["frame"], _frame_ms(region, sequence[-1])
        goes_on = keyframe.get("enabled", True)
        end_ms = np.inf if goes_on and not following else np.nan
        yield {"time_ms": (frame - 1) * frame_ms, "end_ms": end_ms, **_rectangle(keyframe)}
        if not goes_on and not (following and following["frame"] == frame + 1):
            yield {"time_ms": frame * frame_ms}


def _frame_ms(region: Row, last: Row) -> float:
    """Label Studio counts at a rate of its own. `time` gives it exactly, `framesCount` rounded."""
    frames, duration_s = region.get("framesCount"), region.get("duration")
    frame_s = last["time"] / last["frame"] if last.get("time") else None
    if frames and duration_s and not (frame_s and abs(duration_s / frame_s - frames) < 1):
        frame_s = duration_s / frames
    if not (frame_s and 0 < frame_s < np.inf):
        raise ValueError("nothing gives the rate of its frames")
    return 1000 * frame_s
