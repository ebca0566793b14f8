"""TempSAL: where people look in an image, slice by slice in time. See `docs/tempsal.md`."""

from typing import TYPE_CHECKING

from salfuse.lazy import lazy_names

if TYPE_CHECKING:
    from salfuse.tempsal.analysis import Analysis as Analysis
    from salfuse.tempsal.analysis import analyze as analyze
    from salfuse.tempsal.evaluation import Evaluation as Evaluation
    from salfuse.tempsal.evaluation import evaluate as evaluate
    from salfuse.tempsal.experiments import compare_baseline as compare_baseline
    from salfuse.tempsal.experiments import compare_slicing as compare_slicing
    from salfuse.tempsal.figures import plot_average_slices as plot_average_slices
    from salfuse.tempsal.figures import plot_losses as plot_losses
    from salfuse.tempsal.figures import plot_prediction as plot_prediction
    from salfuse.tempsal.figures import plot_saliency_over_time as plot_saliency_over_time
    from salfuse.tempsal.generated import generate_image_set as generate_image_set
    from salfuse.tempsal.image_set import ImageSet as ImageSet
    from salfuse.tempsal.prediction import Prediction as Prediction
    from salfuse.tempsal.prediction import predict as predict
    from salfuse.tempsal.prediction import write_predictions as write_predictions
    from salfuse.tempsal.readers import read_image_set as read_image_set
    from salfuse.tempsal.slicing import write_slices as write_slices
    from salfuse.tempsal.training import train as train
    from temporal_net.records import Runtime as Runtime

_HOMES = {
    "Analysis": "salfuse.tempsal.analysis",
    "Evaluation": "salfuse.tempsal.evaluation",
    "ImageSet": "salfuse.tempsal.image_set",
    "Prediction": "salfuse.tempsal.prediction",
    "Runtime": "temporal_net.records",
    "analyze": "salfuse.tempsal.analysis",
    "compare_baseline": "salfuse.tempsal.experiments",
    "compare_slicing": "salfuse.tempsal.experiments",
    "evaluate": "salfuse.tempsal.evaluation",
    "generate_image_set": "salfuse.tempsal.generated",
    "plot_average_slices": "salfuse.tempsal.figures",
    "plot_losses": "salfuse.tempsal.figures",
    "plot_prediction": "salfuse.tempsal.figures",
    "plot_saliency_over_time": "salfuse.tempsal.figures",
    "predict": "salfuse.tempsal.prediction",
    "read_image_set": "salfuse.tempsal.readers",
    "train": "salfuse.tempsal.training",
    "write_predictions": "salfuse.tempsal.prediction",
    "write_slices": "salfuse.tempsal.slicing",
}
__all__ = list(_HOMES)
__getattr__ = lazy_names(__name__, _HOMES)
__dir__ = __all__.copy
