import re
from dataclasses import replace
from io import StringIO

import numpy as np
import pandas as pd
import pytest
import typer
from PIL import Image
from typer.testing import CliRunner

from salfuse import InputError, check_study, make_study, measure, read_study
from salfuse._utils.workers import Workers
from salfuse.cli.study import check
from salfuse.features.video.decoding import probe, read_frames
from salfuse.io.tables import read_table
from salfuse.quality.alignment import measure_alignment, plan_alignment
from salfuse.report.flags import findings
from salfuse.study.pseudonyms import pseudonymised
from salfuse.viz.gaze import still_frames

from ..io.lab import DEGREES, load, points, rows, write_clip, write_study

FRAMES, SIZE, PX_PER_DEG = 150, (180, 120), 6
NO_VIDEO = f"clip,width,height,frames,fps\na,180,120,{FRAMES},25"
SETTINGS = DEGREES + "[faces]\ndetector = 'viola-jones'\n"


def spot(frame):
    time_s = np.asarray(frame) / 25
    return np.stack([90 + 55 * np.sin(1.3 * time_s), 60 + 35 * np.sin(2.1 * time_s + 1)], -1)


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    path = tmp_path_factory.mktemp("film") / "a.mp4"
    return write_clip(path, FRAMES, SIZE, spots=spot(range(FRAMES)))


def following(shift_deg=(0, 0), lag_ms=0, who=range(8), clip="a"):
    """Eight observers who follow the spot; some are recorded with an error."""
    rng, lines = np.random.default_rng(0), []
    for observer in range(8):
        wrong = observer in who
        seen = spot(np.arange(FRAMES) - wrong * lag_ms / 40) + rng.normal(0, 3, (FRAMES, 2))
        seen += wrong * PX_PER_DEG * np.array(shift_deg)
        lines += [(observer, clip, frame, *point) for frame, point in enumerate(seen)]
    return rows("observer,clip,frame,x,y", lines)


def measured(study):
    return findings(study, measure_alignment(study, plan_alignment(study, None), Workers(1)))


def flagged(tmp_path, gaze, clips):
    table = measured(load(tmp_path, gaze, SETTINGS, clips)).alignment
    return table.query("flag != ''").set_index(["level", "name"])


def test_aligned_gaze_is_not_flagged(tmp_path, film):
    assert flagged(tmp_path, following(), f"clip,video\na,{film}").empty


@pytest.mark.parametrize("shift_deg", [(0.7, -0.3), (2.25, 0)])
def test_an_observer_s_offset_is_the_one_that_measure_gives(tmp_path, shift_deg):
    study = load(tmp_path, following(shift_deg=shift_deg, who=[2]), SETTINGS, NO_VIDEO)
    checked = check_study(study, tmp_path / "check", jobs=1).alignment
    tracking = measure(study, measures="synchrony", features="center", jobs=1).tracking
    offsets = checked[["right_deg", "down_deg"]].to_numpy()
    assert offsets[2] == pytest.approx(shift_deg, abs=0.15)
    assert bool(checked["flag"][2]) == (shift_deg[0] > 2)
    measured = tracking[["offset_right_deg", "offset_down_deg"]].to_numpy()
    assert offsets == pytest.approx(measured, abs=0.006)


@pytest.mark.parametrize("lag_ms", [120, 520])
def test_an_observer_s_lag_is_the_one_that_measure_gives(tmp_path, lag_ms):
    a, b = (following(lag_ms=lag_ms, who=[2], clip=clip).splitlines() for clip in "ab")
    gaze = "\n".join([a[0], *sorted(a[1:] + b[1:], key=lambda line: line[0])])
    study = load(tmp_path, gaze, SETTINGS, f"{NO_VIDEO}\nb,180,120,{FRAMES},25")
    checked = check_study(study, tmp_path / "check", jobs=1).alignment
    tracking = measure(study, measures="synchrony", features="center", jobs=1).tracking
    assert checked["lag_ms"][2] == pytest.approx(lag_ms, abs=40)
    assert ("late" in checked["flag"][2]) == (lag_ms > 200)
    assert checked["lag_ms"].tolist() == tracking["lag_ms"].tolist()


