"""What is planted in people's gaze is found, and what is not there is not."""

import numpy as np
import pandas as pd
import pytest

import salfuse

CLIPS, FRAMES, SIZE = list("abcdefgh"), 100, np.array([640, 360])
BOX = np.array([100, 60, 96, 96])


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    path = tmp_path_factory.mktemp("areas") / "toy.csv"
    path.write_text("x,y,width,height\n100,60,96,96\n", encoding="utf-8")
    return {"features": "toy", "maps": {"toy": path}, "jobs": 1}


def study_of(people, share, error_deg=lambda row: 0, sees=lambda row: True, seed=0, **analysis):
    """`people` has a row for each session. `share` gives its gaze on the toy, for each 200 ms."""
    rng, tables = np.random.default_rng(seed), []
    tastes = dict(zip(people["observer"], rng.normal(0, 0.04, len(people)), strict=True))
    clips = pd.DataFrame({"clip": CLIPS, "category": ["x", "y"] * 4})
    for row in people.merge(clips, how="cross").itertuples():
        if sees(row):
            on_toy = rng.random(FRAMES // 5) < share(row) + tastes[row.observer]
            spots = BOX[:2] + BOX[2:] * rng.normal(0.5, 0.15, (len(on_toy), 2))
            points = np.where(on_toy[:, None], spots, SIZE * rng.random(spots.shape))
            x, y = (
                (points + 16 * error_deg(row) * rng.normal(size=points.shape)).repeat(5, axis=0).T
            )
            labels = {
                "observer": row.observer,
                "clip": row.clip,
                "viewing": getattr(row, "viewing", "1"),
            }
            tables.append(pd.DataFrame(labels | {"frame": range(FRAMES), "x": x, "y": y}))
    clips = clips.assign(width=640, height=360, frames=FRAMES, fps=25)
    observers = people.drop(columns="viewing", errors="ignore").drop_duplicates()
    return salfuse.make_study(
        clips, pd.concat(tables), observers=observers, video_width_deg=40, analysis=analysis
    )


def people(count=40, groups="ab", **columns):
    names = [f"p{number}" for number in range(count)]
    return pd.DataFrame({"observer": names, "group": np.resize(list(groups), count), **columns})


def toy(comparison, term=None):
    table = comparison.overall.query("feature == 'toy'")
    return (table if term is None else table[table["term"] == term]).iloc[0]


def assert_found(row, size):
    assert row["p_corrected"] <= 0.05
    assert row["difference"] == pytest.approx(size, abs=row["high"] - row["low"])
    assert row["difference"] == pytest.approx(size, rel=0.4)


def during(row):
    return 0.4 + 0.3 * (row.group == "a") * ((np.arange(20) >= 5) & (np.arange(20) < 10))


@pytest.mark.parametrize("measure", ["weight", "dwell"])
def test_a_brief_difference_is_found_in_its_window(options, measure):
    found = salfuse.compare(study_of(people(), during), "group", measure=measure, **options)
    best = found.clusters.query("feature == 'toy'").iloc[0]
    assert (best["p"] <= 0.01, best["robust"]) == (True, "yes")
    assert (best["start_ms"], best["end_ms"]) == pytest.approx((1000, 2000), abs=400)
    assert 0.15 < best["difference"] < 0.4
    curves = found.curves.query("feature == 'toy'").pivot(
        index="time_ms", columns="group", values="mean"
    )
    assert curves.loc[1000:1800].mean().tolist() == pytest.approx([0.7, 0.4], abs=0.09)
    differences = found.differences.query("feature == 'toy'")["difference"]
    assert (curves["a"] - curves["b"]).tolist() == pytest.approx(differences.tolist(), abs=1e-5)
    assert any("higher in a than in b from about" in line for line in found.findings)


def test_three_groups_are_compared_in_pairs(options):
    found = salfuse.compare(study_of(people(48, "abc"), during), "group", groups="b,a,c", **options)
    significant = found.clusters.query("p <= 0.05")
    assert set(significant["first"] + significant["second"]) == {"ba", "ac"}


def test_a_difference_that_is_age_s_is_given_to_age(options):
    ages = np.random.default_rng(0).uniform(2, 8, 60) + np.resize([0, 3], 60)
    study = study_of(people(60, age=ages.round(1)), lambda row: 0.1 + 0.06 * row.age)
    assert toy(salfuse.compare(study, "group", measure="dwell", **options))["p_corrected"] <= 0.05
    found = salfuse.compare(study, "group + age", measure="dwell", **options)
    assert toy(found, "group")["p_corrected"] > 0.05
    assert_found(toy(found, "age"), 0.06 * 0.96)
    means = found.curves.query("term == 'group'").groupby("group")["mean"].mean()
    assert means["a"] == pytest.approx(means["b"], abs=0.04)
    assert any(line.startswith("age: Dwell on toy rises by") for line in found.findings)


def test_slopes_that_differ_are_an_interaction(options):
    ages = np.random.default_rng(0).uniform(-4, 4, 60).round(1)
    study = study_of(people(60, age=ages), lambda row: 0.5 + 0.06 * row.age * (row.group == "a"))
    row = toy(salfuse.compare(study, "group * age", measure="dwell", **options), "group:age")
    assert (row["first"], row["second"]) == ("slope of age in a", "slope of age in b")
    assert_found(row, 0.06 * 0.96)


def test_conditions_are_tested_within_people_and_across_groups(options):
    sessions = people(30).merge(pd.DataFrame({"viewing": ["mute", "sound"]}), how="cross")
    study = study_of(
        sessions, lambda row: 0.4 + 0.2 * (row.viewing == "sound" and row.group == "a")
    )
    found = salfuse.compare(study, "group * viewing", measure="dwell", **options)
    assert_found(toy(found, "viewing"), -0.1)
    assert_found(toy(found, "group"), 0.1)
    assert_found(toy(found, "group:viewing"), -0.2)


def test_categories_are_tested_over_scenes_and_their_interaction_over_people(options):
    study = study_of(people(), lambda row: 0.3 + 0.3 * (row.category == "x" and row.group == "a"))
    found = salfuse.compare(study, "group * category", measure="dwell", **options)
    assert found.terms.groupby("term")["unit"].first().to_dict() == {
        "group": "observer",
        "category": "scene",
        "group:category": "observer",
    }
    assert toy(found, "category")["difference"] == pytest.approx(0.15, abs=0.04)
    assert "scenes can be relabelled in only 70 ways" in " ".join(found.notes)
    assert_found(toy(found, "group:category"), 0.29)


@pytest.mark.parametrize("effect", [0, 0.2])
def test_the_clips_that_a_group_saw_neither_make_nor_shrink_a_difference(options, effect):
    def sees(row):
        return row.clip in ("abcde" if row.group == "a" else "defgh")

    def share(row):
        return 0.7 - 0.08 * CLIPS.index(row.clip) + effect * (row.group == "a")

    row = toy(
        salfuse.compare(study_of(people(60), share, sees=sees), "group", measure="dwell", **options)
    )
    assert row["difference"] == pytest.approx(effect, abs=0.06)
    assert (row["p_corrected"] <= 0.05) == bool(effect)


def test_poor_tracking_is_not_taken_for_a_way_of_looking(options):
    study = study_of(people(60), lambda row: 0.7, error_deg=lambda row: 1.5 * (row.group == "a"))
    found = salfuse.compare(study, "group", measure="dwell", **options)
    assert toy(found)["recorded_p"] <= 0.01
    assert abs(toy(found)["difference"]) < abs(toy(found)["recorded_difference"]) / 3
    assert toy(found)["p_corrected"] > 0.05
    assert "cannot separate that from tracking quality" in " ".join(found.findings)
    assert found.findings[-2].endswith("but not with tracking made equal.")
    added = found.quality.query("measure == 'added_error_deg'")["value"]
    assert added.tolist() == pytest.approx([0, 1.5], abs=0.3)


def test_a_finding_that_rests_on_one_clip_or_a_few_people_says_so(options):
    study = study_of(people(60), lambda row: 0.2 + 0.7 * (row.group == "a" and row.clip == "c"))
    found = salfuse.compare(study, "group", measure="dwell", **options)
    assert toy(found)[["robust", "rests_on_clip", "clearest_clip"]].tolist() == ["no", "c", "c"]
    assert any("no longer significant without the clip c" in line for line in found.findings)
    few = salfuse.compare(
        study_of(people(16), lambda row: 0.3 + 0.08 * (row.group == "a")),
        "group",
        measure="dwell",
        **options,
    )
    assert toy(few)["rests_on"].startswith("p")


def test_strata_take_out_what_they_explain(options):
    sites = np.where(np.arange(60) % 10 < 2, np.resize(["B", "A"], 60), np.resize(["A", "B"], 60))
    study = study_of(people(60, site=sites), lambda row: 0.3 + 0.3 * (row.site == "A"))
    assert toy(salfuse.compare(study, "group", **options))["p_corrected"] <= 0.05
    for asked in ({"by": "group", "strata": "site"}, {"by": "group + site"}):
        assert abs(toy(salfuse.compare(study, **asked, **options), "group")["difference"]) < 0.06


def test_with_no_difference_there_are_few_findings(options):
    study = study_of(people(32), lambda row: 0.5)
    rng, found = np.random.default_rng(0), []
    for _ in range(40):
        small = rng.permutation(32)[study.viewings["observer"].factorize()[0]] < 8
        study.viewings["group"] = np.where(small, "small", "large")
        found.append(
            salfuse.compare(
                study, "group", measure="dwell", permutations=99, resamples=3, **options
            )
        )
    # Chance gives 2 of 40, and more than 6 in 0.3% of such series.
    assert sum((each.clusters["p"] <= 0.05).any() for each in found) <= 6
    assert sum((each.overall["p_corrected"] <= 0.05).any() for each in found) <= 6
    bands = pd.concat(each.differences for each in found).dropna()
    assert 0.92 < ((bands["low"] <= 0) & (bands["high"] >= 0)).mean() < 0.985


def test_measures_are_each_observer_s_own(options, tmp_path):
    shares = np.linspace(0.2, 0.8, 30)
    study = study_of(people(30, value=shares), lambda row: row.value)
    found = salfuse.measure(study, tmp_path, **options)
    table = pd.read_csv(tmp_path / "observations.csv")
    assert list(table) == [
        *["observer", "clip", "viewing", "period", "measure", "feature", "value", "points"],
        *["method", "group", "observer_value", "category"],
    ]
    whole = table.query("period == 'all' and feature != 'uniform'")
    own = whole.pivot_table("value", "observer_value", "measure")
    assert np.polyfit(shares, own["weight"], 1)[0] == pytest.approx(1.1, abs=0.2)
    assert np.corrcoef(shares, own["synchrony"])[0, 1] > 0.85
    reliability = found.reliability.set_index(["measure", "feature"])["reliability"]
    assert reliability["dwell", "toy"] > 0.85

    gaze = study.gaze["a"].take(study.gaze["a"].viewing == 3)
    points = np.column_stack([gaze.x, gaze.y]) * SIZE
    inside = ((points >= BOX[:2]) & (points < BOX[:2] + BOX[2:])).all(axis=1)
    mine = found.observations.query("observer == 'p3' and clip == 'a'").set_index(
        ["measure", "period"]
    )
    mine = mine["value"].sort_index()
    assert mine["dwell", "all"].item() == pytest.approx(inside.mean())
    assert mine["dwell", "early"].item() == pytest.approx(inside[gaze.frame < 15].mean())
    assert mine["first_look_ms", "all"].item() == 40 * gaze.frame[inside][0]
    curve = found.observer_curves.query("observer == 'p3' and clip == 'a' and measure == 'dwell'")
    assert curve["value"].tolist() == pytest.approx(inside[::5].astype(float).tolist())


def test_a_measure_that_is_only_noise_is_called_unreliable(options):
    study = study_of(people(60), lambda row: 0.5)
    random = np.random.default_rng(0)
    study.viewings["observer"] = study.viewings.groupby("clip")["observer"].transform(
        lambda names: random.permutation(names.tolist())
    )
    found = salfuse.measure(study, **options)
    assert (found.reliability["reliability"] < 0.5).all()
    assert found.findings[0].startswith("Mostly noise")


def test_synchrony_can_be_with_a_reference_group(options):
    study = study_of(people(), lambda row: 0.9 if row.group == "a" else 0.1)

    def mean(reference):
        found = salfuse.measure(study, measures="synchrony", reference=reference, **options)
        return found.observations.query("period == 'all' and group == 'a'")["value"].mean()

    assert mean("group=a") == pytest.approx(8 * mean("group = b"), rel=0.3)


def test_the_smallest_difference_is_found_about_as_often_as_power_says(options):
    table = salfuse.power(
        study_of(people(), lambda row: 0.4), measure="dwell", difference=0.02, **options
    ).table
    smallest = table["smallest"][0]
    assert table["needed"][0] == np.ceil(40 * (smallest / 0.02) ** 2)
    assert table["smallest"][1] > 1.5 * smallest

    def is_found(seed):
        study = study_of(
            people(), lambda row: 0.4 + smallest / 0.96 * (row.group == "a"), seed=seed
        )
        return (
            toy(salfuse.compare(study, "group", measure="dwell", permutations=99, **options))["p"]
            <= 0.05
        )

    assert 6 <= sum(map(is_found, range(1, 13))) <= 12
