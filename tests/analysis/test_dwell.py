"""Areas through every command: as maps, as dwell, on the frames of a check and in the reports."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import salfuse
from salfuse._utils.wording import percent
from salfuse.features.video.decoding import probe, read_frames

FRAMES, WIDTH, HEIGHT = 40, 360, 200
AREAS = pd.DataFrame(
    [
        ("toy", "a", "ellipse", 0, None, 20, 20, 40, 40),
        ("toy", "a", "ellipse", 39, None, 215, 20, 40, 40),
        ("Door", "a", "box", None, 2000, 260, 100, 80, 80),
        ("Door", "b", "box", None, 2000, 260, 100, 80, 80),
        ("center", "b", "box", None, None, 240, 100, 120, 100),
    ],
    columns=["name", "clip", "shape", "frame", "end_ms", "x", "y", "width", "height"],
)


def gaze():
    """Of twelve people, four look where the toy is, two at the door's place, and six elsewhere."""
    table = pd.MultiIndex.from_product([list("ab"), range(12), range(FRAMES)])
    table = table.to_frame(index=False, name=["clip", "observer", "frame"])
    who, x = table["observer"].to_numpy(), 40 + 5 * table["frame"].to_numpy()
    rng = np.random.default_rng(0)
    x = np.select([who < 4, who < 6], [x, 300], rng.uniform(15, 220, len(who)))
    y = np.select([who < 4, who < 6], [40, 140], rng.uniform(80, 185, len(who)))
    return table.assign(x=x + rng.uniform(-13, 13, len(who)), y=y + rng.uniform(-13, 13, len(who)))


def study(areas=AREAS, **settings):
    clips = pd.DataFrame({"clip": list("ab"), "width": WIDTH, "height": HEIGHT, "fps": 10})
    people = pd.DataFrame({"observer": range(12), "group": list("xy") * 6})
    settings |= {"video_width_deg": 36, "observers": people, "areas": areas}
    return salfuse.make_study(clips.assign(frames=FRAMES), settings.pop("gaze", gaze()), **settings)


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    out = tmp_path_factory.mktemp("areas")
    return salfuse.run(study(), out, features="center,toy,Door", jobs=1), out


def test_a_run_gives_dwell_beside_weight(ran):
    results, out = ran
    found = results.dwell.query("period == 'all'").set_index(["feature", "clip"])
    assert found.loc["toy", "dwell"].tolist() == pytest.approx([1 / 3, np.nan], nan_ok=True)
    assert found.loc["Door", "dwell"].tolist() == pytest.approx([1 / 6, 1 / 6])
    assert found.loc["toy", "share_of_all_gaze"].tolist() == pytest.approx([1 / 3, 0])
    assert found.loc["Door", "share_of_all_gaze"].tolist() == pytest.approx([1 / 12, 1 / 12])
    assert found.loc["Door", "showing"].tolist() == [0.5, 0.5]
    cover = np.pi * 20**2 / WIDTH / HEIGHT
    assert found.loc[("toy", "a"), "cover"] == pytest.approx(cover, rel=0.03)
    assert found.loc[("toy", "a"), "weight"] == pytest.approx(1 / 3, abs=0.06)
    weights = results.overall.set_index("feature")["weight"]
    assert found.loc["Door", "weight"].mean() == pytest.approx(weights["Door"])
    early = results.dwell.query("period == 'early' and feature == 'Door'")
    assert early["dwell"].tolist() == pytest.approx([1 / 6, 1 / 6])
    pd.testing.assert_frame_equal(salfuse.read_results(out).dwell, results.dwell)
    assert len(pd.read_csv(out / "dwell.csv")) == 2 * 3 * 3


def test_an_area_that_is_no_feature_has_a_dwell_and_overlaps_count_for_each(ran):
    results, _ = ran
    own = results.dwell.query("period == 'all' and feature == 'center area'")
    assert own["dwell"].tolist() == pytest.approx([np.nan, 1 / 6], nan_ok=True)
    assert own["weight"].isna().all()
    assert any("'center' is called 'center area'" in note for note in results.notes)


def test_the_report_says_which_is_which(ran):
    results, out = ran
    page, weight = (out / "report.html").read_text("utf-8"), results.overall["weight"][1]
    assert "That is dwell, which counts gaze for whatever reason it falls there; a weight" in page
    dwell = "While each is on the screen, 33% of gaze falls on your area “toy”"
    assert page.index(dwell) < page.index(f"your area “toy” (weight {percent(weight)}")
    assert "17% on your area “center area”" in page
    assert "toy (an area supplied by the authors)" in results.methods
    assert "interpolated linearly between keyframes; a gaze position in over" in results.methods


def test_a_run_without_areas_says_nothing_of_dwell(tmp_path):
    results = salfuse.run(study(areas=()), tmp_path, features="center", jobs=1)
    assert results.dwell.empty
    assert "dwell" not in (tmp_path / "report.html").read_text("utf-8").lower()


