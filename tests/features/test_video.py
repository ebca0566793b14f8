from fractions import Fraction

import av
import numpy as np
import pandas as pd
import pytest

from salfuse._utils.errors import InputError
from salfuse.features.geometry import Rect
from salfuse.features.video.bars import find_picture
from salfuse.features.video.decoding import probe, read_frames
from salfuse.io.movie import write_movie


def numbered(count):
    """Frames whose eight stripes spell their index in binary."""
    for index in range(count):
        bits = (index >> np.arange(8) & 1) * 200 + 30
        yield np.broadcast_to(np.repeat(bits, 16)[None, :, None], (64, 128, 3)).astype(np.uint8)


def numbers(video, indices):
    frames = read_frames(video, indices, shape=(2, 8), color=False)
    return [int((frame[0] > 128) @ (1 << np.arange(8))) for frame in frames]


def encode(path, frames, codec="libx264", options=None, rotation=0, aspect=None, mirror=False):
    frames = list(frames)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 25, options or {})
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        if aspect:
            stream.codec_context.sample_aspect_ratio = aspect
        if rotation or mirror:
            stream.set_display_rotation(rotation, hflip=mirror)
        for pixels in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())
    return path


OPEN_GOP = {"x264-params": "keyint=20:bframes=3:b-adapt=0:open-gop=1:scenecut=0"}
CLOSED_GOP = {"x264-params": "keyint=20:bframes=3:b-adapt=0:scenecut=0"}
INTRA_REFRESH = {"x264-params": "keyint=20:intra-refresh=1:scenecut=0"}
LAYERED = {"x265-params": "keyint=20:bframes=3:b-adapt=0:temporal-layers=3:log-level=none"}


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.avi", "libx264", CLOSED_GOP),
        ("b.avi", "libx264", OPEN_GOP),
        ("c.avi", "mpeg4", {"bf": "2", "g": "12"}),
        ("a.mp4", "libx264", OPEN_GOP),
        ("é 1.mkv", "libx264", CLOSED_GOP),
        ("a.ts", "libx264", CLOSED_GOP),
        ("a.mpg", "mpeg2video", {"bf": "2", "g": "12"}),
        ("a.wmv", "wmv2", {"g": "12"}),
        ("av1.mp4", "libsvtav1", {"g": "32", "preset": "10"}),
        ("vp9.webm", "libvpx-vp9", {"g": "20", "cpu-used": "8"}),
        ("hevc.mp4", "libx265", LAYERED),
        ("refresh.mp4", "libx264", INTRA_REFRESH),
        ("refresh.avi", "libx264", INTRA_REFRESH),
        ("refresh.ts", "libx264", INTRA_REFRESH),
    ],
)
def test_any_frame_can_be_reached_in_display_order(tmp_path, name, codec, options):
    video = probe(encode(tmp_path / name, numbered(130), codec, options))
    assert video.times_ms == pytest.approx(np.arange(130) * 40)
    assert video.duration_ms == pytest.approx(5200)
    assert video.offset_ms == 0
    for start in (0, 19, 20, 37, 59, 60, 61, 98, 129):
        assert numbers(video, range(start, 130, 3)) == list(range(start, 130, 3))


def test_tags_that_are_not_utf8_do_not_stop_a_video(tmp_path):
    path = encode(tmp_path / "tagged.mkv", numbered(5))
    path.write_bytes(path.read_bytes().replace(b"Lav", b"L\xe9v"))
    assert numbers(probe(path), range(5)) == [0, 1, 2, 3, 4]


