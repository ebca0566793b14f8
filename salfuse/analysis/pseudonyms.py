"""Taking observers' names out of a study, so that nothing made from it can hold one."""

from dataclasses import replace

import numpy as np
import pandas as pd

from salfuse.dataset import Dataset


def pseudonymised(study: Dataset) -> Dataset:
    """Number the observers. Rows keep their order, so results stay the same."""
    viewings, notes = study.viewings, study.notes
    observers, names = viewings["observer"].factorize()
    # Numbers in the order of the names would give those away, so they follow the gaze instead.
    key = sum(np.bincount(observers[g.viewing], g.x, len(names)) for g in study.gaze.values())
    numbers = np.argsort(np.argsort(np.mod(key, 1), kind="stable")) + 1
    width = len(str(len(names)))
    # A label that several observers share is a condition; any other could be a name.
    shared = viewings.groupby("viewing")["observer"].transform("nunique") > 1
    repeats = viewings.groupby(["observer", "clip"]).cumcount() + 1
    labels = {
        "observer": [f"observer-{number:0{width}}" for number in numbers[observers]],
        "viewing": viewings["viewing"].where(shared, "viewing-" + repeats.astype(str)),
    }
    for path in study.inputs:
        notes = tuple(note.replace(path.name, "an input file") for note in notes)
    quality = study.quality.assign(**labels)
    return replace(study, viewings=viewings.assign(**labels), quality=quality, notes=notes)


def listed(table: pd.DataFrame) -> pd.DataFrame:
    """Sort rows by pseudonym: they would otherwise still follow the real names."""
    return table.sort_values("observer", kind="stable", ignore_index=True)
