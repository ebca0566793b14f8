"""Drawing one frame with its gaze, and the weighted maps that model it."""

import cv2
import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.text import Text

from salfuse.features.geometry import Rect, fit_shape
from salfuse.viz.colours import INK, RULE
from salfuse.viz.drawings import ExampleDrawing
from salfuse.viz.style import WIDTH_IN, figure_of, fit_text, new_figure

_MAP_PX = 192
_NO_VIDEO = np.full((1, 1, 3), 170, np.uint8)
_GAP_IN, _HEADING_IN = 0.3, 0.32
_TIMES, _ELLIPSIS = "\N{MULTIPLICATION SIGN}", "\N{HORIZONTAL ELLIPSIS}"


def draw_example(drawing: ExampleDrawing, axes: Axes | None = None) -> Figure:
    """Everything lies in one axes, in inches from the top left."""
    example, shown = drawing.frame, drawing.heaviest
    upper = _row(example.aspect, 3, _HEADING_IN, 2.3)
    top_in = upper[0].y + upper[0].height + _HEADING_IN + 0.2
    lower = _row(example.aspect, len(shown), top_in, 1.3)
    height_in = top_in + lower[0].height + 0.34
    if axes is None:
        axes = new_figure(WIDTH_IN, height_in, layout="none").add_axes((0, 0, 1, 1))
    axes.set(xlim=(0, WIDTH_IN), ylim=(height_in, 0), aspect="equal")
    axes.set_axis_off()

    pixels = _NO_VIDEO if example.pixels is None else example.pixels
    _tile(axes, upper[0], pixels, f"Gaze at {example.time_ms / 1000:.2f} s")
    x, y = (example.gaze * upper[0][2:] + upper[0][:2]).T
    axes.plot(x, y, "o", markersize=3.6, color="white", mec="black", mew=0.7)
    _tile(axes, upper[1], _heat(example.density), "Gaze density")
    _tile(axes, upper[2], _heat(example.fitted), "Weighted sum of the maps")
    _sign(axes, upper[2], "\N{ALMOST EQUAL TO}")
    headings = []
    for rect, name in zip(lower, shown, strict=True):
        weight = example.weights[name]
        heading = _tile(axes, rect, _heat(example.maps[name]), "")
        headings.append((heading, drawing.labels[name], f"{weight:.2f} {_TIMES}"))
        corner = (rect.x, rect.y + rect.height + 0.06)
        for share, colour in ((1, RULE), (np.clip(weight, 0, 1), drawing.colours[name])):
            axes.add_artist(Rectangle(corner, rect.width * share, 0.08, color=colour, lw=0))
        if rect != lower[0]:
            _sign(axes, rect, "+")
    room_in = lower[1].x - lower[0].x - 0.1 if shown[1:] else WIDTH_IN
    if not all(fit_text(text, name, room_in, f"{lead} ") for text, name, lead in headings):
        for text, name, lead in headings:
            # Products begin alike, so it is their first factors that go.
            ends = (_ELLIPSIS + name[at:] for at, letter in enumerate(name) if letter == "*")
            for words in (name, *ends):
                if fit_text(text, words, room_in, f"{lead}\n"):
                    break
    return figure_of(axes)


def _row(aspect: float, count: int, top_in: float, tallest_in: float) -> list[Rect]:
    pitch = (WIDTH_IN + _GAP_IN - 0.2) / count
    pitch = min(pitch, max(tallest_in * aspect, 2.1 if count == 3 else 1.5) + _GAP_IN)
    width = min(pitch - _GAP_IN, tallest_in * aspect)
    lefts = (WIDTH_IN - width) / 2 + pitch * (np.arange(count) - (count - 1) / 2)
    return [Rect(left, top_in, width, width / aspect) for left in lefts]


def _heat(values: np.ndarray) -> np.ndarray:
    """Colour a map from 0 to its own peak; a flat one gets a low, even colour."""
    peak = values.max()
    flat = np.ptp(values[values > 0]) == 0 and np.mean(values > 0) > 0.5 if peak > 0 else True
    scaled = (values / (peak or 1) * (0.25 if flat else 1)).astype(np.float32)
    rows, columns = fit_shape(values.shape[1], values.shape[0], _MAP_PX)
    return colormaps["magma"](cv2.resize(scaled, (columns, rows)), bytes=True)


def _tile(axes: Axes, rect: Rect, pixels: np.ndarray, heading: str) -> Text:
    x, y, width, height = rect
    axes.imshow(pixels, extent=(x, x + width, y + height, y), origin="upper", interpolation="none")
    return axes.text(x + width / 2, y - 0.08, heading, ha="center", fontsize=10, color=INK)


def _sign(axes: Axes, before: Rect, sign: str) -> None:
    x, y = before.x - _GAP_IN / 2, before.y + before.height / 2
    axes.text(x, y, sign, ha="center", va="center", fontsize=14, color=INK)
