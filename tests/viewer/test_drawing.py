"""Areas that are drawn in a real browser are the areas that Python measures."""

import numpy as np
import pandas as pd
import pytest

import salfuse
from salfuse.study.areas.read import study_areas

SIZE, FRAMES = np.array([160, 100]), 20


class Pen:
    """The pointer, in pixels of the video."""

    def __init__(self, viewer):
        self.viewer, self.page, self.mouse = viewer, viewer.page, viewer.page.mouse

    def at(self, point):
        place = self.page.evaluate("salfuse.placeAt({offsetX: 0, offsetY: 0})")
        box = self.page.locator("#picture").bounding_box()
        corner = box["x"] + place["left"], box["y"] + place["top"]
        return np.rint(np.multiply(point, place["scale"]) + corner).tolist()

    def click(self, point, slip=0):
        x, y = self.at(point)
        self.drag_on_screen((x, y), (x + slip, y))

    def drag(self, start, end):
        self.drag_on_screen(self.at(start), self.at(end))

    def drag_on_screen(self, start, end):
        self.mouse.move(*start)
        self.mouse.down()
        self.mouse.move(*end)
        self.mouse.up()
        self.viewer.settle()

    def name(self, text):
        self.page.keyboard.type(text)
        self.viewer.press("Enter")

    def work(self, button):
        self.page.click(button)
        self.page.wait_for_selector("#editor[aria-busy=false]")
        self.viewer.settle()

    @property
    def listed(self):
        return [
            text.split(" · ")[0]
            for text in self.page.locator("#area-list option").all_inner_texts()
        ]


@pytest.fixture
def open_editor(start_editor, open_viewer):
    return lambda path, address="", **how: Pen(open_viewer(start_editor(path, **how).link, address))


def dwell_of(path, names):
    rows = salfuse.measure(path, measures="dwell", features=names, jobs=1).observations
    rows = rows.query("clip == 'a' and period == 'all' and measure == 'dwell'")
    return rows.groupby("feature")["value"].mean()


def gaze_of(path):
    return (
        pd.read_csv(path.with_name("gaze.csv"))
        .query("clip == 'a'")[["frame", "x", "y"]]
        .to_numpy()
        .T
    )


def test_drawn_areas_give_the_right_dwell(small_folder, open_editor):
    pen = open_editor(path := small_folder())
    viewer = pen.viewer
    pen.drag((10, 10), (50, 40))
    pen.name('=toy "1"')
    viewer.go(9)
    pen.drag((30, 20), (120, 56))
    viewer.go(17)
    viewer.press("2")
    pen.drag((150, 50), (90, 10))
    pen.name("lamp")
    viewer.go(12)
    viewer.click("#area-start")
    viewer.press("3")
    for corner in ((20, 50), (80, 50), (150, 90)):
        pen.click(corner)
    viewer.press("Control+z")  # takes back a corner, and nothing else
    for corner in ((20, 90), (20, 50)):
        pen.click(corner)
    pen.name("<b>rug</b>")
    viewer.press("1", "Enter", "Control+z")
    assert pen.listed == ['=toy "1"', "<b>rug</b>", "lamp"]
    assert pen.page.locator("#bars .shows").all_inner_texts() == ['=toy "1"', "<b>rug</b>", "lamp"]
    assert pen.page.inner_text("#unsaved") == "Not saved."
    pen.work("#save")
    assert pen.page.inner_text("#unsaved") == "Saved in areas.csv."

    frame, x, y = gaze_of(path)
    left, top = 10 + 10 * frame, 10 + 4 * frame
    inside = {
        '=toy "1"': ((x > left) & (x < left + 40) & (y > top) & (y < top + 30))[frame < 10],
        "lamp": (np.hypot((x - 120) / 30, (y - 30) / 20) < 1)[frame >= 12],
        "<b>rug</b>": ((x > 20) & (y > 50) & ((x - 20) / 60 + (y - 50) / 40 < 1))[frame >= 10],
    }
    expected = {name: each.mean() for name, each in inside.items()}
    # The pointer moves by whole pixels of the screen, so a point on an edge may go either way.
    assert dwell_of(path, list(inside)).to_dict() == pytest.approx(expected, abs=0.006)
    assert min(expected.values()) > 0.05
    for name, by_clip in study_areas(salfuse.read_study(path)).items():
        shown = by_clip["a"].outlines(np.arange(FRAMES))
        assert sum(len(shown.polygons(n)) for n in range(FRAMES)) == len(inside[name]) / 40


