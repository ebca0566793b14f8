import base64
import io
import shutil
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import salfuse
from salfuse.io.movie import write_movie


def decoded(address):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(address.split(",")[1]))), int)


def drawn_part(pixels):
    rows, columns = (np.flatnonzero((pixels[..., 3] > 127).any(axis=n)) for n in (1, 0))
    own = pixels[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1, :3]
    return own, (columns[0], rows[0])


class Viewer:
    """The page in a browser, as its user works it."""

    def __init__(self, page):
        self.page = page

    def settle(self):
        self.page.wait_for_selector("body[aria-busy=false]")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.settle()

    def click(self, selector):
        self.page.click(selector)
        self.settle()

    def choose(self, name, value):
        self.page.select_option(f"#{name}", value)
        self.settle()

    @property
    def frame(self):
        return int(self.page.inner_text("#time").split()[-1])

    def go(self, frame):
        self.page.evaluate(
            """frame => new Promise(done => {
                addEventListener("hashchange", done, {once: true});
                location.hash = new URLSearchParams({...salfuse.view, frame});
            })""",
            frame,
        )
        self.settle()

    def pixels(self, canvas="picture"):
        return decoded(self.page.eval_on_selector(f"#{canvas}", "canvas => canvas.toDataURL()"))

    def picture(self):
        """Return the RGB of the part of the canvas that is drawn on, and where that lies."""
        box = self.page.locator("#picture").bounding_box()
        pixels, corner = drawn_part(self.pixels())
        return pixels, corner + np.array([box["x"], box["y"]])

    def play_to_the_end(self):
        """Return the number and the picture of every frame that is shown."""
        self.page.evaluate(
            """() => {
                const [picture, timeline] = ["picture", "timeline"].map(salfuse.byId);
                window.shown = [];
                new MutationObserver(() => shown.push([timeline.ariaValueNow, picture.toDataURL()]))
                    .observe(timeline, { attributeFilter: ["aria-valuenow"] });
            }"""
        )
        self.press(" ")
        self.page.wait_for_selector("#play:text('Play')")
        self.settle()
        return {int(n): drawn_part(decoded(each))[0] for n, each in self.page.evaluate("shown")}

    def download(self, selector, path):
        if self.page.context.browser.browser_type.name == "firefox":  # it reports no downloads
            saved = """selector => new Promise(done => {
                URL.createObjectURL = blob => blob.bytes().then(bytes => done([...bytes]));
                HTMLAnchorElement.prototype.click = () => {};
                document.querySelector(selector).click();
            })"""
            path.write_bytes(bytes(self.page.evaluate(saved, selector)))
            return path
        with self.page.expect_download() as download:
            self.page.click(selector)
        download.value.save_as(path)
        return path


PROGRAMS = {"chromium": ("chromium", "chromium-browser"), "firefox": ("firefox-esr", "firefox")}


# Playwright keeps an event loop running, which must not outlive these tests.
@pytest.fixture(scope="module", params=PROGRAMS)
def browser(request, unavailable):
    if not (program := next(filter(None, map(shutil.which, PROGRAMS[request.param])), None)):
        unavailable(f"needs {request.param} on the PATH")
    from playwright.sync_api import sync_playwright

    channel = {"channel": "moz-firefox"} if request.param == "firefox" else {}
    with sync_playwright() as playwright:
        browser = getattr(playwright, request.param).launch(executable_path=program, **channel)
        yield browser
        browser.close()


@pytest.fixture
def faults():
    """What a page logs, throws, or asks of anything but its own files. Any fails the test."""
    found = []
    yield found
    assert found == []


@pytest.fixture
def open_viewer(browser, faults):
    """Open a page from disk, or an editor's link."""
    context = browser.new_context(viewport={"width": 900, "height": 620})
    own = ("file:", "data:", "blob:", "http://127.0.0.1:")
    context.on("request", lambda each: each.url.startswith(own) or faults.append(each.url))
    context.on("console", lambda message: faults.append(message.text))
    context.on("weberror", lambda each: faults.append(each.error))

    def open_page(path, address="", new_tab=False):
        page = context.new_page() if new_tab or not context.pages else context.pages[0]
        page.set_default_timeout(20_000)
        link = path if isinstance(path, str) else path.as_uri()
        if page.url != "about:blank":
            page.goto("about:blank")
        page.goto(f"{link}#{address}")
        viewer = Viewer(page)
        if link.endswith("viewer.html"):
            viewer.settle()
        return viewer

    yield open_page
    context.close()


@pytest.fixture
def small_folder(tmp_path):
    """Write a study of two clips of 160x100 and 2 s, with a cut at 1 s, and return its file.

    Each of 40 observers looks at random places. `files` are further ones, by name.
    """

    def write(top="", files=None, video=False):
        shown = {"width": 160, "height": 100, "fps": 10, "frames": 20}
        if video:
            write_movie(tmp_path / "a.mp4", np.full((20, 100, 160, 3), 128, np.uint8), rate=10)
            shown = {"video": "a.mp4"}
        clips = pd.DataFrame({"clip": ["a", "=b"], "cuts_ms": 1000, **shown})
        index = pd.MultiIndex.from_product([clips["clip"], range(40), range(20)])
        gaze = index.to_frame(index=False, name=["clip", "observer", "frame"])
        gaze[["x", "y"]] = np.random.default_rng(0).integers(0, (160, 100), (len(gaze), 2)) + 0.5
        clips.to_csv(tmp_path / "clips.csv", index=False)
        gaze.to_csv(tmp_path / "gaze.csv", index=False)
        text = f'clips = "clips.csv"\ngaze = "gaze.csv"  # raw\n{top}\n# The screen\n'
        texts = {"study.toml": text + "[display]\nvideo_width_deg = 16\n"} | (files or {})
        for name, content in texts.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(content.encode())
        return tmp_path / "study.toml"

    return write


class TwoFaces:
    """A stand-in detector, which is sure of a face on the left and of one on the right."""

    name = key = "two faces"

    def load(self):
        def search(picture):
            marks = [-8, -8, 8, -8, -6, 10, 6, 10]
            faces = np.array([[x, 50, 40, 50, *marks] for x in (40, 120)]) * len(picture) / 100
            return np.column_stack([faces, [0.99, 0.99]])

        return search


@pytest.fixture
def two_faces(monkeypatch):
    monkeypatch.setattr("salfuse.maps.plan.choose_detector", lambda _: (TwoFaces(), []))


@pytest.fixture
def start_editor():
    with ExitStack() as stack:
        yield lambda path, **how: stack.enter_context(
            salfuse.draw(path, browser=False, jobs=1, **how)
        )


@pytest.fixture
def random_areas():
    """Shapes of every kind, with keyframes between frames, gaps, changes of shape and windows."""
    rng, rows = np.random.default_rng(0), []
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