def test_a_shift_of_all_gaze_is_found(tmp_path, film):
    found = flagged(tmp_path, following(shift_deg=(4, -3)), f"clip,video\na,{film}")
    assert list(found.index) == [("study", ""), ("clip", "a")]
    assert list(found.iloc[0][["right_deg", "down_deg"]]) == pytest.approx([4, -3], abs=0.5)
    assert "too far right" in found["flag"].iloc[0] and "too high" in found["flag"].iloc[0]


@pytest.mark.parametrize(("lag_ms", "word"), [(800, "late"), (-600, "early")])
def test_a_lag_of_all_gaze_is_found(tmp_path, film, lag_ms, word):
    study = flagged(tmp_path, following(lag_ms=lag_ms), f"clip,video\na,{film}").iloc[0]
    assert (study["lag_ms"], study["flag"].split()[-1]) == (pytest.approx(lag_ms, abs=100), word)


@pytest.mark.parametrize("error", [{"shift_deg": (0, 3)}, {"lag_ms": 600}])
def test_one_observer_is_found_even_without_the_video(tmp_path, error):
    found = flagged(tmp_path, following(**error, who=[5]), NO_VIDEO)
    assert list(found.index) == [("observer", "5")]


def advised(study, level):
    remedy = measured(study).alignment.query(f"level == '{level}' and flag != ''")["remedy"]
    return dict(re.findall(r"(move_gaze\w+) (?:=|to) (\S+)", remedy.item()))


def with_row(header, names, flagged_name, settings, rest=""):
    cells = {
        name: settings.values() if name == flagged_name else [""] * len(settings) for name in names
    }
    lines = [(f"{name}{rest}", *cells[name]) for name in names]
    return rows(",".join([header, *settings]), lines)


ERRORS = [{"shift_deg": (4, -3)}, {"lag_ms": 800}, {"lag_ms": -600}]


@pytest.mark.parametrize("error", ERRORS)
@pytest.mark.parametrize("clock", ["frame", "time_ms"])
def test_the_advice_for_an_observer_clears_the_flag(tmp_path, error, clock):
    gaze = pd.read_csv(StringIO(following(**error, who=[5])))
    gaze[clock] = gaze.pop("frame") * (1 if clock == "frame" else 40)

    def study(settings):
        observers = with_row("observer", range(8), 5, settings)
        files = {"gaze.csv": gaze.to_csv(index=False), "observers.csv": observers}
        return load(tmp_path, files, SETTINGS, NO_VIDEO)

    advice = advised(study({}), "observer")
    corrected = study(advice)
    assert not measured(corrected).flags
    assert corrected.notes == ("Gaze is moved by the move_gaze settings of the observer '5'.",)
    hidden = pseudonymised(corrected)
    assert [*hidden.corrections] == [("observer", hidden.viewings["observer"][5])]
    assert list(corrected.viewings) == ["observer", "clip", "viewing"]
    # After a correction that falls short, the advice is still the whole value to write.
    again = advised(study({name: float(value) / 4 for name, value in advice.items()}), "observer")
    assert not measured(study(again)).flags


@pytest.mark.parametrize("error", ERRORS)
def test_the_advice_for_a_study_clears_its_clips_too(tmp_path, film, error):
    gaze, clips = following(**error), f"clip,video\na,{film}"
    wrong = load(tmp_path, gaze, SETTINGS, clips)
    assert advised(wrong, "clip") == {}
    lines = "".join(f"{name} = {value}\n" for name, value in advised(wrong, "study").items())
    assert not measured(load(tmp_path, gaze, f"{SETTINGS}[recording]\n{lines}", clips)).flags


def test_the_advice_for_a_clip_clears_the_flag(tmp_path, film):
    files = {f"{n}.csv": following((4, 0) if n == "c" else (0, 0), clip=n) for n in "abc"}

    def study(settings):
        return load(
            tmp_path, files, SETTINGS, with_row("clip,video", "abc", "c", settings, f",{film}")
        )

    assert not measured(study(advised(study({}), "clip"))).flags


