"""What a video file holds, and its frames as a player shows them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import av
import av.filter
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream

from salfuse._utils.errors import InputError
from salfuse._utils.files import Stamp, unchanged
from salfuse.features.geometry import Rect

MAX_SIDE_PX = 8192
# FFmpeg would also open text, playlists and scripts, which can point to other files or hosts.
_CONTAINERS = "mov,avi,matroska,asf,flv,mpeg,mpegts,ogg,mxf,gif,dv,yuv4mpegpipe,ivf,nut"
_PYAV = int(av.__version__.partition(".")[0])
# Before version 19, PyAV refuses a file whose tags are not UTF-8 unless told not to.
_LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if _PYAV < 19 else {}
BT709, _UNTAGGED, BT601 = 1, 2, 6  # colour standards, as FFmpeg and ITU-T H.273 number them
_MISSING_FRAMES_ALLOWED = 2
LEAST_RATE_HZ = 0.01
_LONGEST_PAUSE_MS = 10_000
"""Players take a longer one in a transport stream for a break in its clock, and skip it."""


class Orientation(NamedTuple):
    """How a stored frame is shown: transposed first, then flipped. There are eight ways."""

    transposed: bool
    flipped_across: bool
    flipped_down: bool

    @classmethod
    def of(cls, frame: av.VideoFrame) -> "Orientation":
        matrix = frame.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return cls(False, False, False)
        # It sends (x, y) to (a x + c y, b x + d y).
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        return cls(True, c < 0, b < 0) if abs(b) > abs(a) else cls(False, a < 0, d < 0)

    def shown(self, stored: np.ndarray) -> np.ndarray:
        turned = stored.swapaxes(0, 1) if self.transposed else stored
        return turned[:: -1 if self.flipped_down else 1, :: -1 if self.flipped_across else 1]

    def stored(self, shown: Rect) -> Rect:
        """Return where a rectangle, in fractions of the frame, lies in the stored frame."""
        x, y, width, height = shown
        x = 1 - x - width if self.flipped_across else x
        y = 1 - y - height if self.flipped_down else y
        return Rect(y, x, height, width) if self.transposed else Rect(x, y, width, height)


@dataclass(frozen=True, eq=False)
class Video:
    """A probed video. Sizes are those of the frame after orientation and pixel aspect."""

    path: Path
    width: int
    height: int
    times_ms: np.ndarray
    """When each frame appears, from 0, in display order."""
    duration_ms: float
    offset_ms: float
    """The first frame's offset from the start of the file."""
    orientation: Orientation
    ticks: np.ndarray | None
    """Each frame's timestamp, or None if the file leaves some out."""
    keyframes: np.ndarray
    """The indices that the file says decoding can start from."""
    in_decode_order: bool
    """True where timestamps label packets, not pictures, so that frames must be counted."""
    darkest_edge: float
    """The first frame's mean grey level along the darkest of its four edges."""
    stamp: Stamp

    def require_unchanged(self) -> None:
        """Raise `InputError` if the file is no longer the one that was probed."""
        self.stamp.require_unchanged()

    def showing(self, wanted: list[int], rough: bool) -> Iterator[av.VideoFrame]:
        """Yield these frames, for `decode`."""
        return _showing(self, wanted, rough)


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, VideoStream]]:
    if not path.is_file():
        raise InputError(f"The video {path} does not exist. Check its name and folder.")
    options = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "file"}
    try:
        with av.open(str(path.absolute()), options=options, **_LENIENT_TAGS) as container:
            stream = container.streams.best("video")
            if not isinstance(stream, VideoStream) or stream.codec_context is None:
                raise InputError(f"{path} holds no video that can be decoded.")
            stream.codec_context.thread_count = 1  # clips run in parallel instead
            yield container, stream
    except av.FFmpegError as error:
        raise InputError(
            f"{path} is not a video, or is damaged or cut short ({error.strerror}). "
            "Copy or export it again."
        ) from error


