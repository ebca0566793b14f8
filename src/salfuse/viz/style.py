"""What every figure shares: its look, and how it is saved."""

import hashlib
import io
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_mixed import MixedModeRenderer
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, get_font
from matplotlib.text import Text

from salfuse.viz.colours import INK as INK
from salfuse.viz.colours import PALETTE as PALETTE
from salfuse.viz.colours import RULE as RULE
from salfuse.viz.colours import SOFT as SOFT
from salfuse.viz.colours import feature_looks as feature_looks

WIDTH_IN = 9.6
_DPI = 130
_POINTS_PER_INCH = 72
_BOXES = "Last Resort High-Efficiency"
"""matplotlib's font for letters that others lack. Asked for, it draws without warning."""


def _lacks_letters(text: Text) -> bool:
    return not text.get_text().isascii() and not all(
        get_font(findfont(text.get_fontproperties())).get_char_index(ord(letter))
        for letter in text.get_text().replace("\n", "")
    )


class _Figure(Figure):
    def draw(self, renderer: RendererBase) -> None:
        for text in self.findobj(Text):
            if _lacks_letters(text):
                text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), _BOXES])))
                text.set_fontweight("normal")  # the only one that the boxes come in
        super().draw(renderer)

    def _repr_png_(self) -> bytes:
        """Notebooks show only pyplot's figures unless a figure can show itself."""
        with io.BytesIO() as stream:
            self.savefig(stream, format="png")
            return stream.getvalue()


def new_figure(width_in: float, height_in: float, *, laid_out: bool = True) -> Figure:
    """Return a figure that needs no screen and leaves pyplot's state alone.

    One that is not `laid_out` draws twice as fast, but its axes must be placed by hand.
    """
    return _Figure(figsize=(width_in, height_in), layout="constrained" if laid_out else None)


def figure_of(axes: Axes) -> Figure:
    return axes.figure.figure


def tidy(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)


def literal(text: str, limit: int = 60) -> str:
    """Keep a user's text from being read as mathematics, breaking a file or filling a figure."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    text = text if len(text) <= limit else text[: limit - 1] + "\N{HORIZONTAL ELLIPSIS}"
    return text.replace("$", r"\$")


def save_figure(figure: Figure, stem: Path) -> None:
    """Write `stem` as PNG and as SVG with editable text. The same figure gives the same bytes."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    png, svg = (stem.with_name(f"{stem.name}.{suffix}") for suffix in ("png", "svg"))
    figure.savefig(png, dpi=_DPI, pil_kwargs={"compress_level": 2})
    (width_in, height_in), dpi = figure.get_size_inches(), figure.dpi
    figure.set_dpi(_POINTS_PER_INCH)
    with svg.open("w", encoding="utf-8", newline="\n") as stream:
        vectors = _EditableSVG(*figure.bbox.size, stream, image_dpi=_DPI, metadata={"Date": None})
        figure.draw(MixedModeRenderer(figure, width_in, height_in, _DPI, vectors))  # type: ignore[arg-type]
        vectors.finalize()
    figure.set_dpi(dpi)


class _EditableSVG(RendererSVG):
    """Keeps text as text and names its parts by their content.

    matplotlib offers both only as global settings, which a user's other threads would see.
    """

    def _draw_text_as_path(self, *arguments: Any) -> None:
        self._draw_text_as_text(*arguments)  # type: ignore[attr-defined]

    def _make_id(self, kind: str, content: object) -> str:
        return kind + hashlib.sha256(f"salfuse{content}".encode()).hexdigest()[:10]