def test_the_advice_clears_a_real_observer(shared):
    folder = shared / "data/office"
    tables = {name: pd.read_csv(folder / f"{name}.csv") for name in ("gaze", "observers")}
    whole = read_study(folder / "study.toml").clips[0]
    size = {"width": whole.width, "height": whole.height, "frames": whole.frames}
    clips = pd.DataFrame(
        [{"clip": "office", "fps": 1000 * whole.frames / whole.duration_ms, **size}]
    )
    advice = advised(make_study(clips, **tables, video_width_deg=17.1), "observer")
    assert advice == {"move_gaze_later_ms": "-1150"}
    tables["observers"].loc[tables["observers"]["observer"] == "P056", [*advice]] = -1150
    assert not measured(make_study(clips, **tables, video_width_deg=17.1)).flags


def test_a_misspelt_correction_is_refused(tmp_path):
    observers = with_row("observer", range(8), 5, {"move_gaze_late_ms": 40})
    with pytest.raises(InputError, match=r"line 7.*Did you mean move_gaze_later_ms"):
        load(tmp_path, {"gaze.csv": following(), "observers.csv": observers}, SETTINGS, NO_VIDEO)


def seen_repeatedly(tmp_path, times):
    """Observer 0 is 4 degrees off; each observer has so many identical viewings."""
    gaze = pd.read_csv(StringIO(following((4, 0), who=[0])))
    viewings = [
        gaze[gaze["observer"] == observer].assign(viewing=viewing)
        for observer, count in enumerate(times)
        for viewing in range(count)
    ]
    study = load(tmp_path, pd.concat(viewings).to_csv(index=False), SETTINGS, NO_VIDEO)
    return measured(study).alignment.set_index("name")


def test_nobody_is_scored_against_their_own_other_viewings(tmp_path):
    once, often = (seen_repeatedly(tmp_path, [n, 1, 1, 1]).loc["0"] for n in (1, 5))
    assert often["nss"] == pytest.approx(once["nss"], abs=1e-3)
    assert "4 degrees too far right" in often["flag"]


def test_three_people_are_too_few_however_often_they_watch(tmp_path):
    assert seen_repeatedly(tmp_path, [2, 2, 2]).empty


def test_the_command_writes_what_it_understood_and_corrects_nothing(tmp_path, film):
    name = "=<b>1"
    gaze, clips = following((4, 0), clip=name), f"clip,video\n{name},{film}"
    study, out = write_study(tmp_path, gaze, SETTINGS, clips), tmp_path / "out"
    app = typer.Typer()
    app.command()(check)
    result = CliRunner().invoke(app, [str(study), "--out", str(out), "--jobs", "1"])
    assert "8 of 8 viewings are used" in result.output
    assert "the whole study seems about 4 degrees too far right" in result.output
    page = (out / "check.html").read_text(encoding="utf-8")
    assert "=&lt;b&gt;1" in page and name not in page and "Likely misalignment" in page
    assert "<td>4.0°\N{NO-BREAK SPACE}right</td>" in page
    assert 'href="viewer.html#clip=%3D%3Cb%3E1' in page
    assert "set move_gaze_right_deg = -4 under [recording]" in result.output
    assert len(read_table(out / "data_quality.csv")) == 8
    assert len(probe(out / "overlays/=%3Cb%3E1.mp4").times_ms) == FRAMES
    again = load(tmp_path / "again", {}, SETTINGS, clips, str(out / "gaze.csv"))
    assert points(again).equals(points(read_study(study)))


def test_gaze_at_the_top_left_is_drawn_there(tmp_path):
    gaze = rows("observer,clip,frame,x,y", [(1, "a", i, 64, 48) for i in range(4)])
    study = write_study(tmp_path, gaze, clips="clip,width,height,frames,fps\na,640,480,4,25")
    check_study(study, tmp_path / "out", jobs=1)
    with Image.open(tmp_path / "out/frames/a.jpg") as image:
        still = np.asarray(image)[:270, :360]
    overlay = next(read_frames(probe(tmp_path / "out/overlays/a.mp4"), [0]))
    for picture in (still, overlay):
        marked = np.argwhere(np.abs(picture.astype(int) - 128).max(axis=2) > 60)
        assert marked.mean(axis=0) / picture.shape[:2] == pytest.approx((0.1, 0.1), abs=0.01)


