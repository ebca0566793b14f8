import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from salfuse.features.detail import Detail
from salfuse.features.dynamic import Dynamic
from salfuse.features.flicker import Flicker
from salfuse.features.geometry import Rect
from salfuse.features.lag import Lagged
from salfuse.features.static import Static
from salfuse.features.video.footage import Footage
from salfuse.features.video.propagation import carried, carried_sparingly
from salfuse.features.video.source import Source

GREY = np.full((360, 640), 128, np.uint8)


def peak(values):
    """Return a map's highest cell in pixels of a 640-wide frame, as (x, y)."""
    return 10 * (np.array(np.unravel_index(values.argmax(), values.shape))[::-1] + 0.5)


def panning(texture, count, rate=25, pan=150, speed=-100):
    """The background slides left at `pan` px/s; an 80 px square starts at (400, 80)."""
    world, thing = texture(0), texture(1, (80, 80))
    for index in range(count):
        left, x = round(pan * index / rate), 400 + round(speed * index / rate)
        frame = world[:, left : left + 640].copy()
        frame[80:160, x : x + 80] = thing
        yield frame


@pytest.mark.parametrize(("extractor", "contrast"), [(Dynamic(), 10), (Flicker(), 3)])
@pytest.mark.parametrize("speed", [100, 0], ids=["crossing", "followed"])
def test_under_a_pan_the_object_lights_up_and_not_the_background(
    film, texture, extractor, contrast, speed
):
    values = extractor(film(panning(texture, 20, speed=speed))).values[10:].mean(axis=0)
    on_object = np.zeros(values.shape, bool)
    on_object[6:18, 37 : 58 if speed else 51] = True
    assert values[on_object].mean() > contrast * values[~on_object].mean()


@pytest.mark.parametrize(
    ("radius", "noise", "pan"), [(8, 0, 0), (30, 4, 0), (60, 0, 0), (20, 0, 5)]
)
def test_plain_surfaces_show_no_motion(film, texture, radius, noise, pan):
    world, rng = np.full((360, 1200), 100, np.uint8), np.random.default_rng(0)
    if pan:
        world[230:] = texture(0, grain=6)[230:]  # a landscape under an empty sky
    frames = [
        cv2.circle(world[:, pan * i : pan * i + 640].copy(), (150 + 5 * i, 120), radius, 255, -1)
        for i in range(13)
    ]
    takes = frames + noise * rng.normal(size=(4 if noise else 1, *np.shape(frames)))
    values = sum(Dynamic()(film(take.clip(0, 255).astype(np.uint8))).values[12] for take in takes)
    down, across = 10 * np.indices(values.shape) + 5
    assert values[np.hypot(across - 200, down - 120) < radius + 35].sum() > 0.9 * values.sum() > 0


