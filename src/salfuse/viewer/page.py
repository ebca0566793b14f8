"""The viewer: a page, its scripts, and the study as files that a page on disk may load.

Such a page may run scripts but read nothing else, so each piece of data is a script that hands
over plain values and compressed bytes. Clips are cut into stretches, which load as they are needed.
"""

import base64
import json
import zlib
from collections.abc import Collection, Sequence
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlencode

import numpy as np
import pandas as pd

from salfuse._utils.workers import Task, Workers
from salfuse.analysis.groups.shelf import comparison_stamp
from salfuse.analysis.observers.catalogue import MEASURES
from salfuse.analysis.weights.found_faces import found_names
from salfuse.features.video.decoding import Video
from salfuse.features.video.still import Still
from salfuse.fusion.grid import Grid
from salfuse.maps.by_chunk import by_chunk
from salfuse.maps.stack import Chunk, Stack
from salfuse.report.comparison_digest import main_finding
from salfuse.report.differences import term_name
from salfuse.report.links import VIEWER
from salfuse.report.measures import QUALITY_NAMES, quantity
from salfuse.report.page import MINUS, shown, write_page
from salfuse.study.dataset import ROLES, Clip
from salfuse.viewer.areas import clip_areas
from salfuse.viewer.curves import Curves, all_curves
from salfuse.viewer.movies import GROUP_COLOURS, NO_GROUP
from salfuse.viewer.packets import clip_packets
from salfuse.viewer.replay import (
    DIFFERENCE_LIMIT,
    STRETCH_FRAMES,
    TRAIL_MS,
    Layers,
    Prediction,
    Replay,
    drawn_names,
    stretch_starts,
    stretches,
)
from salfuse.viz.colours import feature_looks
from salfuse.viz.curves import short_name
from salfuse.viz.overlay import HEAT

PAGE, ASSETS = VIEWER, "viewer"
_SCRIPTS = (
    *("data", "footage", "shapes", "keyframes", "zoom", "stage", "areas", "picture"),
    *("timeline", "observers", "address"),
)
_EDITOR_SCRIPTS = ("edits", "editor", "pen", "following", "people")
"""Each needs only those before it. `player` comes last, and starts the page."""
_FOOTAGE_BYTES = 1_000_000
"""A browser unpacks a file of this size between two frames."""
_POSITIONS = 65_535
"""The steps of a gaze position across the picture. One more stands for no gaze."""
_MAP_LEVELS = 63
"""More cannot be seen, and would take more room."""
_CHARTS = {
    "gaze": ("", "Viewings with gaze"),
    "weights": ("run", "Weights in this clip"),
    "category": ("run", "{what}, mean of {clips}"),
    "groups": ("compare", "{what} by {term}"),
    "latency": ("compare", "{what} by {term}: a line steps up at its mean"),
    "difference": ("compare", "{what} by {term}: {contrast}"),
    "observers": ("measure", "{what} in this clip"),
}
"""The command that each kind of curves comes from, and its title."""
_HEADINGS = {
    "data_loss": ("Lost", ".0%"),
    "off_frame": ("Off", ".0%"),
    "offset_deg": ("Offset°", ".1f"),
    "jitter_deg": ("Jitter°", ".1f"),
    "lag_ms": ("Lag ms", ".0f"),
}


class Found(NamedTuple):
    """What writing a page has found in the footage."""

    faces: pd.DataFrame
    cuts: dict[str, np.ndarray]
    """By clip: the frames that open a shot."""