def test_gaze_that_does_not_fit_is_shown_and_refused(tmp_path):
    study = write_study(tmp_path, "observer,clip,frame,x,y\n1,a,0,900,900\n")
    with pytest.raises(InputError, match=r"(?s)off the frame.*check.html"):
        check_study(study, tmp_path / "out", jobs=1)
    assert (
        read_table(tmp_path / "out/data_quality.csv", numbers=["off_frame"])["off_frame"].item()
        == 1
    )
    with pytest.raises(InputError, match="no clip 'b' to overlay"):
        check_study(study, tmp_path / "out", overlays=["b"])


@pytest.mark.parametrize(
    ("size", "keyframes", "frames"),
    [
        ((180, 120), [0], [18, 56, 93, 131]),
        ((3840, 2160), range(0, FRAMES, 10), [18, 56, 93, 131]),
        ((3840, 2160), [0], [4, 13, 23, 32]),
    ],
)
def test_stills_span_the_clip_unless_that_is_slow(tmp_path, film, size, keyframes, frames):
    clip = load(tmp_path, following(), SETTINGS, f"clip,video\na,{film}").clips[0]
    video = replace(clip.video, keyframes=np.array(keyframes))
    assert still_frames(replace(clip, video=video, width=size[0], height=size[1])) == frames


def watching(clips, places):
    """`places` is (clips, observers, fixations of 200 ms, 2), in pixels."""
    points = places.repeat(5, axis=2)
    index = pd.MultiIndex.from_product(map(range, points.shape[:3]))
    gaze = index.to_frame(index=False, name=["clip", "observer", "frame"])
    gaze[["x", "y"]] = points.reshape(-1, 2).clip(0, np.subtract(SIZE, 1))
    clips = clips.assign(clip=range(len(clips)), fps=25)
    faces = {"detector": "viola-jones"}
    return measured(make_study(clips, gaze, video_width_deg=30, faces=faces))


@pytest.mark.parametrize("clips", [1, 6])
@pytest.mark.parametrize("opening", [0, 2])
def test_gaze_without_a_shared_course_has_no_lag(clips, opening):
    """All look at one place half of the time, and always during the `opening` fixations."""
    rng, shape = np.random.default_rng(0), (clips, 24, 20, 2)
    on_target = (rng.random(shape[:3]) < 0.5) | (np.arange(20) < opening)
    places = np.where(on_target[..., None], rng.normal(50, 5, shape), rng.random(shape) * SIZE)
    table = pd.DataFrame({"width": [SIZE[0]] * clips, "height": SIZE[1], "frames": 100})
    found = watching(table, places)
    assert (len(found.alignment), found.flags) == (24, [])


@pytest.mark.parametrize(("stills", "flagged"), [(1, []), (12, ["study"])])
def test_stills_show_a_shift_only_together_and_never_a_lag(tmp_path, stills, flagged):
    """Gaze is 5 degrees right of the only thing to see, but for its first 600 ms."""
    pixels = np.full((*SIZE[::-1], 3), 128, np.uint8)
    pixels[54:66, 54:66] = (np.indices((12, 12)) // 3).sum(axis=0)[..., None] % 2 * 255
    Image.fromarray(pixels).save(tmp_path / "a.png")
    places = np.random.default_rng(0).normal(60, 2, (stills, 4, 15, 2))
    places[:, :, 3:, 0] += 5 * PX_PER_DEG
    table = pd.DataFrame({"video": [str(tmp_path / "a.png")] * stills, "duration_ms": 3000})
    found = watching(table, places).alignment.query("flag != ''")
    assert found["level"].tolist() == flagged
    assert set(found["flag"]) <= {"about 5 degrees too far right"}


def test_gaze_in_the_middle_of_plain_shapes_is_not_shifted(shared):
    words = read_study(shared / "data/words/study.toml")
    table = measure_alignment(words, plan_alignment(words, None), Workers(1)).table
    study = table.query("level == 'study'").iloc[0]
    assert study["shifted_nss"] > 1.1 * study["nss"]  # their edges have the contrast
    assert not study["shift_flagged"]