def probe(path: Path) -> Video:
    """Read a video's size and every frame's time, decoding only its first frame."""
    stamp = Stamp.of(path)
    with open_video(path) as (container, stream):
        codec = stream.codec_context
        if max(codec.width, codec.height) > MAX_SIDE_PX:
            raise InputError(
                f"{path} is {codec.width}x{codec.height}; the limit is {MAX_SIDE_PX} pixels a "
                "side. Scale it down."
            )
        in_decode_order = container.format.name in ("avi", "asf")
        stamps, decode_stamps, is_key, first, last_ticks = [], [], [], None, 0
        for packet in container.demux(stream):
            if first is None:
                first = next(iter(stream.decode(packet)), None)
            if packet.size and not packet.is_discard:
                stamps.append(packet.dts if in_decode_order else packet.pts)
                decode_stamps.append(packet.dts)
                is_key.append(packet.is_keyframe)
                last_ticks = packet.duration or 0
        if first is None or not stamps:
            raise InputError(f"{path} has no frames. Copy or export it again.")

        tick_ms = float(1000 * (stream.time_base or 0))
        period_ms = float(1000 / (stream.guessed_rate or stream.average_rate or 25))
        # MPEG program streams stamp only some frames, and FFmpeg's guesses for the rest can repeat.
        if None in stamps or container.format.name == "mpeg":
            ticks, keyframes = None, np.zeros(0, int)
            times_ms = np.arange(len(stamps)) * period_ms
            start_ms = (stream.start_time or 0) * tick_ms
        else:
            _refuse_broken_clock(path, container, np.array(decode_stamps, float) * tick_ms, is_key)
            all_ticks = np.array(stamps, np.int64)
            ticks = np.unique(all_ticks)
            keyframes = np.unique(np.searchsorted(ticks, all_ticks[np.array(is_key)]))
            times_ms, start_ms = (ticks - ticks[0]) * tick_ms, ticks[0] * tick_ms
        if len(times_ms) > 1:
            period_ms = float(times_ms[-1] - times_ms[-2])
        duration_ms = float(times_ms[-1]) + (last_ticks * tick_ms or period_ms)
        _refuse_truncated(path, container, stream, start_ms, duration_ms, period_ms)
        if 1000 * len(times_ms) < LEAST_RATE_HZ * round(duration_ms):
            raise InputError(
                f"{path} has {len(times_ms)} frames in {duration_ms / 1000:,.0f} s; the limit is "
                f"{LEAST_RATE_HZ} a second. Export it at the frame rate that it was shown at."
            )

        width = round(first.width * (stream.sample_aspect_ratio or 1))
        orientation = Orientation.of(first)
        width, height = (first.height, width) if orientation.transposed else (width, first.height)
        edge = darkest_edge(first.to_ndarray(format="gray"))
        offset_ms = max(0.0, float(start_ms - (container.start_time or 0) / 1000))
    timing = (times_ms, duration_ms, offset_ms)
    seeking = (ticks, keyframes, in_decode_order)
    return Video(path, width, height, *timing, orientation, *seeking, edge, stamp)


def darkest_edge(gray: np.ndarray) -> float:
    return float(min(edge.mean() for edge in (*gray[[0, -1]], *gray.T[[0, -1]])))


def _refuse_broken_clock(
    path: Path, container: InputContainer, decoded_ms: np.ndarray, is_key: list[bool]
) -> None:
    """Players differ in how long a join lasts, so the frames after one have no sure time."""
    steps_ms = np.diff(decoded_ms)
    if container.format.name == "mpegts" and len(steps_ms):
        broken = (steps_ms < 0) | (steps_ms > _LONGEST_PAUSE_MS + np.median(steps_ms))
    else:  # FFmpeg may have guessed the decoding times between keyframes
        broken = (steps_ms < 0) & np.array(is_key[1:], bool)
    if broken.any():
        raise InputError(
            f"{path} has timestamps that restart or jump at frame {broken.argmax() + 1}, as when "
            "files are joined end to end. Give each piece as a clip, or export it again as one."
        )


