"""What every figure shares: its look, and how it is saved."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colours, which readers with any colour vision can tell apart.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000", "#999999")


def new_figure(width_in: float, height_in: float) -> Figure:
    """Return a figure that needs no screen and leaves pyplot's state alone."""
    return Figure(figsize=(width_in, height_in), layout="constrained")


def tidy(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)


def literal(text: str) -> str:
    """Keep a user's text from being read as mathematics."""
    return text.replace("$", r"\$")


def save_figure(figure: Figure, stem: Path) -> None:
    """Write `stem` as PNG and as SVG."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    for suffix in ("png", "svg"):
        figure.savefig(stem.with_name(f"{stem.name}.{suffix}"), dpi=130)
