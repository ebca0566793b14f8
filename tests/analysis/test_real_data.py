"""The solvers on real frames, and the paper's findings on other people's data."""

import subprocess
import sys

import numpy as np
import pytest
from sklearn.linear_model import Lasso, LassoLarsIC

import salfuse
from salfuse.analysis.summaries import Summaries
from salfuse.fusion.grid import Points
from salfuse.fusion.lasso import fit_lasso, lasso_path, moments
from salfuse.maps.stack import Stack
from salfuse.report.findings import findings


@pytest.fixture(scope="module")
def hevc(shared, tmp_path_factory):
    out = tmp_path_factory.mktemp("hevc")
    return salfuse.run(shared / "data/hevc/study.toml", out, save_maps=True), out


@pytest.fixture(scope="module")
def frames(hevc):
    """Blurred maps and the gaze density of a few frames of every clip."""
    results, found = hevc[0], []
    for chunk in results.source.plan.all_chunks:
        stack, gaze = Stack(chunk), results.source.study.gaze[chunk.source.name]
        for frame in (3, 40, 111):
            seen = gaze.between(chunk.start + frame, chunk.start + frame + 1)
            maps = chunk.grid.blur(stack.maps_at(np.array([frame]))[0, :-1])
            found.append(
                (
                    maps[maps.any(axis=1)],
                    chunk.grid.densities(
                        Points.of(seen.frame, chunk.grid.cells(seen.x, seen.y), 1)
                    )[0],
                )
            )
    return found


def standardised(maps, density):
    design = maps.T.astype(float)
    scale = design.std(axis=0)
    return (design - design.mean(axis=0)) / scale, density - density.mean(dtype=float), scale


def test_the_signed_lasso_is_scikit_learns(frames):
    dropped = 0
    for maps, density in frames:
        design, target, scale = standardised(maps, density)
        # Scaled up, because scikit-learn ends its path at an absolute tolerance.
        reference = LassoLarsIC("bic").fit(design, 1e6 * target).coef_ / 1e6 / scale
        data = moments(maps[None], np.zeros(1, int), density[None])
        found = fit_lasso(data, np.array([density.size]), "paper").coefficients[0]
        assert np.array_equal(found != 0, reference != 0)
        assert found == pytest.approx(reference, rel=1e-6)
        dropped += (found == 0).any()
    assert 0 < dropped < len(frames)


def test_the_non_negative_path_is_optimal(frames):
    for maps, density in frames:
        design, target, _ = standardised(maps, density)
        target = target / target.std()
        for *found, level in lasso_path(design.T @ design, design.T @ target, True):
            pull = design.T @ (target - design @ found)
            assert pull.max() <= level + 1e-6
            assert pull[np.array(found) > 0] == pytest.approx(level, abs=1e-6)
            if level > 0:
                descent = Lasso(level / len(target), positive=True, tol=1e-10, max_iter=10**5)
                assert found == pytest.approx(descent.fit(design, target).coef_, abs=1e-6)


@pytest.mark.parametrize("method", ["lasso", "em"])
def test_the_centre_leads_at_first_and_then_faces(hevc, method):
    curves = hevc[0].curves.query("category == 'faces' and method == @method")
    first, later = (
        curves.query(period).groupby("feature")["mean"].mean()
        for period in ("time_ms < 200", "time_ms >= 1000")
    )
    assert first["center"] >= 2 * later["center"]
    assert later.idxmax() == "face"


def test_held_out_maps_reach_their_targets_by_an_independent_scorer(hevc, shared):
    def score(scheme):
        command = [
            sys.executable,
            shared / "tools/score.py",
            shared / "data/hevc",
            hevc[1] / "maps" / scheme,
        ]
        lines = subprocess.check_output(command, encoding="utf-8").splitlines()
        return dict(zip(lines[0].split(), map(float, lines[-1].split()[1:]), strict=True))

    lasso, em, constant = map(score, ["lasso", "em", "lasso_constant"])
    assert min(lasso["nss"], em["nss"]) >= 2.45
    assert max(lasso["kld"], em["kld"]) <= 1.42
    assert lasso["early_nss"] >= constant["early_nss"] + 0.25
    own = hevc[0].scores.query("scheme == 'lasso' and period == 'all'")
    assert own["nss"].mean() == pytest.approx(lasso["nss"], abs=0.05)
    assert own["kld"].mean() == pytest.approx(lasso["kld"], abs=0.03)


def test_faces_beat_chance_by_far_and_most_of_contrasts_weight_is_chance(hevc):
    overall = hevc[0].overall.set_index("feature")
    assert (overall.loc[["face", "dynamic"], "excess_low"] > 0).all()
    assert overall.loc["static", "chance"] > 0.7 * overall.loc["static", "weight"]
    assert findings(Summaries(hevc[0]))[0][1].startswith("Gaze is drawn to faces")


def test_marats_fusion_is_not_far_behind_once_it_has_a_uniform_part(hevc):
    kld = hevc[0].scores.query("period == 'all'").groupby("scheme")["kld"].mean()
    assert kld["lasso"] < kld["marat2013"] < kld["lasso"] + 0.2
