"""Comparisons side by side in a folder, their sentences, and each observer's values."""

import re
import shutil
from dataclasses import replace
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pandas as pd
import pytest

import salfuse
from salfuse.report.comparison import findings
from salfuse.report.comparison_digest import main_finding, other_claims
from salfuse.report.differences import claim
from salfuse.viewer.saved_results import read_folder

AREAS = pd.DataFrame({"name": ["toy", "cup"], "x": [10, 100], "y": 30, "width": 40, "height": 40})
HOW = {"measure": "dwell", "features": "cup", "permutations": 99, "resamples": 1, "jobs": 1}


@pytest.fixture(scope="module")
def study():
    """Everybody sees clips in two sessions. From 1 s on, patients favour the cup, more so after."""
    clips = pd.DataFrame({"clip": [*"ab"], "width": 160, "height": 100, "fps": 10, "frames": 30})
    people = pd.DataFrame({"observer": range(24), "group": ["control", "patient"] * 12})
    gaze = people.merge(clips["clip"], how="cross")
    for name, values in {"viewing": ["after", "before"], "frame": range(30)}.items():
        gaze = gaze.merge(pd.Series(values, name=name), how="cross")
    random = np.random.default_rng(0)
    favours = (gaze.pop("group") == "patient") & (gaze["frame"] >= 10)
    chance = 0.2 + favours * np.where(gaze["viewing"] == "after", 0.6, 0.2)
    gaze["x"] = np.where(random.random(len(gaze)) < chance, 120, 30) + random.normal(
        0, 2, len(gaze)
    )
    gaze["y"] = random.normal(50, 2, len(gaze))
    gaze["session"] = gaze["viewing"]
    return salfuse.make_study(clips, gaze, observers=people, video_width_deg=16, areas=AREAS)


@pytest.fixture(scope="module")
def shelf(study, tmp_path_factory):
    """A folder with two comparisons."""
    out = tmp_path_factory.mktemp("shelf")
    return out, *(salfuse.compare(study, by, out, **HOW) for by in ("session * group", "group"))


def plain_dwell(study, since_ms=0, until_ms=np.inf):
    """Count each viewing's gaze on the cup."""
    tables = [
        pd.DataFrame({"row": gaze.viewing, "ms": gaze.frame * 100, "value": gaze.x > 0.5})
        for gaze in study.gaze.values()
    ]
    table = pd.concat(tables).query("@since_ms <= ms < @until_ms")
    return table.join(study.viewings, on="row")


def test_each_observer_and_group_has_what_a_plain_count_gives(study, shelf):
    for found, term in ((shelf[2], "group"), (shelf[1], "session")):
        values = found.observer_values.query("feature == 'cup' and term == @term")
        counted = plain_dwell(study).groupby([term, "observer"])["value"].mean()
        drawn = values.set_index(["group", "observer"])["value"]
        assert np.allclose(drawn[counted.index], counted, atol=0.01)
        means = found.means.query("feature == 'cup' and term == @term").set_index("group")["mean"]
        assert np.allclose(means, counted.groupby(term).mean()[means.index], atol=0.01)
    (axes,) = salfuse.plot_observers(shelf[2], features="cup").axes
    dots = shelf[2].observer_values.query("feature == 'cup' and group == 'patient'")["value"]
    assert np.allclose(axes.collections[2].get_offsets()[:, 1], dots)


def test_a_finding_gives_both_values_on_the_footing_of_its_difference(study, shelf):
    found = shelf[2]
    cluster = found.clusters.query("feature == 'cup'").iloc[0]
    counted = plain_dwell(study, cluster.start_ms, cluster.end_ms).groupby("group")["value"].mean()
    assert [cluster.first_value, cluster.second_value] == pytest.approx(counted, abs=0.01)
    for table in (found.clusters, found.overall, shelf[1].overall):
        assert np.allclose(table["first_value"] - table["second_value"], table["difference"])
    assert (
        f"ms since clip onset: {cluster.second_value:.0%} against {cluster.first_value:.0%}, with"
        in claim(found, cluster.to_dict())
    )


def test_an_interaction_is_put_in_words(study, shelf):
    found, counted = shelf[1], plain_dwell(study).groupby(["group", "session"])["value"].mean()
    leads = counted[:, "after"] - counted[:, "before"]
    row = found.overall.query("term == 'session:group' and feature == 'cup'").iloc[0]
    assert [row.first_value, row.second_value] == pytest.approx(leads, abs=0.01)
    assert re.match(
        r"In dwell on cup, the lead of after over before is larger by \d+ percentage points for "
        r"patient than for control over the whole period: \d+ against",
        claim(found, row.to_dict()),
    )
    assert "the lead of after over before" in found.findings[0]


def test_the_rest_of_the_face_is_called_so(shelf):
    found = shelf[2]
    settings = found.provenance["settings"] | {"features": ["face", "eyes"]}
    row = found.overall.iloc[0].to_dict() | {"feature": "face"}
    divided = replace(found, provenance=found.provenance | {"settings": settings})
    assert claim(divided, row).startswith("Dwell on the rest of the face is")
    assert claim(found, row).startswith("Dwell on face is")
    assert claim(divided, row | {"feature": "whole_face"}).startswith("Dwell on whole faces is")