def _refuse_truncated(
    path: Path,
    container: InputContainer,
    stream: VideoStream,
    start_ms: float,
    found_ms: float,
    period_ms: float,
) -> None:
    """Compare the frames found with the length that the file's header promises."""
    tick_ms = float(1000 * (stream.time_base or 0))
    promised_ms = (stream.duration or 0) * tick_ms
    if container.format.name == "avi":
        promised_ms = stream.frames * tick_ms - start_ms
    elif "DURATION" in stream.metadata and "matroska" in container.format.name:
        hours, minutes, seconds = map(float, stream.metadata["DURATION"].split(":"))
        promised_ms = 1000 * (3600 * hours + 60 * minutes + seconds) - start_ms
    if promised_ms - found_ms > (_MISSING_FRAMES_ALLOWED + 1) * period_ms + 1:
        raise InputError(
            f"{path} is cut short: it should last {promised_ms / 1000:.2f} s but its frames end "
            f"at {found_ms / 1000:.2f} s. Copy or export it again."
        )


def decode(video: Video, indices: Iterable[int], rough: bool = False) -> Iterator[av.VideoFrame]:
    """Yield the frames with these ascending indices, seeking to the first.

    `rough` skips the deblocking of frames that no other depends on. It saves a tenth of the time,
    and once frames are scaled down it changes them by a few hundredths of a grey level.
    """
    wanted = [int(index) for index in indices]
    if not wanted:
        return
    with unchanged([video.stamp]):
        for frame in video.showing(wanted, rough):
            video.require_unchanged()  # callers need not read to the end
            yield frame


def _showing(video: Video, wanted: list[int], rough: bool) -> Iterator[av.VideoFrame]:
    done, showing, index = 0, None, -1
    for index, frame in _numbered(video, wanted, rough):
        while wanted[done] <= index:
            # A timestamp without a picture of its own leaves the previous one showing.
            yield frame if wanted[done] == index or showing is None else showing
            done += 1
            if done == len(wanted):
                return
        showing = frame
    if showing is None or wanted[-1] - index > _MISSING_FRAMES_ALLOWED:
        raise InputError(
            f"{video.path} is damaged: decoding stops at frame {index + 1} of "
            f"{len(video.times_ms)}. Copy or export it again."
        )
    yield from [showing] * (len(wanted) - done)


def _numbered(video: Video, wanted: list[int], rough: bool) -> Iterator[tuple[int, av.VideoFrame]]:
    """Yield frames with their indices, from no later than the first that is wanted.

    A seek can land past its target, and after a keyframe that is only a recovery point the picture
    is whole some frames later. Decoding then starts again, further back each time.
    """
    counted = video.in_decode_order or video.ticks is None
    key, back = int(np.searchsorted(video.keyframes, wanted[0], side="right")) - 1, 1
    while True:
        with open_video(video.path) as (container, stream):
            if rough and _can_skip(stream):
                stream.codec_context.options = {"skip_loop_filter": "noref"}
            start = key - 1 if counted else key
            if start > 0:
                container.seek(int(np.asarray(video.ticks)[video.keyframes[start]]), stream=stream)
            if counted:
                frames = _counted(
                    video, container, stream, video.keyframes[key] if start > 0 else 0
                )
            else:
                frames = _stamped(video, container, stream, wanted)
            first = next(frames, None)
            if start <= 0 or (first and first[0] <= wanted[0]):
                yield from chain([first] if first else [], frames)
                return
        key, back = key - back, 2 * back


def _can_skip(stream: VideoStream) -> bool:
    """AV1's decoder would go on skipping for good, and HEVC's skips frames that others need."""
    return stream.codec_context.name in ("h264", "mpeg2video", "mpeg4")


def _stamped(
    video: Video, container: InputContainer, stream: VideoStream, wanted: list[int]
) -> Iterator[tuple[int, av.VideoFrame]]:
    ticks = np.asarray(video.ticks)
    needed, can_skip = set(ticks[wanted].tolist()), _can_skip(stream)
    for packet in container.demux(stream):
        skip = can_skip and packet.pts is not None and packet.pts not in needed
        stream.codec_context.skip_frame = "NONREF" if skip else "DEFAULT"
        for frame in packet.decode():
            if frame.pts is not None and frame.pts >= ticks[0]:
                yield int(np.searchsorted(ticks, frame.pts)), frame


