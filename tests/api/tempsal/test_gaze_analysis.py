import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import stats

from salfuse import InputError, tempsal
from salfuse.temporal_net.settings import TrainingSettings
from salfuse.temporal_net.stimuli import gaze_densities


def test_tables_and_tests_match_a_direct_computation(generated, tmp_path):
    result = tempsal.analyze(generated, tmp_path, slices=3)
    settings = TrainingSettings(slices=3, edges_ms=(0, 1000, 2000, 3000))
    stimuli = tempsal.read_image_set(generated).examples()
    maps = np.array([gaze_densities(e, settings, (60, 80))[1:].reshape(3, -1) for e in stimuli])
    between = np.array([np.corrcoef(slices) for slices in maps])
    table_1 = pd.read_csv(tmp_path / "slice_correlations.csv", index_col="slice")
    np.testing.assert_allclose(table_1[:3], between.mean(axis=0), atol=1e-5)
    assert table_1.loc["T1", "T2"] > 0.5 > 0.1 > table_1.loc["T1", "T3"]
    with_average = np.mean([np.corrcoef(m, maps[:, 0].mean(axis=0))[0, 1] for m in maps[:, 0]])
    assert result.slices["cc_with_average"][0] == pytest.approx(with_average)
    test = result.tests.set_index(["first", "second"]).loc["T2~T1", "T2~T3"]
    expected = stats.ttest_rel(between[:, 1, 0], between[:, 1, 2])
    assert (test["t"], test["p"]) == pytest.approx((expected.statistic, expected.pvalue))
    assert result.histogram.sum() == result.saliency_over_time["fixations"].sum() == 30 * 80
    assert len(list(tmp_path.glob("figures/*.png"))) == 2


@pytest.mark.parametrize("slices", [1, 4])
def test_one_image_with_empty_slices_and_fading_saliency(tmp_path, slices):
    Image.new("L", (100, 100)).save(tmp_path / "a.png")
    rows = "image,x,y,start_ms\n" + "a,20,20,10\n" * 4 + "a,80,80,990\n"
    (tmp_path / "fixations.csv").write_text(rows, encoding="utf-8")
    result = tempsal.analyze(tmp_path, slices=slices)
    assert result.saliency_over_time["mean_saliency"].dropna().tolist() == pytest.approx([1, 0.25])
    assert result.slices["cc_with_average"].isna().sum() == max(slices - 2, 0)
    assert result.tests["p"].isna().all()
    assert tempsal.plot_average_slices(result).axes[0].get_title().startswith("T1: 0")


@pytest.mark.parametrize(
    "options, message",
    [
        ({"slices": 0}, "slices cannot be 0"),
        ({"slicing": "even"}, "'duration', 'distribution' or 'cumulative'"),
        ({"edges_ms": [0, 900, 500]}, "3 rising times"),
    ],
)
def test_bad_slicing_is_explained(generated, options, message):
    with pytest.raises(InputError, match=message):
        tempsal.analyze(generated, **options)
