"""Areas that follow a thing from one box."""

import logging
from collections.abc import Callable
from pathlib import Path

import pandas as pd
from joblib import cpu_count

from salfuse._utils.arguments import checked
from salfuse._utils.errors import InputError
from salfuse._utils.progress import progress_bar
from salfuse._utils.wording import some
from salfuse._utils.workers import Workers, one_thread
from salfuse.io.areas.followed import FOLLOWED_WITH, UNSURE
from salfuse.io.file_names import local_path
from salfuse.io.tables import open_table, write_table
from salfuse.maps.followed_areas import followed_table, stretches
from salfuse.study.areas.seeds import read_seeds
from salfuse.study.clips import read_clips
from salfuse.study.config import StudyConfig, read_study_file
from salfuse.study.dataset import Dataset, Stimulus
from salfuse.temporal_net.sam_model import load_sam

logger = logging.getLogger("salfuse")
_THING = ["clip", "name", "id"]
_MOST_THREADS = 8
"""Each holds up to 200 MB of frames."""


@checked
def follow(
    study: Dataset | str | Path,
    seeds: pd.DataFrame | str | Path,
    out: str | Path | None = None,
    *,
    device: str = "auto",
    jobs: int | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> pd.DataFrame:
    """Follow things forwards and backwards through their shots, each from a box or a point.

    It needs the `follow` extra, and fetches SAM 2 from huggingface.co the first time.

    Parameters
    ----------
    study : Dataset, str or Path
        A study file, or what `read_study` or `make_study` returned. Only its clips are read.
    seeds : pandas.DataFrame, str or Path
        A table of areas. A row with `x` and `y` but no size is a point. Later rows with the same
        `clip`, `name` and `id` correct a thing from their frame on; an empty one hides it.
    out : str or Path, optional
        The CSV file to write. An existing one is replaced only if `follow` made all of its rows.
    device : str
        As in `run`.
    jobs : int, optional
        The cores to use. By default all, up to 8. The result does not depend on it.
    progress : callable, optional
        Is called with the frames that are done and their total. It may raise to cancel.

    Returns
    -------
    pandas.DataFrame
        A table of areas with a polygon for each thing and frame, and a keyframe without a position
        wherever a thing is hidden or its shot ends. `unsure` is `yes` in the rows to look at.
    """
    threads = Workers(jobs).jobs or min(cpu_count(), _MOST_THREADS)
    stimuli, design = _clips(study)
    source = seeds if isinstance(seeds, pd.DataFrame) else Path(seeds)
    things, notes = read_seeds(source, stimuli, design)
    if out is not None:
        _require_replaceable(Path(out))
    for note in notes:
        logger.warning(note)
    network, work = load_sam(device), stretches(things, design.analysis)
    done, total = 0, sum(len(stretch.frames) for stretch in work)
    with progress_bar("Following", total) as advance_bar, network.unthreaded(), one_thread():

        def advance(frames: int) -> None:
            nonlocal done
            done += frames
            advance_bar(frames)
            if progress:
                progress(done, total)

        advance(0)
        table = followed_table(network, work, threads, advance)
    if out is not None:
        write_table(table, Path(out), marked=True)
    if periods := _unsure_periods(table):
        logger.warning(f"Look at these, where following is unsure: {some(periods, 12)}.")
    return table


def _unsure_periods(table: pd.DataFrame) -> list[str]:
    """Name each thing that has unsure rows, with the span in which they lie."""
    things = table.assign(until_ms=table.groupby(_THING)["time_ms"].shift(-1))
    return [
        f"{' '.join(filter(None, [name, id]))} in {clip}, {own['time_ms'].min() / 1000:.2f} to "
        f"{own[['time_ms', 'until_ms']].max(axis=None) / 1000:.2f} s"
        for (clip, name, id), own in things[things[UNSURE] != ""].groupby(_THING, sort=False)
    ]


def _clips(study: Dataset | str | Path) -> tuple[list[Stimulus], StudyConfig]:
    """Gaze may be still to come, and `areas` may name the very file that is to be written."""
    if isinstance(study, Dataset):
        return list(study.stimuli), study.design
    design = read_study_file(Path(study))
    clips = local_path(Path(study).absolute().parent, design.clips)
    return read_clips(clips, clips.parent, design.picture, design.encoding), design


def _require_replaceable(out: Path) -> None:
    if out.suffix.lower() != ".csv" or out.is_dir():
        raise InputError(f"{out} is not the name of a CSV file. Give one such as followed.csv.")
    if out.exists():
        table = open_table(out)
        if FOLLOWED_WITH not in table.columns or (table.read()[FOLLOWED_WITH] == "").any():
            raise InputError(
                f"{out} holds rows that salfuse follow did not make. Nothing was replaced. Give "
                "another file; a study's `areas` can list several."
            )