def test_speed_is_in_widths_a_second_at_any_frame_rate(film, texture):
    for rate in (20, 25, 60):
        values = Dynamic()(film(panning(texture, rate, rate, pan=0, speed=-128), rate)).values
        assert np.median(values[len(values) // 2, 10:14, 36:40]) == pytest.approx(0.2, rel=0.15)


def test_still_and_blank_footage_has_no_maps(film, texture):
    still, blank = film([texture(0)[:, :640]] * 8), film([GREY] * 3)
    assert not Dynamic()(still).values.any()
    assert not Static()(blank).values.any()
    assert not Detail()(blank).values.any()
    assert not Flicker()(blank).values.any()


@pytest.mark.parametrize("extractor", [Static(), Detail()])
def test_a_patch_at_the_top_left_is_salient_there(film, texture, extractor):
    frame = GREY.copy()
    frame[60:120, 100:160] = texture(0, (60, 60))
    assert peak(extractor(film([frame])).values[0]) == pytest.approx([130, 90], abs=30)


def test_an_odd_orientation_stands_out(film):
    frame = GREY.copy()
    for y in range(60, 301, 80):
        for x in range(80, 561, 80):
            half_height, half_width = (4, 24) if (x, y) == (400, 220) else (24, 4)
            frame[y - half_height : y + half_height, x - half_width : x + half_width] = 255
    assert peak(Static()(film([frame])).values[0]) == pytest.approx([400, 220], abs=25)


def test_an_excluded_region_leaves_no_mark_around_it(film, texture):
    plain = texture(0, grain=12)[:, :640]
    titled = plain.copy()
    titled[300:330, 200:440:12] = 255
    excluded = (Rect(180, 290, 280, 50),)
    without, with_titles = (Static()(film([f], excluded=excluded)).values for f in (plain, titled))
    assert np.abs(with_titles - without).max() < 0.05 * without.max()


def test_cuts_are_found_but_not_flashes_or_fast_pans(film, texture):
    first, second = texture(0, grain=12), texture(1, grain=12)
    frames = [first[:, :640]] * 10 + [
        second[:, 25 * i : 25 * i + 640] * 1 for i in [0] * 8 + [*range(12)]
    ]
    frames[4] = np.full_like(GREY, 255)
    assert np.flatnonzero(film(frames).opens_shot).tolist() == [10]
    assert np.flatnonzero(film(frames, cuts_ms=(200.0,)).opens_shot).tolist() == [5]
    assert not film(frames, cuts_ms=()).opens_shot.any()


@pytest.mark.parametrize("extractor", [Dynamic(), Lagged(Dynamic()), Lagged(Flicker())])
def test_motion_never_crosses_a_cut(film, texture, extractor):
    frames = [*panning(texture, 12, pan=0), *[texture(5, grain=12)[:, :640]] * 8]
    values = extractor(film(frames)).values
    assert values[11].any()
    assert values[12:].max() < 0.02 * values[11].max()


def test_a_stills_map_travels_with_its_object(film, texture):
    footage = film(panning(texture, 11, pan=0, speed=-250))
    looks = iter([(44, 12), (64 - 37, 12)])  # frames 0 and 7, the second of them mirrored

    def look(pictures):
        down, across = np.indices((36, 64)) + 0.5
        centres = [next(looks) for _ in pictures]
        return np.array([np.exp(-((across - x) ** 2 + (down - y) ** 2) / 2) for x, y in centres])

    values = carried(footage, look)
    for frame in range(11):
        assert peak(values[frame]) == pytest.approx([440 - 10 * frame, 120], abs=10)
        assert values[frame].max() > 0.5


@pytest.mark.parametrize("extractor", [Static(), Dynamic(), Detail(), Lagged(Flicker())])
def test_maps_do_not_depend_on_where_chunks_meet(film, texture, extractor):
    whole = film(panning(texture, 75, pan=100, speed=-60))
    expected = extractor(whole).between(40, 55).values
    found = extractor(Footage(whole.source, 40, 55)).between(40, 55).values
    assert np.abs(found - expected).max() < 0.01 * expected.max()


@given(st.sampled_from([12, 24, 29.97, 50, 60, 120]), st.integers(1, 20_000))
def test_chunks_cover_a_clip_and_maps_keep_their_rate(rate, frames):
    times_ms = np.round(np.arange(frames) * 1000 / rate)
    source = Source("clip", None, 0, times_ms, (64, 36), Rect(0, 0, 64, 36))
    assert [i for start, stop in source.chunks for i in range(start, stop)] == list(range(frames))
    assert source.analysed[0] == 0
    assert np.diff(times_ms[source.analysed]).max(initial=0) <= max(1000 / rate + 1, 43)


@pytest.mark.parametrize("shape", [(40, 1200), (360, 24), (90, 640), (16, 16), (2, 2)])
@pytest.mark.parametrize("count", [1, 2, 7])
def test_any_shape_and_length_gives_finite_maps(film, texture, shape, count):
    footage = film(np.roll(texture(0), 3 * i, axis=1)[: shape[0], : shape[1]] for i in range(count))
    for extractor in (Static(), Dynamic(), Detail(), Lagged(Flicker())):
        values = extractor(footage).values
        assert values.shape == (count, *footage.shape)
        assert np.isfinite(values).all()
        assert values.min() >= 0


def looked_at(footage):
    """Return each picture that a sparing look is taken at, and the maps."""
    seen = []

    def look(pictures):
        seen.extend(pictures)
        return pictures[..., 0].astype(np.float32)

    return seen, carried_sparingly(footage, look)


def test_a_costly_look_is_taken_once_a_second_while_the_flow_explains_the_rest(film, texture):
    world = texture(0, grain=12)
    panning = film([world[:, 2 * step : 2 * step + 480] for step in range(101)])
    seen, maps = looked_at(panning)
    assert len(seen) == 5
    every = carried(panning, lambda pictures: pictures[..., 0].astype(np.float32))
    assert np.abs(maps - every)[..., 4:-4].mean() < 0.2 * every.std()


def test_a_costly_look_catches_a_brief_cue(film, texture):
    frames = [texture(0, (360, 480), grain=12) // 2] * 51
    frames[5:10] = [cv2.circle(frames[0].copy(), (400, 60), 20, 255, -1)] * 5
    seen, maps = looked_at(film(frames, cuts_ms=()))
    assert len(seen) == 4
    assert maps[7, 8, 53] > 240 > 2 * maps[30, 8, 53]
