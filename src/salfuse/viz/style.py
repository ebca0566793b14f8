"""What every figure shares: its look, and how it is saved."""

import io
from pathlib import Path
from threading import Lock
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, get_font
from matplotlib.text import Text

WIDTH_IN = 9.6
ABOVE_RIGHT: Any = {
    "loc": "lower right",
    "bbox_to_anchor": (1, 1),
    "borderaxespad": 0,
    "frameon": False,
}
"""For a legend opposite a title."""
_DPI = 130
_SAVING: Any = {"svg.fonttype": "none", "svg.hashsalt": "salfuse", "savefig.bbox": "standard"}
"""Text stays text, ids are not random, and nothing is cropped."""
_SETTINGS_LOCK = Lock()
"""matplotlib's settings are global, so two threads could restore each other's."""
_BOXES = "Last Resort High-Efficiency"
"""matplotlib's font for letters that others lack. Asked for, it does not warn. It has no bold."""


def box_missing_glyphs(*texts: Text) -> None:
    for text in texts:
        font = get_font(findfont(text.get_fontproperties()))
        if not all(font.get_char_index(ord(letter)) for letter in text.get_text() if letter > "~"):
            text.set(fontfamily=[*text.get_fontfamily(), _BOXES], fontweight="normal")


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        """Notebooks show only pyplot's figures unless a figure can show itself."""
        with io.BytesIO() as stream:
            self.savefig(stream, format="png")
            return stream.getvalue()


def new_figure(width_in: float, height_in: float, layout: Any = "constrained") -> Figure:
    """Return a figure that needs no screen and leaves pyplot's state alone."""
    return _Figure(figsize=(width_in, height_in), layout=layout)


def figure_of(axes: Axes) -> Figure:
    return axes.figure.figure


def tidy(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)


def tick_label(value: float, percent: str | None = None) -> str:
    """Write a tick plainly or, if `percent` is given, in hundredths followed by that.

    >>> tick_label(0.5), tick_label(0.07, "%")
    ('0.5', '7%')
    """
    text = f"{value + 0:g}" if percent is None else f"{round(100 * value, 7) + 0:g}{percent}"
    return text.replace("-", "\N{MINUS SIGN}")


def literal(text: str, limit: int = 60) -> str:
    """Keep a user's text from being read as mathematics, breaking a file or filling a figure."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    text = text if len(text) <= limit else text[: limit - 1] + "\N{HORIZONTAL ELLIPSIS}"
    return text.replace("$", r"\$")


def fit_text(text: Text, words: str, width_in: float, prefix: str = "") -> bool:
    """Show `prefix`, and as much of a user's `words` as fits. Return whether that is all."""
    limit = len(words)
    while True:
        text.set_text(prefix + literal(words, limit))
        box_missing_glyphs(text)
        excess = text.get_window_extent().width / text.figure.dpi / width_in
        if excess <= 1 or limit <= 4:
            return excess <= 1 and limit == len(words)
        limit = max(int(limit / excess), 4)


def save_figure(figure: Figure, stem: Path, stamp: str = "") -> None:
    """Write `stem` as PNG and as SVG with editable text. The same figure gives the same bytes."""
    if stamp:
        figure.supxlabel(stamp, x=0.997, ha="right", fontsize=7.5, color="#a35200")
    stem.parent.mkdir(parents=True, exist_ok=True)
    png, svg = (stem.with_name(f"{stem.name}.{suffix}") for suffix in ("png", "svg"))
    with _SETTINGS_LOCK, rc_context(_SAVING):
        # Left to itself, each `savefig` would lay the figure out again, in a draw of its own.
        if engine := figure.get_layout_engine():
            engine.execute(figure)
            figure.set_layout_engine(None)
        figure.savefig(png, dpi=_DPI, pil_kwargs={"compress_level": 2})
        figure.savefig(svg, dpi=_DPI, metadata={"Date": None})
