"""In a real browser, each frame shows beside its own gaze, whatever its file is like."""

from fractions import Fraction

import av
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import salfuse
from salfuse.features.video.decoding import probe
from salfuse.viewer.packets import clip_packets

SIZE, BITS, FRAMES = (144, 96), 9, 60
BLUE = (0, 114, 178)
B_FRAMES = {"x264-params": "keyint=20:bframes=3:b-adapt=0:scenecut=0"}
OPEN_GOP = {"x264-params": "keyint=20:bframes=3:b-adapt=0:open-gop=1:scenecut=0"}
FILES = {
    "long.mp4": {"frames": 280},
    "turned.mp4": {"turned": True},
    "uneven.mkv": {"uneven": True},
    "trimmed.mp4": {"hidden": 7},
    "open.mp4": {"options": OPEN_GOP},
    "h264.avi": {},
    "vp9.webm": {"codec": "libvpx-vp9", "options": {"g": "20", "cpu-used": "8"}},
    "mpeg4.avi": {"codec": "mpeg4", "options": {"bf": "2"}},
}
PART = range(33, 83)


def numbered(number):
    """Stripes in the upper half spell the number in binary."""
    pixels = np.full((SIZE[1], SIZE[0], 3), 128, np.uint8)
    pixels[: SIZE[1] // 2] = np.repeat((number >> np.arange(BITS) & 1) * 200 + 30, 16)[:, None]
    return pixels


def looked_at(frame):
    return np.column_stack([10 + frame * 37 % 124, 58 + frame * 11 % 30]) + 0.5


def encode(
    path, frames=FRAMES, codec="libx264", options=B_FRAMES, turned=False, uneven=False, hidden=0
):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 25, options)
        encoder = stream.codec_context
        encoder.width, encoder.height = SIZE[::-1] if turned else SIZE
        if turned:
            stream.set_display_rotation(90, hflip=True)
        for number in range(-hidden, frames):
            pixels = np.rot90(numbered(number)[:, ::-1], -1) if turned else numbered(number)
            frame = av.VideoFrame.from_ndarray(pixels.copy(), "rgb24")
            frame.pts, frame.time_base = number + uneven * 3 * (number // 7), Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("numbered")
    for name, how in FILES.items():
        encode(folder / name, **how)
    encode(folder / "whole.mp4", 100)
    Image.fromarray(numbered(341)).save(folder / "still.png")
    clips = [{"clip": name, "video": folder / name} for name in FILES]
    times = {"start_ms": 40 * PART.start, "end_ms": 40 * PART.stop}
    clips.append({"clip": "part", "video": folder / "whole.mp4"} | times)
    clips.append({"clip": "still", "video": folder / "still.png", "duration_ms": 2000})
    counts = [*(how.get("frames", FRAMES) for how in FILES.values()), len(PART), 50]
    rows = [(c["clip"], frame) for c, n in zip(clips, counts, strict=True) for frame in range(n)]
    gaze = pd.DataFrame(rows, columns=["clip", "frame"]).assign(observer="only")
    gaze[["x", "y"]] = looked_at(gaze["frame"])
    study = salfuse.make_study(pd.DataFrame(clips), gaze, video_width_deg=20)
    return salfuse.view(study, folder / "out", jobs=1)


def seen(pixels):
    """Return the number that the picture spells, and where the gaze is drawn in video pixels."""
    scale = pixels.shape[1] / SIZE[0]
    stripes = pixels[round(20 * scale), np.rint((16 * np.arange(BITS) + 8) * scale).astype(int), 0]
    rows, columns = np.nonzero((pixels == BLUE).all(axis=2))
    return (stripes > 128) @ (1 << np.arange(BITS)), (np.mean([columns, rows], 1) + 0.5) / scale


@pytest.mark.parametrize("clip", [*FILES, "part", "still"])
def test_the_right_frame_shows_beside_the_right_gaze(page, open_viewer, clip):
    viewer = open_viewer(page, f"clip={clip}&frame=41")
    last = {"long.mp4": 279, "part": len(PART) - 1, "still": 49}.get(clip, FRAMES - 1)

    def check(frame):
        number, gaze = seen(viewer.picture()[0])
        assert viewer.frame == frame
        assert number == {"part": PART.start + frame, "still": 341}.get(clip, frame)
        assert gaze == pytest.approx(looked_at(frame)[0], abs=0.6)

    check(41)
    steps = [("ArrowRight", 42), ("ArrowLeft", 41), ("End", last), ("ArrowLeft", last - 1)]
    for key, frame in [*steps, ("Home", 0), ("ArrowRight", 1)]:
        viewer.press(key)
        check(frame)
    for frame in (19, 20, *((251, 249) if clip == "long.mp4" else ())):
        viewer.go(frame)
        check(frame)
    assert viewer.page.inner_text("#message") == ""


OLD_SAFARI = """() => {
    window.VideoDecoder = class extends VideoDecoder {
        constructor({ output, error }) {
            const [order, held] = [[], new Map()];
            super({ error, output: (frame) => {
                held.set(frame.timestamp, frame);
                while (held.has(order[0])) {
                    window.early ||= order[0] > order[1];
                    output(held.get(order.shift()));
                }
            } });
            this.order = order;
        }
        decode(chunk) {
            this.order.push(chunk.timestamp);
            super.decode(chunk);
        }
    };
}"""


def test_frames_that_come_in_the_order_of_decoding_are_put_in_place(page, open_viewer):
    viewer = open_viewer(page, "clip=still")
    viewer.page.evaluate(OLD_SAFARI)
    viewer.choose("clip", "long.mp4")
    for frame in range(1, 7):
        viewer.press("ArrowRight")
        assert seen(viewer.picture()[0])[0] == frame
    assert viewer.page.evaluate("early")


def test_a_click_on_the_curves_goes_to_that_time_and_the_address_holds_it(page, open_viewer):
    viewer, video = open_viewer(page, "clip=uneven.mkv"), probe(page.parents[1] / "uneven.mkv")
    width = viewer.page.locator("#timeline").bounding_box()["width"]
    # Frame 20 is held for four periods, and this is the third of them.
    share = (video.times_ms[20] + 100) / video.duration_ms
    viewer.page.click("#timeline", position={"x": 44 + share * (width - 54), "y": 40})
    viewer.page.wait_for_url("**/*frame=20*")
    viewer.page.reload()
    viewer.settle()
    assert seen(viewer.picture()[0])[0] == 20
    assert viewer.page.inner_text("#time") == f"{video.times_ms[20] / 1000:.3f} s · frame 20"


def test_playing_keeps_frames_and_gaze_together(page, open_viewer):
    shown = open_viewer(page, "clip=long.mp4&frame=245").play_to_the_end()
    assert {245, 279} <= set(shown)
    for frame, pixels in shown.items():
        number, gaze = seen(pixels)
        assert number == frame
        assert gaze == pytest.approx(looked_at(frame)[0], abs=0.6)


@pytest.mark.parametrize("name", FILES)
def test_only_what_browsers_cannot_decode_is_encoded_anew(page, name, tmp_path):
    video = probe(page.parents[1] / name)
    with av.open(str(video.path)) as container:
        ends = [bytes(each)[-6:] for each in container.demux(video=0) if each.size]
    with clip_packets(video, range(len(video.times_ms)), tmp_path) as packets:
        assert ([each[-6:] for each in packets.data] == ends) == (name != "mpeg4.avi")


@pytest.mark.parametrize("style", ["slices=3", "interlaced=1", "cabac=0:b-pyramid=none", "ref=16"])
def test_the_order_in_an_avi_file_is_found_from_headers_alone(style, tmp_path):
    random, path = np.random.default_rng(0), tmp_path / "noise.avi"
    ground = random.integers(0, 255, (96, 144, 3))
    with av.open(str(path), "w") as container:
        options = {"x264-params": f"keyint=25:bframes=5:b-bias=60:{style}", "crf": "5"}
        stream = container.add_stream("libx264", 25, options)
        stream.codec_context.width, stream.codec_context.height = 144, 96
        for fade in random.uniform(0.7, 0.8, FRAMES):
            pixels = (fade * ground + random.integers(0, 40, ground.shape)).astype(np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())
    with av.open(str(path)) as container:
        stored, shown = [], []
        for place, packet in enumerate(container.demux(video=0)):
            packet.pts = place
            stored.append(bytes(packet))
            shown += [frame.pts for frame in packet.decode()]
    assert shown != sorted(shown)
    assert min(map(len, stored[:-1])) > 2000
    with clip_packets(probe(path), range(FRAMES), tmp_path) as packets:
        assert packets.numbers == np.argsort(shown).tolist()
        assert [each[-6:] for each in packets.data] == [each[-6:] for each in stored[:-1]]
