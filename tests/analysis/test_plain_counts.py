"""Latencies, visits and transitions equal a count by loops over real files, as the manual says."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

import salfuse
from salfuse.analysis.observers.visits import VisitRule, find_visits


def plain_visits(inside, frame_ms, bridge_ms=150, least_ms=100):
    visits = []
    for frame in np.flatnonzero(inside):
        if visits and (frame - visits[-1][-1] - 1) * frame_ms <= bridge_ms:
            visits[-1].append(frame)
        else:
            visits.append([frame])
    return [(v[0], v[-1] + 1) for v in visits if len(v) * frame_ms >= least_ms - 0.01]


def plain_latency(visits, gaps, event, end, frame_ms):
    first = min([start for start, stop in visits if stop > event] + [end])
    if first <= event or any(start <= event < stop for start, stop in gaps):
        return np.nan
    if any((min(stop, first) - start) * frame_ms > 801 for start, stop in gaps if start > event):
        return np.nan
    unseen = [start for start, stop in gaps if stop == first < end]
    return (np.mean([first, *unseen]) - event) * frame_ms


def assert_equal_counts(clips, gaze, areas, events, is_inside):
    """`areas` has a keyframe in every frame, and `events` the `frame` that each begins."""
    clip = clips.iloc[0]
    frame_ms, frames = 1000 / clip["fps"], range(clip["frames"])
    table = events.assign(time_ms=events["frame"] * frame_ms, event="it").drop(columns="frame")
    study = salfuse.make_study(clips, gaze, video_width_deg=30, areas=areas, events=table)
    found = salfuse.measure(study, measures="latency,visits,visit_ms", features="center", jobs=1)
    cuts = [round(float(ms) / frame_ms) for ms in clip.get("cuts_ms", "").split()]
    boxes = {
        key: own.set_index("frame").reindex(frames)[["x", "y", "width", "height"]].to_numpy().T
        for key, own in areas.groupby(["clip", "name"])
    }
    sizes = (areas["width"] * areas["height"]).groupby(areas["name"]).mean().sort_values()
    values, latencies, moves = {}, {}, Counter()
    for (who, name), own in gaze.groupby(["observer", "clip"]):
        x, y = own.set_index("frame").reindex(frames)[["x", "y"]].to_numpy().T
        is_free = is_seen = (x >= 0) & (x < clip["width"]) & (y >= 0) & (y < clip["height"])
        gaps, path = plain_visits(~is_seen, frame_ms, 0, 151), []
        starts = events["frame"][events["clip"] == name].tolist()
        for area in sizes.index:
            left, top, width, height = boxes[name, area]
            hits = is_seen & is_inside((x - left) / width - 0.5, (y - top) / height - 0.5)
            visits = plain_visits(hits, frame_ms)
            values[who, name, "visits", area] = len(visits)
            values[who, name, "visit_ms", area] = frame_ms * np.mean(
                np.diff(visits or [[0, np.nan]])
            )
            for event, following in pairwise([*starts, len(frames)]):
                end = min(event + round(2000 / frame_ms), following)
                latency = plain_latency(visits, gaps, event, end, frame_ms)
                shows = np.isfinite(left[event:end]).any()
                latencies[who, name, area, event] = latency if shows else np.nan
            path += [(*visit, area) for visit in plain_visits(hits & is_free, frame_ms)]
            is_free = is_free & ~hits
        for (_, left_at, origin), (entered, _, goal) in pairwise(sorted(path)):
            is_broken = any(start < entered and stop > left_at for start, stop in gaps)
            if origin != goal and not is_broken and not any(left_at <= c <= entered for c in cuts):
                moves[who, name, origin, goal] += 1

    def check(table, keys, expected):
        expected = pd.Series(expected)
        assert expected.count() > len(expected) / 3
        own = table.set_index(["observer", "clip", *keys])["value"].reindex(expected.index)
        np.testing.assert_allclose(own, expected, atol=0.5)

    check(found.observations, ["measure", "feature"], values)
    trials = found.trials.assign(frame=(found.trials["event_ms"] / frame_ms).round().astype(int))
    check(trials, ["feature", "frame"], latencies)
    counted = found.transitions.groupby(["observer", "clip", "from", "to"])["count"].sum()
    assert counted.to_dict() == moves
    assert moves.total() > 100


@given(st.lists(st.lists(st.booleans(), min_size=30, max_size=30), min_size=1, max_size=3))
def test_visits_equal_a_plain_count(inside):
    found = find_visits(np.array(inside), np.arange(31) * 1000 / 30, VisitRule(150, 100))
    expected = [(i, *v) for i, row in enumerate(inside) for v in plain_visits(row, 1000 / 30)]
    assert list(zip(*found, strict=True)) == expected


def test_billiards(shared, names=("clip_1", "clip_2", "clip_3")):
    gaze, balls, events = (
        table[table["clip"].isin(names)]
        for file in ("gaze.csv.gz", "balls.csv", "events.csv")
        for table in [pd.read_csv(shared / "data" / "billiards" / file)]
    )
    first = gaze[["observer", "clip", "viewing"]].drop_duplicates(["observer", "clip"])
    assert_equal_counts(
        pd.DataFrame({"clip": names, "frames": 300, "fps": 30, "width": 1000, "height": 750}),
        first.merge(gaze),
        balls,
        events[["clip"]].assign(frame=(events["time_ms"] * 0.03).round().astype(int)),
        lambda x, y: np.hypot(x, y) <= 0.5,
    )


def test_office(shared):
    """The areas are the largest face in each half of the picture, and the events are the cuts."""
    folder, cuts = shared / "data" / "office", [272, 331, 464, 547]
    faces = pd.read_csv(folder / "reference" / "faces.csv").sort_values("height")
    faces["name"] = np.where(faces["x"] + faces["width"] / 2 < 360, "left", "right")
    every_frame = pd.MultiIndex.from_product(
        [["left", "right"], range(600)], names=["name", "frame"]
    )
    largest = faces.groupby(["name", "frame"])[["x", "y", "width", "height"]].last()
    clip = {"clip": "office", "frames": 600, "fps": 24, "width": 720, "height": 480}
    assert_equal_counts(
        pd.DataFrame([clip | {"cuts_ms": " ".join(str(cut * 1000 / 24) for cut in cuts)}]),
        pd.read_csv(folder / "gaze.csv"),
        (largest + 0.01).reindex(every_frame).reset_index().assign(clip="office"),  # so no ties
        pd.DataFrame({"clip": "office", "frame": cuts}),
        lambda x, y: np.maximum(abs(x), abs(y)) <= 0.5,
    )
