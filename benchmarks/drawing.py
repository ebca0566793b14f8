"""Count the actions that it takes to follow two hands through a shot, and print their dwell.

    python benchmarks/drawing.py OFFICE_FOLDER [SCREENSHOT]

The folder has the study of the sample clip of Keles et al. (2022), and is left as it is. An action
is a click, a drag or a typed name. Needs chromium and the `follow` extra.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from playwright.sync_api import Page, sync_playwright
from timing import SALFUSE

FRAME, FRAMES = 420, 600
HANDS = [((38, 372), (104, 432)), ((194, 326), (262, 388))]
"""Opposite corners, in pixels of the video."""
STUDY = """clips = "clips.csv"
gaze = "gaze.csv"
observers = "observers.csv"
[display]
video_width_deg = 17.1
"""


def draw_hands(page: Page) -> int:
    def drag(corners: tuple[tuple[int, int], ...]) -> None:
        place = page.evaluate("salfuse.placeAt({offsetX: 0, offsetY: 0})")
        top = page.eval_on_selector("#picture", "canvas => canvas.getBoundingClientRect().top")
        for (x, y), button in zip(corners, (page.mouse.down, page.mouse.up), strict=True):
            page.mouse.move(
                place["left"] + x * place["scale"], top + place["top"] + y * place["scale"]
            )
            button()

    width = page.eval_on_selector("#timeline", "canvas => canvas.clientWidth") - 54
    actions = [
        lambda: page.click("#timeline", position={"x": 44 + width * FRAME / FRAMES, "y": 20}),
        lambda: drag(HANDS[0]),
        lambda: page.keyboard.type("hands\n"),
        lambda: drag(HANDS[1]),
        lambda: page.click("#name-choices :text('hands')"),
        lambda: page.click("#follow-all"),
        lambda: page.click("#save"),
    ]
    for action in actions:
        start = time.perf_counter()
        action()
        page.wait_for_selector("body[aria-busy=false] #editor[aria-busy=false]", timeout=600_000)
        print(f"{time.perf_counter() - start:.1f} s", page.inner_text("#message"))
    return len(actions)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        for name in ("clips.csv", "gaze.csv", "observers.csv", "office.mp4"):
            shutil.copyfile(Path(sys.argv[1], name), Path(folder, name))
        (study := Path(folder, "study.toml")).write_text(STUDY, encoding="utf-8")
        command = [*SALFUSE, "draw", study, "--no-browser", "--jobs", "1"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as server:
            try:
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                page = browser.new_page(viewport={"width": 1366, "height": 768})
                page.goto(server.stdout.readline().split()[1])
                page.wait_for_selector("body[aria-busy=false]")
                print(f"Actions: {draw_hands(page)}.", page.inner_text("#unsaved"))
                if sys.argv[2:]:
                    page.screenshot(path=sys.argv[2])
            finally:
                server.terminate()
        out = Path(folder, "results")
        how = ["--features", "hands", "--measures", "dwell", "--jobs", "1", "--out", out]
        subprocess.run([*SALFUSE, "measure", study, *how], check=True)
        rows = pd.read_csv(out / "observations.csv").query("feature == 'hands' and period == 'all'")
        print(rows.groupby("measure")["value"].agg(["mean", "count"]))


if __name__ == "__main__":
    main()
