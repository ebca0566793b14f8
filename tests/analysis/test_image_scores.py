import numpy as np
import pytest

from salfuse.analysis.tempsal.evaluation import ImageScorer
from salfuse.temporal_net.settings import TrainingSettings
from salfuse.temporal_net.stimuli import FixatedImage, gaze_densities

SETTINGS = TrainingSettings(slices=3, edges_ms=(0, 1000, 2000, 3000))
GRID = (20, 40)


def stimulus(*fixations):
    return FixatedImage("image", None, (100, 200), *np.array(fixations, float), sigma_px=8)


def test_each_period_is_scored_against_its_own_fixations():
    viewed = stimulus([0.11, 0.81], [0.21, 0.71], [0, 1500])
    other = stimulus([0.5, 0.5], [0.5, 0.5], [0, 1500])
    early = gaze_densities(viewed, SETTINGS, GRID)[1]
    maps = {("early", period): early for period in (1, 2, 3)}
    rows = ImageScorer([viewed, other], [other], SETTINGS).score(0, maps, GRID)
    scores = {(row["predictor"], row["period"]): row for row in rows}
    assert set(scores) == {(name, k) for name in ("early", "center_prior") for k in (1, 2)}
    hit, miss = scores["early", 1], scores["early", 2]
    assert [hit[name] for name in ("cc", "sim", "kld", "sauc")] == pytest.approx(
        [1, 1, 0, 1], abs=1e-9
    )
    assert hit["nss"] == pytest.approx((early[4, 4] - early.mean()) / early.std())
    assert miss["cc"] < 0 and miss["sauc"] == 0
    assert scores["center_prior", 1]["ig"] == 0


def test_the_centre_prior_is_fitted_to_the_other_images_slice_by_slice():
    other = stimulus([0.2625, 0.7625], [0.275, 0.525], [0, 2500])
    priors = ImageScorer([stimulus([0.9], [0.9], [0])], [other], SETTINGS).center_priors(GRID)
    assert [np.unravel_index(priors[k].argmax(), GRID) for k in (1, 3)] == [(5, 10), (10, 30)]
