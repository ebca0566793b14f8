import json
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
import pytest

import salfuse
from salfuse.features.video.decoding import probe, read_frames
from salfuse.io.movie import write_movie

SCHEMES = ["lasso", "em", "lasso_constant", "mean", "marat2009", "marat2013", "center_prior"]


@pytest.fixture(scope="module")
def out(small_study, tmp_path_factory, cli):
    folder = tmp_path_factory.mktemp("run") / "results"
    done = cli("run", small_study, "--out", folder, "--save-maps", "--jobs", 2)
    assert done.returncode == 0, done.stderr
    return folder


def mean_weights(results):
    return results.weights.groupby(["method", "feature"])["weight"].mean()


def test_the_tables_follow_the_contract(out):
    weights, curves, scores = (
        pd.read_csv(out / f"{n}.csv") for n in ("weights", "curves", "scores")
    )
    assert list(weights)[:7] == [
        "clip",
        "category",
        "frame",
        "time_ms",
        "method",
        "feature",
        "weight",
    ]
    assert list(curves)[:7] == ["category", "method", "feature", "time_ms", "mean", "sem", "n"]
    assert list(scores)[:6] == ["clip", "category", "scheme", "period", "nss", "kld"]
    assert list(scores["scheme"].unique()) == [*SCHEMES, "human"]
    assert list(scores["period"].unique()) == ["early", "late", "all"]
    assert np.isfinite(scores.iloc[:, 4:]).all(axis=None)
    totals = weights.groupby(["clip", "frame", "method"])["weight"].sum(min_count=1).dropna()
    assert totals.to_numpy() == pytest.approx(1, abs=1e-4)
    assert weights["weight"].min() == 0
    assert weights.query("category == 'objects' and feature == 'face'")["weight"].isna().all()
    assert json.loads((out / "model.json").read_text(encoding="utf-8"))["format_version"] == 2


def test_one_worker_and_a_cold_cache_write_the_same_bytes(out, small_study, tmp_path):
    salfuse.run(small_study, tmp_path / "out", save_maps=True, jobs=1, cache=tmp_path / "cache")
    for file in [*out.glob("*.csv"), *out.glob("maps/*/*.npy"), out / "model.json"]:
        assert file.read_bytes() == (tmp_path / "out" / file.relative_to(out)).read_bytes(), (
            file.name
        )


def test_a_clips_gaze_never_reaches_its_held_out_maps(small_study, tmp_path):
    study = salfuse.read_study(small_study)
    given = study.settings.analysis.model_copy(update={"scatter_deg": 0.7})
    study = replace(study, settings=study.settings.model_copy(update={"analysis": given}))
    name, partner = study.clips[0].name, study.clips[2].name
    moved = replace(study.gaze[name], x=study.gaze[name].x / 3).between(0, 20)
    versions = {
        tmp_path / "a": study,
        tmp_path / "b": replace(study, gaze=study.gaze | {name: moved}),
    }
    for folder, version in versions.items():
        salfuse.run(version, folder, save_maps=True, jobs=1)

    def same(scheme, clip):
        return np.array_equal(*(np.load(f / "maps" / scheme / f"{clip}.npy") for f in versions))

    assert all(same(scheme, name) for scheme in SCHEMES)
    assert not any(same(scheme, partner) for scheme in ("lasso", "em", "center_prior"))


def test_a_frame_in_which_everyone_blinks_is_skipped(small_study):
    study = salfuse.read_study(small_study)
    name = study.clips[0].name
    gaze = study.gaze[name].take(study.gaze[name].frame != 7)
    results = salfuse.run(replace(study, gaze=study.gaze | {name: gaze}), jobs=1)
    assert results.weights.query("clip == @name and frame == 7")["weight"].isna().all()
    scored = results.score_curves.query("category == '' and scheme == 'lasso' and metric == 'nss'")
    assert scored["n"].tolist()[6:9] == [4, 3, 4]
    assert np.isfinite(results.scores["nss"]).all()
    assert any("have fewer than 4 observers" in note for note in results.notes)


def test_too_few_observers_stop_the_run_before_any_map(small_study, tmp_path):
    study = salfuse.read_study(small_study)
    few = {name: gaze.take(gaze.viewing % 8 < 2) for name, gaze in study.gaze.items()}
    with pytest.raises(salfuse.InputError, match="min_observers"):
        salfuse.run(replace(study, gaze=few), cache=tmp_path / "cache")
    assert not (tmp_path / "cache").exists()


