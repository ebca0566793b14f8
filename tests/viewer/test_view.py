"""What the viewer shows of a study's results, what it hides, and its pictures and movies."""

import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import salfuse
from salfuse.features.video.decoding import probe, read_frames
from salfuse.maps.stack import Stack
from salfuse.study.read import with_areas
from salfuse.viewer.replay import DIFFERENCE_LIMIT, Replay, plan_replay, stretches
from salfuse.viewer.saved_results import read_folder
from salfuse.viz.overlay import HEAT

GRASS, BLUE, ORANGE = (116, 152, 100), (0, 114, 178), (230, 159, 0)
FIRST, SECOND = "<i>control</i>", "</script>patient"


def share(pixels, colour, tolerance=15):
    return (np.abs(np.asarray(pixels, int)[..., :3] - colour).max(axis=-1) <= tolerance).mean()


@pytest.fixture(scope="module")
def analysed(tmp_path_factory):
    """A study whose patients leave the face from 0.8 s on, and a folder with all its results."""
    folder = tmp_path_factory.mktemp("analysed")
    groups = {FIRST: {}, SECOND: {"face": -0.2}}
    path = salfuse.synthetic_study(folder, clips=2, observers=16, seconds=2, groups=groups).path
    people, gaze = (pd.read_csv(folder / f"{name}.csv") for name in ("observers", "gaze"))
    face = pd.read_csv(folder / "faces.csv").iloc[0]
    patient = gaze["observer"].isin(people["observer"][people["group"] == SECOND])
    gaze.loc[gaze["frame"] >= 20, ["x", "y"]] = face["x"] + 15, face["y"] + 19
    gaze.loc[patient & (gaze["frame"] >= 20), ["x", "y"]] = 160, 30
    gaze[["x", "y"]] += np.random.default_rng(0).normal(0, 3, (len(gaze), 2))
    gaze.to_csv(folder / "gaze.csv", index=False)
    people.assign(town=np.repeat(["Avon", "Brook"], 8)).to_csv(
        folder / "observers.csv", index=False
    )
    out, how = folder / "out", {"features": "center,face", "jobs": 1}
    salfuse.run(path, out, **how)
    salfuse.compare(path, "group", out, measure="dwell", permutations=99, **how)
    salfuse.measure(path, out, **how)
    return path, salfuse.view(path, out, jobs=1)


def test_all_results_are_offered_and_names_stay_text(analysed, open_viewer):
    viewer = open_viewer(analysed[1])
    charts = viewer.page.locator("#chart option").all_inner_texts()
    assert charts[0] == "Dwell on face by group"
    assert {"Weights in this clip", "Synchrony in this clip", "Viewings with gaze"} < set(charts)
    for chart in charts:
        viewer.choose("chart", chart)
        assert viewer.page.inner_text("#message") == ""
    viewer.choose("chart", "Dwell on face in this clip")
    assert sorted(viewer.page.locator("#lines span").all_inner_texts()) == sorted([FIRST, SECOND])
    viewer.choose("chart", charts[0])
    viewer.click("#clusters button")
    start_ms = salfuse.read_comparison(analysed[1].parent).clusters["start_ms"][0]
    assert viewer.frame == start_ms / 40 > 0


def test_a_finding_links_to_its_moment(analysed, open_viewer):
    def follow(report, text):
        viewer = open_viewer(out / report)
        viewer.click(f"li:has-text('{text}') a.watch")
        return viewer

    out = analysed[1].parent
    viewer = follow("comparison.html", "from about")
    assert viewer.frame == salfuse.read_comparison(out).clusters["start_ms"][0] / 40
    shown = [viewer.page.input_value(f"#{name}") for name in ("clip", "overlay", "chart")]
    assert shown == ["faces-1", "heat", "Dwell on face by group"]
    assert follow("report.html", "Category “objects”").page.input_value("#clip") == "objects-1"
    assert follow("schemes.html", "On held-out").page.input_value("#overlay") == "map:prediction"
    open_viewer(analysed[1], "result=compare&term=age&at=400")
    assert (viewer.frame, "lacks that result" in viewer.page.inner_text("#message")) == (10, True)


