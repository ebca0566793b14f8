"""The files that TempSAL's commands write."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from PIL import Image

from salfuse._utils.errors import InputError
from salfuse._utils.files import portable_name, result_folder
from salfuse._utils.progress import progress_bar
from salfuse.analysis.tempsal.evaluation import Evaluation
from salfuse.analysis.tempsal.patterns import Analysis
from salfuse.analysis.tempsal.prediction import Prediction, map_shape
from salfuse.analysis.tempsal.slices import fixation_table, slice_table
from salfuse.io.image_sets.image_set import ImageSet
from salfuse.io.tables import write_table
from salfuse.temporal_net.settings import TrainingSettings
from salfuse.temporal_net.stimuli import FixatedImage, gaze_densities
from salfuse.viz.style import save_figure
from salfuse.viz.tempsal import (
    draw_average_slices,
    draw_losses,
    draw_prediction,
    draw_saliency_over_time,
)

if TYPE_CHECKING:  # torch is optional
    from salfuse.temporal_net.inference import Predictor

SCORE_TABLES = ("scores.csv", "ablation.csv", "image_scores.csv")


def write_gaze_slices(
    data: ImageSet, settings: TrainingSettings, size_px: int, out: Path
) -> pd.DataFrame:
    """Write the fixations as understood and each image's gaze maps; return the table of slices."""
    stimuli = data.fixated()
    stems, table = distinct_stems([e.path for e in stimuli]), slice_table(data, settings)
    with (
        result_folder(
            out, "tempsal-slices", ("slices.csv", "dated_fixations.csv"), inputs=[data.source]
        ) as folder,
        progress_bar("Slicing", len(stimuli)) as advance,
    ):
        write_table(table, folder / "slices.csv")
        write_table(fixation_table(data), folder / "dated_fixations.csv")
        for stimulus, stem in zip(stimuli, stems, strict=True):
            maps = gaze_densities(stimulus, settings, map_shape(stimulus.shape_px, size_px))
            for period, density in enumerate(maps):
                _write_map(density, folder / "maps" / f"{stem}_{period or 'all'}.png")
            advance(1)
    return table


def write_analysis(analysis: Analysis, out: Path) -> None:
    with result_folder(out, "tempsal-analyze") as folder:
        write_table(analysis.slices, folder / "slice_summary.csv")
        write_table(analysis.correlations, folder / "slice_correlations.csv")
        write_table(analysis.tests, folder / "tests.csv")
        write_table(analysis.saliency_over_time, folder / "saliency_over_time.csv")
        np.save(folder / "average_slices.npy", analysis.averages)
        save_figure(draw_average_slices(analysis), folder / "figures" / "average_slices")
        save_figure(draw_saliency_over_time(analysis), folder / "figures" / "saliency_over_time")


def write_prediction(prediction: Prediction, folder: Path, stem: str) -> None:
    np.savez(
        folder / f"{stem}.npz",
        saliency=prediction.saliency,
        slices=prediction.slices,
        intervals_ms=prediction.intervals_ms,
    )
    draw_prediction(prediction).savefig(folder / f"{stem}.slices.png", dpi=100)


def write_curves(history: pd.DataFrame, out: Path) -> None:
    with result_folder(out, "tempsal-curves") as folder:
        write_table(history, folder / "history.csv")
        save_figure(draw_losses(history), folder / "loss")


def write_scores(evaluation: Evaluation, folder: Path) -> None:
    tables = (evaluation.scores, evaluation.ablation, evaluation.image_scores)
    for name, table in zip(SCORE_TABLES, tables, strict=True):
        if len(table):
            write_table(table, folder / name)


def export_maps(stimuli: Sequence[FixatedImage], predictor: "Predictor", folder: Path) -> None:
    """Write each whole-image map at its image's size, as SALICON's server takes them."""
    stems = distinct_stems([stimulus.path for stimulus in stimuli])
    with progress_bar("Exporting", len(stimuli)) as advance:
        for stimulus, stem in zip(stimuli, stems, strict=True):
            _write_map(predictor.image(stimulus.path, stimulus.shape_px)[0], folder / f"{stem}.png")
            advance(1)


def distinct_stems(paths: Sequence[Path]) -> list[str]:
    """Return the names for the images' results, which no file system may confuse."""
    owners: dict[str, Path] = {}
    for path in paths:
        if (owner := owners.setdefault(path.stem.casefold(), path)) != path:
            raise InputError(f"{owner} and {path} would get the same result file. Rename one.")
    return [portable_name(path.stem) for path in paths]


def _write_map(density: np.ndarray, path: Path) -> None:
    """Write 8-bit grey with the peak at 255."""
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(np.round(255 * density / (density.max() or 1)).astype(np.uint8)).save(path)
