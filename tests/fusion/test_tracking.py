"""Planted lags are found again."""

import numpy as np
import pytest

from salfuse.quality import lag
from salfuse.quality.clip_gaze import ClipGaze, Positions

PEOPLE, FRAMES = 30, 1500
POOR = np.arange(PEOPLE) < 10
EVERYONE = np.arange(PEOPLE)


def watched(error_deg=0.0, lag_frames=0):
    """A minute in which people follow a jumping target, or now and then look anywhere."""
    rng = np.random.default_rng(0)

    def anywhere(*shape):
        return rng.uniform(0, 30, shape) + 1j * rng.uniform(0, 20, shape)

    shape = (FRAMES // 10, PEOPLE)
    points = anywhere(FRAMES // 20, 1).repeat(2, axis=0)
    points = np.where(rng.random(shape) < 0.15, anywhere(*shape), points)
    sigmas = np.hypot(0.6, error_deg * POOR)
    points = (points + sigmas * (rng.normal(size=shape) + 1j * rng.normal(size=shape))).repeat(
        10, axis=0
    )
    points[:, POOR] = np.roll(points[:, POOR], lag_frames, axis=0)
    everyone = np.arange(PEOPLE)
    x, y = np.array([points.real / 30, points.imag / 20], np.float32)
    return ClipGaze(40.0 * np.arange(FRAMES + 1), Positions(x, y, (30, 20)), everyone, everyone)


@pytest.mark.parametrize("frames", [0, 5, -8])
def test_a_planted_lag_is_found_despite_poor_tracking(frames):
    profiles = lag.lag_profiles([watched(1, frames)], PEOPLE)
    own = lag.observer_lags(profiles, np.ones(PEOPLE), EVERYONE, 1000)
    assert np.median(own[POOR]) - np.median(own[~POOR]) == pytest.approx(40 * frames, abs=80)


@pytest.mark.parametrize("lag_ms", [0, 400, 800])
def test_a_lag_is_found_where_gaze_only_settles_on_a_target(lag_ms):
    rng, times_ms, clips = np.random.default_rng(0), 40.0 * np.arange(81), []
    people = np.arange(400)
    is_late = people < 200
    for target in [0.25, 0.75] * 8:
        wandering = rng.choice([0.25, 0.75], (10, len(people))).repeat(8, axis=0)
        settles_ms = rng.normal(1300, 150, len(people)) + lag_ms * is_late
        x = np.where(times_ms[:-1, None] > settles_ms, target, wandering)
        x, y = np.float32(rng.normal([x, np.full_like(x, 0.5)], 0.03))
        clips.append(ClipGaze(times_ms, Positions(x, y, (30, 20)), people, people))
    profiles = lag.lag_profiles(clips, len(people), is_reference=~is_late)
    means = np.array([profiles[is_late].mean(axis=0), profiles[~is_late].mean(axis=0)])
    late, early = lag.peak_lags(means, 1400)
    assert late - early == pytest.approx(lag_ms, abs=100)


def test_people_who_share_no_moments_get_no_lag():
    track, rng = watched(), np.random.default_rng(1)
    for _ in range(4):
        frames = (np.arange(250)[:, None] - rng.integers(FRAMES, size=PEOPLE)) % FRAMES
        x, y, size_deg = track.positions
        apart = Positions(x[frames, track.viewings], y[frames, track.viewings], size_deg)
        short = track._replace(edges_ms=track.edges_ms[:251], positions=apart)
        profiles = lag.lag_profiles([short], PEOPLE)
        assert not lag.observer_lags(profiles, np.ones(PEOPLE), EVERYONE, 1400).any()
