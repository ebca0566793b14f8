"""Following, on a film whose truth is known. A stand-in that goes by colour serves most tests."""

import gc
import logging
import tracemalloc
from contextlib import nullcontext

import av
import cv2
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import salfuse
from salfuse.features.video.following import Follower, Sighting, prompted
from salfuse.features.video.silhouette import Silhouette, Window, carried
from salfuse.study.areas.read import study_areas
from salfuse.temporal_net.sam_model import SAM, load_sam

WIDTH, HEIGHT, FRAMES, CUT, RADIUS = 320, 192, 80, 66, 14
WALL = range(130, 190)
RED, BLUE = (220, 30, 30), (30, 60, 220)
Y, X = np.indices((HEIGHT, WIDTH)) + 0.5


def middle(colour, frame):
    """Red rolls behind a wall and out again. Blue rolls the other way, in front of it."""
    return (30 + 4 * frame, 60) if colour == RED else (290 - 3 * frame, 140)


def disc(x, y):
    return np.hypot(X - x, Y - y) < RADIUS


def shown(colour, frame):
    return disc(*middle(colour, frame)) & ~((colour == RED) & (WALL.start < X) & (WALL.stop > X))


def ground(seed):
    noise = np.random.default_rng(seed).uniform(60, 200, (12, 20))
    return np.dstack([cv2.resize(noise, (WIDTH, HEIGHT)).astype(np.uint8)] * 3)


def picture(frame):
    image = ground(int(frame >= CUT))
    image[:100, WALL] = 40
    for colour in (RED, BLUE):
        image[shown(colour, frame if frame < CUT else frame - CUT)] = colour
    return image


def seed(colour, frame, **more):
    x, y = middle(colour, frame)
    box = {"x": x - RADIUS, "y": y - RADIUS, "width": 2 * RADIUS, "height": 2 * RADIUS}
    return {"name": "ball", "clip": "film", "frame": frame, **box, **more}


class ByColour:
    """Sees whatever has the colour that it was pointed at or, if `gullible`, any colour."""

    side_px, unthreaded = 96, nullcontext

    def __init__(self, gullible=False):
        self.looks, self.gullible = 0, gullible

    def prompted(self, picture, points):
        x, y = points.mean(axis=0).round().astype(int)
        return self._seen(picture, picture[y, x].astype(int), gullible=False)

    def recalled(self, picture, first, recent):
        return self._seen(picture, first, self.gullible)

    def _seen(self, picture, colour, gullible):
        self.looks += 1
        logits = np.ptp(picture, axis=2) - np.float32(95)
        logits[(picture.argmax(axis=2) != colour.argmax()) & (not gullible)] = -95
        return Sighting(logits, 9 if (logits > 0).sum() > 12 else -9, 1, colour)


@pytest.fixture
def network(monkeypatch):
    stand_in = ByColour()
    monkeypatch.setattr("salfuse.api.follow.load_sam", lambda device: stand_in)
    return stand_in


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("follow")
    with av.open(folder / "film.mp4", "w") as container:
        stream = container.add_stream(
            "libx264", 25, {"crf": "12", "preset": "ultrafast"}, width=WIDTH, height=HEIGHT
        )
        for frame in range(FRAMES):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture(frame))))
        container.mux(stream.encode())
    cv2.imwrite(folder / "still.png", picture(5)[..., ::-1])
    (folder / "clips.csv").write_text(
        "clip,video,start_ms,duration_ms\nfilm,film.mp4,,\npart,film.mp4,400,\n"
        "still,still.png,,400\n"
    )
    # Neither the gaze nor the areas exist yet.
    (folder / "study.toml").write_text('clips = "clips.csv"\ngaze = "g.csv"\nareas = "out.csv"\n')
    return folder


def followed(folder, *seeds, **options):
    return salfuse.follow(folder / "study.toml", pd.DataFrame(seeds), **options)


def study_of(folder, areas, clip="film"):
    """One observer's gaze is on the blue ball, and the other's in a corner."""
    clips = pd.read_csv(folder / "clips.csv")
    clips["video"] = [str(folder / name) for name in clips["video"]]
    frames = range({"film": FRAMES, "part": FRAMES - 10, "still": 10}[clip])
    gaze = [("on", clip, f, *middle(BLUE, f)) for f in frames]
    gaze += [("off", clip, f, 5, 5) for f in frames]
    gaze = pd.DataFrame(gaze, columns=["observer", "clip", "frame", "x", "y"])
    return salfuse.make_study(clips, gaze, video_width_deg=20, areas=areas)


def masks(folder, areas, clip="film"):
    """Return each frame's pixels that dwell would count as inside."""
    study = study_of(folder, areas, clip)
    frames = np.arange(study.clips[0].frames)
    outlines = study_areas(study)["ball"][clip].outlines(frames)
    return [outlines.inside(frame, X / WIDTH, Y / HEIGHT) for frame in frames]