def _counted(
    video: Video, container: InputContainer, stream: VideoStream, index: int
) -> Iterator[tuple[int, av.VideoFrame]]:
    # A decoder drops the frames that lead into the keyframe it starts on, so counting begins at
    # the next keyframe, `index`: by then exactly the packets before it have been shown.
    threshold = np.asarray(video.ticks)[index] if index else None
    warmed_up = not index
    for packet in container.demux(stream):
        packet.pts = packet.dts
        for frame in packet.decode():
            if threshold is not None and (frame.pts or 0) < threshold:
                warmed_up = True
            elif not warmed_up:  # some may have been dropped, so the count is unknown
                return
            else:
                threshold = None
                yield int(index), frame
                index += 1


class Planes(NamedTuple):
    """A frame as encoders take it: Y, and U and V at half its size, in the limited range."""

    values: list[np.ndarray]
    matrix: int
    """`BT601` or `BT709`: how they derive from RGB."""


class Scaler:
    """Turns decoded frames into upright uint8 arrays of one shape, grey or RGB, inside FFmpeg."""

    def __init__(
        self, video: Video, shape: tuple[int, int], picture: Rect | None, color: bool
    ) -> None:
        x, y, width, height = picture or Rect(0, 0, video.width, video.height)
        part = Rect(x / video.width, y / video.height, width / video.width, height / video.height)
        self._orientation, self._part = video.orientation, video.orientation.stored(part)
        self._shape = shape[::-1] if video.orientation.transposed else shape
        self._format = "rgb24" if color else "gray"
        self._graphs: dict[tuple[int, int, str, str], av.filter.Graph] = {}

    def __call__(self, frame: av.VideoFrame) -> np.ndarray:
        # A copy hands FFmpeg's buffer back at once; its pool is only freed by garbage collection.
        return self._orientation.shown(self._scaled(frame, self._format)).copy()

    def planes(self, frame: av.VideoFrame) -> Planes:
        """Keep a usual matrix as it is, since converting is slow. Sides must be even."""
        rows, columns = self._shape
        matrix, name = (BT709, "bt709") if frame.colorspace == BT709 else (BT601, "smpte170m")
        scaled = self._scaled(frame, f"yuv420p:color_ranges=tv:color_spaces={name}")
        luma, chroma = np.split(scaled, [rows])
        planes = luma, *chroma.reshape(2, rows // 2, columns // 2)
        is_high_definition = frame.width >= 1280 or frame.height > 576
        if frame.colorspace == _UNTAGGED and is_high_definition and "yuv" in frame.format.name:
            matrix = BT709  # as players guess; FFmpeg took it for BT.601, and left it as it was
        return Planes([self._orientation.shown(plane).copy() for plane in planes], matrix)

    def _scaled(self, frame: av.VideoFrame, pixel_format: str) -> np.ndarray:
        source = (frame.width, frame.height, frame.format.name, pixel_format)
        if source not in self._graphs:
            self._graphs[source] = self._build(frame, pixel_format)
        graph = self._graphs[source]
        graph.vpush(frame)
        return graph.vpull().to_ndarray()

    def _build(self, frame: av.VideoFrame, pixel_format: str) -> av.filter.Graph:
        x, y, width, height = np.rint(np.multiply(self._part, (frame.width, frame.height) * 2))
        graph = av.filter.Graph()
        graph.threads = 1
        source = (
            f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:"
            f"time_base={frame.time_base or Fraction(1, 1000)}:"
            f"colorspace={int(frame.colorspace)}:range={int(frame.color_range)}"
        )
        graph.link_nodes(
            graph.add("buffer", source),
            graph.add("crop", f"{width}:{height}:{x}:{y}:exact=1"),
            graph.add("scale", f"{self._shape[1]}:{self._shape[0]}:flags=area:threads=1"),
            graph.add("format", pixel_format),
            graph.add("buffersink"),
        ).configure()
        return graph


def read_frames(
    video: Video,
    indices: Iterable[int],
    shape: tuple[int, int] | None = None,
    picture: Rect | None = None,
    color: bool = True,
) -> Iterator[np.ndarray]:
    """Yield the `picture` part of the frames with these ascending indices, as (rows, columns)."""
    scaler = Scaler(video, shape or (video.height, video.width), picture, color)
    return map(scaler, decode(video, indices))
