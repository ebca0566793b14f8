"""Drawing a study's areas, in a page that saves into the study."""

import webbrowser
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from salfuse._utils.arguments import checked
from salfuse.api.follow import follow
from salfuse.api.job import open_study, using_maps, with_speakers
from salfuse.maps.catalogue import roles
from salfuse.maps.plan import plan_study
from salfuse.viewer.area_files import AreaFiles
from salfuse.viewer.page import write_viewer
from salfuse.viewer.replay import Layers, Replay, choose_clips
from salfuse.viewer.saved_results import Saved
from salfuse.viewer.server import Editor


@checked
def draw(
    study: str | Path,
    *,
    clips: str | Sequence[str] = (),
    features: str | Sequence[str] | None = None,
    port: int = 0,
    browser: bool = True,
    cache: str | Path | None = None,
    device: str = "auto",
    jobs: int | None = None,
) -> Editor:
    """Start the editor of areas, on this machine only. It saves into the study.

    Parameters
    ----------
    study : str or Path
        A study file.
    clips : str or list of str
        The clips to include. By default, all.
    features : str or list of str, optional
        The maps to include, as in `run`. By default `face`, so that detected faces can be
        corrected and named. `none` spares the detector, and finds only the cuts.
    port : int
        The port to listen on. By default, any that is free.
    browser : bool
        Open the link in your browser.
    cache, device, jobs
        As in `run`. Follow runs on `device`.

    Returns
    -------
    Editor
        It serves until its `close` is called, or Python ends.

    Examples
    --------
    >>> import salfuse
    >>> made = salfuse.synthetic_study("study", clips=1, observers=4, seconds=0.4)
    >>> with salfuse.draw(made.path, browser=False, jobs=1) as editor:
    ...     editor.link.startswith("http://127.0.0.1:")
    True
    """
    dataset, workers = open_study(study, False, jobs, None)
    shown = choose_clips(dataset, [clips] if isinstance(clips, str) else clips)
    if features is None:
        features = "face" if all(clip.video or clip.faces for clip in shown) else "none"
    # The cuts come with any map.
    features = "center" if features == "none" else features
    plan = plan_study(replace(dataset, clips=tuple(shown)), features, None, cache, device)

    def follow_seeds(seeds: pd.DataFrame, progress: Callable[[int, int], None]) -> pd.DataFrame:
        return follow(dataset, seeds, device=device, progress=progress)

    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="salfuse-draw-")))
        # Areas are better drawn without seeing where people looked.
        layers = Layers(gaze=False, areas=True, heat="", map="")
        with using_maps(plan):
            if roles(plan.features):
                plan = with_speakers(dataset, plan, workers)
            replay = Replay(dataset, Saved(None, None, None, [], set()), plan, False, None)
            found = write_viewer(
                replay, shown, replay.grouping(), layers, folder, workers, drawing=True
            )
        files = AreaFiles(Path(study).absolute(), dataset, *found)
        editor = Editor(dataset, files, follow_seeds, folder, port, lambda: kept.close())
        kept = stack.pop_all()
    if browser:
        webbrowser.open(editor.link)
    return editor
