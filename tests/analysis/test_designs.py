"""Odd formulas and incomplete designs give the right answer, or say that there is none."""

import numpy as np
import pandas as pd
import pytest

import salfuse
from salfuse.analysis.groups.formula import read_formula

CLIPS, FIXATIONS, SIZE = list("abcdefgh"), 10, np.array([640, 360])
TOY = pd.DataFrame({"name": ["toy"], "x": 100, "y": 60, "width": 96, "height": 96})
DWELL = {"features": "center", "measure": "dwell", "jobs": 1}


def people(count=24, **columns):
    return pd.DataFrame({"observer": [f"p{n}" for n in range(count)], "n": range(count), **columns})


def study_of(observers, share, viewings=lambda row: "1", areas=TOY, seed=0, error=None, **analysis):
    """`viewings` names a person's viewings of a clip, and `share` is their gaze at the toy."""
    rng, tables = np.random.default_rng(seed), []
    tastes = rng.normal(0, 0.04, len(observers))
    clips = pd.DataFrame({"clip": CLIPS, "category": list("xxxxyyyy")})
    for row in observers.merge(clips, how="cross").itertuples():
        for viewing in viewings(row):
            on_toy = rng.random(FIXATIONS) < share(row, viewing) + tastes[row.n]
            spots = rng.normal([148, 108], 14, (FIXATIONS, 2))
            points = np.where(on_toy[:, None], spots, SIZE * rng.random(spots.shape))
            points += rng.normal(0, 16 * error(row) if error else 0, points.shape)
            tables += [(row.observer, row.clip, viewing, *each) for each in enumerate(points)]
    gaze = pd.DataFrame(tables, columns=["observer", "clip", "viewing", "frame", "point"])
    gaze[["x", "y"]] = np.stack(gaze.pop("point"))
    clips = clips.assign(width=640, height=360, frames=FIXATIONS, fps=5)
    settings = {"observers": observers, "areas": areas, "analysis": analysis}
    return salfuse.make_study(clips, gaze, video_width_deg=40, **settings)


def overall(study, by, **options):
    return salfuse.compare(study, by, **DWELL | options).overall.set_index("term")


@pytest.mark.parametrize(
    "text",
    ["age**2", "Age ^ 2", "age + I(age**2)", "I(age^2)", "(age)**2", "number(age)**2", "`age`**2"],
)
def test_a_square_comes_with_its_slope(text):
    assert read_formula(text, ["age"]).terms == [("age",), ("age**2",)]


def test_a_power_of_a_sum_is_still_its_interactions():
    assert read_formula("(a + b)**2", "ab").terms == [("a",), ("b",), ("a", "b")]
    assert read_formula("a * b**2", "ab").terms[-2:] == [("a", "b"), ("a", "b**2")]


@pytest.mark.parametrize(
    "text", ["age**3", "age**0.5", "age * age", "age:age", "factor(age)**2", "log(age)**2"]
)
def test_other_powers_are_refused(text):
    with pytest.raises(salfuse.InputError, match="square"):
        read_formula(text, ["age"])


def test_a_square_gives_the_curvature():
    observers = people(age=np.arange(24) / 3 + 2, group=list("ab") * 12)
    study = study_of(observers, lambda row, _: 0.8 - 0.03 * (row.age - 5) ** 2)
    found = salfuse.compare(study, "age**2", **DWELL)
    slope, curvature = found.overall["difference"]
    assert (slope, curvature) == pytest.approx((-0.048, -0.029), abs=0.012)
    assert curvature == pytest.approx(-0.029, rel=0.2)
    assert found.overall["p"].max() < 0.01
    young, middle, old = found.curves.query("term == 'age**2'").groupby("group")["mean"].mean()
    assert (young, middle, old) == pytest.approx((0.65, 0.79, 0.35), abs=0.08)
    with pytest.raises(salfuse.InputError, match="needs numbers"):
        salfuse.compare(study, "group**2", **DWELL)


@pytest.mark.parametrize(("times", "plus"), [(1e12, 0), (1e-12, 0), (1e20, 0), (1, 1e9)])
def test_a_covariate_s_unit_changes_only_the_slope(times, plus, tmp_path):
    ages = np.arange(24.0)
    observers = people(age=ages, scaled=[f"{age * times + plus:.15g}" for age in ages])
    study = study_of(observers, lambda row, _: 0.3 + 0.01 * row.age)
    plain, found = overall(study, "age"), salfuse.compare(study, "scaled", **DWELL)
    sizes = ["difference", "low", "high"]
    assert found.overall["p"].item() == pytest.approx(plain["p"].item())
    assert times * found.overall[sizes].to_numpy() == pytest.approx(plain[sizes], rel=1e-4)
    assert found.curves["group"].nunique() == 2
    assert "0.00000000" not in " ".join(found.findings)
    found.save(tmp_path)
    written = pd.read_csv(tmp_path / "overall.csv")["difference"].item()
    assert times * written == pytest.approx(plain["difference"].item(), rel=1e-3)


def test_a_term_that_rests_on_one_person_is_not_said_to_make_no_difference():
    observers = people(age=[*np.resize(range(18, 26), 23), 45], group=list("aabb") * 6)
    study = study_of(observers, lambda row, _: 0.2 + 0.02 * (row.age - 18))
    found = salfuse.compare(study, "group + age", **DWELL)
    (line,) = [line for line in found.findings if line.startswith("age")]
    assert "cannot be estimated" in line
    assert any("observer p23 outweighs all the others" in note for note in found.notes)
    with pytest.raises(salfuse.InputError, match="age cannot be estimated: the observer p23"):
        salfuse.compare(study, "age", **DWELL)


