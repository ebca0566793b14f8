"""Draw what `referee.py` found, for the manual.

python benchmarks/referee_figure.py CSV docs/referee.png
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from referee import summary

from salfuse.viz.colours import INK, PALETTE, RULE, SOFT

NULLS = {
    "none": "Nothing",
    "small": "A third of the size",
    "lost": "Half of the fixations lost",
    "fewer clips": "Each sees a third of the clips",
    "other clips": "A third of the clips are shared",
    "offsets": "Offsets of 0.9°",
    "drift": "An offset that drifts to 1.5°",
    "error 0.5": "Scatter of 0.5°",
    "error 1": "Scatter of 1°",
    "error 1.5": "Scatter of 1.5°",
    "error 2": "Scatter of 2°",
    "noise": "Jitter of 1°",
    "log-normal": "Errors that vary among people",
    "a fifth, 2": "Scatter of 2° in a fifth",
    "a quarter, 2.5": "Scatter of 2.5° in a quarter",
    "edge": "Scatter that grows to the edge",
    "vertical": "Errors that are mostly vertical",
    "lag": "A lag of 200 ms, taken out",
    "infants": "As with infants: many of these",
    "age: group": "Younger, and age matters",
    "age: tracking": "Tracking improves with age",
}
EFFECTS = {
    "lasting": "8% go anywhere",
    "body": "10% go 3° lower",
    "mouth": "40% go from eyes to mouth",
    "other ball": "20% go to the other ball",
    "ahead": "20% go 2.5° ahead of the ball",
    "lasting, poor": "16% go anywhere, poor tracking",
    "body, poor": "20% go 3° lower, poor tracking",
    "ahead, poor": "30% go ahead, poor tracking",
}
TESTS = {
    "weight": ("compare, weight", PALETTE[0]),
    "dwell": ("compare, dwell", PALETTE[1]),
    "measure": ("t test on measure's weight", PALETTE[2]),
    "usual": ("t test on dwell as recorded", SOFT),
}


def dots(
    axes: plt.Axes, table: pd.DataFrame, labels: dict[str, str], columns: list[str], line: float
) -> None:
    """Draw percentages, a row for each label. The second column's dots are hollow."""
    for place, (test, (name, colour)) in enumerate(TESTS.items()):
        rows = table[table.index.get_level_values(0) == test].droplevel(0).reindex(list(labels))
        heights = np.arange(len(labels)) + 0.17 * (place - 1.5)
        for column, face in zip(columns, (colour, "white"), strict=False):
            label = name if face == colour else None
            axes.plot(100 * rows[column], heights, "o", ms=4.5, c=colour, mfc=face, label=label)
    axes.set_yticks(range(len(labels)), list(labels.values()))
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.hlines(np.arange(len(labels)) + 0.5, 0, 1, RULE, transform=axes.get_yaxis_transform())
    axes.axvline(line, color=INK, lw=0.8)
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(left=False)


def main(results: str, picture: str) -> None:
    rows = summary(pd.read_csv(results), ["test", "row"])
    plt.rcParams.update({"font.size": 9, "axes.titlelocation": "left", "axes.titleweight": "bold"})
    figure, axes = plt.subplot_mosaic("AB;AC", figsize=(10.5, 6.8), layout="constrained")
    dots(axes["A"], rows, NULLS, ["whole", "cluster"], 5)
    axes["A"].set_xscale("function", functions=(lambda x: np.sqrt(np.abs(x)), np.square))
    axes["A"].set(title="False findings", xlim=(0, 105), xticks=[0, 2, 5, 10, 20, 50, 100])
    axes["A"].set_xlabel("% of studies. Filled: the whole period. Hollow: a cluster.")
    dots(axes["B"], rows, EFFECTS, ["kept"], 100)
    axes["B"].set(title="How much of a true effect is kept", xlabel="% of its size", xlim=0)
    dots(axes["C"], rows, EFFECTS, ["covers"], 95)
    axes["C"].set(title="Intervals that hold it", xlabel="% of studies", xlim=(40, 102))
    figure.legend(*axes["A"].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    figure.savefig(picture, dpi=130)


if __name__ == "__main__":
    main(*sys.argv[1:])
