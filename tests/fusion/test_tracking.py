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
    profiles = lag.lag_profiles([watched(1, frames)], PEOPLE, np.random.default_rng(0))
    own = lag.observer_lags(profiles, np.ones(PEOPLE), EVERYONE, 1000)
    assert np.median(own[POOR]) - np.median(own[~POOR]) == pytest.approx(40 * frames, abs=80)


def test_people_who_share_no_moments_get_no_lag():
    track, rng = watched(), np.random.default_rng(1)
    for seed in range(4):
        frames = (np.arange(250)[:, None] - rng.integers(FRAMES, size=PEOPLE)) % FRAMES
        x, y, size_deg = track.positions
        apart = Positions(x[frames, track.viewings], y[frames, track.viewings], size_deg)
        short = track._replace(edges_ms=track.edges_ms[:251], positions=apart)
        profiles = lag.lag_profiles([short], PEOPLE, np.random.default_rng(seed))
        assert not lag.observer_lags(profiles, np.ones(PEOPLE), EVERYONE, 1400).any()
