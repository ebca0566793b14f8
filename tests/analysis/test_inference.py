import hashlib
import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import salfuse
from salfuse.study.settings import AnalysisSettings, Settings


@pytest.fixture(scope="module")
def results(small_study):
    return salfuse.run(small_study, jobs=1)


def test_the_anova_tests_scenes_not_clips(results):
    clips = results.source.study.clips
    study = replace(
        results.source.study, clips=(replace(clips[0], scene=clips[2].scene), *clips[1:])
    )
    merged = salfuse.run(study, jobs=1)
    late = merged.scores.query("period == 'late'").pivot(index="clip", columns="scheme")["kld"]
    by_scene = late.groupby({clip.name: clip.scene for clip in study.clips}).mean()
    expected = stats.ttest_rel(by_scene["lasso"], by_scene["mean"])
    anova = merged.anova.query("metric == 'kld'")
    row = anova.query("period == 'late' and first == 'lasso' and second == 'mean'").iloc[0]
    assert (row["statistic"], row["df2"], row["p"]) == pytest.approx((expected[0], 2, expected[1]))
    assert row["p_corrected"] > row["p"]
    assert anova["effect"].unique().tolist() == ["scheme", "period", "scheme:period", "simple"]


def test_with_two_scenes_the_anova_is_skipped_and_says_why(results):
    few = salfuse.run(replace(results.source.study, clips=results.source.study.clips[:2]), jobs=1)
    assert few.anova.empty
    assert list(few.anova) == list(results.anova)
    assert any("ANOVA is skipped" in note and "has 2" in note for note in few.notes)
    assert "ANOVA" in results.methods
    assert "ANOVA" not in few.methods


def test_bands_hold_the_mean_and_are_wider_than_the_sem(results):
    curves = results.curves.query("n > 1")
    assert (curves["low"] >= 0).all()
    assert (curves["low"] <= np.maximum(curves["mean"] - 1.96 * curves["sem"], 0) + 1e-9).all()
    assert (curves["high"] >= np.minimum(curves["mean"] + 1.96 * curves["sem"], 1) - 1e-9).all()


def test_trust_tells_needed_maps_from_twins_and_useless_ones(watched):
    names = list("abc")
    clips = pd.DataFrame({"clip": names, "width": 320, "height": 180, "frames": 25, "fps": 25})
    gaze = watched(names, 25, (320, 180), around=(0.25, 0.5), spread=0.04)
    gaze.loc[gaze["observer"] < "d", "x"] += 160
    study = salfuse.make_study(clips, gaze, video_width_deg=30)
    shapes = np.zeros((4, 9, 16))
    shapes[0, 4, 3:5] = shapes[1:3, 4, 11:13] = shapes[3, 0, :3] = 1
    maps = dict(zip(["left", "right", "twin", "corner"], shapes, strict=True))
    maps = {name: dict.fromkeys(names, shape) for name, shape in maps.items()}
    results = salfuse.run(study, features=list(maps), maps=maps, jobs=1)
    trust, notes = results.trust.set_index("feature"), " ".join(results.trust_notes)
    assert trust.loc["left", "selected"] > 0.95
    assert trust.loc["left", "chance"] < 0.05, "the same mask, at a random place"
    assert (trust.loc["left", ["nss_lost", "ig_lost"]] > 0.3).all()
    assert trust.loc[["right", "twin", "corner"], "nss_lost"].abs().max() < 0.01
    assert trust.loc["twin", "closest"] == "right"
    assert trust.loc["twin", "confounding"] > 0.99 > 0.05 > trust.loc["left", "confounding"]
    assert "right and twin maps are so alike that they cannot be told apart" in notes
    assert "or better, without the corner map" in notes
    assert "left" not in notes


def test_the_methods_follow_the_settings(results):
    analysis = AnalysisSettings(sigma_deg=1.5, lasso="least_squares", clock="shot", bin_ms=100)
    study = replace(results.source.study, settings=Settings(analysis=analysis))
    other = salfuse.run(study, features="center,face", jobs=1)
    for words in ("1.5°", "by least squares", "100 ms from the last cut"):
        assert words in other.methods
        assert words not in results.methods
    assert "8 observers on 4 clips" in other.methods
    cited = {reference.split(",")[0] for reference in results.references}
    still_cited = {reference.split(",")[0] for reference in other.references}
    assert cited - still_cited == {"Kroeger", "Marat", "Schwarz", "Tibshirani"}


def test_provenance_has_the_hashes_and_no_folder(results, small_study):
    hashes = {each["file"]: each["sha256"] for each in results.provenance["inputs"]}
    for name in ("study.toml", "gaze.csv", "faces.csv", "videos/faces-1.mp4"):
        path = small_study.parent / name
        assert hashes[path.name] == hashlib.sha256(path.read_bytes()).hexdigest()
    assert results.model.provenance == results.provenance
    assert "/" not in json.dumps(results.provenance)


def test_anonymous_results_name_nobody_and_keep_their_numbers(results, small_study, tmp_path):
    folder = shutil.copytree(small_study.parent, tmp_path / "study")
    for name, rows in pd.read_csv(folder / "gaze.csv").groupby("observer"):
        rows.assign(viewing=f"{name}-monday").to_csv(folder / f"gaze-{name}.csv", index=False)
    study = folder / "study.toml"
    study.write_text(study.read_text().replace('"gaze.csv"', '"gaze-*.csv"'))
    hidden = salfuse.run(study, tmp_path / "out", anonymous=True, jobs=1)
    pd.testing.assert_frame_equal(hidden.curves, results.curves)
    for path in (tmp_path / "out").glob("[!.]*.[!z]*"):  # all but the zip, which is no text
        text = path.read_text(encoding="utf-8")
        assert "sim0" not in "".join(piece for piece in text.split('"') if "base64" not in piece)
    assert pd.read_csv(tmp_path / "out/quality.csv")["observer"].nunique() == 8
