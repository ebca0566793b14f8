"""The results of a run as plain data: making them, saving them, and opening them again."""

import json
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from salfuse._utils.arguments import checked
from salfuse._utils.errors import InputError
from salfuse._utils.files import result_folder
from salfuse._utils.long_form import long_table
from salfuse._utils.wording import some
from salfuse.analysis.observers.dwell import while_showing
from salfuse.analysis.prediction.model import Model, read_model
from salfuse.analysis.provenance import provenance, write_methods, write_provenance
from salfuse.analysis.weights import tables
from salfuse.analysis.weights.cross_validation import METHODS, Fitted
from salfuse.analysis.weights.examples import ExampleFrame, ExampleSource, LassoFits
from salfuse.analysis.weights.held_out_scores import FrameScores
from salfuse.analysis.weights.scheme_anova import scheme_anova
from salfuse.io.saved import data_file, read_data, read_written_table, save_data
from salfuse.io.tables import write_table
from salfuse.maps.catalogue import divides_face, is_facial, own_maps
from salfuse.study.clock import Clock, Timing
from salfuse.study.pseudonyms import listed
from salfuse.study.settings import AnalysisSettings

FORMAT_VERSION = 1
TABLES = ("weights", "curves", "scores", "score_curves", "frames", "quality", "anova", "trust")
_READABLE = (*(f"{name}.csv" for name in TABLES), "model.json", "methods.txt", "provenance.json")
FILES = (*_READABLE, "dwell.csv", data_file("run"))
_TEXT_COLUMNS = {
    *("clip", "category", "method", "feature", "scheme", "period", "metric", "closest"),
    *("observer", "viewing", "dropped", "effect", "first", "second", "test"),
}


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """What `run` and `read_results` return.

    Attributes
    ----------
    weights, curves, scores, score_curves, frames, quality, anova, trust : pandas.DataFrame
        The tables of the same names in the result folder. Times are in milliseconds.
    curves_without_faces : pandas.DataFrame or None
        The Lasso's curves from a second fit, in which no map involves faces. None if the results
        were read from their CSV tables alone, as those of version 0.1 are.
    overall : pandas.DataFrame or None
        `weight`, `chance`, `excess_low` and `excess_high` as in `trust`, over all categories. None
        in the same case.
    dwell : pandas.DataFrame or None
        The share of gaze inside faces and areas while they show, and their weights. None from
        version 0.1.
    clips : pandas.DataFrame
        `clip`, `category`, `duration_ms` and, unless read from CSV tables alone, `scene` and
        the number of `cuts`.
    model : Model
        The weights over time, for `predict`.
    provenance : dict
        Versions, settings and hashes of the inputs.
    examples : dict
        The report's example frames: `with_faces` and `without_faces`.
    anonymous : bool
        Whether observers are numbered, and the video is left out.
    notes, trust_notes : tuple of str
        What a reader should know, and what speaks against taking a weight at face value.
    methods : str
        A paragraph for a paper, from the settings used.
    references : list of str
        The works that `methods` cites.
    source : object or None
        Lets `plot_example` fetch any frame from the study. It is not saved.
    """

    weights: pd.DataFrame
    curves: pd.DataFrame
    scores: pd.DataFrame
    score_curves: pd.DataFrame
    frames: pd.DataFrame
    quality: pd.DataFrame
    anova: pd.DataFrame
    trust: pd.DataFrame
    clips: pd.DataFrame
    model: Model
    provenance: dict[str, Any]
    anonymous: bool
    curves_without_faces: pd.DataFrame | None = None
    overall: pd.DataFrame | None = None
    dwell: pd.DataFrame | None = None
    examples: dict[str, ExampleFrame] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    trust_notes: tuple[str, ...] = ()
    methods: str = ""
    references: list[str] = field(default_factory=list)
    source: ExampleSource | None = None

    def __repr__(self) -> str:
        return f"<Results of {len(self.clips)} clips: {', '.join(TABLES)}, model>"

    @checked
    def save(self: Any, folder: str | Path) -> None:
        """Write the tables and all that `read_results` needs, without figures or report.

        Parameters
        ----------
        folder : str or Path
            Only files that an earlier `save` wrote there are replaced.
        """
        with result_folder(Path(folder), "Results.save", FILES) as staging:
            write_results(self, staging)

    @property
    def features(self) -> tuple[str, ...]:
        """The names of the maps. `uniform` is last."""
        return tuple(self.model.features)

    @property
    def analysis(self) -> AnalysisSettings:
        """The settings under `[analysis]`."""
        return self.model.analysis

    @cached_property
    def clocks(self) -> dict[str, Clock]:
        """Each clip's time axis."""
        clocks, frames = {}, dict(iter(self.frames.groupby("clip", sort=False)))
        for name, duration_ms in zip(self.clips["clip"], self.clips["duration_ms"], strict=True):
            times_ms, shot_ms = frames[name][["time_ms", "shot_ms"]].to_numpy(float).T
            events_ms = times_ms - np.array(frames[name].get("event_ms", np.nan), float)
            timing = Timing(
                times_ms, duration_ms, tuple(np.unique(events_ms[np.isfinite(events_ms)]))
            )
            clocks[name] = Clock(timing, shot_ms == 0, self.analysis)
        return clocks

    @cached_property
    def frame_weights(self) -> dict[str, np.ndarray]:
        """By clip, its weights as (frames, methods, features)."""
        weights = self.weights["weight"].to_numpy().reshape(-1, len(METHODS), len(self.features))
        ends = np.cumsum([len(clock.times_ms) for clock in self.clocks.values()])
        return dict(zip(self.clocks, np.split(weights, ends[:-1]), strict=True))

    @cached_property
    def ranked_features(self) -> list[str]:
        """The features, from the one with the largest share of all gaze by the Lasso."""
        totals = np.sum([np.nansum(abs(own[:, 0]), 0) for own in self.frame_weights.values()], 0)
        return [self.features[index] for index in np.argsort(-totals, kind="stable")]

    @property
    def divides_face(self) -> bool:
        """Whether `face` stands for the face without its eyes or mouth."""
        return divides_face(self.features, own_maps(self.provenance))

    @property
    def has_faces(self) -> bool:
        """Whether any frame was fitted with a face map."""
        present = self.trust["feature"][self.trust["present"] > 0]
        return any(is_facial(feature) for feature in present)