def test_the_page_places_areas_as_python_does(small_folder, open_viewer, random_areas, tmp_path):
    path = small_folder('areas = "a.csv"', {"a.csv": random_areas.to_csv(index=False)})
    viewer = open_viewer(salfuse.view(path, tmp_path / "out", jobs=1), "clip==b")
    assert "salfuse draw" in viewer.page.inner_text("aside")
    placed = viewer.page.evaluate(
        """async () => {
            const { values } = await salfuse.load("clip-1/clip");
            const clip = { ...values, home: "clip-1", frames: values.clockMs.length };
            const areas = await salfuse.areasOf(clip);
            return clip.clockMs.map((_, frame) => areas.flatMap((area) => {
                const row = salfuse.rowAt(area, clip, frame);
                return row ? [[area.name, salfuse.outlineOf(row)]] : [];
            }));
        }"""
    )
    for name, by_clip in study_areas(salfuse.read_study(path)).items():
        outlines = by_clip["=b"].outlines(np.arange(FRAMES))
        for frame, shapes in enumerate(placed):
            own = [points for each, points in shapes if each == name]
            for shown, true in zip(own, outlines.polygons(frame), strict=True):
                ends = [(np.min(each, 0), np.max(each, 0)) for each in (shown, true * SIZE)]
                assert np.abs(np.subtract(*ends)).max() < 0.1, (name, frame)


NESTED = "name,clip,id,x,y,width,height\nbody,a,,10,10,100,80\n" + "".join(
    f"{name},a,7,{box}\n" for name, box in (("face", "40,20,30,30"), ("eyes", "45,25,20,6"))
)


def test_only_a_real_drag_of_the_chosen_area_is_an_edit(small_folder, open_editor):
    path = small_folder('areas = "a.csv"', {"a.csv": NESTED})
    pen = open_editor(path)
    viewer, page = pen.viewer, pen.page
    for name in ("face", "body", "face", "body"):
        pen.click((55, 40), slip=2)
        assert page.input_value("#area-name") == name
    viewer.click("#areas")
    pen.click((55, 40))
    assert (page.input_value("#area-name"), page.inner_text("#unsaved")) == ("", "")
    viewer.click("#areas")
    pen.click((20, 80))
    page.mouse.wheel(0, -100)
    page.wait_for_selector("#zoom-out:enabled")
    pen.drag((55, 40), (65, 40))
    viewer.choose("clip", "=b")
    viewer.press("Control+z")
    assert page.inner_text("#unsaved") == "Not saved: a"
    pen.work("#save")
    assert salfuse.read_study(path).areas["x"].tolist() == pytest.approx([20, 40, 45], abs=0.3)
    viewer.choose("clip", "a")
    viewer.choose("area-list", "0")
    pen.name("kaleb gap")
    pen.click((55, 40))
    viewer.press("Delete")
    assert pen.listed == ["kaleb gap"]
    pen.drag((120, 20), (150, 50))
    viewer.click("#name-choices button:text('kaleb gap')")
    assert pen.listed == ["kaleb gap"] * 2
    viewer.press(*["Control+z"] * 5)  # also past the save
    pen.work("#save")
    assert salfuse.read_study(path).areas["x"].sort_values().tolist() == [10, 40, 45]


def test_two_tabs_keep_each_others_work(small_folder, start_editor, open_viewer):
    path = small_folder('areas = "a.csv"', {"a.csv": "name,clip,x,y,width,height\ncup,a,5,5,20,20"})
    link = start_editor(path).link
    first, second = Pen(open_viewer(link)), Pen(open_viewer(link, new_tab=True))
    for pen, left, name in ((first, 60, "hat"), (second, 100, "toy")):
        pen.page.bring_to_front()
        pen.drag((left, 60), (left + 20, 80))
        pen.name(name)
        pen.click((15, 15))
        pen.drag((15, 15), (left, 15))
        pen.work("#save")
    assert "“cup” in a has been changed in another tab" in second.page.inner_text("#message")
    assert second.listed == ["cup", "hat", "cup", "toy"]
    assert salfuse.read_study(path).areas["x"].tolist() == pytest.approx([50, 60], abs=0.3)
    second.viewer.press("Delete")
    second.work("#save")
    assert salfuse.read_study(path).areas["x"].tolist() == pytest.approx([50, 60, 100], abs=0.3)


