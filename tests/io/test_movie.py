"""Movies say how their colours are coded, and a player that follows that shows the right ones."""

import av
import numpy as np
import pytest

from salfuse.features.video.decoding import probe
from salfuse.io.movie import write_movie
from salfuse.viz.overlay import HEAT, _write_overlay

COLOURS = np.array([(220, 30, 30), (30, 200, 40), (30, 40, 220), (20, 20, 20), (235, 235, 235)])
BT709, UNTAGGED, BT470, BT601, BT2020 = 1, 2, 5, 6, 9  # as H.273 numbers the matrices
RED_AND_BLUE = {BT709: (0.2126, 0.0722), BT601: (0.299, 0.114), BT2020: (0.2627, 0.0593)}
LIMITED, FULL = 1, 2


def coding(matrix, levels=LIMITED):
    """The standards' equations: YUV = gain @ RGB + offset."""
    red, blue = RED_AND_BLUE[matrix]
    luma = np.array([red, 1 - red - blue, blue])
    gain = np.array([luma, ((0, 0, 1) - luma) / (2 - 2 * blue), ((1, 0, 0) - luma) / (2 - 2 * red)])
    if levels == FULL:
        return gain, (0, 128, 128)
    return gain * [[219], [224], [224]] / 255, (16, 128, 128)


def stripes(values, rows, columns):
    return np.rint(values).astype(np.uint8)[None].repeat(rows, 0).repeat(columns // len(values), 1)


def played(path):
    """The colour in the middle of each stripe, decoded by the file's tags alone."""
    with av.open(str(path)) as container:
        codec = container.streams.video[0].codec_context
        assert (codec.color_primaries, codec.color_trc, codec.color_range) == (1, 1, LIMITED)
        frame = next(container.decode(video=0))
        assert frame.colorspace == codec.colorspace and frame.colorspace in (BT709, BT601)
    middles = (np.arange(len(COLOURS)) + 0.5) / len(COLOURS)
    yuv = np.array(
        [
            np.frombuffer(plane, np.uint8)[(middles * plane.width).astype(int)]
            for plane in frame.planes
        ]
    )
    gain, offset = coding(frame.colorspace)
    return (yuv.T.astype(float) - offset) @ np.linalg.inv(gain).T


@pytest.mark.parametrize("shape", [(48, 160), (720, 1280)])
def test_rgb_keeps_its_colours(tmp_path, shape):
    write_movie(tmp_path / "a.mp4", [stripes(COLOURS, *shape)] * 2)
    assert played(tmp_path / "a.mp4") == pytest.approx(COLOURS, abs=4)


class Flat:
    def __init__(self, density):
        self.read = lambda _: np.full((4, 8), density, np.float32)


@pytest.mark.parametrize(
    ("matrix", "tag", "levels", "shape"),
    [
        (BT601, BT601, LIMITED, (720, 1280)),
        (BT601, BT470, FULL, (48, 160)),
        (BT709, BT709, LIMITED, (48, 160)),
        (BT709, BT709, FULL, (48, 160)),
        (BT2020, BT2020, LIMITED, (48, 160)),
        (BT601, UNTAGGED, LIMITED, (48, 160)),
        (BT709, UNTAGGED, LIMITED, (720, 1280)),
        (None, UNTAGGED, FULL, (720, 1280)),  # RGB
    ],
)
def test_an_overlay_keeps_the_colours_of_footage_and_heat(tmp_path, matrix, tag, levels, shape):
    if matrix:
        gain, offset = coding(matrix, levels)
        planes = stripes(COLOURS @ gain.T + offset, *shape).transpose(2, 0, 1)
        frame = av.VideoFrame.from_ndarray(planes.copy(), "yuv444p")
    else:
        frame = av.VideoFrame.from_ndarray(stripes(COLOURS, *shape), "rgb24")
    with av.open(str(source := tmp_path / "source.mkv"), "w") as container:
        stream = container.add_stream("ffv1", 25)
        codec = stream.codec_context
        codec.height, codec.width, codec.pix_fmt = *shape, "yuv420p" if matrix else "bgr0"
        codec.colorspace, codec.color_range = frame.colorspace, frame.color_range = tag, levels
        container.mux([*stream.encode(frame), *stream.encode()])
    for density in (0, 1):
        _write_overlay(probe(source), Flat(density), tmp_path / "a.mp4")
        *heat, opacity = HEAT[255 * density].astype(float)
        expected = COLOURS + (heat - COLOURS) * opacity / 255
        assert played(tmp_path / "a.mp4") == pytest.approx(expected, abs=4)
