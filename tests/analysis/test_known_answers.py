"""The tables of `compare`, `measure` and `power`, worked out again from the manual's definitions.

Gaze lies in the middle of one of three wide strips, and moves up and down in step. Making tracking
equal then changes nobody's dwell, and every number has an exact answer.
"""

from functools import cached_property
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import ndimage, stats
from statsmodels.stats.power import TTestIndPower, TTestPower

import salfuse

AREAS = pd.DataFrame(
    {"name": ["left", "middle"], "x": [0, 400], "y": 0, "width": 400, "height": 800}
)
DWELL = {"measure": "dwell", "features": "center", "jobs": 1}
UNSEEN = -1
MANY = {"permutations": 20_000, "resamples": 2}
PERMUTATION_ERROR = 0.012  # over three standard errors of a p from so many


def looks(left, shape, seed=0):
    """Draw strips (observers, clips, frames of 100 ms); `left` is the chance of the first."""
    rng = np.random.default_rng(seed)
    return np.where(rng.random(shape) < left, 0, rng.integers(1, 3, shape))


def study_of(strips, areas=AREAS, category="x", viewings=1, **columns):
    """With several `viewings`, the rows of `strips` are each observer's in turn."""
    rows, clips, frames = strips.shape
    row, clip, frame = np.indices(strips.shape).reshape(3, -1)
    heights = np.random.default_rng(0).uniform(200, 600, (clips, frames))
    observers, names = (
        np.char.mod("p%02d", range(rows // viewings)),
        np.char.mod("c%d", range(clips)),
    )
    gaze = {"observer": observers[row // viewings], "viewing": row % viewings, "clip": names[clip]}
    gaze |= {"frame": frame, "x": 200 + 400 * strips.ravel(), "y": heights[clip, frame]}
    sizes = {"width": 1200, "height": 800, "frames": frames, "fps": 10}
    return salfuse.make_study(
        pd.DataFrame({"clip": names, "category": category} | sizes),
        pd.DataFrame(gaze)[strips.ravel() != UNSEEN],
        observers=pd.DataFrame({"observer": observers} | columns),
        areas=areas,
        video_width_deg=120,
        analysis={"grid_cells": 16, "min_observers": 3},
    )


def dwell(strips):
    """(observers, clips, bins of 200 ms, areas)."""
    return (strips.reshape(*strips.shape[:2], -1, 2, 1) == [0, 1]).mean(axis=3)


def with_neighbours(values):
    return ndimage.convolve1d(values, np.ones(3), axis=-2, mode="constant")


def z_of(labellings, values):
    spread = np.tensordot(labellings**2, values**2, 1)
    return np.tensordot(labellings, values, 1) / np.sqrt(spread + 1e-20)


def heaviest(z):
    """The largest cluster mass in each (bins, areas) of `z`."""
    running = largest = np.zeros((2, len(z), z.shape[2]))
    for now in z.swapaxes(0, 1):
        excess = np.array([now, -now]) - 2
        running = np.where(excess > 0, running + excess, 0)
        largest = np.maximum(largest, running)
    return largest.max(axis=(0, 2))


class TwoGroups:
    """`values` is (units, bins, areas). Of its `labellings`, the first is the real one."""

    def __init__(self, values, first):
        self.values, self.first, self.residuals = values, first, values - values.mean(axis=0)

    @cached_property
    def labellings(self):
        units = len(self.values)
        chosen = np.array(list(combinations(range(units), self.first)))
        return np.eye(units)[chosen].sum(axis=1) - self.first / units

    def t_test(self, values):
        """Return the difference, Welch's standard error, and the degrees of freedom."""
        first, second = np.split(values, [self.first])
        sizes = np.array([len(first), len(second)], float)
        freedom = min((1 / sizes).sum() ** 2 / (sizes**-3).sum() - 1, len(values) - 2)
        error = np.hypot(stats.sem(first), stats.sem(second))
        return first.mean(axis=0) - second.mean(axis=0), error, freedom


class Paired:
    """`values` are each observer's differences."""

    def __init__(self, values):
        self.values = self.residuals = values
        self.labellings = np.array(list(product([1, -1], repeat=len(values))))

    def t_test(self, values):
        return values.mean(axis=0), stats.sem(values), len(values) - 1


def interval(difference, error, freedom):
    half = stats.t.ppf(0.975, freedom) * error
    return np.stack([difference, difference - half, difference + half], axis=-1)


def bump(size, start=3, stop=6):
    return size * ((np.arange(20) >= 2 * start) & (np.arange(20) < 2 * stop))


def two_groups(first, second, effect, **options):
    is_first = np.arange(first + second) < first
    strips = looks(0.4 + is_first[:, None, None] * effect, (first + second, 4, 20))
    study = study_of(strips, group=np.where(is_first, "a", "b"))
    found = salfuse.compare(study, "group", **DWELL, **MANY | options)
    return found, TwoGroups(dwell(strips).mean(axis=1), first)


def conditions():
    strips = looks(0.4 + np.resize([1, 0], 20)[:, None, None] * bump(0.2), (20, 4, 20))
    found = salfuse.compare(study_of(strips, viewings=2), "viewing", **DWELL, **MANY)
    values = dwell(strips).mean(axis=1)
    return found, Paired(values[::2] - values[1::2])


def categories():
    strips = looks(0.4 + (np.arange(10) < 5)[:, None] * bump(0.15), (6, 10, 20))
    study = study_of(strips, category=list("xxxxxyyyyy"))
    found = salfuse.compare(study, "category", **DWELL, **MANY)
    return found, TwoGroups(dwell(strips).mean(axis=0), 5)


DESIGNS = {
    "equal groups": lambda: two_groups(6, 6, bump(0.25)),
    "unequal groups": lambda: two_groups(4, 9, bump(-0.25)),
    "three against three": lambda: two_groups(3, 3, 0.55),
    "conditions": conditions,
    "categories": categories,
}


@pytest.fixture(scope="module", params=DESIGNS)
def solved(request):
    return DESIGNS[request.param]()


def test_differences_over_time_have_students_interval_and_the_z_of_three_bins(solved):
    found, design = solved
    table = found.differences.sort_values(["time_ms", "feature"])
    assert table["time_ms"].unique().tolist() == list(range(0, 2000, 200))
    expected = interval(*design.t_test(design.values)).reshape(-1, 3)
    assert table[["difference", "low", "high"]].to_numpy() == pytest.approx(expected, abs=1e-4)
    z = z_of(design.labellings[0], with_neighbours(design.residuals))
    assert table["z"].to_numpy() == pytest.approx(z.ravel(), abs=2e-3)


def test_the_whole_period_s_p_is_that_of_all_relabellings_and_corrected_by_the_largest_z(solved):
    found, design = solved
    difference, error, freedom = design.t_test(design.values.mean(axis=1))
    sizes = found.overall[["difference", "low", "high"]].to_numpy()
    assert sizes == pytest.approx(interval(difference, error, freedom), abs=1e-4)
    assert found.overall["recorded_difference"].to_numpy() == pytest.approx(difference, abs=1e-4)
    z = np.abs(z_of(design.labellings, design.residuals.mean(axis=1)))
    of_estimate = 2 * stats.t.sf(np.abs(difference) / error, freedom)
    largest = z.max(axis=1, keepdims=True)
    for column, null in {"p": z, "p_corrected": largest, "recorded_p": largest}.items():
        expected = np.maximum((null > z[0] - 1e-6).mean(axis=0), of_estimate)
        assert found.overall[column].to_numpy() == pytest.approx(expected, abs=PERMUTATION_ERROR)


def test_a_cluster_s_p_is_the_larger_of_all_relabellings_and_its_estimate_s(solved):
    found, design = solved
    z = z_of(design.labellings, with_neighbours(design.residuals))
    null, expected = heaviest(z), []
    for sign, area in product([1, -1], [0, 1]):
        excess = sign * z[0, :, area] - 2
        for (bins,) in ndimage.find_objects(ndimage.label(excess > 0)[0]):
            mass = excess[bins].sum()
            difference, error, freedom = design.t_test(design.values[:, bins, area].mean(axis=1))
            of_estimate = min(2 * stats.t.sf(sign * difference / error, freedom), 1)
            p = max(np.mean(null > mass - 1e-6), of_estimate)
            sizes = interval(difference, error, freedom)
            expected.append((mass, area, 200 * bins.start, 200 * bins.stop, p, *sizes))
    table = found.clusters.assign(area=found.clusters["feature"] == "middle")
    table = table[["mass", "area", "start_ms", "end_ms", "p", "difference", "low", "high"]]
    expected = np.array(sorted(expected, reverse=True))
    assert table.to_numpy(float) == pytest.approx(expected, abs=PERMUTATION_ERROR)


def test_a_cluster_that_is_only_its_neighbours_doing_is_no_finding():
    effect = np.repeat([0, 0, -0.4, 0.6, -0.25, 0.6, -0.4, 0, 0, 0], 2)
    found, _ = two_groups(12, 12, effect, permutations=199)
    cluster = found.clusters.query("feature == 'left' and start_ms == 800").iloc[0]
    assert (cluster["end_ms"], cluster["mass"] > 2, cluster["difference"] < 0) == (1000, True, True)
    assert cluster["p"] == 1


def test_each_group_s_curve_is_its_mean():
    found, design = two_groups(4, 9, bump(0.3), permutations=19)
    for group, side, values in zip(
        "ab", ["first", "second"], np.split(design.values, [4]), strict=True
    ):
        curve = found.curves[found.curves["group"] == group].sort_values(["time_ms", "feature"])
        expected = interval(values.mean(axis=0), stats.sem(values), len(values) - 1).reshape(-1, 3)
        assert curve[["mean", "low", "high"]].to_numpy() == pytest.approx(
            expected.clip(0, 1), abs=1e-4
        )
        assert (curve["n"] == 4).all()
        whole = found.overall[f"recorded_{side}"].to_numpy()
        assert whole == pytest.approx(values.mean(axis=(0, 1)), abs=1e-4)


def test_an_observer_with_less_than_the_usual_gaze_counts_in_proportion():
    is_first, strips = np.arange(12) < 6, looks(0.5, (12, 4, 20))
    strips[0, 1:] = strips[7, 2:] = UNSEEN
    study = study_of(strips, AREAS[:1], group=np.where(is_first, "a", "b"))
    row = salfuse.compare(study, "group", permutations=19, **DWELL).overall.iloc[0]
    inside = np.ma.masked_array(strips == 0, strips == UNSEEN)
    scores, points = (inside - inside.mean(axis=0)).mean(axis=(1, 2)), inside.count(axis=(1, 2))
    weights = np.minimum(points / points.mean(), 1)
    fit = sm.WLS(scores.data, sm.add_constant(1.0 * is_first), weights).fit(cov_type="HC2")
    assert row["difference"] == pytest.approx(fit.params[1], rel=0.01)
    assert (
        stats.t.ppf(0.975, 10)
        < (row["high"] - row["difference"]) / fit.bse[1]
        < stats.t.ppf(0.975, 9)
    )


def test_every_pair_of_three_groups_joins_the_family():
    groups = np.repeat(list("abc"), 10)
    strips = looks(0.4 + (groups == "a")[:, None, None] * bump(0.12), (30, 4, 20))
    found = salfuse.compare(study_of(strips, AREAS[:1], group=groups), "group", **DWELL, **MANY)
    values, rng = dwell(strips).mean(axis=1)[..., :1], np.random.default_rng(0)
    orders = np.vstack([range(30), rng.permuted(np.tile(range(30), (20_000, 1)), axis=1)])
    z, masses = [], []
    for first, second in combinations("abc", 2):
        labels = 1.0 * (groups == first) - (groups == second)
        residuals = (values - values[labels != 0].mean(axis=0)) * np.abs(labels)[:, None, None]
        residuals[labels == 0] = values[labels == 0] - values[labels == 0].mean(axis=0)
        z.append(np.abs(z_of(labels[orders], residuals.mean(axis=(1, 2)))))
        masses.append(heaviest(z_of(labels[orders], with_neighbours(residuals))))
    expected = [np.mean(np.max(z, axis=0) >= pair[0]) for pair in z]
    assert found.overall["p_corrected"].tolist() == pytest.approx(expected, abs=0.02)
    null = np.max(masses, axis=0)
    assert found.clusters["p"][0] == pytest.approx(np.mean(null >= null[0]), abs=0.02)


def test_dispersion_is_within_each_group():
    strips = np.repeat([0, 1], 6)[:, None, None] * np.ones((2, 10), int)
    study = study_of(strips, group=np.repeat(["a", "b"], 6))
    quality = salfuse.compare(study, "group", permutations=19, **DWELL).quality
    assert quality.query("measure == 'dispersion_deg'")["value"].tolist() == pytest.approx(
        [0, 0], abs=0.01
    )


def test_a_covariate_gives_the_regression_of_statsmodels():
    is_first, ages = np.arange(20) % 2, np.random.default_rng(1).integers(20, 60, 20)
    ages += 10 * is_first
    strips = looks(ages[:, None, None] / 100, (20, 2, 20))
    study = study_of(strips, group=np.where(is_first, "a", "b"), age=ages)
    found = salfuse.compare(study, "group + age", groups="a,b", permutations=19, **DWELL)
    table = found.overall.query("feature == 'left'")
    design = sm.add_constant(np.column_stack([is_first, ages]))
    fit = sm.OLS((strips == 0).mean(axis=(1, 2)), design).fit(cov_type="HC2")
    assert table["difference"].to_numpy() == pytest.approx(fit.params[1:], rel=1e-3)
    in_errors = (table["high"] - table["difference"]) / fit.bse[1:]
    assert in_errors.between(stats.t.ppf(0.975, 17) - 1e-3, stats.t.ppf(0.975, 5)).all()


@pytest.mark.parametrize(("seed", "size", "most_named"), [(2, 0.9, 2), (2, 0.75, 1), (3, 1.9, 0)])
def test_a_finding_rests_on_what_it_is_not_significant_without(seed, size, most_named):
    is_first = np.arange(14) < 7
    effect = np.array([0.3, 0.1, 0.1])[:, None] * bump(size, 2, 7)
    strips = looks(0.25 + is_first[:, None, None] * effect, (14, 3, 20), seed)
    study = study_of(strips, AREAS[:1], group=np.where(is_first, "a", "b"))
    found = salfuse.compare(study, "group", **DWELL, **MANY)
    values = dwell(strips)[..., :1]
    design = TwoGroups(values.mean(axis=1), 7)
    cluster = found.clusters.iloc[0]
    bins = slice(int(cluster["start_ms"] / 200), int(cluster["end_ms"] / 200))
    null_z = np.abs(z_of(design.labellings, design.residuals.mean(axis=1)))
    null_masses = heaviest(z_of(design.labellings, with_neighbours(design.residuals)))

    def p_without(whole, observers=(), clips=()):
        left = np.delete(np.delete(values, observers, 0), clips, 1).mean(axis=1)
        labels = np.delete(is_first, observers)
        labels, left = labels - labels.mean(), left - left.mean(axis=0)
        if whole:
            return np.mean(null_z >= z_of(labels, left.mean(axis=1)))
        mass = np.maximum(z_of(labels, with_neighbours(left))[bins] - 2, 0).sum()
        return np.mean(null_masses >= mass)

    assert (
        max(each["rests_on"].str.count("p").max() for each in (found.overall, found.clusters))
        == most_named
    )
    for whole, row in [(True, found.overall.iloc[0]), (False, cluster)]:
        if row["p"] > 0.05:
            assert row["robust"] == ""
            continue
        named = [int(name[1:]) for name in row["rests_on"].split(" and ") if name]
        fewer = combinations(range(14), len(named) - 1 if named else 2)
        assert max(p_without(whole, list(gone)) for gone in fewer) < 0.06
        if named:
            as_many = combinations(range(14), len(named))
            weakest = max(p_without(whole, list(gone)) for gone in as_many)
            assert p_without(whole, named) == weakest > 0.04
        by_clip = [p_without(whole, [], [clip]) for clip in range(3)]
        assert row["rests_on_clip"] == (f"c{np.argmax(by_clip)}" if max(by_clip) > 0.05 else "")
        assert row["robust"] == ("no" if named or row["rests_on_clip"] else "yes")


@pytest.mark.parametrize(
    ("shape", "in_first_half"),
    [
        ((12, 6, 10), lambda clip, frame: clip % 2 == 0),
        ((12, 5, 10), lambda clip, frame: (clip + frame // 5) % 2 == 0),
        ((5, 1, 100), lambda clip, frame: frame // 25 % 2 == 0),
    ],
    ids=["scenes", "halves of short clips", "stretches of 2.5 s"],
)
def test_reliability_is_the_halves_correlation_stepped_up_by_spearman_brown(shape, in_first_half):
    strips = looks(np.linspace(0.25, 0.6, shape[0])[:, None, None], shape)
    found = salfuse.measure(
        study_of(strips, AREAS[:1]), measures="dwell", features="center", jobs=1
    )
    first = in_first_half(*np.indices(shape[1:]))
    halves = stats.pearsonr(*((strips[:, half] == 0).mean(axis=1) for half in (first, ~first)))
    r = np.array([halves.statistic, *halves.confidence_interval()])
    assert 0.3 < r[0] < 0.95, "stepping up must make a difference"
    row = found.reliability[["reliability", "low", "high", "observers"]].iloc[0]
    assert row.tolist() == pytest.approx([*2 * r / (1 + np.abs(r)), shape[0]], abs=1e-3)


def test_a_last_bin_of_one_point_is_kept():
    strips = looks(0.5, (5, 1, 11))
    found = salfuse.measure(
        study_of(strips, AREAS[:1]), measures="dwell", features="center", jobs=1
    )
    last = found.observer_curves.query("time_ms == 1000")
    assert last[["value", "points"]].to_numpy().tolist() == [
        [own == 0, 1] for own in strips[:, 0, -1]
    ]


def test_seeing_other_clips_than_others_is_no_trait():
    strips = looks(np.repeat([0.2, 0.8], 4)[:, None], (40, 8, 10))
    strips[:20, :4] = strips[20:, 4:] = UNSEEN
    study = study_of(strips, AREAS[:1])
    found = salfuse.measure(study, measures="dwell", features="center", jobs=1)
    assert found.reliability["low"].item() < 0 < found.reliability["high"].item()


@pytest.mark.parametrize("sigma_deg", [1.0, 2.5])
def test_synchrony_is_a_gaussian_of_the_distance_to_each_other_observer(watched, sigma_deg):
    gaze = watched(["c"], 10, (400, 300))
    clips = pd.DataFrame({"clip": ["c"], "width": 400, "height": 300, "frames": 10, "fps": 10})
    study = salfuse.make_study(clips, gaze, video_width_deg=20, analysis={"sigma_deg": sigma_deg})
    found = salfuse.measure(study, measures="synchrony", features="center", jobs=1)
    degrees = gaze[["x", "y"]].to_numpy().reshape(6, 10, 2) / 20
    distances = np.linalg.norm(degrees[:, None] - degrees, axis=-1)
    shared = np.exp(-0.5 * (distances / (np.sqrt(2) * sigma_deg)) ** 2)
    expected = (shared.sum(axis=1) - 1) / 5
    whole = found.observations.query("period == 'all'")
    assert whole["value"].to_numpy() == pytest.approx(expected.mean(axis=1), rel=1e-3)
    curves = found.observer_curves
    assert curves["value"].to_numpy() == pytest.approx(
        expected.reshape(-1, 2).mean(axis=1), rel=1e-3
    )
    assert curves["time_ms"].tolist() == list(range(0, 1000, 200)) * 6
    assert (whole["points"].tolist(), curves["points"].tolist()) == ([10] * 6, [2] * 30)


ALLOWANCE = 1.12
"""`power` takes people to vary this much more than in the pilot."""


@pytest.mark.parametrize("power", [0.5, 0.9])
def test_power_for_two_groups_is_that_of_the_t_test_and_of_planted_clusters(power):
    is_first = np.arange(40) < 20
    strips = looks(0.3 + 0.3 * is_first[:, None, None], (40, 2, 30))
    study = study_of(strips, AREAS[:1], group=np.where(is_first, "a", "b"))
    table = salfuse.power(
        study, "group", power=power, duration_ms=600, difference=0.02, **DWELL
    ).table
    lasting, brief = table["smallest"]
    assert table["duration_ms"].tolist() == pytest.approx([np.nan, 600], nan_ok=True)
    assert table["needed"].tolist() == np.ceil(40 * (table["smallest"] / 0.02) ** 2).tolist()
    groups = dwell(strips).mean(axis=1)[..., :1].reshape(2, 20, -1, 1)
    noise = np.concatenate(groups - groups.mean(axis=1, keepdims=True)) * np.sqrt(40 / 38)
    noise *= ALLOWANCE
    cohens_d = TTestIndPower().solve_power(nobs1=20, alpha=0.05, power=power)
    assert lasting == pytest.approx(cohens_d * noise.mean(axis=1).std(), rel=0.1)

    rng, labels = np.random.default_rng(0), is_first - 0.5
    labellings = rng.permuted(np.tile(labels, (2000, 1)), axis=1)
    recorded = np.concatenate(groups - groups.mean(axis=(0, 1)))
    critical = np.quantile(heaviest(z_of(labellings, with_neighbours(recorded))), 0.95)
    masses = []
    for labels in labellings[:400]:
        during = np.isin(np.arange(15), rng.integers(13) + np.arange(3))
        z = z_of(labels, with_neighbours(noise + brief * np.outer(labels, during)[..., None]))
        masses.append(np.maximum(z[during] - 2, 0).sum())
    assert np.mean(np.array(masses) > critical) == pytest.approx(power, abs=0.1)


def test_power_within_observers_is_that_of_the_paired_t_test():
    strips = looks(0.4, (60, 2, 20))
    table = salfuse.power(
        study_of(strips, AREAS[:1], viewings=2), "viewing", difference=0.9, **DWELL
    ).table
    differences = np.diff((strips == 0).mean(axis=(1, 2)).reshape(30, 2))
    cohens_d = TTestPower().solve_power(nobs=30, alpha=0.05, power=0.8)
    assert table["smallest"][0] == pytest.approx(
        ALLOWANCE * cohens_d * differences.std(ddof=1), rel=0.1
    )
    assert table["needed"][0] == 6, "five have 32 sets of signs, of which two are the study's"


def test_power_without_groups_is_that_of_two_equal_halves():
    strips = looks(0.4, (40, 2, 20))
    table = salfuse.power(study_of(strips, AREAS[:1]), **DWELL).table
    cohens_d = TTestIndPower().solve_power(nobs1=20, alpha=0.05, power=0.8)
    spread = (strips == 0).mean(axis=(1, 2)).std(ddof=1)
    assert table["smallest"][0] == pytest.approx(ALLOWANCE * cohens_d * spread, rel=0.1)


def test_power_for_a_small_group_allows_for_its_few_degrees_of_freedom():
    is_first, strips = np.arange(40) < 4, looks(0.4, (40, 2, 20))
    study = study_of(strips, AREAS[:1], group=np.where(is_first, "a", "b"))
    smallest = salfuse.power(study, "group", **DWELL).table["smallest"][0]
    values = (strips == 0).mean(axis=(1, 2))
    studies = np.random.default_rng(0).permuted(np.tile(values, (2000, 1)), axis=1).T
    design = TwoGroups(ALLOWANCE * studies + smallest * is_first[:, None], 4)
    _, low, _ = interval(*design.t_test(design.values)).T
    assert np.mean(low > 0) == pytest.approx(0.8, abs=0.1)
