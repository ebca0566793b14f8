"""Handing the shipped TempSAL model to the video maps."""

from collections.abc import Callable
from functools import cache

import numpy as np
from threadpoolctl import threadpool_limits

from features.extractor import Extractor
from features.lag import Lagged
from features.network import Network
from salfuse.errors import InputError


def can_run_tempsal() -> bool:
    from salfuse.tempsal.engine import require_torch

    try:
        require_torch()
    except InputError:
        return False
    return True


def tempsal_extractor() -> Extractor:
    from salfuse.tempsal.engine import require_torch
    from salfuse.tempsal.frames import model_digest

    require_torch()
    return Lagged(Network(_whole_image_maps, model_digest()))


@cache
def _predictor() -> Callable[[np.ndarray], np.ndarray]:
    """Loaded once in each worker, and only if a map is missing from the cache."""
    from salfuse.tempsal.frames import frame_predictor

    return frame_predictor()


def _whole_image_maps(pictures: np.ndarray) -> np.ndarray:
    predict = _predictor()
    with threadpool_limits(1):  # torch's pool did not exist when the task set its limit
        return predict(pictures)[:, 0]
