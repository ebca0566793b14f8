"""How every job on a study begins and ends."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from salfuse._utils.files import result_folder
from salfuse._utils.wording import some
from salfuse._utils.workers import Workers
from salfuse.analysis.observers.study_gaze import StudyGaze
from salfuse.api.front_page import stamp_digests, update_front_page
from salfuse.io.anonymous_files import not_anonymous, record_anonymous
from salfuse.maps.events import with_found_events
from salfuse.maps.plan import Plan, plan_study
from salfuse.maps.speakers import clips_read_from_lips, find_speakers, rests_on_speakers
from salfuse.quality.alignment import alignment_on_the_side
from salfuse.quality.face_sizes import face_sizes
from salfuse.report.faces import size_note
from salfuse.report.flags import findings
from salfuse.study.dataset import Dataset
from salfuse.study.events.locking import awaited_event
from salfuse.study.pseudonyms import AnonymousDataset, pseudonymised
from salfuse.study.read import read_study

logger = logging.getLogger("salfuse")


class GazeJob:
    """The steps before `measure`, `compare` and `power` score any gaze.

    Built-in events need the maps before the question can be read. Their plan, and the speakers that
    were found for them, then serve again.
    """

    def __init__(self, workers: Workers, *planned: Any) -> None:
        """`planned` is for `plan_study`."""
        self._workers, self._planned = workers, planned
        self._plans: dict[tuple, Plan] = {}
        self._with_speech: dict[Plan, Plan] = {}

    def with_built_in_events(self, study: Dataset) -> Dataset:
        """Find the built-in event that a study asks for, if any."""
        if not awaited_event(study):
            return study
        plan = self._plan(study)
        plan.announce_disk()
        self._with_speech[plan] = find_speakers(plan, self._workers)
        return with_found_events(study, self._with_speech[plan], self._workers)

    def gaze(self, study: Dataset, **options: Any) -> StudyGaze:
        return StudyGaze(study, self._plan(study), self._workers, **options)

    @contextmanager
    def running(
        self,
        command: str,
        out: str | Path | None,
        files: Iterable[str],
        gaze: StudyGaze,
        notes: Iterable[str] = (),
    ) -> Iterator[tuple[Path | None, StudyGaze]]:
        """Yield what `running` does, and the gaze with its speakers."""
        study, plan = gaze.study, gaze.plan
        with running(command, out, files, study, plan, notes) as folder:
            found = with_speakers(study, plan, self._workers, self._with_speech.get(plan))
            yield folder, replace(gaze, plan=found)

    def _plan(self, study: Dataset) -> Plan:
        # Pseudonyms change the ids of areas, and a question may leave out clips.
        key = isinstance(study, AnonymousDataset), *(clip.name for clip in study.clips)
        if key not in self._plans:
            self._plans[key] = plan_study(study, *self._planned)
        return self._plans[key]


def with_speakers(study: Dataset, plan: Plan, workers: Workers, found: Plan | None = None) -> Plan:
    """Find who speaks, if the plan needs that, and tell the user what to beware of in that."""
    found = found or find_speakers(plan, workers)
    notes = found.notes[len(plan.notes) :]
    if rests_on_speakers(study, plan) and clips_read_from_lips(study):
        notes += (
            "Who speaks is told from the lips, so laughing and chewing can pass for speech, and a "
            "turn can be some tenths of a second early. Check the speaking.csv that salfuse run "
            "writes, and name it in the study as speaking.",
        )
    if isinstance(study, AnonymousDataset):
        notes = study.pseudonyms.sentences(notes)
    for note in notes:
        logger.warning(note)
    return replace(found, notes=(*plan.notes, *notes))


def open_study(
    study: Dataset | str | Path, anonymous: bool, jobs: int | None, scheduler: str | None
) -> tuple[Dataset, Workers]:
    """Return the study, under pseudonyms if it is to be `anonymous`, and the workers for it.

    All columns remain, so this serves commands that write only those that their user names.
    """
    workers = Workers(jobs, scheduler)
    study = study if isinstance(study, Dataset) else read_study(study)
    return pseudonymised(study, columns=None) if anonymous else study, workers


@contextmanager
def running(
    command: str,
    out: str | Path | None,
    files: Iterable[str],
    study: Dataset,
    plan: Plan,
    notes: Iterable[str] = (),
) -> Iterator[Path | None]:
    """Yield the folder to write `files` in, or None without `out`.

    Before any long work, it refuses to replace what is not this command's, tells the user the
    notes, and checks the disk. Afterwards it moves the files to `out` and trims the cache.
    """
    folder = (
        nullcontext() if out is None else staged(Path(out), command, files, study, plan.digests)
    )
    with folder as staging, using_maps(plan, (*study.notes, *notes)):
        yield staging
    if out is not None:
        close_folder(Path(out), study)


@contextmanager
def staged(
    out: Path,
    command: str,
    files: Iterable[str],
    study: Dataset,
    media: Iterable[Path] = (),
    keep_earlier: bool = False,
) -> Iterator[Path]:
    """Yield a study's `result_folder`, and note its files as anonymous if the study is."""
    inputs = (*study.inputs, *media)
    with result_folder(out, command, files, inputs=inputs, keep_earlier=keep_earlier) as staging:
        yield staging
        stamp_digests(staging, study)
        if isinstance(study, AnonymousDataset):
            record_anonymous(out, command, staging)


def close_folder(out: Path, study: Dataset) -> None:
    """Bring the front page up to date, and name what keeps the folder from being anonymous."""
    update_front_page(out, study)
    if isinstance(study, AnonymousDataset) and (others := not_anonymous(out)):
        logger.warning(
            f"{out} also holds files that were not written anonymously, and may have names or "
            f"footage: {some(others, 12)}. To have a folder that you can share, give a new one."
        )


def alignment_notes(study: Dataset, plan: Plan, workers: Workers) -> list[str]:
    """Tell the user what `salfuse check` would flag, and whether faces are too small to divide.

    Returns the same for the notes of a report. Call it within `running`, once the maps are made.
    """
    flags = findings(study, alignment_on_the_side(study, plan, workers)).flags
    if sizes := face_sizes(study, plan, workers):
        flags = [*flags, size_note(sizes)]
    for flag in flags:
        logger.warning(flag)
    return flags


@contextmanager
def using_maps(plan: Plan, notes: Iterable[str] = ()) -> Iterator[None]:
    """Tell the user the notes and the room that the maps need; trim the cache afterwards."""
    for note in (*notes, *plan.notes):
        logger.warning(note)
    plan.announce_disk()
    yield
    plan.cache.trim()