def write_viewer(
    replay: Replay,
    clips: Sequence[Clip],
    by: str,
    layers: Layers,
    folder: Path,
    workers: Workers,
    *,
    drawing: bool = False,
) -> Found:
    """Write the page and its assets. It opens on `layers`, with gaze coloured by column `by`.

    A page for `drawing` has the editor in place of curves and observers, and needs its server.
    """
    assets = folder / ASSETS
    homes = {clip.name: assets / f"clip-{number}" for number, clip in enumerate(clips)}
    for home in homes.values():
        home.mkdir(parents=True)
    footage = _write_footage([] if replay.anonymous else clips, homes, workers)
    cuts = _write_maps(replay, clips, homes, workers)
    found = Found(replay.detected_faces(workers), {})
    for clip in clips:
        _write_gaze(replay, clip, homes[clip.name])
        about = _about_clip(replay, clip, cuts)
        _write_data(homes[clip.name] / "clip.js", about | {"footage": footage.get(clip.name)})
        found.cuts[clip.name] = about["cuts"]
    if not drawing:
        _write_areas(replay.study.areas, found, clips, homes)
    curves = () if drawing else all_curves(replay)
    charts = (each for each in curves if homes.keys() & set(each.clips))
    study = {
        "clips": [clip.name for clip in clips],
        "groupings": list(replay.groupings.items()),
        "maps": replay.maps,
        "charts": [
            _write_curves(each, replay, homes, assets / f"chart-{number}.js")
            for number, each in enumerate(charts)
        ],
        "opening": layers._asdict() | {"by": by},
        "mainFinding": "" if drawing else _main_finding(replay, by),
        "colours": {"groups": GROUP_COLOURS, "none": NO_GROUP, "heat": HEAT},
        "trailMs": TRAIL_MS,
        "stretch": STRETCH_FRAMES,
        "positions": _POSITIONS,
        "mapLevels": _MAP_LEVELS,
        "differenceLimit": DIFFERENCE_LIMIT,
    }
    _write_data(assets / "study.js", study)
    scripts = [*_SCRIPTS, *(_EDITOR_SCRIPTS if drawing else ()), "player"]
    for name in (*(f"{script}.js" for script in scripts), "viewer.css"):
        source = files("salfuse.viewer") / "scripts" / name
        (assets / name).write_bytes(source.read_bytes())
    notes = [*replay.saved.notes, *replay.study.notes]
    context = {"scripts": scripts, "notes": notes, "drawing": drawing}
    write_page("viewer.html", folder / PAGE, context, "salfuse.viewer")
    return found


def _main_finding(replay: Replay, by: str) -> str:
    """Return the address of the front page's finding, unless other groups were asked for."""
    if not (compared := replay.saved.compared):
        return ""
    view = dict(parse_qsl(main_finding(compared).watch.partition("#")[2]))
    parts = set(view.get("term", "").split(":"))
    if by not in parts and parts & set(replay.groupings):
        return ""
    return urlencode({key: value for key, value in view.items() if key not in ("by", "overlay")})


def _write_data(path: Path, values: Any, data: bytes = b"", level: int = 1) -> None:
    text = json.dumps(values, separators=(",", ":"), default=lambda array: array.tolist())
    packed = base64.b64encode(zlib.compress(data, level))
    path.write_bytes(b'salfuse.receive(%s,"%s");\n' % (text.encode(), packed))


def _write_footage(
    clips: Sequence[Clip], homes: dict[str, Path], workers: Workers
) -> dict[str, dict[str, Any]]:
    tasks = {}
    for clip in clips:
        if clip.video:
            frames = range(clip.first_frame, clip.first_frame + clip.frames)
            work = partial(_write_packets, clip.video, frames, homes[clip.name])
            tasks[clip.name] = Task(f"Clip {clip.name!r}", work, clip.frames * clip.width)
    return dict(zip(tasks, workers.run("Footage", list(tasks.values())), strict=True))


def _write_packets(video: Video, frames: range, home: Path) -> dict[str, Any]:
    with clip_packets(video, frames, home) as packets:
        starts, ends, data = [0], [], bytearray()
        for stop, packet in enumerate(packets.data, 1):
            data += packet
            ends.append(len(data))
            if len(data) >= _FOOTAGE_BYTES or stop == len(packets.numbers):
                about = {"numbers": packets.numbers[starts[-1] : stop], "ends": ends}
                _write_data(home / f"footage-{starts[-1]}.js", about, bytes(data), level=0)
                starts, ends, data = [*starts, stop], [], bytearray()
    return {
        "codec": packets.codec,
        "description": list(packets.description),
        "orientation": packets.orientation,
        "first": packets.first,
        "keyframes": packets.keyframes,
        "starts": starts[:-1],
        "packets": len(packets.numbers),
        "isStill": isinstance(video, Still),
    }


def _write_maps(
    replay: Replay, clips: Sequence[Clip], homes: dict[str, Path], workers: Workers
) -> dict[str, np.ndarray]:
    """Return the cuts, which are found on the way."""
    if replay.plan is None:
        return {}
    prediction = {clip.name: replay.prediction(clip) for clip in clips}
    plan, drawn = replay.plan, drawn_names(replay.study)

    def work(chunk: Chunk) -> partial[np.ndarray]:
        name = chunk.source.name
        listed = {*drawn, *found_names(plan, name)}
        return partial(_write_chunk, chunk, replay.maps, prediction[name], listed, homes[name])

    return by_chunk("Maps", {name: replay.plan.chunks[name] for name in homes}, workers, work)