def test_curves_are_laid_out_again_at_each_event(watched, open_viewer, tmp_path):
    clips = pd.DataFrame({"clip": ["a"], "width": 160, "height": 100, "fps": 10, "frames": 60})
    events = pd.DataFrame(
        {"clip": "a", "event": ["word", "nod", "word"], "time_ms": [1000, 2550, 4000]}
    )
    analysis = {"clock": "event", "event": "word", "before_ms": 500, "after_ms": 1000}
    gaze = watched(["a"], 60, (160, 100))
    study = salfuse.make_study(clips, gaze, video_width_deg=16, events=events, analysis=analysis)
    salfuse.run(study, features="center", jobs=1).save(tmp_path)
    viewer = open_viewer(salfuse.view(study, tmp_path, jobs=1), "result=run&at=300")
    assert viewer.frame == 13
    for frame in (25, 40):
        viewer.press("]")
        assert viewer.frame == frame
    pixels, times_s = viewer.pixels("timeline"), np.array([0.2, 0.7, 1.5, 3, 3.7, 4.5, 5.5])
    columns = pixels[:, (44 + times_s / 6 * (pixels.shape[1] - 54)).astype(int)]
    is_drawn = (columns[..., 1] > columns[..., 0] + 100).any(axis=0).tolist()  # in green
    assert is_drawn == [False, True, True, False, True, True, False]


def test_overlays_lie_where_their_data_do(analysed, open_viewer):
    def peak(pixels):
        rows, columns = np.nonzero(pixels.sum(axis=2) == pixels.sum(axis=2).max())
        return np.mean([columns, rows], axis=1) * 180 / len(pixels)

    face = pd.read_csv(analysed[0].parent / "faces.csv").iloc[0]
    on_face = pytest.approx([face["x"] + 15, face["y"] + 19], abs=6)
    away = pytest.approx([160, 30], abs=6)
    viewer = open_viewer(analysed[1], "frame=40&footage=false&gaze=false&areas=false")
    viewer.choose("overlay", "map:center")
    assert peak(viewer.picture()[0]) == pytest.approx([160, 90], abs=6)
    viewer.choose("overlay", "map:prediction")
    assert share(viewer.picture()[0], (58, 63, 71)) < 0.99
    viewer.choose("overlay", "difference")
    groups = [viewer.page.input_value(f"#{each}") for each in ("first", "second")]
    where = [on_face if name == FIRST else away for name in groups]
    pixels = viewer.picture()[0][:-38]  # less the scale
    assert [peak(-np.abs(pixels - colour)) for colour in (BLUE, ORANGE)] == where
    viewer.page.set_viewport_size({"width": 1300, "height": 500})
    viewer.choose("overlay", "heat")
    pixels = viewer.picture()[0].copy()
    pixels[:22] = 0  # the groups' names
    width = round(len(pixels) * 16 / 9)
    assert [peak(pixels[:, :width]), peak(pixels[:, -width:])] == where


def test_observers_are_sorted_and_followed(analysed, open_viewer, tmp_path):
    viewer = open_viewer(analysed[1], "frame=30&gaze=false")
    quality = salfuse.read_study(analysed[0]).quality.query("clip == 'faces-1'")
    for _ in range(2):
        viewer.click("th button:text('Lost')")
    names = viewer.page.locator("tbody button").all_inner_texts()
    assert quality.set_index("observer")["data_loss"][names].is_monotonic_decreasing
    assert "Offset" in viewer.page.inner_text("thead")
    assert max(share(viewer.pixels(), colour, 0) for colour in (BLUE, ORANGE)) == 0
    viewer.click("tbody tr:last-child")
    assert min(share(viewer.pixels(), colour, 0) for colour in (BLUE, ORANGE)) == 0
    picture = Image.open(viewer.download("#export", tmp_path / "frame.png"))
    assert picture.width == 2000
    assert share(picture, GRASS) > 0.1
    assert max(share(np.asarray(picture)[:-60], colour, 0) for colour in (BLUE, ORANGE)) > 0


@pytest.fixture(scope="module")
def uneven(tmp_path_factory):
    """A viewer in which the patients miss clip b, lose frame 5, and have very long names."""
    clips = pd.DataFrame({"clip": [*"abc"], "width": 160, "height": 100, "fps": 10, "frames": 40})
    people = [f"{'Bartholomew ' * 5}{n}" for n in range(40)]
    groups = pd.DataFrame({"observer": people, "group": ["control", "patient" * 9] * 20})
    gaze = groups.merge(clips["clip"], how="cross").merge(
        pd.Series(range(40), name="frame"), how="cross"
    )
    is_patient = gaze.pop("group") != "control"
    # A quarter of the patients look to the right, and all others to the left.
    gaze = gaze.assign(x=np.where(gaze["observer"].isin(people[1:10:2]), 121, 41), y=41)
    gaze = gaze[~(is_patient & ((gaze["clip"] == "b") | (gaze["frame"] == 5)))]
    study = salfuse.make_study(clips, gaze, observers=groups, video_width_deg=16)
    return salfuse.view(study, tmp_path_factory.mktemp("uneven"), jobs=1), people