@pytest.fixture
def rerun(small_study, tmp_path):
    """Run one generated clip again after changing its frames, rate and gaze."""
    study = salfuse.read_study(small_study)
    clip, gaze = study.clips[0], study.gaze[study.clips[0].name]
    frames = list(read_frames(clip.video, range(clip.frames)))

    def run(name, change, place, repeat=1, width_deg=40, out=None):
        changed = [change(frame) for frame in frames for _ in range(repeat)]
        write_movie(tmp_path / name, changed, rate=25 * repeat, crf=0)
        x, y = place(gaze.x * clip.width, gaze.y * clip.height)
        table = pd.DataFrame({"observer": gaze.viewing, "clip": "a", "x": x, "y": y})
        table = table.assign(start_ms=40 * gaze.frame, duration_ms=40)
        clips = pd.DataFrame({"clip": ["a"], "video": [str(tmp_path / name)]})
        made = salfuse.make_study(clips, table, video_width_deg=width_deg)
        return salfuse.run(made, out, features="static,dynamic,center", save_maps=bool(out), jobs=1)

    return run


def test_black_bars_change_nothing(rerun, tmp_path):
    plain = rerun("plain.mp4", lambda f: f, lambda x, y: (x, y))
    barred = rerun(
        "barred.mp4",
        lambda f: np.pad(f, [(40, 40), (0, 0), (0, 0)]),
        lambda x, y: (x, y + 40),
        out=tmp_path / "out",
    )
    assert mean_weights(barred).to_numpy() == pytest.approx(mean_weights(plain), abs=0.005)
    assert barred.scores["nss"].to_numpy() == pytest.approx(plain.scores["nss"], abs=0.02)
    assert any("blocks of time" in note for note in plain.notes)
    saved = np.load(tmp_path / "out/maps/em/a.npy")
    assert saved.sum(axis=(1, 2)) == pytest.approx(1, abs=1e-4)
    assert not saved[:, :3].any()
    assert not saved[:, -3:].any()


def test_another_size_and_rate_give_nearly_the_same_curves(rerun):
    plain = rerun("plain.mp4", lambda f: f, lambda x, y: (x, y))
    large = rerun(
        "large.mp4",
        lambda f: cv2.resize(f, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC),
        lambda x, y: (2 * x, 2 * y),
        repeat=2,
    )
    assert (large.curves["mean"] - plain.curves["mean"]).abs().mean() < 0.02


def test_the_clock_can_restart_at_each_cut(small_study, watched):
    video = salfuse.read_study(small_study).clips[0].video
    clips = pd.DataFrame({"clip": ["a", "b"], "video": str(video.path), "cuts_ms": "400 800"})
    gaze = watched(["a", "b"], 30, (video.width, video.height))
    gaze.loc[gaze["frame"] % 10 >= 2, "x"] /= 6  # at the centre only just after a cut
    study = salfuse.make_study(clips, gaze, video_width_deg=40, analysis={"clock": "shot"})
    results = salfuse.run(study, features="center", jobs=1)
    assert results.frames["shot_ms"].tolist() == [*range(0, 400, 40)] * 6
    center = results.curves.query("method == 'em' and feature == 'center'")["mean"].to_numpy()
    assert len(center) == 10
    assert center[:2].min() > 0.6
    assert center[2:].max() < 0.01


def test_an_excluded_region_is_left_out_of_maps_and_scores(small_study, watched, tmp_path):
    video = probe(salfuse.read_study(small_study).clips[0].video.path)
    strip = f"0 {0.75 * video.height} {video.width} {0.25 * video.height}"
    clips = pd.DataFrame({"clip": ["a", "b"], "video": str(video.path), "exclude": strip})
    gaze = watched(["a", "b"], 30, (video.width, video.height), spread=0.15)
    study = salfuse.make_study(clips, gaze, video_width_deg=40)
    results = salfuse.run(study, tmp_path, features="static,center", save_maps=True, jobs=1)
    saved = np.load(tmp_path / "maps/mean/a.npy")
    edge = round(0.75 * saved.shape[1])
    assert not saved[:, edge:].any()
    assert saved[:, :edge].min() > 0
    assert np.isfinite(results.scores.iloc[:, 4:]).all(axis=None)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--features", "statik"], "no feature 'statik'. Choose from paper"),
        (["--features", "uniform"], "besides uniform"),
        (["--jobs", "0"], "jobs cannot be 0"),
    ],
)
def test_bad_options_leave_earlier_results_alone(
    out, small_study, cli, tmp_path, arguments, message
):
    shutil.copytree(out, tmp_path / "out")
    done = cli("run", small_study, "--out", tmp_path / "out", *arguments)
    assert done.returncode == 1
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    assert (tmp_path / "out/weights.csv").read_bytes() == (out / "weights.csv").read_bytes()


def test_check_run_and_compare_share_a_folder(small_study, tmp_path):
    salfuse.check_study(small_study, tmp_path, jobs=1)
    salfuse.run(small_study, tmp_path, jobs=1)
    salfuse.compare(small_study, "category", tmp_path, permutations=19, resamples=19, jobs=1)
    pages = {page.name for page in tmp_path.glob("*.html")}
    assert pages == {"index.html", "check.html", "report.html", "schemes.html", "comparison.html"}
