"""A clip's frames as compressed packets that every browser decodes: H.264 or VP9, in 8 bits.

Each packet carries the number of its frame, so a player needs no timestamp to know what it shows.
Packets are taken from the file as they are where that is safe, and are otherwise encoded anew.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import av
import numpy as np
from av.video.stream import VideoStream

from salfuse._utils.files import unchanged
from salfuse.features.geometry import fit_shape
from salfuse.features.video.decoding import Orientation, Video, open_video, probe, read_frames
from salfuse.features.video.still import Still
from salfuse.io.movie import write_movie

_LONG_SIDE_PX = 1280
_MOST_PIXELS = 4096 * 2304
_LONGEST_RUN = 600
"""Frames from one keyframe to the next. A step back decodes up to so many."""
_H264_PROFILES = (66, 77, 100)  # baseline, main and high: 8 bits, with colour at half size
_INSTANT_REFRESH = 5
_SLICES, _START_CODE, _HEADER_BYTES = (1, _INSTANT_REFRESH), b"\0\0\1", 256
_VP9 = "vp09.00.51.08"


class Packets(NamedTuple):
    """Frames are numbered from the first packet, which may lie before the clip."""

    codec: str
    """As browsers name it."""
    description: bytes
    """H.264's parameter sets, as an MP4 file holds them."""
    orientation: Orientation
    first: int
    """The number of the clip's first frame."""
    keyframes: list[int]
    numbers: list[int]
    """Of each packet's frame, in the order of decoding."""
    data: Iterator[bytes]


@contextmanager
def clip_packets(video: Video, frames: range, scratch: Path) -> Iterator[Packets]:
    """Yield the packets of these frames; a still has one. `scratch` may hold a file meanwhile."""
    with unchanged([video.stamp]), TemporaryDirectory(dir=scratch) as folder:
        if isinstance(video, Still):
            yield _encoded(video, range(1), Path(folder, "encoded.mp4"), crf=12)
        else:
            yield (
                _as_they_are(video, frames)
                or _rewrapped(video, frames, Path(folder, "rewrapped.mp4"))
                or _encoded(video, frames, Path(folder, "encoded.mp4"), crf=24)
            )


def _as_they_are(video: Video, frames: range) -> Packets | None:
    if video.ticks is None or video.in_decode_order or video.width * video.height > _MOST_PIXELS:
        return None
    with open_video(video.path) as (container, stream):
        if (named := _codec(stream)) is None:
            return None
        stamps, keys = list[int | None](), []
        for packet in container.demux(stream):
            if packet.size:
                if packet.is_keyframe and _opens_afresh(bytes(packet), named[1]):
                    keys.append(len(stamps))
                stamps.append(packet.pts)
    if None in stamps:
        return None
    # A file that was trimmed without encoding also holds frames that players pass over.
    ticks, numbers = np.unique(np.array(stamps), return_inverse=True)
    hidden = int(np.searchsorted(ticks, video.ticks[0]))
    is_whole = np.array_equal(ticks[hidden : hidden + len(video.ticks)], video.ticks)
    # Nothing is reordered across a keyframe of this kind, so its place is also its frame.
    if not is_whole or len(ticks) < len(stamps) or keys[:1] != [0] or (numbers[keys] != keys).any():
        return None
    frames, bounds = (
        range(hidden + frames.start, hidden + frames.stop),
        np.array([*keys, len(ticks)]),
    )
    start, stop = int(bounds[bounds <= frames.start][-1]), int(bounds[bounds >= frames.stop][0])
    bounds = bounds[(bounds >= start) & (bounds <= stop)] - start
    if np.diff(bounds).max() > _LONGEST_RUN:
        return None
    return Packets(
        *named,
        video.orientation,
        first=frames.start - start,
        keyframes=bounds[:-1].tolist(),
        numbers=(numbers[start:stop] - start).tolist(),
        data=_data(video.path, range(start, stop)),
    )


def _codec(stream: VideoStream) -> tuple[str, bytes] | None:
    codec = stream.codec_context
    if codec.name == "vp9" and codec.pix_fmt == "yuv420p":
        return _VP9, b""
    sets = bytes(codec.extradata or b"")
    is_usual = len(sets) >= 7 and sets[0] == 1 and sets[1] in _H264_PROFILES
    return (f"avc1.{sets[1:4].hex()}", sets) if codec.name == "h264" and is_usual else None


def _opens_afresh(keyframe: bytes, description: bytes) -> bool:
    """H.264 also calls a mere recovery point a keyframe, but browsers will not start on one."""
    if not description:
        return True
    at, length_bytes = 0, (description[4] & 3) + 1
    while at + length_bytes < len(keyframe):
        if keyframe[at + length_bytes] & 31 == _INSTANT_REFRESH:
            return True
        at += length_bytes + int.from_bytes(keyframe[at : at + length_bytes])
    return False


def _data(path: Path, wanted: range) -> Iterator[bytes]:
    with open_video(path) as (container, stream):
        packets = (each for each in container.demux(stream) if each.size)
        for place, packet in zip(range(wanted.stop), packets, strict=False):
            if place in wanted:
                yield bytes(packet)


def _rewrapped(video: Video, frames: range, path: Path) -> Packets | None:
    """Move H.264 out of an AVI file, which does not say in what order its frames show.

    The decoder says so. It needs only each picture's headers for that, and so is given no more.
    """
    if not video.in_decode_order:
        return None
    with open_video(video.path) as (container, stream):
        codec = stream.codec_context
        if codec.name != "h264" or codec.pix_fmt != "yuv420p":
            return None
        codec.options = {"skip_loop_filter": "all", "ec": "0"}
        shown, places, has_lengths = [], 0, _codec(stream) is not None
        for packet in (each for each in container.demux(stream) if each.size):
            headers = packet if has_lengths else av.Packet(_headers(bytes(packet)))
            headers.pts, places = places, places + 1
            shown += [frame.pts for frame in codec.decode(headers)]
        shown += [frame.pts for frame in codec.decode()]
    if places != len(video.times_ms) or len(shown) != places or set(shown) != set(range(places)):
        return None
    numbers = np.argsort(np.array(shown))
    delay, tick = int((np.arange(places) - numbers).max()), Fraction(1, 25)
    with open_video(video.path) as (container, stream), av.open(str(path.absolute()), "w") as out:
        copy = out.add_stream_from_template(stream)
        copy.time_base = tick
        for place, packet in enumerate(each for each in container.demux(stream) if each.size):
            packet.pts, packet.dts, packet.duration = int(numbers[place]), place - delay, 1
            packet.time_base, packet.stream = tick, copy
            out.mux(packet)
    return _as_they_are(probe(path), frames)


def _headers(packet: bytes) -> bytes:
    """Cut short each slice in a packet whose units follow start codes, rather than lengths."""
    units = packet.split(_START_CODE)
    return _START_CODE.join(
        unit[:_HEADER_BYTES] if unit and unit[0] & 31 in _SLICES else unit for unit in units
    )


def _encoded(video: Video, frames: range, path: Path, crf: int) -> Packets:
    side = min(_LONG_SIDE_PX, max(video.width, video.height))
    rows, columns = fit_shape(video.width, video.height, side)
    pictures = read_frames(video, frames, (rows + rows % 2, columns + columns % 2))
    write_movie(path, pictures, crf=crf, preset="superfast")
    if (packets := _as_they_are(probe(path), range(len(frames)))) is None:
        raise RuntimeError("The encoder wrote a stream that browsers cannot decode.")
    return packets
