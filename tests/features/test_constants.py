"""The constants and signs that the manual and the papers state, from values worked out by hand."""

import numpy as np
import pytest
from scipy import stats

from salfuse.features import static
from salfuse.features.detail import _corners
from salfuse.features.dynamic import Dynamic
from salfuse.features.extractor import Maps
from salfuse.features.flicker import Flicker
from salfuse.features.geometry import Rect
from salfuse.features.lag import Lagged
from salfuse.features.people.faces import GivenFaces, _hits, draw_faces
from salfuse.features.priors import Center
from salfuse.features.video.bars import find_picture
from salfuse.features.video.flow import Flow, _dominant_affine, optical_flow
from salfuse.features.video.footage import Footage
from salfuse.features.video.propagation import carried
from salfuse.features.video.shots import Changes, CutFinder, find_changes
from salfuse.features.video.source import Source


def without_video(frames, rate=25):
    times_ms = np.arange(frames) * 1000 / rate
    return Footage(Source("clip", None, 0, times_ms, (640, 360), Rect(0, 0, 640, 360)), 0, frames)


def sigmas(values):
    """Return a map's standard deviations down and across, in cells."""
    profiles = values.sum(axis=1), values.sum(axis=0)
    return [np.sqrt(np.cov(np.arange(len(each)), aweights=each, ddof=0)) for each in profiles]


@pytest.mark.parametrize("rate", [10, 25])
def test_a_lagged_map_fades_by_e_in_200_ms_and_ends_after_800(rate):
    footage, first = without_video(rate, rate), np.eye(rate, 1, dtype=np.float32)[..., None]
    values = Lagged(lambda _: Maps(footage.frames, first))(footage).values.ravel()
    expected = np.where(footage.times_ms <= 800, np.exp(-footage.times_ms / 200), 0)
    assert values == pytest.approx(expected, rel=1e-5)


def dynamic_of(speeds):
    """Return the maps of one cell that moves at these widths a second, while the camera pans."""
    footage, steps = without_video(len(speeds)), np.arange(len(speeds))
    camera = np.full((len(speeds), 36, 64, 2), 0.25, np.float32)
    total = camera.copy()
    total[:, 10, 20] += np.outer(speeds, [0.6, 0.8]) * 64 / 25
    footage.flow = Flow(total, camera, np.ones(total.shape[:3], bool))
    footage.changes = Changes(steps, np.full(len(steps), 40, np.float32), steps)
    return Dynamic()(footage)


def test_speed_fades_by_e_in_100_ms_less_the_noise_and_ends_after_170():
    maps = dynamic_of([0.5] * 3 + [0] * 6)
    expected = 0.5 * np.exp(-np.array([0, 0, 0, 40, 80, 120, 160]) / 100) - 0.002
    assert maps.values[:, 10, 20] == pytest.approx([*expected, 0, 0], rel=1e-4)
    assert maps.scalars["skewness"][0] == pytest.approx(stats.skew(maps.values[0], None), rel=1e-3)


def test_under_a_hundredth_of_the_width_a_second_is_no_motion():
    assert not dynamic_of([0.0095] * 3).values.any()
    assert dynamic_of([0.0105] * 3).values.any()


def test_the_centre_map_has_the_papers_sigmas():
    values = Center()(without_video(1)).values[0]
    assert sigmas(values) == pytest.approx([36 * 1.9 / 22.5, 64 * 2.3 / 28])


def test_a_face_spreads_by_an_eighth_of_its_size_and_counts_by_its_area():
    boxes = np.array([[220, 130, 200, 100], [295, 167.5, 50, 25]])
    large, small = GivenFaces(np.arange(2), boxes)(without_video(2)).values
    assert sigmas(large) == pytest.approx(np.hypot([1.3, 2.6], 0.018 * 64), rel=1e-3)
    assert large.sum() / small.sum() == pytest.approx(16, rel=1e-3)


def test_the_retina_passes_the_difference_of_two_blurs():
    wave = np.tile(np.cos(2 * np.pi * np.arange(65) / 8), (16, 1))
    horizontal_cells = np.exp(-2 * np.pi**2 * (0.8**2 + 0.94**2) / 8**2)
    expected = (1 - horizontal_cells) * wave
    assert static._retina(100 + wave) == pytest.approx(expected, abs=0.01)  # the kernel is cut


@pytest.mark.parametrize(("band", "cycles"), list(enumerate([4, 8, 16, 32])))
def test_gabor_filters_are_tuned_in_frequency_and_orientation(band, cycles):
    spectrum = np.zeros((1, 128, 128), np.complex64)
    spectrum[0, 64, 64 + cycles] = 128**2  # a wave of amplitude 1, along the rows
    energy = static._Bank((128, 128))._bands[band].energy(spectrum).mean(axis=(1, 2, 3))
    at_30_degrees = np.exp(-((2 * np.sin(np.pi / 12) / 0.3264) ** 2))
    assert energy[:2] == pytest.approx([1, at_30_degrees], rel=1e-3)
    assert energy[2:].max() < 1e-3


