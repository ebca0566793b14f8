"""What draws the eye in a video, when, and for whom."""

from typing import TYPE_CHECKING

from salfuse.lazy import lazy_names

if TYPE_CHECKING:
    from salfuse import tempsal as tempsal
    from salfuse.analysis.job import run as run
    from salfuse.analysis.results import Results as Results
    from salfuse.check.job import check_study as check_study
    from salfuse.comparison.job import compare as compare
    from salfuse.comparison.plots import plot_difference as plot_difference
    from salfuse.comparison.plots import plot_groups as plot_groups
    from salfuse.comparison.result import Comparison as Comparison
    from salfuse.dataset import Dataset as Dataset
    from salfuse.demo.job import run_demo as run_demo
    from salfuse.demo.synthetic import synthetic_study as synthetic_study
    from salfuse.errors import InputError as InputError
    from salfuse.init import init_study as init_study
    from salfuse.maps.cache import Cache as Cache
    from salfuse.maps.viewer import clip_maps as clip_maps
    from salfuse.model import Model as Model
    from salfuse.model import read_model as read_model
    from salfuse.plots.public import plot_example as plot_example
    from salfuse.plots.public import plot_recovery as plot_recovery
    from salfuse.plots.public import plot_scores as plot_scores
    from salfuse.plots.public import plot_weights as plot_weights
    from salfuse.predicting.job import predict as predict
    from salfuse.predicting.job import predict_maps as predict_maps
    from salfuse.study import make_study as make_study
    from salfuse.study import read_study as read_study

__version__ = "0.1.0"

_HOMES = {
    "Cache": "salfuse.maps.cache",
    "Comparison": "salfuse.comparison.result",
    "Dataset": "salfuse.dataset",
    "InputError": "salfuse.errors",
    "Model": "salfuse.model",
    "Results": "salfuse.analysis.results",
    "check_study": "salfuse.check.job",
    "clip_maps": "salfuse.maps.viewer",
    "compare": "salfuse.comparison.job",
    "init_study": "salfuse.init",
    "make_study": "salfuse.study",
    "plot_difference": "salfuse.comparison.plots",
    "plot_example": "salfuse.plots.public",
    "plot_groups": "salfuse.comparison.plots",
    "plot_recovery": "salfuse.plots.public",
    "plot_scores": "salfuse.plots.public",
    "plot_weights": "salfuse.plots.public",
    "predict": "salfuse.predicting.job",
    "predict_maps": "salfuse.predicting.job",
    "read_model": "salfuse.model",
    "read_study": "salfuse.study",
    "run": "salfuse.analysis.job",
    "run_demo": "salfuse.demo.job",
    "synthetic_study": "salfuse.demo.synthetic",
    "tempsal": "salfuse.tempsal",
}
__all__ = list(_HOMES)
__getattr__ = lazy_names(__name__, _HOMES)
__dir__ = __all__.copy
