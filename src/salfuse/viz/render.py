"""The task that turns a drawing into files. Only the processes that run it import matplotlib."""

from pathlib import Path

from salfuse.viz.drawings import Bars, Chart, ExampleDrawing

Drawing = Chart | ExampleDrawing | Bars


def save_drawing(drawing: Drawing, stem: Path, stamp: str = "") -> None:
    """Draw and save a figure, with `stamp` in its corner."""
    from salfuse.viz.bars import draw_bars
    from salfuse.viz.chart import draw_chart
    from salfuse.viz.example import draw_example
    from salfuse.viz.style import save_figure

    if isinstance(drawing, Bars):
        figure = draw_bars(drawing)
    else:
        figure = draw_chart(drawing) if isinstance(drawing, Chart) else draw_example(drawing)
    save_figure(figure, stem, stamp)
