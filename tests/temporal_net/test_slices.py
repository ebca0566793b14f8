import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

from salfuse._utils.errors import InputError
from salfuse.temporal_net.settings import TrainingSettings
from salfuse.temporal_net.stimuli import gaze_densities, membership, with_edges

onsets = st.lists(st.integers(0, 5000), min_size=1, max_size=40).map(np.array)


@given(onsets, st.sampled_from([1, 2, 4, 5, 8, 10]))
def test_equal_durations_follow_the_authors_index(onset_ms, count):
    members = membership(onset_ms, with_edges(TrainingSettings(slices=count), [], 5000))
    assert members[0].all()
    assert (members[1:].sum(axis=0) == 1).all()
    assert (members[1:].argmax(axis=0) == np.minimum(onset_ms * count // 5000, count - 1)).all()


@given(onsets, st.integers(1, 9))
def test_cumulative_slices_are_running_sums(onset_ms, count):
    plain, cumulative = (
        membership(onset_ms, with_edges(TrainingSettings(slices=count, slicing=kind), [], 5000))[1:]
        for kind in ("duration", "cumulative")
    )
    assert (plain.cumsum(axis=0) == cumulative).all()


def test_equal_distribution_fills_slices_equally(stimulus):
    onset_ms = 3000 * np.random.default_rng(0).random(400) ** 3
    skewed = stimulus(np.zeros(400), np.zeros(400), onset_ms)
    settings = with_edges(TrainingSettings(slices=4, slicing="distribution"), [skewed], 3000)
    assert membership(onset_ms, settings)[1:].sum(axis=1).tolist() == [100] * 4


def test_equal_distribution_refuses_ties(stimulus):
    with pytest.raises(InputError, match="fewer slices"):
        with_edges(
            TrainingSettings(slicing="distribution"), [stimulus([0] * 9, [0] * 9, [7] * 9)], 3000
        )


def test_density_is_the_blurred_fixation_map_and_empty_slices_are_zero(stimulus):
    columns, rows = np.array([10, 10, 150]), np.array([5, 5, 70])
    viewed = stimulus((columns + 0.5) / 200, (rows + 0.5) / 100, [0, 10, 2500])
    maps = gaze_densities(viewed, with_edges(TrainingSettings(slices=3), [], 3000), (100, 200))
    counts = np.zeros((100, 200))
    np.add.at(counts, (rows, columns), 1)
    expected = gaussian_filter(counts, 8, mode="constant", truncate=10)
    np.testing.assert_allclose(maps[0], expected / expected.sum(), atol=1e-12)
    assert np.unravel_index(maps[1].argmax(), (100, 200)) == (5, 10)
    assert not maps[2].any()
    assert np.unravel_index(maps[3].argmax(), (100, 200)) == (70, 150)