def _write_chunk(
    chunk: Chunk, names: list[str], prediction: Prediction | None, drawn: set[str], home: Path
) -> np.ndarray:
    stack = Stack(chunk)
    for start, maps, outlines in stretches(stack, prediction, drawn):
        for number, name in enumerate(names):
            peaks = np.maximum(maps[name].max(axis=(1, 2), keepdims=True), 1e-30)
            levels = np.rint(maps[name] * (_MAP_LEVELS / peaks)).astype(np.uint8)
            is_new = np.append(True, (levels[1:] != levels[:-1]).any(axis=(1, 2)))
            path = home / f"map-{number}-{start}.js"
            _write_data(path, np.cumsum(is_new) - 1, levels[is_new].tobytes())
        corners = [polygon for frame in outlines for polygon in frame]
        sizes = [[len(polygon) for polygon in frame] for frame in outlines]
        points = np.concatenate([np.zeros((0, 2)), *corners], dtype="<f4")
        _write_data(home / f"outlines-{start}.js", sizes, points.tobytes(), level=0)
    return stack.cuts


def _write_gaze(replay: Replay, clip: Clip, home: Path) -> None:
    gaze, viewings = replay.gaze(clip), len(replay.own_viewings(clip))
    for start in range(0, clip.frames, STRETCH_FRAMES):
        stop = min(start + STRETCH_FRAMES, clip.frames)
        own, table = (
            gaze.between(start, stop),
            np.full((stop - start, viewings, 2), _POSITIONS, "<u2"),
        )
        steps = np.column_stack([own.x, own.y]) * _POSITIONS
        table[own.frame, own.viewing] = np.minimum(steps, _POSITIONS - 1)
        _write_data(home / f"gaze-{start}.js", None, table.tobytes(), level=0)


def _about_clip(replay: Replay, clip: Clip, cuts: dict[str, np.ndarray]) -> dict[str, Any]:
    clock, event_clock = replay.clock(clip, cuts), replay.event_clock(clip)
    chunks = replay.plan.chunks[clip.name] if replay.plan else []
    return {
        "name": clip.name,
        "size": (clip.width, clip.height),
        "picture": [float(each) for each in clip.picture],
        "edgesMs": np.append(clip.times_ms, clip.duration_ms).round(3),
        "clockMs": clock.middles_ms(slice(None)).round(3),
        "eventClockMs": event_clock and event_clock.middles_ms(slice(None)).round(3),
        "cuts": np.flatnonzero(clock.opens_shot),
        "events": [(_frame_at(clip, ms), name) for ms, name in clip.events],
        "targets": _targets(replay, clip),
        "speaking": replay.speaking(clip),
        "blur": [_blur(*each) for each in zip(*replay.grid(clip), strict=True)],
        "mapStarts": [start for chunk in chunks for start in stretch_starts(chunk)],
        "groups": [replay.groups(clip, name) for name in replay.groupings],
        **_observers(replay.quality.loc[replay.own_viewings(clip).index]),
    }


def _frame_at(clip: Clip, time_ms: float) -> int:
    return int(np.searchsorted(clip.times_ms, time_ms, "right") - 1)


def _targets(replay: Replay, clip: Clip) -> list[dict[str, Any]]:
    """Return each event that time counts from, with what it names and who gets it."""
    if (trials := replay.trials.get(clip.name)) is None:
        return []
    viewings, found = replay.own_viewings(clip).index, []
    everybody = (replay.quality.loc[viewings, "dropped"] == "").sum()
    for key, own in trials.groupby(["time_ms", "end_ms", "event", *ROLES]):
        time_ms, end_ms, event, target, distractor = key
        frames = np.searchsorted(clip.times_ms, end_ms - 1e-6)
        whose = None if len(own) == everybody else np.sort(viewings.get_indexer(own["viewing_row"]))
        found.append(
            {"frames": (_frame_at(clip, time_ms), frames), "event": event, "viewings": whose}
            | {"target": target, "distractor": distractor}
        )
    return found