def overlaps(found, colour, frames, shift=0):
    pairs = ((found[frame], shown(colour, frame + shift)) for frame in frames)
    return np.array([(a & b).sum() / (a | b).sum() for a, b in pairs])


def test_a_thing_is_followed_both_ways_through_its_shot_and_no_further(folder, network):
    calls = []
    table = followed(folder, seed(BLUE, 40), progress=lambda *counts: calls.append(counts))
    found = masks(folder, table)
    assert overlaps(found, BLUE, range(CUT)).min() > 0.8
    assert not np.any(found[CUT:])
    assert network.looks < CUT / 3
    assert calls == [(done, CUT) for done in range(CUT + 1)]
    assert set(table["unsure"]) == {""}


@pytest.mark.parametrize("start", [3, 60])
def test_it_is_absent_while_hidden_and_found_again_at_once(folder, network, start):
    table = followed(folder, seed(RED, start))
    found, sizes = masks(folder, table), np.array([shown(RED, f).sum() for f in range(CUT)])
    assert (sizes == 0).sum() > 5
    assert not any(found[frame].any() for frame in np.flatnonzero(sizes == 0))
    assert overlaps(found, RED, np.flatnonzero(sizes > 150)).min() > 0.6
    # It comes back elsewhere, so it might be another.
    unsure = table[table["points"] != ""].set_index("time_ms")["unsure"]
    assert (unsure[40.0 * 10] == "yes", unsure[40.0 * 55] == "yes") == (start == 60, start == 3)


def test_another_thing_is_not_taken_for_one_that_has_gone():
    frames = [ground(0) for _ in range(30)]
    for at, frame in enumerate(frames):
        frame[disc(100, 90)] = RED if at < 8 else BLUE if at > 16 else frame[90, 100]
    network = ByColour(gullible=True)
    first = prompted(network, frames[0], np.array([[100.0, 90]]))
    intervals = Follower(network, frames[0], first).through(frames[1:], 3)
    found = [first, *(each for interval in intervals for each in interval())]
    assert [bool(each.silhouette) for each in found] == [at < 8 for at in range(30)]
    assert found[-1].unsure


def test_later_seeds_correct_or_hide_it_from_their_frame_on(folder, network):
    hidden = {"name": "ball", "clip": "film", "frame": 50}
    next_shot = seed(BLUE, 5) | {"frame": CUT + 5}
    found = masks(folder, followed(folder, seed(RED, 5), seed(BLUE, 15), hidden, next_shot))
    assert overlaps(found, RED, range(15)).min() > 0.8
    assert overlaps(found, BLUE, range(15, 50)).min() > 0.8
    assert not np.any(found[50:CUT])
    assert overlaps(found, BLUE, range(CUT, FRAMES), -CUT).min() > 0.8


def test_a_point_a_period_and_a_part_of_a_video(folder, network):
    x, y = middle(BLUE, 30)
    point = {"name": "ball", "clip": "part", "time_ms": 800, "x": x, "y": y}
    found = masks(folder, followed(folder, point | {"start_ms": 400, "end_ms": 1200}), "part")
    assert np.flatnonzero([each.any() for each in found]).tolist() == list(range(10, 30))
    assert overlaps(found, BLUE, range(10, 30), 10).min() > 0.8


def test_a_still_is_outlined_once(folder, network):
    table = followed(folder, seed(RED, 5) | {"clip": "still", "frame": None})
    assert len(table) == 1
    assert overlaps(masks(folder, table, "still"), RED, [9], -4) > 0.85


def test_two_things_in_one_place_are_unsure_on_any_number_of_cores(folder, network, caplog):
    seeds = [seed(BLUE, 5, id="a", end_ms=800), seed(BLUE, 15, id="b", start_ms=400, end_ms=1200)]
    with caplog.at_level(logging.WARNING, "salfuse"):
        table = followed(folder, *seeds, jobs=1)
    assert table.query("unsure == 'yes'")["time_ms"].agg(["min", "max"]).tolist() == [400, 760]
    assert "ball a in film, 0.40 to 0.80 s" in caplog.text
    pd.testing.assert_frame_equal(table, followed(folder, *seeds, jobs=3))


def test_the_file_gives_a_dwell_and_the_methods_say_how_it_was_made(folder, network, tmp_path):
    followed(folder, seed(BLUE, 40), out=tmp_path / "out.csv")
    study = study_of(folder, tmp_path / "out.csv")
    assert not [note for note in study.notes if "not used" in note or "keyframe" in note]
    measures = salfuse.measure(study, measures="dwell", features=["ball"], jobs=1)
    dwell = measures.observations.query("measure == 'dwell' and period == 'all'")
    assert dwell.set_index("observer")["value"].to_dict() == {"on": 1, "off": 0}
    assert f"SAM 2 (Ravi et al., 2024; {SAM})" in measures.methods
    assert f"; 0 of these {CUT} were marked as unsure" in measures.methods
    assert any(each.startswith("Ravi") for each in measures.references)


