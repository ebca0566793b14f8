"""The demo: every report and the viewer, for one synthetic study. The tutorial uses it too."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from salfuse._utils.arguments import checked
from salfuse._utils.files import result_folder
from salfuse._utils.workers import Workers
from salfuse.analysis.weights.results import Results
from salfuse.api.check import check_study
from salfuse.api.compare import compare
from salfuse.api.front_page import stamp_digests
from salfuse.api.job import logger
from salfuse.api.measure import measure
from salfuse.api.run import run
from salfuse.api.view import view
from salfuse.demo.synthetic import synthetic_study
from salfuse.report.cautions import SYNTHETIC
from salfuse.report.run import FILES, write_run
from salfuse.study.read import read_study

STUDY: dict[str, Any] = {
    "clips": 8,
    "observers": 40,
    "seconds": 5,
    "groups": {"control": {}, "patient": {"face": -0.3}},
    "effect_ms": (1000, 2500),
    "turn_ms": {"control": 300, "patient": 700},
}


@checked
def run_demo(
    out: str | Path = "salfuse-demo", *, cache: str | Path | None = None, jobs: int | None = None
) -> Results:
    """Generate a study in `out/study`, and check, run, measure, compare and view it in `out`.

    Its patients look less at faces from 1 to 2.5 s, and turn 400 ms later to a toy that is named.

    Parameters
    ----------
    out : str or Path
        The folder to write in. Open its `index.html`.
    cache, jobs
        As in `run`.

    Returns
    -------
    Results
        Those of the run.

    Examples
    --------
    >>> import salfuse
    >>> salfuse.run_demo("demo")  # doctest: +SKIP
    <Results of 8 clips: ...>
    """
    out, how = Path(out), dict[str, Any](cache=cache, jobs=jobs)
    with _each_note_once():
        with result_folder(out, "demo", FILES) as folder:
            generated = synthetic_study(out / "study", **STUDY, cache=cache)
            study = read_study(generated.path)
            study = replace(study, notes=(SYNTHETIC, *study.notes))
            results = run(study, **how)
            write_run(results, folder, Workers(jobs), generated.true_weights)
            stamp_digests(folder, study)
        check_study(study, out, overlays="faces-1", **how)
        measure(study, out, **how)
        compare(study, "group", out, measure="latency", category="faces", **how)
        compare(study, "group", out, category="faces", **how)
        view(study, out, **how)
    return results


@contextmanager
def _each_note_once() -> Iterator[None]:
    told = Counter[str]()

    def is_new(record: logging.LogRecord) -> bool:
        told[record.getMessage()] += 1
        return told[record.getMessage()] == 1

    logger.addFilter(is_new)
    try:
        yield
    finally:
        logger.removeFilter(is_new)
