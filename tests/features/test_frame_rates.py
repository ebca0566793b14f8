"""Motion, flicker and cuts at low rates, with repeated frames, and on small fast things."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from salfuse.features.detail import Detail
from salfuse.features.dynamic import Dynamic
from salfuse.features.flicker import Flicker
from salfuse.features.lag import Lagged
from salfuse.features.video.footage import Footage
from salfuse.features.video.shots import find_changes

TIMINGS = [(25, 25), (12.5, 12.5), (25, 12.5), (30, 10), (60, 24), (24, 6), (5, 5)]
"""Frames, and changes of the picture, a second."""


def circling(background, rate, changes, seconds=2):
    """Return the frames of a 32 px dot that goes round once in 3.8 s, and its positions."""
    angles = 2 * np.pi / 3.8 * (np.arange(seconds * rate) * changes // rate) / changes
    path = np.rint([240 + 130 * np.cos(angles), 180 + 130 * np.sin(angles)]).T.astype(int)
    return [cv2.circle(background[:, :480].copy(), at, 16, 255, -1) for at in path.tolist()], path


@pytest.mark.parametrize(("rate", "changes"), TIMINGS)
def test_a_moving_dot_holds_the_maps_in_every_frame(film, texture, rate, changes):
    frames, path = circling(texture(0), rate, changes)
    footage = film(frames, rate)
    assert not footage.opens_shot.any()
    down, across = 7.5 * (np.indices(footage.shape) + 0.5)
    x, y = path[footage.frames].T[..., None, None]
    distance = np.hypot(across - x, down - y)
    # 80 px around the dot are a ninth of the picture. A lagged map trails behind it.
    for extractor, reach in ((Dynamic(), 80), (Flicker(), 80), (Lagged(Dynamic()), 150)):
        values = extractor(footage).values
        assert (values.sum((1, 2), where=distance < reach) > 0.7 * values.sum((1, 2))).all()


@pytest.mark.parametrize(("rate", "changes"), TIMINGS[:-1])
def test_repeats_leave_speed_as_it_is(film, texture, rate, changes):
    world, thing, frames = texture(0)[:, :640], texture(1, (120, 120)), []
    for index in range(int(rate)):
        x = 200 + round(64 * (index * changes // rate) / changes)
        frames.append(world.copy())
        frames[-1][80:200, x : x + 120] = thing
    speeds = np.median(Dynamic()(film(frames, rate)).values[:, 11:17, 27:31], axis=(1, 2))
    assert speeds[len(speeds) // 3 :] == pytest.approx(0.1, rel=0.3)


@given(st.lists(st.integers(1, 12), min_size=2, max_size=12), st.integers(0, 10**6))
def test_lossy_repeats_are_told_from_new_pictures(holds, seed):
    random = np.random.default_rng(seed)
    pictures = random.integers(0, 250, (len(holds), 16, 16))
    gray = np.repeat(pictures, holds, axis=0)
    gray = (gray + random.integers(0, 5, gray.shape)).astype(np.uint8)
    times_ms = 40.0 * np.arange(len(gray))
    changes = find_changes(gray, times_ms, times_ms + 40, [range(len(gray))])
    assert changes.positions.tolist() == np.cumsum(holds)[:-1].tolist()
    assert changes.intervals_ms == pytest.approx(40 * np.array([max(holds[:-1][:2]), *holds[1:-1]]))


def test_a_repeated_frame_repeats_its_map(film, texture):
    values = Dynamic()(film(circling(texture(0), 30, 10)[0], 30)).values
    assert np.array_equal(values, np.repeat(values[::3], 3, axis=0))
    assert not np.array_equal(values[6], values[9])


def test_smooth_motion_is_no_repeat_beside_a_brighter_thing_that_blinks():
    gray = np.zeros((20, 16, 96), np.uint8)
    for index, frame in enumerate(gray):
        frame[:4, 4 * index : 4 * index + 4] = 40
        frame[8:, :8] = 255 if index // 5 % 2 else 0
    times_ms = 40.0 * np.arange(20)
    assert len(find_changes(gray, times_ms, times_ms + 40, [range(20)]).positions) == 19


def test_motion_ends_soon_after_the_dot_stops(film, texture):
    frames, _ = circling(texture(0), 25, 12.5, seconds=1)
    values = Dynamic()(film(frames + frames[-1:] * 25)).values
    assert values[:25].any(axis=(1, 2)).all()
    assert not values[31:].any()


def test_a_thing_that_only_appears_flickers_but_does_not_move(film, texture):
    frames, _ = circling(texture(0), 25, 25)
    footage = film([texture(0)[:, :480]] * 20 + frames[:1] * 20)
    assert Flicker()(footage).values[20].max() > 20
    assert not Dynamic()(footage).values.any()


@pytest.mark.parametrize(("rate", "hold"), [(25, 2), (30, 3), (24, 4), (30, 5), (6, 1)])
def test_a_jerky_pan_is_no_cut(film, texture, rate, hold):
    world = texture(0, grain=12)
    frames = [world[:, 30 * step : 30 * step + 640] for step in range(12) for _ in range(hold)]
    assert not film(frames, rate).opens_shot.any()


@pytest.mark.parametrize(("rate", "changes"), TIMINGS)
def test_a_cut_is_found_at_any_timing(film, texture, rate, changes):
    first, second = (circling(texture(seed, grain=12), rate, changes)[0] for seed in (0, 1))
    footage = film(first + second, rate)
    assert footage.frames[footage.opens_shot].tolist() == [len(first)]


def test_a_briefly_shown_picture_is_a_shot(film, texture):
    pictures = [texture(seed, grain=12)[:, :640] for seed in range(3)]
    footage = film(np.repeat(pictures, [15, 5, 15], axis=0))
    assert np.flatnonzero(footage.opens_shot).tolist() == [15, 20]


@pytest.mark.parametrize("rate", [0.04, 1])
def test_slides_are_shots_without_motion(film, texture, rate):
    footage = film([texture(seed, grain=12)[:, :640] for seed in range(4)], rate)
    assert footage.opens_shot.tolist() == [False, True, True, True]
    part = Footage(footage.source, 2, 3)
    assert 2 in part.frames[part.opens_shot]
    dot = film(circling(texture(0), 4, 4)[0], rate)
    assert not Lagged(Dynamic())(dot).values.any()
    assert not Lagged(Flicker())(dot).values.any()


@pytest.mark.parametrize(("rate", "changes"), [(25, 12.5), (30, 10), (24, 2), (5, 5), (2, 2)])
def test_parts_may_meet_anywhere(film, texture, rate, changes):
    whole = film(circling(texture(0), rate, changes, seconds=5)[0], rate)
    extractors = Dynamic(), Lagged(Dynamic()), Lagged(Flicker()), Detail()
    expected = [extractor(whole) for extractor in extractors]
    for start in range(int(2.5 * rate), int(2.5 * rate) + 3):
        part = Footage(whole.source, start, start + 2)
        for extractor, maps in zip(extractors, expected, strict=True):
            found, right = (m.between(start, start + 2).values for m in (extractor(part), maps))
            assert np.abs(found - right).max() < 0.01 * right.max(), extractor
