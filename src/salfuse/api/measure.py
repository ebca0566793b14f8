"""Measuring each observer."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from salfuse._utils.arguments import checked
from salfuse._utils.wording import comma_separated
from salfuse.analysis.observers.catalogue import MEASURES, measure_named
from salfuse.analysis.observers.results import Measures, measure_gaze
from salfuse.analysis.provenance import provenance
from salfuse.api.job import GazeJob, alignment_notes, logger, open_study
from salfuse.io.tables import column_key
from salfuse.maps.own import OwnMap
from salfuse.report import measures as measures_report
from salfuse.study.dataset import Dataset
from salfuse.study.events.locking import KEYS
from salfuse.study.pseudonyms import LABELS, pseudonymised
from salfuse.study.variables import known_column


@checked
def measure(
    study: Dataset | str | Path,
    out: str | Path | None = None,
    *,
    measures: str | Sequence[str] | None = None,
    reference: str | None = None,
    features: str | Sequence[str] = "paper",
    maps: Mapping[str, OwnMap] | None = None,
    anonymous: bool = False,
    keep: str | Sequence[str] = (),
    cache: str | Path | None = None,
    device: str = "auto",
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Measures:
    """Give each observer's weights, dwell and synchrony in tidy tables, with their reliability.

    Parameters
    ----------
    study : Dataset, str or Path
        A study file, or what `read_study` or `make_study` returned.
    out : str or Path, optional
        The folder for the tables and the report.
    measures : str or list of str, optional
        Some of `weight`, `dwell`, `synchrony`, `preference`, `latency`, `switching`, `visits` and
        `visit_ms`. By default, all that the features and the events allow.
    reference : str, optional
        Whom synchrony is measured against, as in `"group=control"`. By default, everyone else.
    anonymous : bool
        As in `run`. Of the observers' and conditions' columns, only `group`, that of `reference`
        and those in `keep` are written.
    keep : str or list of str
        Further columns that anonymous tables may hold.
    features, maps, cache, device, jobs, scheduler
        As in `run`.

    Returns
    -------
    Measures
        Values are shares, but for `visits`, and for the times, which are in ms.

    Examples
    --------
    >>> import salfuse
    >>> made = salfuse.synthetic_study("study", clips=1, observers=6, seconds=1)
    >>> salfuse.measure(made.path, jobs=1).observations["measure"].unique().tolist()
    ['weight', 'dwell', 'first_look_ms', 'synchrony', 'visits', 'visit_ms']
    """
    study, workers = open_study(study, False, jobs, scheduler)
    job = GazeJob(workers, features, maps, cache, device)
    study = job.with_built_in_events(study)
    columns = list(study.viewings.columns.drop(LABELS))
    columns += [] if study.events is None else list(study.events.columns.drop(KEYS))
    kept = [known_column(name, columns, "keep") for name in comma_separated(keep) if name]
    kept += ["group", column_key((reference or "").partition("=")[0])]
    study = pseudonymised(study, kept) if anonymous else study
    gaze = job.gaze(study, reference=reference)
    names = (
        [name for name, known in MEASURES.items() if gaze.features(known)]
        if measures is None
        else comma_separated(measures)
    )
    chosen = [measure_named(name) for name in names]
    gaze.require(chosen)
    record = provenance(study, gaze.plan, anonymous)
    record["settings"]["measure"] = {"measures": names, "reference": reference}
    with job.running("measure", out, measures_report.FILES, gaze) as (folder, gaze):
        found = measure_gaze(gaze, chosen, record)
        notes = alignment_notes(study, gaze.plan, workers)
        for note in found.notes:
            logger.warning(note)
        found = measures_report.in_words(found, study, gaze.plan, (*found.notes, *notes))
        if folder:
            measures_report.write_report(found, folder)
    return found
