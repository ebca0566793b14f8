"""Results that an earlier salfuse saved, brought to today's shapes. No other code knows of them.

To change what is saved, raise that result's `FORMAT_VERSION` and add a step under `@_upgrade`.
Version 0.1 wrote only readable files, so folders without a data file are read here too.
"""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from salfuse._utils.errors import InputError
from salfuse._utils.long_form import long_table
from salfuse._utils.wording import some
from salfuse.io.saved import data_file, read_written_table
from salfuse.maps.catalogue import REPLACEABLE, factors

if TYPE_CHECKING:  # their modules import this one
    from salfuse.analysis.groups.comparison import Comparison
    from salfuse.analysis.weights.results import Results

Values = dict[str, Any]
Step = Callable[[Values], None]
_STEPS: list[tuple[str, int, Step]] = []

_RUN_TABLES = ("weights", "curves", "scores", "score_curves", "frames", "quality", "anova", "trust")
_COMPARISON_TABLES = {
    "curves": "group_curves.csv",
    "differences": "differences.csv",
    "clusters": "clusters.csv",
    "overall": "overall.csv",
    "quality": "group_quality.csv",
}
_READABLE = {
    "run": [*(f"{n}.csv" for n in _RUN_TABLES), "model.json", "methods.txt", "provenance.json"],
    "compare": [
        *_COMPARISON_TABLES.values(),
        "comparison_methods.txt",
        "comparison_provenance.json",
    ],
}
_TEXT_COLUMNS = {
    *("clip", "category", "method", "feature", "scheme", "period", "metric", "closest"),
    *("observer", "viewing", "dropped", "effect", "first", "second", "test", "group", "measure"),
    *("term", "robust", "rests_on", "rests_on_clip", "id", "quantity"),
}


def upgrade(kind: str, version: int, values: Values) -> None:
    """Change the saved values of a `run`, `compare`, `measure` or `model` into today's."""
    for step_kind, last_version, step in _STEPS:
        if step_kind == kind and version <= last_version:
            step(values)


def _upgrade(*kinds: str, up_to: int) -> Callable[[Step], Step]:
    """Register a step for formats `up_to` that number. Steps run in the order of this file.

    CSV tables state no format and get every step, so a step leaves today's values as they are.
    """

    def register(step: Step) -> Step:
        _STEPS.extend((kind, up_to, step) for kind in kinds)
        return step

    return register


@_upgrade("run", "compare", "model", up_to=1)
def _name_the_users_maps(values: Values) -> None:
    """Version 0.1 did not list them, and had none of the built-in maps that one may replace."""
    settings = values.setdefault("provenance", {}).setdefault("settings", {})
    features = values["features"] if "features" in values else settings["features"]
    maps = {factor for name in features for factor in factors(name)}
    settings.setdefault("own_maps", sorted(maps.intersection(REPLACEABLE)))


@_upgrade("compare", up_to=1)
def _name_the_measure(values: Values) -> None:
    """Version 0.1 compared only weights."""
    values["provenance"]["settings"]["comparison"].setdefault("measure", "weight")


@_upgrade("run", up_to=1)
def _count_dwell_while_showing(values: Values) -> None:
    """In version 0.2, dwell was a share of all gaze, also while the area did not show."""
    if (old := values.get("dwell")) is not None and "share_of_all_gaze" not in old:
        while_showing = old["dwell"] / old["showing"]
        values["dwell"] = old.assign(dwell=while_showing, share_of_all_gaze=old["dwell"])


def may_have_renamed_observers(record: Mapping[str, Any], changes: Collection[str]) -> bool:
    """Version 0.2 did not record the observers, so there any change to the study may have."""
    doubts = {"gaze", "observers"} if "observers_sha256" in record else set(changes)
    return not doubts.isdisjoint(changes)


def missing_tables(folder: Path, command: str) -> list[str]:
    return [name for name in _READABLE[command] if not (folder / name).is_file()]


def _read_tables(folder: Path, command: str, files: Mapping[str, str]) -> Values:
    if missing := missing_tables(folder, command):
        raise InputError(
            f"{folder} does not hold the results of salfuse {command}: it lacks "
            f"{some(missing, 3)}. Give the folder that was its --out."
        )
    paths = {name: folder / file for name, file in files.items() if (folder / file).is_file()}
    return {name: read_written_table(path, _TEXT_COLUMNS) for name, path in paths.items()}


def _read_texts(folder: Path, command: str) -> Values:
    methods, record = ((folder / name).read_text("utf-8") for name in _READABLE[command][-2:])
    text, _, references = methods.rpartition("\n\nReferences\n")
    return {
        "methods": text,
        "references": references.splitlines(),
        "provenance": json.loads(record),
    }


