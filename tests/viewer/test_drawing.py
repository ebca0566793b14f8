"""Areas that are drawn in a real browser are the areas that Python measures."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import salfuse
from salfuse.io.movie import write_movie
from salfuse.study.areas.read import study_areas

SIZE, FRAMES = np.array([160, 100]), 20


def make_study(areas=(), video=None, maps=None):
    """Each of 40 observers looks at random places."""
    shown = (
        {"video": video} if video else {"width": 160, "height": 100, "fps": 10, "frames": FRAMES}
    )
    clips = pd.DataFrame({"clip": ["a", "=b"], **shown})
    index = pd.MultiIndex.from_product([clips["clip"], range(40), range(FRAMES)])
    gaze = index.to_frame(index=False, name=["clip", "observer", "frame"])
    gaze[["x", "y"]] = np.random.default_rng(0).integers(0, SIZE, (len(gaze), 2)) + 0.5
    study = salfuse.make_study(clips, gaze, video_width_deg=16, areas=areas, maps=maps)
    return study, gaze.query("clip == 'a'")


class Pen:
    """The pointer, in pixels of the video."""

    def __init__(self, viewer):
        viewer.click("#tab-editor")
        pixels, self.corner = viewer.picture()
        self.viewer, self.mouse, self.scale = viewer, viewer.page.mouse, pixels.shape[1] / SIZE[0]

    def at(self, point):
        return (self.corner + np.multiply(point, self.scale)).tolist()

    def drag(self, start, end):
        self.mouse.move(*self.at(start))
        self.mouse.down()
        self.mouse.move(*self.at(end), steps=2)
        self.mouse.up()
        self.viewer.settle()

    def name(self, text):
        self.viewer.page.keyboard.type(text)
        self.viewer.press("Enter")


def test_drawn_areas_give_the_right_dwell(open_viewer, tmp_path):
    study, gaze = make_study()
    viewer = open_viewer(salfuse.view(study, tmp_path, jobs=1))
    pen = Pen(viewer)
    viewer.click("[data-tool=box]")
    pen.drag((10, 10), (50, 40))
    pen.name('=toy "1"')
    viewer.press("k", "End")
    pen.drag((30, 20), (125, 58))
    viewer.press("e")
    pen.drag((150, 50), (90, 10))
    pen.name("lamp")
    viewer.go(5)
    viewer.click("#area-start")
    viewer.press("l")
    for corner in ((20, 50), (80, 50), (20, 90), (20, 50)):
        pen.mouse.click(*pen.at(corner))
    pen.name("<b>rug</b>")
    viewer.press("b", "Enter", "Enter", "Control+z")
    viewer.page.reload()  # nothing has been saved yet
    viewer.settle()
    viewer.click("#tab-editor")
    names = viewer.page.locator("#area-list option").all_inner_texts()
    assert names == ['=toy "1"', "lamp", "<b>rug</b>"]
    assert "Not saved" in viewer.page.inner_text("#unsaved")
    saved = viewer.download("#save", tmp_path / "areas.csv")
    assert viewer.page.inner_text("#unsaved") == ""
    assert "\n\"'=toy" in saved.read_text(encoding="utf-8")

    frame, x, y = gaze[["frame", "x", "y"]].to_numpy().T
    left, top = 10 + 5 * frame, 10 + 2 * frame
    inside = {
        '=toy "1"': (x > left) & (x < left + 40) & (y > top) & (y < top + 30),
        "lamp": (np.hypot((x - 120) / 30, (y - 30) / 20) < 1) & (frame >= 5),
        "<b>rug</b>": (x > 20) & (y > 50) & ((x - 20) / 60 + (y - 50) / 40 < 1),
    }
    found = salfuse.measure(make_study(saved)[0], measures="dwell", features=list(inside), jobs=1)
    rows = found.observations.query("clip == 'a' and period == 'all' and measure == 'dwell'")
    dwell = rows.pivot(index="observer", columns="feature", values="value")
    expected = pd.DataFrame(inside).groupby(gaze["observer"].astype(str).to_numpy()).mean()
    # The pointer moves by whole pixels of the screen, so a point on an edge may go either way.
    assert (np.abs(dwell - expected) * FRAMES).sum().max() < 2.01
    assert expected.mean().min() > 0.03


def random_areas(seed):
    """Shapes of every kind, with keyframes between frames, gaps, changes of shape and windows."""
    rng, rows = np.random.default_rng(seed), []
    for number in range(40):
        times = np.sort(rng.choice(1950, rng.integers(1, 5), replace=False)) + 0.25
        shape, own = rng.choice(["box", "ellipse", "polygon"]), []
        for time_ms in times if number % 4 else [np.nan]:
            shape = rng.choice(["box", "ellipse", "polygon"]) if rng.random() < 0.2 else shape
            row = {"time_ms": time_ms, "shape": shape}
            if shape == "polygon":
                corners = rng.uniform(5, 95, (rng.integers(3, 5), 2)).round(1)
                row["points"] = " ".join(f"{x},{y}" for x, y in corners)
            else:
                numbers = rng.uniform((0, 0, 5, 5, -400), (100, 60, 50, 40, 400)).round(2)
                row |= dict(zip(["x", "y", "width", "height", "angle_deg"], numbers, strict=True))
            own.append({"time_ms": time_ms} if own and rng.random() < 0.15 else row)
        if rng.random() < 0.4:
            own[0]["start_ms"] = round(times[0] - rng.uniform(100, 600))
        if rng.random() < 0.4 and "shape" in own[-1]:
            own[-1]["end_ms"] = round(times[-1] + rng.uniform(100, 600))
        rows += [{"name": f"n{number}", "clip": "=b", **row} for row in own]
    return pd.DataFrame(rows)


def test_the_page_places_areas_as_python_does_and_gives_them_back(open_viewer, tmp_path):
    study, _ = make_study(random_areas(0))
    viewer = open_viewer(salfuse.view(study, tmp_path, jobs=1), "clip==b")
    placed = viewer.page.evaluate(
        """async () => {
            const [areas, { values }] = [new salfuse.Areas(), await salfuse.load("clip-1/clip")];
            const clip = { ...values, frames: values.clockMs.length };
            await areas.open();
            const outlines = (area) => clip.clockMs.map((_, frame) =>
                [salfuse.rowAt(area, clip, frame)].filter(Boolean).map(salfuse.outlineOf));
            return [...areas.all.values()].map((area) => [area.name, outlines(area)]);
        }"""
    )
    areas = study_areas(study)
    assert [name for name, _ in placed] == list(areas)
    for name, frames in placed:
        outlines = areas[name]["=b"].outlines(np.arange(FRAMES))
        for frame, shapes in enumerate(frames):
            for shown, true in zip(shapes, outlines.polygons(frame), strict=True):
                ends = [(np.min(each, 0), np.max(each, 0)) for each in (shown, true * SIZE)]
                assert np.abs(np.subtract(*ends)).max() < 0.1, (name, frame)
    viewer.click("#tab-editor")
    again, _ = make_study(viewer.download("#save", tmp_path / "areas.csv"))
    pd.testing.assert_frame_equal(again.areas, study.areas)


def test_edits_outlive_a_new_viewer_without_doubling_what_was_saved(open_viewer, tmp_path):
    def names():
        viewer.click("#tab-editor")
        return viewer.page.locator("#area-list option").all_inner_texts()

    page = salfuse.view(make_study()[0], tmp_path, jobs=1)
    viewer = open_viewer(page)
    viewer.press("b", "Enter", "Enter")
    saved = viewer.download("#save", tmp_path / "areas.csv")
    viewer.press("Alt+ArrowRight", "e", "Enter", "Enter")
    salfuse.view(make_study(saved)[0], tmp_path, jobs=1)
    open_viewer(page)
    assert names() == ["area 1", "area 2"]
    table = pd.read_csv(viewer.download("#save", saved))
    assert table["x"].tolist() == [65, 64]


def test_a_name_that_the_study_would_refuse_is_not_taken(open_viewer, tmp_path):
    study = make_study(maps={"Sign": "sign.npy"})[0]
    viewer = open_viewer(salfuse.view(study, tmp_path, jobs=1))
    viewer.press("b", "Enter")
    viewer.page.keyboard.type("sign")
    viewer.press("Enter")
    assert viewer.page.locator("#area-list option").all_inner_texts() == ["area 1"]
    assert viewer.page.eval_on_selector("#area-name", "input => input.validationMessage")


class TwoFaces:
    """A stand-in detector, which is sure of a face on the left and of one on the right."""

    name = key = "two faces"

    def load(self):
        def search(picture):
            marks = [-8, -8, 8, -8, -6, 10, 6, 10]
            faces = np.array([[x, 50, 40, 50, *marks] for x in (40, 120)]) * len(picture) / 100
            return np.column_stack([faces, [0.99, 0.99]])

        return search


def test_a_detected_face_is_corrected_and_the_others_stay(open_viewer, tmp_path, monkeypatch):
    monkeypatch.setattr("salfuse.maps.plan.choose_detector", lambda _: (TwoFaces(), []))
    write_movie(tmp_path / "a.mp4", np.full((FRAMES, 100, 160, 3), 128, np.uint8), rate=10)
    study, gaze = make_study(video=tmp_path / "a.mp4")
    page = salfuse.view(study, tmp_path, features="face,eyes", clips="a", jobs=1)
    viewer = open_viewer(page, "frame=9")
    pen = Pen(viewer)
    assert pd.read_csv(viewer.download("#save", tmp_path / "areas.csv")).empty
    pen.mouse.click(*pen.at((120, 70)))
    viewer.press("Delete")
    pen.mouse.click(*pen.at((40, 70)))
    viewer.click("#area-end")
    for frame in (0, 9):
        viewer.go(frame)
        pen.drag((40, 70), (50, 70))
    saved = viewer.download("#save", tmp_path / "areas.csv")
    counts = pd.read_csv(saved).groupby(["clip", "name"])["id"].nunique()
    assert counts.tolist() == [2, 2, 1, 1]  # eyes and faces of the other clip, and of this one
    again, _ = make_study(saved, video=tmp_path / "a.mp4")
    rows = salfuse.measure(again, measures="dwell", features="face", jobs=1).observations
    dwell = rows.query("clip == 'a' and period == 'all' and measure == 'dwell'")
    inside = gaze["x"].between(30, 70) & gaze["y"].between(25, 75) & (gaze["frame"] <= 9)
    assert dwell.query("feature == 'face'")["value"].mean() == pytest.approx(inside.mean())


class Covered(TwoFaces):
    """Sees no face in a black picture."""

    name = key = "covered"

    def load(self):
        search = super().load()
        return lambda picture: search(picture)[: 2 * (picture.max() > 50)]


def test_a_clip_whose_faces_are_all_deleted_has_none(open_viewer, tmp_path, monkeypatch):
    monkeypatch.setattr("salfuse.maps.plan.choose_detector", lambda _: (Covered(), []))
    film = np.full((FRAMES, 100, 160, 3), 60, np.uint8)
    film[7:14] = 40
    write_movie(tmp_path / "a.mp4", film, rate=10)
    study, _ = make_study(video=tmp_path / "a.mp4")
    study = replace(study, clips=tuple(replace(clip, cuts_ms=()) for clip in study.clips))
    page = salfuse.view(study, tmp_path, features="face", clips="a", jobs=1)
    viewer = open_viewer(page, "frame=2")
    pen = Pen(viewer)
    for x in (40, 120):
        pen.mouse.click(*pen.at((x, 70)))
        viewer.press("Delete")
    saved = viewer.download("#save", tmp_path / "areas.csv")
    rows = pd.read_csv(saved)
    assert rows.query("clip == 'a'")["name"].tolist() == ["face"]
    hidden = rows.query("clip != 'a' and x.isna()")
    assert len(hidden) == 2
    assert hidden["shape"].isna().all()
    again, _ = make_study(saved, video=tmp_path / "a.mp4")
    rows = salfuse.measure(again, measures="dwell", features="face", jobs=1).observations
    assert not (rows.query("clip == 'a' and measure == 'dwell'")["value"] > 0).any()
