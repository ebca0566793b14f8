"""Watching a study: the viewer, and its overlays as videos."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from salfuse._utils.arguments import checked
from salfuse._utils.wording import some
from salfuse.api.job import (
    GazeJob,
    close_folder,
    logger,
    open_study,
    staged,
    using_maps,
    with_speakers,
)
from salfuse.io.anonymous_files import not_anonymous
from salfuse.maps.own import OwnMap
from salfuse.study.dataset import Dataset
from salfuse.study.pseudonyms import pseudonymised
from salfuse.viewer.movies import movie_name, write_movies
from salfuse.viewer.page import PAGE, write_viewer
from salfuse.viewer.replay import Replay, choose_clips, choose_layers, plan_replay
from salfuse.viewer.saved_results import read_folder


@checked
def view(
    study: Dataset | str | Path,
    out: str | Path = "results",
    *,
    by: str | None = None,
    show: str | Sequence[str] = "gaze,areas",
    clips: str | Sequence[str] = (),
    movie: bool = False,
    features: str | Sequence[str] | None = None,
    maps: Mapping[str, OwnMap] | None = None,
    anonymous: bool = False,
    cache: str | Path | None = None,
    device: str = "auto",
    jobs: int | None = None,
) -> Path:
    """Write a page that plays the clips with their gaze, and with the results that `out` holds.

    Parameters
    ----------
    study : Dataset, str or Path
        A study file, or what `read_study` or `make_study` returned.
    out : str or Path
        The folder for `viewer.html` and `viewer/`. Results of `run`, `measure` and `compare` that
        are there are shown too.
    by : str, optional
        The column whose groups colour the gaze. By default, what was compared, or the first.
    show : str or list of str
        What the page opens with, and movies show: `gaze`, `areas`, and one of `heat`,
        `difference`, `prediction` or a map's name.
    clips : str or list of str
        The clips to include. By default, all.
    movie : bool
        Also write each clip with its overlay, as `movies/CLIP.mp4`.
    features : str or list of str, optional
        The maps to include, as in `run`, or `none`. By default, those of the results.
    anonymous : bool
        Keep footage and observers' names out of the viewer and the movies. Earlier movies that
        were not anonymous are removed.
    maps, cache, device, jobs
        As in `run`.

    Returns
    -------
    Path
        The page, which opens from disk in a browser.

    Examples
    --------
    >>> import salfuse
    >>> made = salfuse.synthetic_study("study", clips=1, observers=4, seconds=0.4)
    >>> salfuse.view(made.path, "results", jobs=1).name
    'viewer.html'
    """
    study, workers = open_study(study, False, jobs, None)
    chosen = "center" if features in (None, "none") else features
    study = GazeJob(workers, chosen, maps, cache, device).with_built_in_events(study)
    out, saved = Path(out), read_folder(Path(out), study, anonymous)
    study = pseudonymised(study, [by or "", "group", *saved.terms]) if anonymous else study
    shown = choose_clips(study, [clips] if isinstance(clips, str) else clips)
    plan = plan_replay(study, saved, features, maps, cache, device)
    replay = Replay(study, saved, plan, anonymous, by)
    by = replay.grouping()
    show = [name.strip() for name in (show.split(",") if isinstance(show, str) else show) if name]
    layers = choose_layers(show, replay.maps, len(replay.groupings.get(by, ())))
    for note in saved.notes:
        logger.warning(note)
    with_footage = not_anonymous(out, "movies/*.mp4") if anonymous else []
    with ExitStack() as stack:
        folder = stack.enter_context(staged(out, "view", [PAGE], study))
        if replay.plan:
            stack.enter_context(using_maps(replay.plan))
            replay = replace(replay, plan=with_speakers(study, replay.plan, workers))
        # Movies have a record of their own, so that they outlive a later viewer.
        if movie or with_footage:
            names = map(movie_name, shown if movie else ())
            movies = stack.enter_context(
                staged(out, "view --movie", names, study, keep_earlier=not with_footage)
            )
            if movie:
                write_movies(replay, shown, by, layers, movies, workers)
        write_viewer(replay, shown, by, layers, folder, workers)
    if removed := [name for name in with_footage if not (out / "movies" / name).exists()]:
        logger.warning(f"Earlier movies could show footage, and are removed: {some(removed)}.")
    close_folder(out, study)
    return out / PAGE