def remark(viewer):
    return viewer.page.get_attribute("#picture", "aria-description")


def test_a_followed_observer_is_alone_and_accounted_for(uneven, open_viewer):
    page, people = uneven
    viewer = open_viewer(page, f"follow={people[-1]}")
    assert share(viewer.pixels(), BLUE, 60) == 0 < share(viewer.pixels(), ORANGE, 0)
    panel, last = (
        viewer.page.locator(each).bounding_box()
        for each in ("#observers", "tbody tr:last-child td:last-child")
    )
    assert last["y"] + last["height"] <= panel["y"] + panel["height"] + 1
    assert last["x"] + last["width"] <= panel["x"] + panel["width"] + 1
    assert remark(viewer) == ""
    viewer.go(5)
    assert "is lost" in remark(viewer)
    viewer.choose("clip", "b")
    assert "did not see this clip" in remark(viewer)


def test_a_difference_has_a_fixed_scale_or_says_why_it_is_empty(uneven, open_viewer, tmp_path):
    viewer = open_viewer(uneven[0], "overlay=difference")
    pixels = viewer.picture()[0][:-38]  # less the scale
    right = pixels[round(0.41 * len(pixels)), round(1.21 * len(pixels))]
    opacity = HEAT[int(255 * 0.25 / DIFFERENCE_LIMIT), 3] / 255
    assert right == pytest.approx(opacity * np.array(ORANGE) + (1 - opacity) * 62, abs=8)
    assert share(pixels, (255, 255, 255)) == 0, "no dot covers it"
    viewer.go(5)
    assert "has gaze in this frame" in remark(viewer)
    viewer.choose("clip", "b")
    assert "saw this clip" in remark(viewer)
    viewer.choose("second", "control")
    assert "two different groups" in remark(viewer)
    viewer.page.set_viewport_size({"width": 1300, "height": 500})
    viewer.choose("overlay", "heat")
    with Image.open(viewer.download("#export", tmp_path / "frame.png")) as picture:
        assert picture.width > 2.5 * picture.height, "side by side, as on the screen"


def test_keys_wait_for_a_clip_and_the_address_keeps_up(uneven, open_viewer):
    viewer = open_viewer(uneven[0], "clip=nowhere")
    assert "no clip named" in viewer.page.inner_text("#message")
    viewer.page.evaluate(
        """["PageDown", "PageDown", "End", "ArrowLeft", "ArrowLeft"].forEach(key =>
            document.body.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true})))"""
    )
    viewer.settle()
    assert (viewer.page.input_value("#clip"), viewer.frame) == ("c", 37)
    assert viewer.page.inner_text("#message") == ""
    viewer.press("Home")
    is_kept_up = """() => new Promise(done => {
        const button = salfuse.byId("play");
        button.click();
        setInterval(() => {
            if (button.textContent === "Play") done(false);
            if (/frame=(\\d|[12]\\d)&/.test(location.hash)) done(true);
        }, 20);
    })"""
    assert viewer.page.evaluate(is_kept_up)


def test_a_page_without_its_folder_says_so(uneven, open_viewer, faults, tmp_path):
    assert not open_viewer(uneven[0]).page.is_visible("#without-folder")
    page = open_viewer(Path(shutil.copy(uneven[0], tmp_path / "alone.html"))).page
    assert page.inner_text("body").startswith("This page needs the folder viewer")
    assert not page.is_visible("#play")
    faults.clear()


def test_an_anonymous_viewer_has_no_name_and_no_footage(analysed, open_viewer, tmp_path):
    out = shutil.copytree(analysed[1].parent, tmp_path / "out")
    page = salfuse.view(analysed[0], out, anonymous=True, movie=True, clips="faces-1", jobs=1)
    files = [page, *(out / "viewer").rglob("*.js")]
    assert not [path for path in files if path.name.startswith("footage-")]
    text = "".join(path.read_text(encoding="utf-8") for path in files)
    assert not [word for word in ("sim0", "Avon") if word in text]
    assert share(next(read_frames(probe(out / "movies" / "faces-1.mp4"), [0])), GRASS) < 0.001
    viewer = open_viewer(page)
    assert share(viewer.pixels(), GRASS) < 0.001 < share(viewer.pixels(), (58, 63, 71))
    assert viewer.page.inner_text("tbody button") == "observer-01"
    assert "Offset" not in viewer.page.inner_text("thead")
    assert viewer.page.input_value("#chart") == "Dwell on face by group"