class Caveats(NamedTuple):
    """Where a study fell short of what the analysis asks for."""

    borrowing: list[str]
    """The clips that were predicted from other categories."""
    anova_scenes: int
    anova_clips_left_out: int


def analyse(
    fitted: Fitted, scored: dict[str, FrameScores], anonymous: bool
) -> tuple[Results, Caveats]:
    """Make the tables of a scored study. The sentences are left for the report to add."""
    study, plan = fitted.study, fitted.plan
    frame_scores = {name: each.scores for name, each in scored.items()}
    frames, scores = tables.frames_table(fitted), tables.scores_table(fitted, frame_scores)
    anova = scheme_anova(scores, {clip.name: clip.scene for clip in study.clips})
    fits = {
        name: LassoFits(fit.lasso, fit.lasso_without_faces, fit.explained)
        for name, fit in fitted.fits.items()
    }
    source, record = ExampleSource(study, plan, fits, anonymous), provenance(study, plan, anonymous)
    # The largest table comes first, so that the others can use the memory of its pieces.
    score_curves = tables.score_curves_table(fitted, frame_scores)
    without_faces = tables.curves_table(fitted, ["lasso_without_faces"]).assign(method="lasso")
    results = Results(
        weights=tables.weights_table(fitted),
        curves=tables.curves_table(fitted, scored=scored),
        scores=scores,
        score_curves=score_curves,
        frames=frames,
        quality=listed(study.quality) if anonymous else study.quality,
        anova=anova.table,
        trust=tables.trust_table(fitted, scored),
        clips=tables.clips_table(fitted),
        model=fitted.model().model_copy(update={"provenance": record}),
        provenance=record,
        anonymous=anonymous,
        curves_without_faces=without_faces,
        overall=tables.overall_table(fitted, scored),
        dwell=tables.dwell_table(fitted),
        source=source,
    )
    example = source.example(None, None, faces=True)
    faceless = source.example(None, None, faces=False) if results.has_faces else example
    results = replace(results, examples={"with_faces": example, "without_faces": faceless})
    return results, Caveats(fitted.borrowing(), anova.scenes, anova.clips_left_out)


def write_results(results: Results, folder: Path) -> None:
    for name in TABLES:
        write_table(getattr(results, name), folder / f"{name}.csv")
    if results.dwell is not None:
        write_table(results.dwell, folder / "dwell.csv")
    results.model.save(folder / "model.json")
    write_methods(results.methods, results.references, folder / "methods.txt")
    write_provenance(results.provenance, folder / "provenance.json")
    values = {each.name: getattr(results, each.name) for each in fields(results)}
    values["model"] = results.model.model_dump(mode="json")
    values["examples"] = {name: vars(each) for name, each in results.examples.items()}
    del values["source"]
    save_data(folder, "run", FORMAT_VERSION, values)