def test_the_parts_of_a_face_come_before_their_sum(shelf):
    found, names = shelf[2], {"toy": "eyes", "cup": "whole_face"}
    overall = found.overall.replace({"feature": names})
    found = replace(
        found,
        overall=overall.assign(
            p_corrected=overall["feature"].map({"eyes": 0.04, "whole_face": 0.01})
        ),
        clusters=found.clusters[:0],
        provenance={"settings": found.provenance["settings"] | {"features": ["face", "eyes"]}},
    )
    main = main_finding(found)
    assert main.sentence.startswith("Dwell on eyes is")
    assert [line[:20] for line in other_claims(found, main)] == ["Dwell on whole faces"]
    found.overall.loc[found.overall["feature"] == "eyes", "p_corrected"] = 0.3
    (other,) = other_claims(found, main_finding(found))
    assert re.match(r"No significant difference in dwell on eyes: [\d.]+% in control and", other)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_difference_is_told_one_way_round(shelf, sign):
    found = shelf[2]
    low, high = sorted([-0.07 * sign, 0.23 * sign])
    row = found.overall[:1].assign(
        **{"difference": 0.01 * sign, "low": low, "high": high, "p_corrected": 0.8},
        **{"if_behaviour": 0.2 * sign, "recorded_difference": 0.14 * sign, "recorded_p": 0.007},
    )
    found = replace(found, overall=row, clusters=found.clusters[:0], margins=None, timing=None)
    pair = " less ".join(["control", "patient"][::sign])
    text = " ".join(findings(found))
    interval = "\N{MINUS SIGN}7.0 to 23; p = .800"
    assert f"{pair} is 1.0 percentage points (95% interval {interval})" in text
    assert f"{pair} is 20 percentage points, and not 1.0;" in text
    assert f"of {pair}: {interval}" in main_finding(found).sentence


def test_an_area_that_never_shows_is_not_spoken_of(shelf):
    found, absent = shelf[2], {"feature": "face", "difference": np.nan, "mean": np.nan}
    more = {
        name: pd.concat([table := getattr(found, name), table[:1].assign(**absent)])
        for name in ("overall", "curves")
    }
    more["overall"].iloc[-1, more["overall"].columns.get_loc("p_corrected")] = np.nan
    assert findings(replace(found, **more)) == found.findings
    assert "cannot be estimated" in " ".join(findings(replace(found, overall=more["overall"])))


def test_a_second_comparison_leaves_the_first_and_takes_the_released_names(shelf, read_page):
    out, first, second = shelf
    assert salfuse.read_comparison(out).by == "group"
    index = read_page(out, "index.html")
    for found in (first, second):
        own = out / "comparisons" / found.name
        assert salfuse.read_comparison(own).findings == found.findings
        assert f"comparisons/{found.name}/comparison.html" in index.links
        assert "../../index.html" in read_page(own, "comparison.html").links
    for name in ("clusters.csv", "figures/comparison_groups.png"):
        assert (out / name).read_bytes() == (own / name).read_bytes()
    who = re.search(r"Who differed\. (.*?) Details", index.text)[1]
    assert who in read_page(out, "comparison.html").text
    assert second.findings[0].startswith(who)


def test_the_same_question_replaces_its_answer_and_old_links_do_not_reach_the_new(
    study, shelf, tmp_path, read_page
):
    def stamps(name):
        links = map(urlsplit, read_page(out / "comparisons" / name, "comparison.html").links)
        return {parse_qs(link.fragment)["comparison"][0] for link in links if "=" in link.fragment}

    out, first, second = shutil.copytree(shelf[0], tmp_path / "out"), *shelf[1:]
    old = stamps(second.name)
    again = salfuse.compare(study, "group", out, **HOW | {"permutations": 49})
    assert {path.name for path in (out / "comparisons").iterdir()} == {first.name, again.name}
    assert len(old | stamps(first.name) | stamps(again.name)) == 3
    assert [each.by for each in read_folder(out, study, anonymous=False).earlier] == [first.by]
    salfuse.view(study, out, features="none", jobs=1)
    listed = (out / "viewer/study.js").read_text("utf-8")
    assert set(re.findall(r'"comparison":"(\w+)"', listed)) == stamps(first.name) | stamps(
        again.name
    )


def test_an_edited_file_of_an_earlier_answer_is_not_replaced(study, shelf, tmp_path):
    out = shutil.copytree(shelf[0], tmp_path / "out")
    (out / "comparisons" / shelf[1].name / "overall.csv").write_text("mine")
    with pytest.raises(salfuse.InputError, match=r"overall\.csv was edited"):
        salfuse.compare(study, shelf[1].by, out, **HOW)
    assert salfuse.read_comparison(out).by == "group"