def test_results_that_no_longer_fit_are_named(analysed, tmp_path, caplog):
    out, study = (
        shutil.copytree(analysed[1].parent, tmp_path / "out"),
        salfuse.read_study(analysed[0]),
    )
    analysis = study.settings.analysis.model_copy(update={"clock": "shot"})
    (tmp_path / "new.csv").write_text("x", encoding="utf-8")
    cases = {
        "are of other clips": replace(study, clips=study.clips[:1]),
        "another clock": replace(
            study, settings=study.settings.model_copy(update={"analysis": analysis})
        ),
        "files have changed since": replace(study, inputs=(tmp_path / "new.csv",)),
    }
    for words, other in cases.items():
        page = salfuse.view(other, out, features="none", jobs=1)
        assert page.read_text(encoding="utf-8").count(words) == caplog.text.count(words) == 3
        charts = (out / "viewer" / "study.js").read_text(encoding="utf-8")
        assert ("by group" in charts) == ("changed since" in words)


def test_a_movie_shows_the_overlay_and_outlives_the_next_viewer(analysed, cli, tmp_path):
    how = ("--out", tmp_path, "--clip", "faces-1", "--jobs", 1)
    done = cli("view", analysed[0], *how, "--movie", "--show", "gaze,heat")
    assert done.returncode == 0, done.stderr
    salfuse.view(analysed[0], tmp_path, jobs=1)
    movie = probe(tmp_path / "movies" / "faces-1.mp4")
    assert movie.times_ms == pytest.approx(np.arange(50) * 40)
    pixels = next(read_frames(movie, [40]))[:-36]
    assert share(pixels, GRASS) > 0.1
    patients, controls = np.hsplit(pixels, 2)  # in the order of their names
    is_blue = np.abs(patients.astype(int) - BLUE).max(axis=2) < 30
    rows, columns = np.add(np.nonzero(is_blue[8:-8, 8:-8]), 8)  # within the panel's frame
    assert np.median([columns, rows], axis=1) * 180 / len(pixels) == pytest.approx([160, 30], abs=4)
    assert share(patients, ORANGE, 10) < share(controls, ORANGE, 10)


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        ({"by": "observer"}, "Choose from 'group'"),
        ({"clips": "nowhere"}, "No clip with gaze"),
        ({"show": "face"}, "Maps need features"),
        ({"show": "heat,difference"}, "hide each other"),
    ],
)
def test_what_cannot_be_shown_is_refused(analysed, tmp_path, asked, words):
    with pytest.raises(salfuse.InputError, match=words):
        salfuse.view(analysed[0], tmp_path / "out", **asked)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("divided", [False, True])
def test_the_prediction_mixes_the_runs_own_maps(small_study, written, tmp_path, divided):
    study, clip = salfuse.read_study(small_study), "faces-1"
    eyes = pd.DataFrame({"name": ["eyes"], "x": 0, "y": 0, "width": 320, "height": 110})
    saved = read_folder(written[1], study, anonymous=False)
    plain = salfuse.clip_maps(study, clip)
    course = saved.run.model.categories["faces"]["lasso"].trajectory()
    weights = course.at(np.arange(30) * 40 + 20)
    expected = np.einsum("fk,kfyx->fyx", weights, np.array(list(plain.values())))
    if divided:  # as when a later comparison has the eyes
        study = with_areas(study, eyes, tmp_path)
        later = {"settings": {"features": ["face", "eyes"]}}
        saved = saved._replace(measured=SimpleNamespace(provenance=later))
    replay = Replay(study, saved, plan_replay(study, saved, None, None, None, "auto"), False, None)
    stack = Stack(replay.plan.chunks[clip][0])
    (found,) = stretches(stack, replay.prediction(study.clips[0])._replace(readout=None), ())
    totals = expected.sum(axis=(1, 2), keepdims=True)
    assert found.maps["prediction"] == pytest.approx(expected / totals, abs=1e-6)
    assert np.allclose(found.maps["face"], plain["face"]) != divided