def results_from_tables(folder: Path) -> "Results":
    """Open a run from its readable files alone."""
    from salfuse.analysis.prediction.model import read_model
    from salfuse.analysis.weights.cross_validation import METHODS
    from salfuse.analysis.weights.results import TABLES, Results

    values = _read_tables(folder, "run", {name: f"{name}.csv" for name in TABLES})
    model = read_model(folder)
    try:
        values |= _read_texts(folder, "run")
        upgrade("run", 0, values)
        results = Results(
            **values,
            clips=_clips_of(values["frames"], model.analysis.bin_ms),
            model=model,
            anonymous=bool(values["quality"]["observer"].str.fullmatch(r"observer-\d+").all()),
            notes=tuple(model.notes),
        )
        _require_every_weight(results, METHODS)
        if "when_present" in results.curves:
            return results
        curves = _as_shares_of_all_gaze(results, METHODS)
        return replace(results, curves=curves, notes=(*results.notes, *_notes_on_0_1(results)))
    except (KeyError, ValueError, AttributeError) as error:
        raise InputError(
            f"The files in {folder} were changed after salfuse wrote them ({error}). "
            "Put back the originals, or run the study again."
        ) from error


def _clips_of(frames: pd.DataFrame, bin_ms: float) -> pd.DataFrame:
    """The tables do not say when a clip ends, so its last frame lasts as long as a usual one."""
    times_ms = frames.groupby(["clip", "category"], sort=False)["time_ms"]
    frame_ms = times_ms.apply(lambda clip: clip.diff().median()).fillna(bin_ms)
    return (times_ms.max() + frame_ms).rename("duration_ms").reset_index()


def _require_every_weight(results: "Results", methods: Sequence[str]) -> None:
    axes = {"row": np.arange(len(results.frames)), "method": methods, "feature": results.features}
    expected = long_table(axes).join(results.frames[["clip", "frame"]], on="row")
    keys = ["clip", "frame", "method", "feature"]
    if not np.array_equal(results.weights[keys], expected[keys]):
        raise ValueError("the rows of weights.csv are not those of frames.csv, in their order")


def _as_shares_of_all_gaze(results: "Results", methods: Sequence[str]) -> pd.DataFrame:
    """Relabel the curves of version 0.1, which are means where a map is present, and add today's.

    The old band is also today's where the map is always present; elsewhere there is none.
    """
    from salfuse.analysis.weights.tables import mean_curves

    shares, keys = [], ["category", "method", "feature", "bin"]
    for category, names in results.clips.groupby("category", sort=False)["clip"]:
        for index, method in enumerate(methods):
            binned = [results.clocks[n].binned(results.frame_weights[n][:, index]) for n in names]
            axes = {"category": [category], "method": [method], "feature": results.features}
            shares.append(mean_curves(axes, binned, results.analysis))
    old = results.curves
    earlier, today = (
        table.assign(bin=(table["time_ms"] / results.analysis.bin_ms).round().astype(int))
        for table in (old, pd.concat(shares))
    )
    new = earlier[keys].merge(today, "left", keys)
    always = old["present"] == 1
    return old.assign(
        mean=new["mean"],
        sem=new["sem"],
        n=new["n"].fillna(0).astype(int),
        low=old["low"].where(always),
        high=old["high"].where(always),
        when_present=old["mean"],
        **{f"when_present_{name}": old[name] for name in ("sem", "n", "low", "high")},
    )


def _notes_on_0_1(results: "Results") -> list[str]:
    notes = [
        "Version 0.1 wrote these results. Its curves, which its methods describe, are means "
        "where a map is present, and are now under when_present. mean, sem and n are computed "
        "from weights.csv as shares of all gaze, with a 95% band only where the map is always "
        "present. Its scores and its model are unchanged."
    ]
    if results.analysis.clock == "shot":
        notes.append("In these scores, early counts from the clip's start, not from each cut.")
    if results.quality.duplicated(["observer", "clip"]).any():
        notes.append("In these frames, observers counts viewings, not people.")
    return notes


def comparison_from_tables(folder: Path) -> "Comparison":
    """Open a comparison of version 0.1. Later ones cannot be told from their tables alone."""
    from salfuse.analysis.groups.comparison import Comparison
    from salfuse.analysis.groups.design import Question

    optional = ("observer_weights", "clusters_matched", "overall_matched")
    tables = _read_tables(folder, "compare", _COMPARISON_TABLES | {n: f"{n}.csv" for n in optional})
    try:
        if "term" in tables["overall"]:
            raise KeyError(data_file("compare"))
        values = _read_texts(folder, "compare")
        settings = values["provenance"]["settings"]
        by, groups = settings["comparison"]["by"], tables["curves"]["group"].unique()
        for name, table in tables.items():
            values[name] = table if name == "observer_weights" else table.assign(term=by)
        unit = "scene" if "resamples of scenes" in values["methods"] else "observer"
        terms = {"term": by, "kind": "groups", "unit": unit, "group": groups, "size": np.nan}
        values |= {"terms": pd.DataFrame(terms), "bin_ms": settings["analysis"]["bin_ms"]}
        upgrade("compare", 0, values)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"The files in {folder} are not as salfuse wrote them ({error!r}). Put back the "
            "originals, or compare again."
        ) from error
    return Comparison(**values, question=Question.recorded_in(values["provenance"]))