def test_only_its_own_file_is_replaced_and_not_if_it_is_cancelled(folder, network, tmp_path):
    def cancel(done, total):
        if done > 3:
            raise KeyboardInterrupt

    out, short = tmp_path / "out.csv", seed(BLUE, 2, end_ms=200)
    for _ in range(2):
        followed(folder, short, out=out)
    written = out.read_bytes()
    with pytest.raises(KeyboardInterrupt):
        followed(folder, seed(BLUE, 2), out=out, progress=cancel)
    assert out.read_bytes() == written
    for content in (written + b"sign,film,,box,,,,1,1,9,9,,,,\n", b"name,x,y\nsign,1,1\n"):
        out.write_bytes(content)
        with pytest.raises(salfuse.InputError, match="did not make"):
            followed(folder, short, out=out)
        assert out.read_bytes() == content


@pytest.mark.parametrize(
    ("seeds", "message"),
    [
        ([seed(RED, 0) | {"clip": "flim"}], "unknown clips"),
        ([seed(RED, 0) | {"frame": 500}], "only 80 frames"),
        ([seed(RED, 0) | {"x": 900}], "off the picture"),
        ([seed(RED, 0), seed(RED, 9) | {"x": 900}], "line 3: the seed lies off"),
        ([seed(RED, 0), seed(BLUE, 0)], "its own id"),
        ([seed(RED, 0) | {"frame": None}, seed(BLUE, 0) | {"frame": None}], "its own id"),
        ([seed(RED, 20, start_ms=0, end_ms=400)], "outside its own start_ms"),
        ([seed(RED, 20) | {"width": None}], "a box needs"),
        ([{"name": "ball", "clip": "film", "frame": 3, "x": None, "y": None}], "no box or point"),
        ([seed(RED, 0), {"name": "bal", "clip": "film", "frame": 3}], "line 3: .* hides a thing"),
        ([seed(RED, 0) | {"x": 230, "y": 5}], "nothing is seen there"),
    ],
)
def test_unsound_seeds_are_refused(folder, network, seeds, message):
    with pytest.raises(salfuse.InputError, match=message):
        followed(folder, *seeds)


def test_memory_does_not_grow_with_length():
    image, network = picture(3), ByColour()
    first = prompted(network, image, np.array([middle(RED, 3)], float))

    def peak(frames):
        """It is hidden for the second half, whose frames wait for the searches."""
        film = (image.copy() if at < frames / 2 else ground(0) for at in range(frames))
        gc.collect()
        tracemalloc.start()
        count = sum(len(each()) for each in Follower(network, image, first).through(film, 2))
        assert count == frames
        bytes_held = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return bytes_held

    assert peak(120) < 1.2 * peak(30)


WHOLE = Window(np.zeros(2, int), np.array([WIDTH, HEIGHT]))


@given(st.lists(st.tuples(st.integers(20, 300), st.integers(20, 170)), min_size=1, max_size=4))
def test_one_polygon_holds_all_parts_and_nothing_between_them(middles):
    mask = np.any([disc(*each) for each in middles], axis=0)
    corners = Silhouette.traced(WHOLE.cut(mask - np.float32(0.5), 320), WHOLE).polygon()
    assert all(cv2.pointPolygonTest(corners, each, False) >= 0 for each in middles)
    assert cv2.contourArea(corners) == pytest.approx(mask.sum(), rel=0.15)


def test_flow_carries_a_silhouette_with_its_thing():
    start = Silhouette.traced(WHOLE.cut(shown(BLUE, 0) - np.float32(0.5), 320), WHOLE)
    end = carried(start, [picture(frame) for frame in range(5)])[-1]
    assert end.middle == pytest.approx(middle(BLUE, 4), abs=3)


def test_without_the_extra_it_says_what_to_install(folder, monkeypatch):
    monkeypatch.setattr("salfuse.temporal_net.sam_model.find_spec", lambda name: None)
    with pytest.raises(salfuse.InputError, match=r"pip install -e \"\.\[follow\]\""):
        followed(folder, seed(RED, 0), device="cuda:9")


def test_sam_follows_a_ball_behind_a_wall_and_out_again(folder, unavailable):
    try:
        load_sam("cpu")
    except salfuse.InputError as error:
        unavailable(str(error))
    found = masks(folder, followed(folder, seed(RED, 16, start_ms=400, end_ms=2000), device="cpu"))
    assert overlaps(found, RED, [*range(10, 22), *range(44, 50)]).min() > 0.7
    assert not np.any(found[30:36])
    assert not any((found[frame] & shown(BLUE, frame)).any() for frame in range(50))


def test_the_command_passes_on_its_options(folder, cli):
    (folder / "seeds.csv").write_text("name,clip,frame,x,y\nball,film,0,30,60\n")
    done = cli("follow", folder / "study.toml", folder / "seeds.csv", "--out", folder / "seeds.csv")
    assert done.returncode == 1
    assert "did not make" in done.stderr
