"""Groups on real gaze: a clinical sample, and its controls with a change planted in half."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import salfuse

REFEREE = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/referee_studies.py"))
Change, Pool = REFEREE["Change"], REFEREE["Pool"]


@pytest.fixture(scope="module")
def office(shared):
    return salfuse.read_study(shared / "data/office/study.toml")


@pytest.fixture(scope="module")
def controls(office):
    return Pool(office, office.viewings.query("group == 'TD'")["observer"].tolist(), 100)


def compared(study, **options):
    comparison = salfuse.compare(study, "group", permutations=199, resamples=3, jobs=1, **options)
    return comparison, comparison.overall.set_index("feature").loc["face"]


def test_the_autistic_group_looks_less_at_faces_with_tracking_made_equal(office):
    comparison, face = compared(office, measure="dwell")
    assert face[["recorded_first", "recorded_second"]].tolist() == pytest.approx(
        [0.78, 0.86], abs=0.03
    )
    assert face["recorded_p"] <= 0.01
    assert face["p_corrected"] <= 0.05
    assert -0.08 < face["difference"] < -0.04
    assert any("'P056' seems about 1150 ms late" in note for note in comparison.notes)


def test_poor_tracking_alone_shows_as_recorded_but_is_no_finding(controls):
    comparison, face = compared(controls.draw(Change(error=1.5), 0))
    assert face["recorded_p"] <= 0.01
    assert face["recorded_difference"] < -0.2
    assert abs(face["difference"]) < 0.08
    assert comparison.overall["p_corrected"].min() > 0.05
    assert (comparison.clusters["p"] > 0.05).all()
    done = comparison.quality.set_index(["measure", "group"])["value"]
    assert done["added_error_deg", "b"] == pytest.approx(1.5, abs=0.3)


def test_looking_at_the_body_is_not_taken_for_poor_tracking(controls):
    face = compared(controls.draw(Change(lasting=0.15, to="lower"), 0), measure="dwell")[1]
    assert face["p_corrected"] <= 0.05
    assert face["difference"] == pytest.approx(face["recorded_difference"], rel=0.25)


def test_a_true_effect_keeps_its_size_when_its_group_is_tracked_poorly(controls):
    """The same people, with the same errors, are compared with and without the effect."""

    def faces(**change):
        return [compared(controls.draw(Change(**change), seed))[1] for seed in range(2)]

    def difference(rows):
        return np.mean([face["difference"] for face in rows])

    tracking = {"offset": 0.6, "error": 1.0}
    poor, sharp = faces(lasting=0.25, **tracking), faces(lasting=0.25)
    assert max(face["p_corrected"] for face in poor + sharp) <= 0.05
    kept = np.mean([face["difference"] / (-0.25 * face["recorded_second"]) for face in poor])
    assert 0.6 < kept < 1.2
    effect = difference(poor) - difference(faces(**tracking))
    assert 0.7 < effect / (difference(sharp) - difference(faces())) < 1.1