def _blur(cells: int, sigma: float) -> np.ndarray:
    """Return how a point in each cell spreads along one side of the grid."""
    return Grid((1, cells), (1, sigma)).blur(np.eye(cells, dtype=np.float32)).astype(float).round(6)


def _observers(quality: pd.DataFrame) -> dict[str, Any]:
    repeated = quality["observer"].duplicated(keep=False)
    names = quality["observer"].mask(repeated, quality["observer"] + " · " + quality["viewing"])
    columns = []
    for name in filter(quality.__contains__, _HEADINGS):
        (heading, spec), (title, unit, *_) = _HEADINGS[name], QUALITY_NAMES[name]
        values = quality[name].tolist()
        texts = [shown(value, spec) for value in values]
        about = {"heading": heading, "title": f"{title} ({unit})"}
        columns.append(about | {"values": values, "texts": texts})
    return {"viewings": names.tolist(), "dropped": quality["dropped"].tolist(), "quality": columns}


def _write_areas(
    given: pd.DataFrame | None, found: Found, clips: Sequence[Clip], homes: dict[str, Path]
) -> None:
    by_clip = [
        {} if each is None else dict(iter(each.groupby("clip"))) for each in (given, found.faces)
    ]
    for clip in clips:
        own, detected = (each.get(clip.name) for each in by_clip)
        areas = clip_areas(own, detected, clip, found.cuts[clip.name])
        _write_data(homes[clip.name] / "areas.js", [area.model_dump() for area in areas])


def _write_curves(
    curves: Curves, replay: Replay, clips: Collection[str], path: Path
) -> dict[str, Any]:
    """Write the values, and return what the list of charts says of them."""
    about, looks = curves.about, {}
    sides = filter(None, map(about.get, ("first", "second")))
    contrast = f" {MINUS} ".join(f"({side})" if MINUS in side else side for side in sides)
    measure = MEASURES.get(about.get("measure", ""))
    what = "Weights" if about.get("measure") == "weight" else about.get("measure", "")
    if measure and "feature" in about:
        what = quantity(measure.name, about["feature"], curves.divided).removeprefix("the ")
    category, (result, title) = about.get("category"), _CHARTS[curves.kind]
    title = title.format(
        what=what,
        term=term_name(about.get("term", "")),
        contrast=contrast,
        clips="all clips" if category == "all" else f"the category {category}",
    )
    for earlier in replay.saved.earlier:  # the page tells charts apart by their titles
        if about.get("comparison") == comparison_stamp(earlier.provenance):
            title += f" \N{MIDDLE DOT} {earlier.name}"
    if curves.kind in ("weights", "category"):
        looks = feature_looks(curves.names)
    elif curves.kind in ("groups", "latency"):
        groups = replay.groupings.get(about["term"], curves.names)
        looks = {
            name: (colour, "solid") for name, colour in zip(groups, GROUP_COLOURS, strict=False)
        }
    names = [contrast] if curves.kind == "difference" else curves.names
    lines = [(name, *looks.get(name, (NO_GROUP, "solid"))) for name in names]
    if curves.kind in ("weights", "category"):
        lines = [
            (short_name(name, curves.divided), colour, dashes) for name, colour, dashes in lines
        ]
    times = curves.values.shape[-1]
    rows = [
        curves.values.reshape(-1, times),
        *([] if curves.by_viewing is None else [curves.by_viewing]),
    ]
    values = {"lines": lines, "times": times, "startsMs": curves.starts_ms}
    values["hasViewings"] = curves.by_viewing is not None
    _write_data(path, values, np.concatenate(rows).astype("<f4").tobytes())
    clusters = [each | {"p": shown(each["p"], "p")} for each in curves.clusters]
    clock = "event" if measure and measure.needs_events else replay.study.settings.analysis.clock
    if result == "run" and replay.saved.run:
        clock = replay.saved.run.analysis.clock
    origin = replay.study.settings.analysis.model_copy(update={"clock": clock}).origin
    ticks = "none" if curves.kind == "latency" else "plain"
    return {
        "clock": clock,
        "origin": origin,
        "ticks": "percent" if measure and measure.unit.is_share else ticks,
        "file": path.stem,
        "title": title[0].upper() + title[1:],
        "result": result,
        "about": about,
        "clips": [name for name in curves.clips if name in clips],
        "pooled": len(curves.clips),
        "clusters": clusters,
        "clearest": curves.clearest,
    }