def keen(row):
    """The 11 who complete the study look at the toy far more than the 13 who give up."""
    return 0.7 if row.n < 11 else 0.2


SESSIONS = {
    "same clips": lambda row: "AB" if row.n < 11 else "A",
    "either first": lambda row: "AB" if row.n < 11 else "AB"[row.n > 21],
    "more clips": lambda row: (
        ("AB" if row.n < 11 else "A") if row.clip < "c" else "B" * (row.n < 11)
    ),
    "other clips": lambda row: "A" if row.clip < "e" else "B" * (row.n < 11),
}


@pytest.mark.parametrize("effect", [0, 0.2])
@pytest.mark.parametrize("sessions", SESSIONS)
def test_those_who_give_up_make_no_effect_of_a_condition(sessions, effect):
    study = study_of(people(), lambda row, v: keen(row) - effect * (v == "B"), SESSIONS[sessions])
    found = overall(study, "viewing").iloc[0]
    assert found["difference"] == pytest.approx(effect, abs=0.07)
    assert (found["p"] <= 0.05) == bool(effect)


def test_a_group_keeps_those_who_gave_up():
    observers = people(group=list("ab") * 12)
    study = study_of(
        observers,
        lambda row, _: 0.3 + 0.15 * (row.group == "a"),
        lambda row: "AB" if row.n < 2 else "A",
    )
    assert overall(study, "group + viewing").loc["group", "p"] < 0.01


def test_a_few_who_return_leave_age_between_observers():
    study = study_of(
        people(age=range(24)), lambda row, _: 0.2 + 0.02 * row.n, SESSIONS["same clips"]
    )
    study.viewings.loc[study.viewings["viewing"] == "B", "age"] += ".5"
    found = salfuse.compare(study, "age", **DWELL)
    assert found.terms["size"].item() == 24
    assert found.overall["difference"].item() == pytest.approx(0.02, rel=0.4)


@pytest.mark.parametrize("count", [4, 6])
def test_power_promises_nothing_where_no_p_can_be_small(count):
    observers = people(count, group=list("ab") * (count // 2))
    study = study_of(observers, lambda row, _: 0.1 + 0.8 * (row.group == "a"), min_observers=2)
    found = salfuse.power(study, "group", difference=0.9, **DWELL)
    assert found.table[["smallest", "needed"]].isna().all(axis=None)
    assert "no difference between a and b would be found" in found.findings[0]
    assert overall(study, "group")["p"].item() > 0.05


def test_power_never_asks_for_too_few_to_test():
    study = study_of(people(group=list("aaab") * 6), lambda *_: 0.4, min_observers=2)
    assert salfuse.power(study, difference=0.9, **DWELL).table["needed"].tolist() == [8, 8]
    assert salfuse.power(study, "group", difference=0.9, **DWELL).table["needed"][0] == 16


def test_dwell_is_compared_while_the_area_shows():
    brief = TOY.assign(name="brief", end_ms=1000).merge(pd.Series(["a", "e"], name="clip"), "cross")
    areas = pd.concat([brief, TOY.merge(pd.Series(CLIPS, name="clip"), "cross")])
    observers = people(60, group=list("ab") * 30)
    study = study_of(observers, lambda row, _: 0.3 + 0.3 * (row.group == "a"), areas=areas)
    found = salfuse.compare(study, "group", **DWELL)
    gaze = [study.gaze[name].take(study.gaze[name].frame < 5) for name in "ae"]
    inside = [(abs(640 * g.x - 148) < 48) & (abs(360 * g.y - 108) < 48) for g in gaze]
    counted = found.overall.query("feature == 'brief'")[["recorded_first", "recorded_second"]]
    assert counted.mean(axis=None) == pytest.approx(np.concatenate(inside).mean(), abs=0.002)
    for row in found.overall.to_dict("records"):
        assert row["difference"] == pytest.approx(0.29, abs=0.12)
        assert row["recorded_first"] == pytest.approx(0.62, abs=0.1)
    curve = found.curves.query("feature == 'brief' and group == 'a'")["mean"]
    assert curve.isna().tolist() == [False] * 5 + [True] * 5
    assert curve.mean() == pytest.approx(0.62, abs=0.1)
    smallest = salfuse.power(study, **DWELL).table.groupby("feature")["smallest"].first()
    assert 1.5 < smallest["brief"] / smallest["toy"] < 4


def test_an_area_s_absence_is_no_difference_between_categories():
    areas = TOY.merge(pd.Series(list("abcdef"), name="clip"), "cross")
    found = overall(study_of(people(), lambda *_: 0.6, areas=areas), "category").iloc[0]
    assert found["difference"] == pytest.approx(0, abs=0.07)


def test_two_groups_are_compared_in_synchrony_with_a_third():
    observers = people(group=list("abc") * 8)
    study = study_of(observers, lambda row, _: {"a": 0.8, "b": 0.3, "c": 0.9}[row.group])
    options = {"reference": "group=c", "features": "center", "jobs": 1}
    found = salfuse.compare(study, "group", groups="a,b", measure="synchrony", **options)
    own = salfuse.measure(study, measures="synchrony", **options).observations
    means = own.query("period == 'all'").groupby("group")["value"].mean()
    (row,) = found.overall.to_dict("records")
    assert [row["recorded_first"], row["recorded_second"]] == pytest.approx(means[:2], abs=0.005)
    assert row["p"] < 0.01
    assert set(found.observer_quality["group"]) == {"a", "b"}
    assert "those with group=c" in found.methods