@pytest.mark.parametrize(("band", "inhibition"), list(enumerate([0.25, 0.5, 0.5, 0.25])))
def test_neighbours_in_orientation_inhibit_and_in_frequency_excite(monkeypatch, band, inhibition):
    bank, found = static._Bank((32, 32)), []
    for index, each in enumerate(bank._bands):
        energy = np.zeros((6, 1, *each.shape), np.float32)
        energy[0] = index == band
        each.energy = lambda _, energy=energy: energy
    monkeypatch.setattr(static, "_contours", lambda maps, _: found.append(maps.copy()) or maps)
    bank(np.zeros((1, 32, 32), np.uint8))
    expected = np.zeros((4, 6))
    expected[max(band - 1, 0) : band + 2, 0] = 0.5
    expected[band, [0, 1, 5]] = 1, -inhibition, -inhibition
    assert np.array([maps.mean(axis=(1, 2, 3)) for maps in found]) == pytest.approx(expected)


def test_a_contour_excites_along_itself_and_inhibits_across():
    kernel = static._butterfly(0, 20)  # of upright contours, with its middle at (20, 20)
    assert (kernel.clip(0).sum(), kernel.clip(None, 0).sum()) == pytest.approx(
        (1 / 0.8, -0.2 / 0.8), abs=0.02
    )
    assert kernel[1, 20] > 0 > kernel[20, 11]
    assert kernel[1, 24] > 0  # 12 degrees off the contour
    assert kernel[20, 9] == kernel[1, 27] == 0
    oblique = static._butterfly(np.pi / 4, 20)
    assert oblique[14, 26] > 0 > oblique[26, 26]
    assert static._Bank((128, 128))._bands[0].butterflies[0].shape == (5, 5)  # half a period


def test_long_interactions_spread_each_orientation_within_its_frame():
    maps = np.zeros((1, 2, 5, 5), np.float32)
    maps[0, 0, 4, 2] = 1
    kernel = static._butterfly(0, 2)
    first, second = static._contours(maps, [kernel])[0]
    assert first[2:] == pytest.approx(kernel[:3], abs=1e-6)
    assert not second.any()


def test_normalisation_favours_a_lone_peak_and_drops_the_lowest_fifth():
    maps = np.array([[3, 3, 3, 13], [0, 1, 6, 10]], np.float32).reshape(2, 1, 1, 4)
    expected = 0.75**2 * np.array([0, 0, 0, 1]) + 0.575**2 * np.array([0, 0, 0.5, 1])
    assert static._normalised_sum(maps).ravel() == pytest.approx(expected)


def test_the_border_fades_with_the_eighth_power():
    assert static._border((3, 5))[1] == pytest.approx([0, 255 / 256, 1, 255 / 256, 0])
    values = static._Bank((32, 32))(np.random.default_rng(0).integers(0, 255, (1, 32, 32)))[0]
    assert values.any()
    assert not values[[0, -1]].any()


def test_a_face_counts_by_the_cube_of_its_confidence():
    faces = [np.array([[0.5, 0.5, 0.2, 0.2, *[0] * 8, confidence, 1]]) for confidence in (1, 0.5)]
    sure, doubtful = draw_faces(np.arange(2), faces, (36, 64)).values
    assert sure.sum() / doubtful.sum() == pytest.approx(8)
    assert _hits(np.array([0.5, 0.8, 1])) == pytest.approx([3, 12, 60])


def test_stills_are_a_quarter_of_a_second_apart_and_blended_by_nearness(film):
    footage = film([np.full((36, 64), 128, np.uint8)] * 11, rate=20)
    values = carried(footage, lambda pictures: np.arange(3.0)[:, None, None] * np.ones((36, 64)))
    assert values[:, 9, 9] == pytest.approx(np.arange(11) / 5)


def test_flicker_is_the_change_in_grey_levels_spread_by_a_cell(film, texture):
    footage = film([texture(0)[:, :640]] * 2)
    footage.flow = Flow(*np.zeros((2, 2, 36, 64, 2), np.float32), np.ones((2, 36, 64), bool))
    footage.gray[:] = 100
    footage.gray[1, 20:22, 40:42] = 70
    values = Flicker()(footage).values[1]
    assert (values.sum(), *sigmas(values)) == pytest.approx((30, 1, 1), rel=1e-3)
    footage.gray[1, 20:22, 40:42] = [[100, 100], [100, 99]]  # a peak of 0.04
    assert not Flicker()(footage).values.any()
    footage.gray[1, 20:22, 40:42] = [[100, 100], [99, 99]]
    assert Flicker()(footage).values.any()


