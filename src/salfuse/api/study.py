"""Starting a study, and reading one from its file or from data frames."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from salfuse._utils.arguments import checked
from salfuse.study import new_study
from salfuse.study import read as study
from salfuse.study.dataset import Dataset
from salfuse.study.speaking import with_speaking

Keys = Mapping[str, Any] | None


@checked
def init_study(folder: str | Path) -> Path:
    """Write a commented `study.toml`, and `clips.csv` unless there is one, for a folder's files.

    What the files do not say is left as a comment, and `read_study` asks for it by name.

    Parameters
    ----------
    folder : path
        Holds the videos and the gaze files, at any depth. Nothing in it is overwritten.

    Returns
    -------
    Path
        The study file.

    Examples
    --------
    >>> import salfuse
    >>> salfuse.synthetic_study("lab", clips=1, observers=2, seconds=0.2).path.unlink()
    >>> salfuse.init_study("lab").name
    'study.toml'
    """
    return new_study.init_study(Path(folder))


@checked
def read_study(path: str | Path) -> Dataset:
    """Read and check a study file, with its clips, gaze and observers.

    Parameters
    ----------
    path : path
        The study file, which `docs/study.md` describes.

    Returns
    -------
    Dataset
        The clips, with one gaze point for each viewing and frame.

    Examples
    --------
    >>> import salfuse
    >>> made = salfuse.synthetic_study("study", clips=1, observers=2, seconds=0.2)
    >>> len(salfuse.read_study(made.path).viewings)
    2
    """
    return study.read_study(path)


@checked
def make_study(
    clips: pd.DataFrame,
    gaze: pd.DataFrame,
    *,
    video_width_deg: float | None = None,
    observers: pd.DataFrame | None = None,
    areas: pd.DataFrame | str | Path | Sequence[str | Path] = (),
    area_margin_deg: float | None = None,
    events: pd.DataFrame | None = None,
    speaking: pd.DataFrame | None = None,
    display: Keys = None,
    recording: Keys = None,
    picture: Keys = None,
    select: Keys = None,
    faces: Keys = None,
    analysis: Keys = None,
    maps: Keys = None,
    encoding: str = "utf-8",
) -> Dataset:
    """Do what `read_study` does, with data frames for its tables and dicts for its sections.

    Parameters
    ----------
    clips, gaze : pandas.DataFrame
        The tables of `docs/study.md`. Paths are relative to the working directory.
    video_width_deg : float, optional
        The visual angle of the video's width, in degrees: short for that key of `display`.
    observers : pandas.DataFrame, optional
        `observer`, then any group columns.
    areas : pandas.DataFrame, path or list of paths, optional
        Areas of interest, as in `docs/areas.md`.
    area_margin_deg : float, optional
        How far beyond an area or a face gaze still counts as dwell. By default it is 1° for
        detected faces, and none for your own areas.
    events : pandas.DataFrame, optional
        `clip`, `event` and `time_ms`, for the event clock.
    speaking : pandas.DataFrame, optional
        `clip`, `id`, `start_ms` and `end_ms`: who speaks when, in place of what the lips show.
    display, recording, picture, select, faces, analysis, maps : dict, optional
        The study file's sections of these names.
    encoding : str
        That of the text files which the tables name.

    Returns
    -------
    Dataset
        The clips, with one gaze point for each viewing and frame.

    Examples
    --------
    >>> import pandas as pd
    >>> import salfuse
    >>> clips = pd.DataFrame([dict(clip="a", width=640, height=480, frames=2, fps=25)])
    >>> gaze = pd.DataFrame(dict(observer="P1", clip="a", frame=[0, 1], x=[160, 320], y=240))
    >>> salfuse.make_study(clips, gaze, video_width_deg=30).gaze["a"].x.tolist()
    [0.25, 0.5]
    """
    sections: dict[str, Any] = {
        "display": display,
        "recording": recording,
        "picture": picture,
        "select": select,
    }
    settings = {"faces": faces, "analysis": analysis, "maps": maps, "encoding": encoding}
    sections["area_margin_deg"] = area_margin_deg
    made = study.make_study(
        clips, gaze, observers, {**sections, **settings}, video_width_deg, events
    )
    if not isinstance(areas, pd.DataFrame):
        areas = [str(areas)] if isinstance(areas, str | Path) else list(map(str, areas))
    return study.with_areas(with_speaking(made, speaking), areas, Path.cwd())
