"""Handing the shipped TempSAL model to the video maps."""

from collections.abc import Callable
from functools import cache

import numpy as np

from features.extractor import Extractor
from features.lag import Lagged
from features.network import Network
from salfuse.errors import InputError
from salfuse.workers import one_thread


def tempsal_obstacle() -> str | None:
    """Return why the model cannot run here, if it cannot. Fetches its encoder the first time."""
    from huggingface_hub import try_to_load_from_cache

    from salfuse.tempsal.engine import require_torch
    from temporal_net.settings import PRESETS

    encoder = f"timm/{PRESETS['compact'].encoder}"
    try:
        require_torch()
    except InputError as error:
        return str(error)
    try:
        if not isinstance(try_to_load_from_cache(encoder, "model.safetensors"), str):
            _predictor()
    except InputError:
        return f"TempSAL needs {encoder} from huggingface.co. Run once with a connection."
    return None


def tempsal_extractor() -> Extractor:
    from salfuse.tempsal.frames import model_digest

    if obstacle := tempsal_obstacle():
        raise InputError(f"{obstacle}\nThe light set of maps does without it.")
    return Lagged(Network(_whole_image_maps, model_digest()))


@cache
def _predictor() -> Callable[[np.ndarray], np.ndarray]:
    """Loaded once in each worker, and only if a map is missing from the cache."""
    from salfuse.tempsal.frames import frame_predictor

    return frame_predictor()


def _whole_image_maps(pictures: np.ndarray) -> np.ndarray:
    predict = _predictor()
    with one_thread():  # torch's pool did not exist when the task set its limit
        return predict(pictures)[:, 0]
