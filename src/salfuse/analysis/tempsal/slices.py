"""Cutting an image set's viewing into slices, and the tables that say how it was cut."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from salfuse._utils.errors import InputError
from salfuse.io.image_sets.image_set import SPLITS, ImageSet
from salfuse.temporal_net.settings import Changes, TrainingSettings, changed
from salfuse.temporal_net.stimuli import intervals_ms, membership, with_edges


def settings_for(
    sets: Sequence[ImageSet], split: str, base: TrainingSettings, changes: Changes
) -> TrainingSettings:
    """Apply `changes` and cut the slices: the set's own, or over the shortest viewing of `sets`."""
    own = sets[0].edges_ms
    if own and (
        changes.get("slices", len(own) - 1) != len(own) - 1
        or changes.get("slicing") == "distribution"
    ):
        own = None
    settings = changed(base, {"edges_ms": own, **changes})
    stimuli = [stimulus for data in sets for stimulus in data.fixated(split)]
    if not stimuli:
        raise InputError(f"{sets[0].source} has no {split} images with fixations. Add some.")
    return with_edges(settings, stimuli, min(data.viewing_ms for data in sets))


def slice_settings(
    data: ImageSet, slices: int | None, slicing: str, edges_ms: Sequence[float] | None
) -> TrainingSettings:
    values = {"slices": slices, "slicing": slicing, "edges_ms": edges_ms and tuple(edges_ms)}
    changes = {name: value for name, value in values.items() if value is not None}
    return settings_for([data], "all", TrainingSettings(), changes)


def slice_table(data: ImageSet, settings: TrainingSettings) -> pd.DataFrame:
    onset_ms = np.concatenate([stimulus.onset_ms for stimulus in data.fixated()])
    table = pd.DataFrame(intervals_ms(settings), columns=["start_ms", "end_ms"])
    table.insert(0, "slice", table.index + 1)
    return table.assign(
        fixations=membership(onset_ms, settings)[1:].sum(axis=1), onsets=data.onsets
    )


def fixation_table(data: ImageSet) -> pd.DataFrame:
    return pd.concat(
        pd.DataFrame(
            {
                "image": stimulus.name,
                "split": split,
                "x": stimulus.x * stimulus.shape_px[1],
                "y": stimulus.y * stimulus.shape_px[0],
                "start_ms": stimulus.onset_ms,
            }
        )
        for split in SPLITS
        for stimulus in data.fixated(split)
    )
