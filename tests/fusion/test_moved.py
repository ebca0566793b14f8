import numpy as np
import pytest

from salfuse.quality.displacement import LAGS_MS, SHIFTS_DEG, Mover, padded

ROWS, COLUMNS, SIZE_DEG = 9, 16, (32.0, 18.0)


@pytest.mark.parametrize("seed", range(3))
def test_moved_gaze_scores_what_lies_under_it(seed):
    random, frames = np.random.default_rng(seed), np.arange(0, 120, 2)
    maps = random.normal(size=(len(frames), ROWS, COLUMNS)).astype(np.float32)
    track = np.vstack([random.random((120, 2)), [np.nan] * 2])
    track[:-1][random.random(120) < 0.2] = np.nan
    moved = Mover(np.arange(121) * 50.0, frames, SIZE_DEG)(padded(maps), track)

    def score(moment, x, y):
        return maps[moment, int(y * ROWS), int(x * COLUMNS)] if 0 <= x < 1 and 0 <= y < 1 else 0

    recorded = np.array([score(*each) for each in zip(range(60), *track[frames].T, strict=True)])
    assert moved.score == pytest.approx(recorded.sum(), abs=1e-4)
    for down, right in random.integers(len(SHIFTS_DEG), size=(5, 2)):
        places = track[frames] - SHIFTS_DEG[[right, down]] / SIZE_DEG
        gains = [score(moment, *place) for moment, place in enumerate(places)] - recorded
        assert moved.shift_gain[down, right] == pytest.approx(gains.sum(), abs=1e-4)
        by_block = gains.reshape(-1, 5).sum(axis=1)
        assert moved.shift_squares[down, right] == pytest.approx((by_block**2).sum(), abs=1e-3)

    seen, (lag,) = np.isfinite(track[:, 0]), np.flatnonzero(LAGS_MS == 400)
    later = {m: track[frames[m] + 8] for m in range(56) if seen[frames[m] + 8]}
    by_gaze = sum(score(m, *later[m]) - recorded[m] for m in later if seen[frames[m]])
    by_map = sum(score(m, *later[m]) - recorded[m + 4] for m in later)
    assert moved.lag_gain[:, lag] == pytest.approx([by_gaze, by_map], abs=1e-4)
