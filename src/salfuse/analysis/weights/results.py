"""The results of a run as plain data: making them, saving them, and opening them again."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from salfuse._utils.arguments import checked
from salfuse._utils.files import result_folder
from salfuse.analysis.older import upgrade
from salfuse.analysis.prediction.model import Model, upgraded_model
from salfuse.analysis.provenance import provenance, write_methods, write_provenance
from salfuse.analysis.weights import tables
from salfuse.analysis.weights.by_id import by_id_table
from salfuse.analysis.weights.calibration import calibration_table
from salfuse.analysis.weights.cross_validation import METHODS, Fitted
from salfuse.analysis.weights.examples import ExampleFrame, ExampleSource, LassoFits
from salfuse.analysis.weights.held_out_scores import FrameScores
from salfuse.analysis.weights.scheme_anova import scheme_anova
from salfuse.analysis.weights.speaking import speaking_table
from salfuse.io.saved import data_file, read_data, save_data
from salfuse.io.tables import write_table
from salfuse.maps.by_chunk import concatenated
from salfuse.maps.catalogue import divides_face, is_facial, own_maps
from salfuse.maps.face_tracks import FaceTracks
from salfuse.study.clock import Clock, Timing
from salfuse.study.pseudonyms import listed
from salfuse.study.settings import AnalysisSettings

FORMAT_VERSION = 2
TABLES = (
    *("weights", "curves", "scores", "score_curves", "frames", "quality", "anova", "trust"),
    *("dwell", "dwell_curves", "by_id", "calibration"),
)
_OTHER_FILES = ("model.json", "methods.txt", "provenance.json", data_file("run"))
FILES = (*(f"{name}.csv" for name in TABLES), *_OTHER_FILES)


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
        `weight`, `chance`, `excess_low`, `excess_high` and `confounding` as in `trust`, over all
        categories. None in the same case.
    dwell : pandas.DataFrame or None
        The share of gaze inside faces and areas while they show, and their weights. None from
        version 0.1.
    dwell_curves : pandas.DataFrame or None
        That dwell over time, for each category, and on events' targets. None before 0.3.
    by_id : pandas.DataFrame or None
        The weight and dwell of each face and area by itself, in every frame. None before 0.3.
    calibration : pandas.DataFrame or None
        The scatter, and how eyes and mouth depend on a shared offset. None before 0.3.
    speaking : pandas.DataFrame or None
        Who speaks when, as in `speaking.csv`. None unless the maps or events needed that.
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
    dwell_curves: pd.DataFrame | None = None
    by_id: pd.DataFrame | None = None
    calibration: pd.DataFrame | None = None
    speaking: pd.DataFrame | None = None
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
        return any(is_facial(feature, own_maps(self.provenance)) for feature in present)


class Caveats(NamedTuple):
    """Where a study fell short of what the analysis asks for."""

    borrowing: list[str]
    """The clips that were predicted from other categories."""
    anova_scenes: int
    anova_clips_left_out: int


def analyse(
    fitted: Fitted,
    scored: dict[str, FrameScores],
    tracks: dict[str, FaceTracks],
    on_targets: dict[str, dict[str, np.ndarray]],
    anonymous: bool,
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
    source, record = (
        ExampleSource(study, plan, fits, fitted.settings.scatter_deg, anonymous),
        provenance(study, plan, anonymous) | {"scatter_deg": fitted.settings.scatter_deg},
    )
    members = {
        name: concatenated([chunk.members for chunk in chunks])
        for name, chunks in fitted.chunk_fits.items()
    }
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
        dwell_curves=tables.dwell_curves_table(fitted, on_targets),
        by_id=by_id_table(study, plan, members, tracks, anonymous),
        calibration=calibration_table(fitted),
        speaking=speaking_table(study, plan, anonymous),
        source=source,
    )
    example = source.example(None, None, faces=True)
    faceless = source.example(None, None, faces=False) if results.has_faces else example
    results = replace(results, examples={"with_faces": example, "without_faces": faceless})
    return results, Caveats(fitted.borrowing(), anova.scenes, anova.clips_left_out)


def write_results(results: Results, folder: Path) -> None:
    for name in TABLES:
        if (table := getattr(results, name)) is not None:
            write_table(table, folder / f"{name}.csv")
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


def _from_values(values: dict[str, Any], version: int) -> Results:
    upgrade("run", version, values)
    values["model"] = Model.model_validate(upgraded_model(values["model"]))
    values["examples"] = {name: ExampleFrame(**each) for name, each in values["examples"].items()}
    values["notes"], values["trust_notes"] = tuple(values["notes"]), tuple(values["trust_notes"])
    return Results(**values)
