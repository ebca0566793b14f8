"""Where each trial starts, and what becomes of it, in the gaze as it was recorded."""

import numpy as np
import pandas as pd

from salfuse.analysis.observers.looks import Looks, Outcome
from salfuse.analysis.observers.measure import Measure
from salfuse.analysis.observers.study_gaze import StudyGaze

OUTCOMES = [outcome.name.lower().replace("_", " ") for outcome in Outcome]


def trial_outcomes(gaze: StudyGaze, measure: Measure) -> pd.DataFrame:
    """Return `trial` (its row), `feature`, `start` and `outcome`, for latency's features."""
    tables, lags_ms = [], np.zeros(len(gaze.viewings))
    for clip in gaze.chunks(measure, gaze.times_ms(measure, every_frame=True), lags_ms):
        x, y, _ = clip.positions
        looks = Looks(clip.targets, clip.positions._replace(x=x[None], y=y[None]))
        rows = clip.targets.trials.rows
        for feature in clip.features:
            outcomes = np.take(OUTCOMES, looks.first_looks(feature)[0])
            found = {"start": looks.starts()[0][rows >= 0], "outcome": outcomes[0][rows >= 0]}
            tables.append(pd.DataFrame({"trial": rows[rows >= 0], "feature": feature, **found}))
    return pd.concat(tables, ignore_index=True)
