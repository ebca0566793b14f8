"""TempSAL: where people look in an image, slice by slice in time. See `docs/tempsal.md`."""

from salfuse.tempsal.analysis import Analysis, analyze
from salfuse.tempsal.evaluation import Evaluation, evaluate
from salfuse.tempsal.experiments import compare_baseline, compare_slicing
from salfuse.tempsal.figures import (
    plot_average_slices,
    plot_losses,
    plot_prediction,
    plot_saliency_over_time,
)
from salfuse.tempsal.generated import generate_image_set
from salfuse.tempsal.image_set import ImageSet
from salfuse.tempsal.prediction import Prediction, predict, write_predictions
from salfuse.tempsal.readers import read_image_set
from salfuse.tempsal.slicing import write_slices
from salfuse.tempsal.training import train
from temporal_net.records import Runtime

__all__ = [
    "Analysis",
    "Evaluation",
    "ImageSet",
    "Prediction",
    "Runtime",
    "analyze",
    "compare_baseline",
    "compare_slicing",
    "evaluate",
    "generate_image_set",
    "plot_average_slices",
    "plot_losses",
    "plot_prediction",
    "plot_saliency_over_time",
    "predict",
    "read_image_set",
    "train",
    "write_predictions",
    "write_slices",
]