def test_measure_and_compare_take_dwell_on_every_area_with_its_margin():
    def dwell(**settings):
        found = salfuse.measure(study(**settings), features="center", measures="dwell", jobs=1)
        rows = found.observations.query("period == 'all' and measure == 'dwell' and clip == 'a'")
        return rows.set_index(["feature", "observer"])["value"]

    plain, widened = dwell(), dwell(area_margin_deg=4)
    assert plain["toy"].tolist() == [1] * 4 + [0] * 8
    assert plain["Door"].tolist() == [0] * 4 + [1] * 2 + [0] * 6
    assert plain["center area"].isna().all()
    assert widened["toy"].iloc[6:].mean() > 0.02
    compared = salfuse.compare(study(), "group", features="center", measure="dwell", jobs=1)
    assert set(compared.overall["feature"]) == {"toy", "Door", "center area"}


def test_a_comparison_says_when_its_verdict_depends_on_the_margin(tmp_path):
    """Group y looks 1.5° beside the door, on its left and right in turn; group x far from it."""
    table = gaze()
    in_y, is_left = table["observer"] % 2 == 1, table["frame"] % 2 == 0
    x = np.where(in_y, np.where(is_left, 245, 355), np.where(is_left, 60, 170))
    near = np.random.default_rng(0).random(len(table)) < 0.8
    made = study(gaze=table.assign(x=np.where(near, x, 115), y=140))
    found = salfuse.compare(made, "group", tmp_path, features="center", measure="dwell", jobs=1)
    door = found.margins.query("feature == 'Door'").set_index("margin_deg")
    assert door["difference"].tolist() == pytest.approx([0, 0, 0, -0.8], abs=0.08)
    assert any("x and y would differ with a margin of 2°" in line for line in found.findings)
    wide = salfuse.compare(
        study(gaze=table.assign(x=np.where(near, x, 115), y=140), area_margin_deg=2),
        "group",
        features="center",
        measure="dwell",
        jobs=1,
    )
    row = wide.overall.query("feature == 'Door'").iloc[0]
    assert row[["difference", "low", "p_corrected"]].tolist() == pytest.approx(
        door.loc[2, ["difference", "low", "p_corrected"]].tolist()
    )
    assert any("does not hold with a margin of 0° or 0.5° or 1°" in line for line in wide.findings)
    assert (tmp_path / "margins.csv").exists()


def test_a_check_draws_the_areas_and_counts_their_gaze(tmp_path):
    salfuse.check_study(study(area_margin_deg=1), tmp_path, overlays="a", jobs=1)
    strip = np.asarray(Image.open(tmp_path / "frames/a.jpg")).astype(int)
    tiles = strip[:HEIGHT].reshape(HEIGHT, 4, WIDTH + 6, 3)
    coloured = np.ptp(tiles, axis=-1) > 60
    assert coloured[170, :, 340].tolist() == [True, True, False, False]  # the door's right side
    assert [coloured[40, tile, 45 + 50 * tile] for tile in range(4)] == [True] * 4  # the toy's left
    first, last = read_frames(probe(tmp_path / "overlays/a.mp4"), [0, FRAMES - 1])
    door_side = (slice(295, 305), slice(601, 607))
    assert np.ptp(first[door_side], axis=-1).max() > 60 > np.ptp(last[door_side], axis=-1).max()
    page = (tmp_path / "check.html").read_text("utf-8")
    assert "without the margin of 1°" in page
    assert '<td>Door</td><td class="number">2</td><td class="number">50%</td>' in page


def test_a_check_adds_a_frame_for_an_area_that_shows_briefly(tmp_path):
    brief = AREAS.assign(end_ms=AREAS["end_ms"].replace(2000, 300))
    salfuse.check_study(study(brief), tmp_path, overlays="a", jobs=1)
    strip = np.asarray(Image.open(tmp_path / "frames/a.jpg")).astype(int)
    upper, lower = np.ptp(strip.reshape(2, -1, 4, WIDTH + 6, 3), axis=-1)[:, 170, :, 340] > 60
    assert (upper.tolist(), lower.tolist()) == ([False] * 4, [True, False, False, False])


def test_provenance_tells_areas_and_margins_apart(ran):
    record = ran[0].provenance["areas"]
    moved = study(AREAS.assign(y=AREAS["y"] + 1), area_margin_deg=1)
    other = salfuse.run(moved, features="toy", jobs=1)
    assert record["sha256"] != other.provenance["areas"]["sha256"]
    assert (record["margin_deg"], other.provenance["areas"]["margin_deg"]) == (None, 1)
    assert "Gaze within 1° of an area" in other.methods


def test_areas_on_stills_are_named_by_their_image_and_keep_their_windows(tmp_path):
    for name in "ab":
        Image.new("RGB", (WIDTH, HEIGHT), "grey").save(tmp_path / f"{name}.png")
    clips = pd.DataFrame({"clip": list("ab"), "duration_ms": 4000})
    clips["video"] = [str(tmp_path / f"{name}.png") for name in "ab"]
    looks = gaze().assign(time_ms=lambda table: 100 * table.pop("frame") + 50)
    areas = AREAS.query("name == 'Door'").assign(clip=["A.png", "b"], start_ms=1000)
    still = salfuse.make_study(clips, looks, video_width_deg=36, areas=areas)
    found = salfuse.run(still, features="center,Door", jobs=1).dwell.query("period == 'all'")
    assert found["showing"].tolist() == pytest.approx([0.25, 0.25], abs=0.02)
    assert found["dwell"].tolist() == pytest.approx([1 / 6, 1 / 6], abs=0.004)
