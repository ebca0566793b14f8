"""Questions about people: comparing them, and planning how many are needed."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path

from salfuse._utils.arguments import checked
from salfuse._utils.errors import InputError
from salfuse._utils.wording import comma_separated
from salfuse.analysis.groups.comparison import Comparison, read_saved
from salfuse.analysis.groups.design import Question, make_design
from salfuse.analysis.groups.matching import DRAWS
from salfuse.analysis.groups.power import HALVES, Goal, Power, in_halves, power_table
from salfuse.analysis.groups.shelf import FOLDER, comparison_name
from salfuse.analysis.groups.tables import compare_gaze
from salfuse.analysis.observers.catalogue import measure_named
from salfuse.analysis.observers.measure import Measure
from salfuse.analysis.older import comparison_from_tables
from salfuse.analysis.provenance import provenance
from salfuse.api.job import GazeJob, alignment_notes, open_study, staged
from salfuse.io.tables import write_table
from salfuse.maps.own import OwnMap
from salfuse.report import comparison as comparison_report
from salfuse.report import measures as measures_report
from salfuse.study.dataset import Dataset
from salfuse.study.events.locking import on_event_clock

logger = logging.getLogger("salfuse")
_LEAST_PERMUTATIONS, _MOST_PERMUTATIONS = 19, 20_000
_LEAST_WINDOW_MS = 100


@checked
def compare(
    study: Dataset | str | Path,
    by: str,
    out: str | Path | None = None,
    *,
    measure: str = "weight",
    groups: str | Sequence[str] | None = None,
    strata: str | None = None,
    category: str | None = None,
    reference: str | None = None,
    permutations: int = 1000,
    resamples: int = DRAWS,
    window_ms: str | Sequence[float] | None = None,
    features: str | Sequence[str] = "paper",
    maps: Mapping[str, OwnMap] | None = None,
    anonymous: bool = False,
    cache: str | Path | None = None,
    device: str = "auto",
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Comparison:
    """Test whether, and when, looking differs, allowing for tracking quality and the clips seen.

    Parameters
    ----------
    study : Dataset, str or Path
        A study file, or what `read_study` or `make_study` returned.
    by : str
        A column of the observers, the gaze or the events, `category`, or a formula of these such
        as `"group * age + site"` or `"age**2"`.
    out : str or Path, optional
        The folder for the tables, figures and report. Those of earlier questions stay in its
        `comparisons`.
    measure : str
        `weight`, `dwell`, `synchrony`, `preference` or `switching`, which are shares; `latency` or
        `visit_ms`, in ms; or `visits`.
    groups : str or list of str, optional
        Which values of the first column to compare, and in what order.
    strata : str, optional
        A column to allow for, within whose values labels are permuted.
    category : str, optional
        Use only the clips of this category.
    reference : str, optional
        Whom synchrony is measured against, as in `"group=control"`, be they among `groups` or
        not. By default, everyone else who is compared.
    permutations : int
        From 19 to 20,000.
    resamples : int
        How often, at most, the error that makes tracking equal is drawn.
    window_ms : two numbers, optional
        The start and the end of the period that is tested as a whole, on the study's clock.
    features, maps, anonymous, cache, device, jobs, scheduler
        As in `run`.

    Returns
    -------
    Comparison
        The curves, tests and findings.

    Examples
    --------
    >>> import salfuse
    >>> groups = {"control": {}, "patient": {"face": -0.2}}
    >>> made = salfuse.synthetic_study("study", clips=1, observers=12, seconds=1, groups=groups)
    >>> comparison = salfuse.compare(made.path, "group", measure="dwell", jobs=1)
    >>> comparison.overall[["first", "second", "feature"]].values.tolist()
    [['control', 'patient', 'face']]
    """
    if not _LEAST_PERMUTATIONS <= permutations <= _MOST_PERMUTATIONS:
        raise InputError(
            f"permutations cannot be {permutations}. Give {_LEAST_PERMUTATIONS} to "
            f"{_MOST_PERMUTATIONS:,}."
        )
    if resamples < 1:
        raise InputError(f"resamples cannot be {resamples}. Give 1 or more.")
    study, workers = open_study(study, anonymous, jobs, scheduler)
    job = GazeJob(workers, features, maps, cache, device)
    study = job.with_built_in_events(study)
    groups = groups and comma_separated(groups)
    study, window = _in_time(study, measure_named(measure), window_ms)
    question = Question(
        by, groups, strata, category, measure, reference, permutations, resamples, window
    )
    design = make_design(study, question)
    study, whole_study = design.narrowed(study), study
    gaze = job.gaze(study, reference=reference, whole_study=whole_study, window_ms=window)
    gaze.require([measure_named(measure)])
    record = provenance(study, gaze.plan, anonymous)
    record["settings"]["comparison"] = question._asdict()
    with (
        job.running("compare", out, comparison_report.FILES, gaze, design.notes) as (folder, gaze),
        _shelving(out, comparison_name(record), study) as kept,
    ):
        comparison = compare_gaze(gaze, design, question, record)
        notes = (*design.notes, *alignment_notes(study, gaze.plan, workers))
        comparison = comparison_report.in_words(comparison, study, gaze.plan, notes)
        for note in (
            *comparison_report.tracking_notes(comparison),
            *comparison_report.trial_notes(comparison),
        ):
            logger.warning(note)
        if folder and kept:
            comparison_report.write_report(comparison, folder, kept, workers)
    return comparison


def _shelving(
    out: str | Path | None, name: str, study: Dataset
) -> AbstractContextManager[Path | None]:
    """Stage a comparison's own folder, whose files only the same question may replace."""
    files = [f"{FOLDER}/{name}/{file}" for file in comparison_report.FILES]
    return nullcontext() if out is None else staged(Path(out), f"compare {name}", files, study)