def test_faces_are_corrected_and_a_person_is_named_once(small_folder, open_editor, two_faces):
    path = small_folder("area_margin_deg = 0", video=True)
    pen = open_editor(path, "frame=9", features="face,eyes", clips="a")
    viewer = pen.viewer
    pen.click((120, 70))
    viewer.press("Delete")
    pen.click((40, 70))
    for frame in (0, 9):
        viewer.go(frame)
        pen.drag((40, 70), (50, 70))
    pen.name("Ann")
    pen.page.wait_for_selector("#people[open]:not([aria-busy])")
    viewer.click("#portraits label:nth-child(3)")
    assert pen.page.is_disabled("#portraits label:nth-child(2) input")
    viewer.click("#people button[value=name]")
    pen.page.wait_for_selector("#bars :text('Ann')")
    pen.work("#save")
    table = salfuse.read_study(path).areas
    assert set(table["name"] + table["id"]) == {"faceAnn", "eyesAnn", "face3", "eyes3"}
    rows = salfuse.run(path, features="face", jobs=1).by_id.query("clip == 'a' and id == 'Ann'")
    frame, x, y = gaze_of(path)
    inside = (abs(x - np.where(frame < 10, 50, 120)) < 20) & (abs(y - 50) < 25)
    assert len(rows) == FRAMES
    assert rows["dwell"].mean() == pytest.approx(inside.mean(), abs=0.003)


def test_following_replaces_an_area_from_its_seed_on(small_folder, open_editor, monkeypatch):
    def drifting(study, seeds, device, progress):
        """Stands in for the network: each seed drifts right by a pixel a frame, until the cut."""
        progress(1, 2)
        rows = [
            {"name": seed.name, "clip": seed.clip, "id": seed.id, "time_ms": 100 * frame}
            | {"points": f"{x},10 {x + 20},10 {x},30", "followed_with": "drift"}
            | {"unsure": "yes" if frame == 7 else ""}
            for seed in seeds.itertuples()
            for frame in range(int(seed.start_ms // 100), 10)
            for x in [round(seed.x + frame - seed.time_ms / 100)]
        ]
        return pd.DataFrame(rows)

    monkeypatch.setattr("salfuse.api.draw.follow", drifting)
    pen = open_editor(path := small_folder(video=True), "frame=3", features="none")
    for left in (23, 83):
        pen.drag((left, 10), (left + 20, 30))
        pen.name("hand")
    pen.work("#follow-all")
    pen.work("#save")
    pen.viewer.press("]")
    assert pen.viewer.frame == 7
    pen.viewer.click("#correct")
    pen.drag((120, 10), (140, 30))
    pen.work("#follow")
    pen.work("#save")
    table = salfuse.read_study(path).areas
    lefts = table["points"].str.split(",").str[0].astype(int).groupby(table["id"]).agg(list)
    assert lefts.tolist() == [[*range(20, 30)], [*range(80, 87), 120, 121, 122]]
    assert set(table["followed_with"]) == {"drift"}


def test_the_pointer_is_true_from_the_first_moment_that_the_page_is_ready(
    small_folder, open_editor
):
    pen = open_editor(small_folder())
    pen.page.add_init_script(
        """window.sizes = [];
        new MutationObserver(() => {
            if (document.body.ariaBusy !== "false") return;
            const { clientWidth, clientHeight } = salfuse.byId("picture");
            const { cell } = salfuse.placeAt({ offsetX: 0, offsetY: 0 });
            sizes.push([cell.slice(2), [clientWidth, clientHeight]]);
        }).observe(document, { subtree: true, attributeFilter: ["aria-busy"] });"""
    )
    pen.page.reload()
    pen.viewer.settle()
    drawn, shown = pen.page.evaluate("sizes[0]")
    assert drawn == shown
