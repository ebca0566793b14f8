"""The main job from end to end, and opening its results again."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from salfuse._utils.arguments import checked
from salfuse._utils.errors import InputError
from salfuse.analysis.observers.study_gaze import StudyGaze
from salfuse.analysis.older import results_from_tables
from salfuse.analysis.weights import found_faces, speaking
from salfuse.analysis.weights.cross_validation import (
    evaluate,
    fit_study,
    require_enough_gaze,
    saved_maps,
    saved_maps_bytes,
)
from salfuse.analysis.weights.results import Results, analyse, read_saved
from salfuse.analysis.weights.target_dwell import target_dwell
from salfuse.api.job import alignment_notes, logger, open_study, running, with_speakers
from salfuse.io.tables import write_table
from salfuse.maps.events import with_found_events
from salfuse.maps.face_tracks import study_tracks
from salfuse.maps.own import OwnMap
from salfuse.maps.plan import plan_study, require_space
from salfuse.report.findings import in_words, trust_notes
from salfuse.report.run import FILES, write_run
from salfuse.study.dataset import Dataset
from salfuse.study.events.locking import on_common_clock


@checked
def run(
    study: Dataset | str | Path,
    out: str | Path | None = None,
    *,
    features: str | Sequence[str] = "paper",
    maps: Mapping[str, OwnMap] | None = None,
    save_maps: bool = False,
    anonymous: bool = False,
    cache: str | Path | None = None,
    device: str = "auto",
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Results:
    """Fit weights to every frame, score them by leave-one-out and, given `out`, write the report.

    Parameters
    ----------
    study : Dataset, str or Path
        A study file, or what `read_study` or `make_study` returned.
    out : str or Path, optional
        The folder for the tables, figures and report. Without it, nothing is written.
    features : str or list of str
        `paper`, `social`, `conversation`, `light`, `extended`, or the names of maps.
    maps : dict, optional
        Your own maps by name: each a function of an RGB frame, a dict of arrays by clip, or a path.
    save_maps : bool
        Also write every scheme's held-out maps.
    anonymous : bool
        Keep video frames and observers' names out of all that is written or saved.
    cache : str or Path, optional
        The folder of cached maps.
    device : str
        Where a network runs, if a map needs one: `auto`, `cpu`, `cuda`, `cuda:N` or `mps`.
    jobs : int, optional
        How many processes work. By default, one for each core.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then do the work.

    Returns
    -------
    Results
        The tables, the model and the methods.

    Examples
    --------
    >>> import salfuse
    >>> study = salfuse.synthetic_study("study", clips=2, observers=6, seconds=0.4).path
    >>> results = salfuse.run(study, features=["center", "face"], jobs=1)
    >>> results.curves["feature"].unique().tolist()
    ['center', 'face', 'uniform']
    """
    if save_maps and out is None:
        raise InputError("save_maps needs a folder: give out as well.")
    study, workers = open_study(study, anonymous, jobs, scheduler)
    study = on_common_clock(study)
    require_enough_gaze(study)
    plan = plan_study(study, features, maps, cache, device)
    names = [*FILES, *(chain(*saved_maps(plan).values()) if save_maps else ())]
    # A study may name these tables where they were written, and keeps those.
    found = {found_faces.FILE: found_faces.has_faces_file(plan), speaking.FILE: plan.speech_sources}
    inputs = set(map(Path.resolve, study.inputs))
    names += [n for n in found if out and found[n] and Path(out, n).resolve() not in inputs]
    with running("run", out, names, study, plan) as folder:
        if folder and save_maps:
            require_space(folder.parents[1], saved_maps_bytes(plan), "Saved maps")
        plan = with_speakers(study, plan, workers)
        study = with_found_events(study, plan, workers)
        try:
            on_targets = dict(target_dwell(StudyGaze(study, plan, workers)))
        except InputError as error:  # weights need no targets, and the features may lack them
            logger.warning(note := f"No curve follows the events' targets. {error}")
            on_targets, study = {}, replace(study, notes=(*study.notes, note))
        fitted = fit_study(study, plan, workers)
        if folder:  # workers are idle while the weights are learned
            workers.warm_up("salfuse.viz.chart")
        scored = evaluate(fitted, workers, folder if save_maps else None)
        tracks = study_tracks(plan, workers)
        results, caveats = analyse(fitted, scored, tracks, on_targets, anonymous)
        del fitted, scored  # a long study's writing can use their memory
        results = in_words(results, caveats, study, plan, alignment_notes(study, plan, workers))
        if folder:
            write_run(results, folder, workers)
            if found_faces.FILE in names:
                faces = found_faces.faces_file(study, plan, tracks, workers)
                write_table(faces, folder / found_faces.FILE, marked=True)
            if speaking.FILE in names and results.speaking is not None:
                write_table(results.speaking, folder / speaking.FILE, marked=True)
    return results


@checked
def read_results(folder: str | Path) -> Results:
    """Open the results that `run`, `run_demo` or `Results.save` wrote. No video is needed.

    Parameters
    ----------
    folder : str or Path
        The result folder. One from version 0.1 has no example frames and no curves without faces.

    Returns
    -------
    Results
        What the run returned. `plot_example` can show only the report's frames.

    Examples
    --------
    >>> import salfuse
    >>> study = salfuse.synthetic_study("study", clips=2, observers=6, seconds=0.4).path
    >>> salfuse.run(study, features="center", jobs=1).save("results")
    >>> salfuse.read_results("results").clips["clip"].tolist()
    ['faces-1', 'objects-1']
    """
    if saved := read_saved(Path(folder)):
        return saved
    results = results_from_tables(Path(folder))
    return replace(results, trust_notes=trust_notes(results.trust))