def read_saved(folder: Path) -> Results | None:
    """Open what `write_results` wrote, or return None if the folder has no data file."""
    return read_data(folder, "run", FORMAT_VERSION, _from_values)


def _from_values(values: dict[str, Any]) -> Results:
    values["model"] = Model.model_validate(values["model"])
    values["examples"] = {name: ExampleFrame(**each) for name, each in values["examples"].items()}
    values["notes"], values["trust_notes"] = tuple(values["notes"]), tuple(values["trust_notes"])
    if values.get("dwell") is not None:
        values["dwell"] = while_showing(values["dwell"])
    return Results(**values)


def missing_tables(folder: Path) -> list[str]:
    return [name for name in _READABLE if not (folder / name).is_file()]


def read_tables(folder: Path) -> Results:
    """Open a folder from its readable files alone, which are all that version 0.1 wrote."""
    if missing := missing_tables(folder):
        raise InputError(
            f"{folder} does not hold the results of salfuse run: it lacks {some(missing, 3)}. "
            "Give the folder that was the run's --out."
        )
    names = [*TABLES, *(["dwell"] if (folder / "dwell.csv").is_file() else [])]
    read = {name: read_written_table(folder / f"{name}.csv", _TEXT_COLUMNS) for name in names}
    model = read_model(folder)
    try:
        if "dwell" in read:
            read["dwell"] = while_showing(read["dwell"])
        methods, _, references = (
            (folder / "methods.txt").read_text(encoding="utf-8").rpartition("\n\nReferences\n")
        )
        results = Results(
            **read,  # type: ignore[arg-type]
            clips=_clips_of(read["frames"], model.analysis),
            model=model,
            provenance=json.loads((folder / "provenance.json").read_text(encoding="utf-8")),
            anonymous=bool(read["quality"]["observer"].str.fullmatch(r"observer-\d+").all()),
            notes=tuple(model.notes),
            methods=methods,
            references=references.splitlines(),
        )
        _require_every_weight(results)
        return results if "when_present" in results.curves else _as_shares_of_all_gaze(results)
    except (KeyError, ValueError) as error:
        raise InputError(
            f"The files in {folder} were changed after salfuse wrote them ({error}). "
            "Put back the originals, or run the study again."
        ) from error


def _clips_of(frames: pd.DataFrame, analysis: AnalysisSettings) -> pd.DataFrame:
    """The tables do not say when a clip ends, so its last frame lasts as long as a usual one."""
    times_ms = frames.groupby(["clip", "category"], sort=False)["time_ms"]
    frame_ms = times_ms.apply(lambda own: own.diff().median()).fillna(analysis.bin_ms)
    return (times_ms.max() + frame_ms).rename("duration_ms").reset_index()


def _require_every_weight(results: Results) -> None:
    axes = {"row": np.arange(len(results.frames)), "method": METHODS, "feature": results.features}
    expected = long_table(axes).join(results.frames[["clip", "frame"]], on="row")
    keys = ["clip", "frame", "method", "feature"]
    if not np.array_equal(results.weights[keys], expected[keys]):
        raise ValueError("the rows of weights.csv are not those of frames.csv, in their order")


def _as_shares_of_all_gaze(results: Results) -> Results:
    """Relabel the curves of version 0.1, which are means where a map is present, and add today's.

    The old band is also today's where the map is always present; elsewhere there is none.
    """
    shares, keys = [], ["category", "method", "feature", "bin"]
    for category, names in results.clips.groupby("category", sort=False)["clip"]:
        for index, method in enumerate(METHODS):
            binned = [results.clocks[n].binned(results.frame_weights[n][:, index]) for n in names]
            axes = {"category": [category], "method": [method], "feature": results.features}
            shares.append(tables.mean_curves(axes, binned, results.analysis))
    old = results.curves
    earlier, today = (
        each.assign(bin=(each["time_ms"] / results.analysis.bin_ms).round().astype(int))
        for each in (old, pd.concat(shares))
    )
    new = earlier[keys].merge(today, "left", keys)
    always = old["present"] == 1
    curves = old.assign(
        mean=new["mean"],
        sem=new["sem"],
        n=new["n"].fillna(0).astype(int),
        low=old["low"].where(always),
        high=old["high"].where(always),
        when_present=old["mean"],
        **{f"when_present_{name}": old[name] for name in ("sem", "n", "low", "high")},
    )
    return replace(results, curves=curves)
