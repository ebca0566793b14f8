"""Checking whether a study's gaze and videos line up."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from salfuse._utils.arguments import checked
from salfuse._utils.errors import InputError
from salfuse._utils.workers import Workers
from salfuse.analysis.observers.study_gaze import StudyGaze
from salfuse.analysis.observers.tracking_quality import with_observer_estimates
from salfuse.api.job import running
from salfuse.maps.cuts import cuts_table
from salfuse.quality.alignment import measure_alignment, plan_alignment
from salfuse.report.check import FILES, PAGE, CheckReport
from salfuse.report.flags import Findings, findings
from salfuse.study.dataset import Dataset
from salfuse.study.pseudonyms import Pseudonyms, listed
from salfuse.study.read import inspect_study


@checked
def check_study(
    study: Dataset | str | Path,
    out: str | Path = "salfuse-check",
    *,
    overlays: str | Sequence[str] = (),
    anonymous: bool = False,
    cache: str | Path | None = None,
    jobs: int | None = None,
) -> Findings:
    """Measure data quality and alignment, and write them with pictures and the gaze as understood.

    Parameters
    ----------
    study : path or Dataset
        A study file, or what `read_study` or `make_study` returned.
    out : path
        The folder for `check.html` and the other files.
    overlays : list of str
        The clips to make a video of, or `["all"]`. By default three: flagged, then quick ones.
    anonymous : bool
        Keep video frames, and observers' names and columns, out of what is written.
    cache : path, optional
        The folder that keeps maps.
    jobs : int, optional
        The processes to use. By default, one for each core.

    Returns
    -------
    Findings
        The tables `quality` and `alignment` (shifts in degrees, lags in ms), and the sentences
        `flags` and `notes`.

    Raises
    ------
    InputError
        If the gaze cannot belong to its clips. The page is written first.

    Examples
    --------
    >>> import salfuse
    >>> made = salfuse.synthetic_study("study", clips=1, observers=4, seconds=0.4)
    >>> salfuse.check_study(made.path, "check", jobs=1).quality["observer"].tolist()
    ['sim01', 'sim02', 'sim03', 'sim04']
    """
    workers = Workers(jobs)
    study, problems = (study, []) if isinstance(study, Dataset) else inspect_study(study)
    if anonymous:
        pseudonyms = Pseudonyms(study)
        study, problems = pseudonyms.study(), list(pseudonyms.sentences(problems))
        study = replace(study, quality=listed(study.quality))
    overlays = [overlays] if isinstance(overlays, str) else overlays
    report = CheckReport(study, problems, overlays, anonymous)
    plan = plan_alignment(replace(study, clips=()) if problems else study, cache)
    with running("check", out, FILES, study, plan) as folder:
        alignment = measure_alignment(study, plan, workers)
        alignment = with_observer_estimates(alignment, StudyGaze(study, plan, workers))
        found = findings(study, alignment, plan.notes)
        if folder:
            report.write(folder, found, alignment.overall, cuts_table(study, plan), workers)
    if problems:
        raise InputError("\n".join([*problems, f"What was read is in {Path(out) / PAGE}."]))
    return found