@checked
def read_comparison(folder: str | Path) -> Comparison:
    """Open the comparison that `compare` or `Comparison.save` wrote. No video is needed.

    Parameters
    ----------
    folder : str or Path
        A result folder, for its latest comparison, or one of the folders in its `comparisons`. One
        from version 0.1 opens with that version's tests.

    Returns
    -------
    Comparison
        What `compare` returned.

    Examples
    --------
    >>> import salfuse
    >>> made = salfuse.synthetic_study("study", clips=1, seconds=1, groups={"a": {}, "b": {}})
    >>> salfuse.compare(made.path, "group", jobs=1).save("results")
    >>> salfuse.read_comparison("results")
    <Comparison of weight by group>
    """
    if saved := read_saved(Path(folder)):
        return saved
    comparison = comparison_from_tables(Path(folder))
    return replace(comparison, findings=comparison_report.findings(comparison))


@checked
def power(
    study: Dataset | str | Path,
    by: str | None = None,
    out: str | Path | None = None,
    *,
    measure: str = "weight",
    difference: float | None = None,
    duration_ms: float = 1000,
    power: float = 0.8,
    groups: str | Sequence[str] | None = None,
    category: str | None = None,
    window_ms: str | Sequence[float] | None = None,
    features: str | Sequence[str] = "paper",
    maps: Mapping[str, OwnMap] | None = None,
    cache: str | Path | None = None,
    device: str = "auto",
    jobs: int | None = None,
) -> Power:
    """Find the smallest difference that `compare` would detect, and the observers that one needs.

    Parameters
    ----------
    study : Dataset, str or Path
        A pilot, or any study with such clips and such observers.
    by : str, optional
        As in `compare`. By default, the observers are dealt to two equal groups.
    out : str or Path, optional
        The folder for `power.csv`.
    measure : str
        As in `compare`.
    difference : float, optional
        A difference, in the measure's units, for which to give the number of observers.
    duration_ms : float
        How long a brief difference lasts. A lasting one is always considered too.
    power : float
        How often it must be found, from 0.5 to 0.95.
    groups, category, window_ms, features, maps, cache, device, jobs
        As in `compare`.

    Returns
    -------
    Power
        A table, and its sentences.

    Examples
    --------
    >>> import salfuse
    >>> made = salfuse.synthetic_study("study", clips=1, seconds=2)
    >>> salfuse.power(made.path, measure="dwell", difference=0.1, jobs=1).table["units"].tolist()
    [24, 24]
    """
    if not 0.5 <= power <= 0.95:
        raise InputError(f"power cannot be {power:g}. Give 0.5 to 0.95.")
    for name, value in {"difference": difference, "duration_ms": duration_ms}.items():
        if value is not None and not 1e-6 <= value <= 1e9:
            raise InputError(f"{name} cannot be {value:g}. Give a number above 0.")
    study, workers = open_study(study, False, jobs, None)
    job = GazeJob(workers, features, maps, cache, device)
    study = job.with_built_in_events(study)
    study, window = _in_time(study, measure_named(measure), window_ms)
    study = study if by else in_halves(study)
    design = make_design(
        study, Question(by or HALVES, groups and comma_separated(groups), None, category)
    )
    study, goal = (
        design.narrowed(study),
        Goal(measure_named(measure), power, duration_ms, difference),
    )
    gaze = job.gaze(study, window_ms=window)
    gaze.require([goal.measure])
    with job.running("power", out, ["power.csv"], gaze, design.notes) as (folder, gaze):
        found = measures_report.power_in_words(power_table(gaze, design, goal), goal)
        if folder:
            write_table(found.table, folder / "power.csv")
    return found


def _in_time(
    study: Dataset, measure: Measure, window_ms: str | Sequence[float] | None
) -> tuple[Dataset, tuple[float, float] | None]:
    """Return the study on the clock that a measure follows, and the window once it is checked."""
    if measure.needs_events and study.settings.analysis.clock != "event":
        study = on_event_clock(study)
    if window_ms is None:
        return study, None
    analysis = study.settings.analysis
    first_ms, last_ms = 0.0, max(clip.duration_ms for clip in study.clips)
    if analysis.clock == "event":
        first_ms, last_ms = 0 if measure.by_trial else 0 - analysis.before_ms, analysis.after_ms
    elif analysis.clock == "shot" and measure.by_trial:
        raise InputError(
            f'For {measure.name} in a window after cuts, set clock = "event" and event = "cut".'
        )
    try:
        start_ms, end_ms = map(
            float, window_ms.split(",") if isinstance(window_ms, str) else window_ms
        )
    except ValueError:
        start_ms = end_ms = float("nan")
    if not first_ms <= start_ms <= end_ms - _LEAST_WINDOW_MS <= last_ms + 1 - _LEAST_WINDOW_MS:
        raise InputError(
            f"window_ms cannot be {window_ms!r}. Give a start and an end, as in 300,1800: at least "
            f"{_LEAST_WINDOW_MS} ms apart, and from {first_ms:g} to {last_ms:.0f} ms since "
            f"{analysis.origin}."
        )
    return study, (start_ms, end_ms)