def copied(source, path, shift):
    """Copy packets to `shift` frames later, as cutting without encoding does."""
    with av.open(str(source)) as old, av.open(str(path), "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for packet in [packet for packet in old.demux() if packet.size]:
            ticks = round(shift / 25 / packet.time_base)
            packet.pts, packet.dts, packet.stream = packet.pts + ticks, packet.dts + ticks, stream
            new.mux(packet)
    return path


@pytest.mark.parametrize(("count", "hidden"), [(15, 10), (70, 1), (70, 13), (70, 27)])
def test_an_edit_list_hides_the_frames_before_a_trim(tmp_path, count, hidden):
    whole = encode(tmp_path / "whole.mp4", numbered(count), options=CLOSED_GOP)
    video = probe(copied(whole, tmp_path / "trimmed.mp4", -hidden))
    assert video.times_ms == pytest.approx(40 * np.arange(count - hidden))
    for start in range(0, count - hidden, 4):
        assert numbers(video, range(start, count - hidden)) == list(range(hidden + start, count))


@pytest.mark.parametrize("shift", [0, 20, 1000])
def test_joined_streams_are_refused_for_their_timestamps(tmp_path, shift):
    first = encode(tmp_path / "a.ts", numbered(30))
    second = copied(first, tmp_path / "b.ts", shift)
    (tmp_path / "joined.ts").write_bytes(first.read_bytes() + second.read_bytes())
    with pytest.raises(InputError, match="timestamps that restart or jump at frame 30"):
        probe(tmp_path / "joined.ts")


@pytest.mark.parametrize("name", ["av1.mp4", "intra-refresh.mp4", "mirrored.mp4"])
def test_the_dot_is_where_ffmpeg_shows_it_from_any_start(shared, name):
    folder = shared / "cases/videos"
    expected = pd.read_csv(folder / "dots.csv").query("video == @name")[["x", "y"]].to_numpy()
    video = probe(folder / name)
    assert len(video.times_ms) == len(expected)
    for start in range(0, len(expected), len(expected) // 25):
        indices = range(start, len(expected))[: 8 if start else None]
        for index, frame in zip(indices, read_frames(video, indices, color=False), strict=True):
            centre = (np.argwhere(frame > 200).mean(axis=0) + 0.5) / frame.shape
            assert centre[::-1] == pytest.approx(expected[index], abs=0.01)


@pytest.mark.parametrize("count", [0, 5, 60])
def test_a_replaced_video_is_noticed(tmp_path, count):
    video = probe(encode(tmp_path / "a.mp4", numbered(30)))
    video.require_unchanged()
    underway = read_frames(video, range(30))
    next(underway)
    if count:
        encode(tmp_path / "b.mp4", numbered(count)).replace(video.path)
    else:
        video.path.write_bytes(b"")
    for attempt in (video.require_unchanged, underway.__next__, lambda: numbers(video, [20])):
        with pytest.raises(InputError, match=r"a\.mp4 has been changed"):
            attempt()


def test_a_variable_rate_keeps_its_true_times(tmp_path):
    times_ms = np.cumsum([0] + [50] * 9 + [100] * 10 + [100 / 3] * 10)
    write_movie(tmp_path / "a.mp4", numbered(30), times_ms)
    video = probe(tmp_path / "a.mp4")
    assert video.times_ms == pytest.approx(times_ms, abs=0.02)
    assert numbers(video, range(30)) == list(range(30))


@pytest.mark.parametrize("rate", [0.01, 0.04, 1000])
def test_extreme_rates_keep_their_times(tmp_path, rate):
    write_movie(tmp_path / "a.mp4", numbered(6), rate=rate)
    video = probe(tmp_path / "a.mp4")
    assert [*video.times_ms, video.duration_ms] == pytest.approx(np.arange(7) * 1000 / rate)
    assert numbers(video, range(2, 6)) == [2, 3, 4, 5]


def test_a_frame_every_few_minutes_is_refused(tmp_path):
    write_movie(tmp_path / "a.mp4", numbered(6), rate=0.005)
    with pytest.raises(InputError, match=r"6 frames in .* the limit is 0\.01 a second"):
        probe(tmp_path / "a.mp4")


def test_real_files_are_timed_as_they_play(shared):
    late = probe(shared / "data/faces/videos/011.mp4")
    assert (late.offset_ms, late.times_ms[0], len(late.times_ms)) == (1080, 0, 523)
    reordered = probe(shared / "data/hevc/videos/BQSquare.avi")
    assert reordered.times_ms == pytest.approx(np.arange(600) * 1000 / 60)
    assert reordered.offset_ms == 0
    every = list(read_frames(reordered, range(600), (30, 52), color=False))
    assert np.array_equal(
        list(read_frames(reordered, [551, 599], (30, 52), color=False)), every[551::48]
    )


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("rotation", [0, 90, 180, -90])
def test_all_eight_orientations_are_shown_as_a_player_would(tmp_path, rotation, mirror):
    upright = np.full((96, 64, 3), 40, np.uint8)
    upright[8:40, :16] = 240
    stored = np.rot90(upright[:, ::-1] if mirror else upright, -rotation // 90).copy()
    video = probe(encode(tmp_path / "a.mp4", [stored] * 3, rotation=rotation, mirror=mirror))
    assert (video.width, video.height) == (64, 96)
    assert np.abs(next(read_frames(video, [1])) - upright.astype(int)).mean() < 3
    assert next(read_frames(video, [1], (4, 4), Rect(0, 8, 16, 32))).min() > 200


def test_wide_pixels_widen_the_frame(tmp_path):
    video = probe(encode(tmp_path / "a.mp4", numbered(3), aspect=Fraction(3, 2)))
    assert (video.width, video.height) == (192, 64)


@pytest.mark.parametrize("suffix", ["avi", "mp4", "mkv"])
def test_a_truncated_file_is_refused(tmp_path, suffix):
    noise = np.random.default_rng(0).integers(0, 255, (40, 64, 64, 3), np.uint8)
    path = encode(tmp_path / f"a.{suffix}", noise)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=rf"a\.{suffix}.*cut short"):
        probe(path)


@pytest.mark.parametrize("name", ["notes.txt", "a.mp4", "list.m3u8"])
def test_other_files_are_refused(tmp_path, name):
    with pytest.raises(InputError, match="does not exist"):
        probe(tmp_path / name)
    (tmp_path / name).write_text("#EXTM3U\n" + "words\n" * 500, encoding="utf-8")
    with pytest.raises(InputError, match="not a video"):
        probe(tmp_path / name)


@pytest.mark.parametrize(
    "picture", [Rect(0, 24, 256, 144), Rect(38, 0, 180, 192), Rect(0, 0, 256, 192)]
)
def test_bars_are_found(tmp_path, picture):
    frames = np.zeros((10, 192, 256, 3), np.uint8)
    x, y, width, height = picture
    texture = np.random.default_rng(0).integers(60, 220, (height, width, 1))
    frames[3:, y : y + height, x : x + width] = texture  # fading in from black
    write_movie(tmp_path / "a.mp4", frames)
    assert find_picture(probe(tmp_path / "a.mp4")) == picture


def test_an_object_on_black_is_not_cropped(tmp_path):
    frames = np.zeros((30, 192, 256, 3), np.uint8)
    for index, frame in enumerate(frames):
        frame[86:106, 8 * index : 8 * index + 24] = 255
    write_movie(tmp_path / "a.mp4", frames)
    assert find_picture(probe(tmp_path / "a.mp4")) == Rect(0, 0, 256, 192)