def test_detail_grows_with_contrast_at_corners_and_not_along_edges():
    pictures = np.zeros((2, 128, 128, 3), np.uint8)
    pictures[0, 64:, 64:], pictures[1, 64:, 64:] = 100, 200
    faint, strong = _corners(pictures)
    assert strong.max() / faint.max() == pytest.approx(2, rel=0.02)
    assert strong[32, 50:].max() == 0
    # A blur of a 64th of the side, one cell here, on top of the corner's own three cells.
    assert 1 < sigmas(strong)[0] < np.hypot(1, 1.5)


@pytest.mark.parametrize("levels", [5, 6])
def test_a_surface_has_texture_from_six_grey_levels(levels):
    gray = (levels * (np.indices((1, 32, 32)).sum(axis=0) % 2)).astype(np.uint8)
    assert optical_flow(gray, [range(1)], (16, 16)).textured.mean() == (levels == 6)


@pytest.mark.parametrize(("columns", "pan"), [(11, 0), (13, 2)])
def test_a_camera_moves_only_if_12_percent_of_the_picture_has_texture(columns, pan):
    textured = np.broadcast_to(np.arange(300) < 3 * columns, (1, 30, 300))
    camera = _dominant_affine(np.full((1, 30, 300, 2), 2, np.float32), textured)
    assert camera[textured] == pytest.approx(pan, abs=0.01)


def test_the_cameras_zoom_is_found_beside_a_moving_thing():
    zoom = np.dstack(np.meshgrid(np.linspace(-1, 1, 64), np.linspace(-0.5, 0.5, 36)))[None]
    flow = (zoom + np.random.default_rng(0).normal(0, 0.02, zoom.shape)).astype(np.float32)
    flow[0, :18, :24] += 1.5
    assert np.abs(_dominant_affine(flow, np.ones((1, 36, 64), bool)) - zoom).max() < 0.02


def cuts_in(blocks):
    finder = CutFinder(40.0 * np.arange(len(blocks)))
    for at, frame in enumerate(blocks):
        finder.add(at, np.kron(frame, np.ones((4, 4))).astype(np.uint8))
    return np.flatnonzero(finder.cuts()).tolist()


def test_a_cut_is_large_sudden_and_leads_to_another_picture():
    across = np.tile([1, -1], (2, 1))
    assert [cuts_in([100 + 0 * across, 100 + n * across]) for n in (8, 9)] == [[], [1]]
    steps = [[100 + n * across for n in (-8, -1, last)] for last in (12, 14)]  # 7, then 13 or 15
    assert list(map(cuts_in, steps)) == [[], [2]]
    # These correlate with the first picture by 0.83 and 0.77.
    mixed = [[100 + 30 * across, 100 + 30 * across + n * across.T] for n in (20, 25)]
    assert list(map(cuts_in, mixed)) == [[], [1]]


@pytest.mark.parametrize("frames", [3, 4])
def test_a_picture_of_three_frames_is_a_flash_and_one_of_four_a_shot(frames):
    pictures = np.random.default_rng(0).integers(0, 255, (3, 8, 8))
    assert cuts_in(np.repeat(pictures, [5, frames, 5], axis=0)) == ([5, 9] if frames == 4 else [])


@pytest.mark.parametrize(("level", "top"), [(14, 40), (26, 0)])
def test_bars_are_darker_than_20_grey_levels(film, level, top):
    frame = np.full((360, 640), level, np.uint8)
    frame[40:-40] = 160
    assert find_picture(film([frame] * 4).video).y == top


@pytest.mark.parametrize("count", [3, 4])
def test_four_sudden_changes_in_a_second_are_no_cuts(count):
    pictures = np.random.default_rng(0).integers(0, 255, (count + 1, 8, 8))
    assert (8 in cuts_in(np.repeat(pictures, 4, axis=0))) == (count == 3)


@pytest.mark.parametrize(
    ("sides", "change", "repeats"),
    [
        (100, 11, True),
        (100, 12, False),
        (40, 9, True),
        (40, 10, False),
        (3, 0, True),
        (2, 0, False),
    ],
)
def test_a_repeat_changes_by_under_12_levels_and_a_quarter_of_its_sides(sides, change, repeats):
    levels = np.cumsum([0, sides, change, sides]).astype(np.uint8)
    gray, times_ms = np.tile(levels[:, None, None], (1, 8, 8)), 40.0 * np.arange(4)
    assert (2 not in find_changes(gray, times_ms, times_ms + 40, [range(4)]).positions) == repeats


@pytest.mark.parametrize("step_ms", [520, 530])
def test_a_picture_that_stays_over_520_ms_is_a_still(step_ms):
    gray, times_ms = np.zeros((2, 8, 8), np.uint8), np.array([0.0, step_ms])
    changes = find_changes(gray, times_ms, times_ms + step_ms, [range(2)])
    assert (changes.rows[1] < 0) == (step_ms > 520)
