"""From videos and a model to files of predicted gaze."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from salfuse._utils.arguments import checked
from salfuse._utils.files import result_folder
from salfuse._utils.workers import Workers
from salfuse.analysis.prediction import predictor as prediction
from salfuse.analysis.prediction.model import Model
from salfuse.api.job import using_maps
from salfuse.maps.own import OwnMap
from salfuse.maps.plan import require_space
from salfuse.viz.overlay import OVERLAY_ENDING, write_overlays


@checked
def predict(
    videos: str | Path | Sequence[str | Path],
    out: str | Path,
    *,
    model: Model | str | Path | None = None,
    category: str | None = None,
    method: str = "em",
    overlay: bool = False,
    cuts_ms: Sequence[float] | None = None,
    maps: Mapping[str, OwnMap] | None = None,
    face_model: str | Path | None = None,
    cache: str | Path | None = None,
    device: str = "auto",
    jobs: int | None = None,
    scheduler: str | None = None,
) -> list[Path]:
    """Write each video's predicted gaze to `out/<stem>.npy`.

    Parameters
    ----------
    videos : path or list of path
        The videos.
    out : path
        The folder for the results. Earlier predictions for other videos stay.
    model : Model, path or str, optional
        Your weights, or `"extended"` or `"light"` for shipped ones. By default, the best shipped
        ones that can run.
    category : str, optional
        Use the weights of this category, and not those of all clips.
    method : {"em", "lasso"}
        Whose weights to use.
    overlay : bool
        Also write each video with a heat map over it.
    cuts_ms : list of float, optional
        The shot changes of a single video, in ms from its first frame, in place of their detection.
    maps : dict, optional
        The model's own maps, as in `run`. A clip's name is its video's stem.
    face_model : path, optional
        A YuNet file.
    cache : path, optional
        The folder that keeps maps.
    device : str
        Where a network runs, if a map needs one: `auto`, `cpu`, `cuda`, `cuda:N` or `mps`.
    jobs : int, optional
        The processes to use. By default, one for each core.
    scheduler : str, optional
        The address of a Dask scheduler to run on.

    Returns
    -------
    list of Path
        A file for each video, with float32 densities of shape (frames, height, width).

    Examples
    --------
    >>> import salfuse
    >>> made = salfuse.synthetic_study("study", clips=2, observers=8, seconds=0.4)
    >>> model = salfuse.run(made.path, features="center", jobs=1).model
    >>> salfuse.predict("study/videos/faces-1.mp4", "predicted", model=model, jobs=1)[0].name
    'faces-1.npy'
    """
    paths = [Path(videos)] if isinstance(videos, str | Path) else [Path(each) for each in videos]
    workers, clips = Workers(jobs, scheduler), prediction.videos_as_clips(paths, cuts_ms)
    choice = prediction.choose(model, face_model)
    predictor = prediction.VideoPredictor(choice, category, method)
    plan = prediction.plan_prediction(clips, choice, maps, cache, device)
    endings = (".npy", ".json", OVERLAY_ENDING) if overlay else (".npy", ".json")
    names = [clip.name + ending for clip in clips for ending in endings]
    staging = result_folder(Path(out), "predict", names, inputs=plan.digests, keep_earlier=True)
    with staging as folder, using_maps(plan, choice.notes):
        require_space(Path(out), prediction.predicted_bytes(plan), "Predicted maps")
        files = prediction.write_predictions(clips, predictor, plan, workers, folder)
        if overlay:
            write_overlays(clips, files, folder, workers)
    return [Path(out) / f"{clip.name}.npy" for clip in clips]


@checked
def predict_maps(
    video: str | Path,
    *,
    model: Model | str | Path | None = None,
    category: str | None = None,
    maps: Mapping[str, OwnMap] | None = None,
    face_model: str | Path | None = None,
    device: str = "auto",
) -> np.ndarray:
    """Return one video's predicted gaze in memory.

    Parameters
    ----------
    video : path
        The video.
    model : Model, path or str, optional
        Your weights, or `"extended"` or `"light"` for shipped ones. By default, the best shipped
        ones that can run.
    category : str, optional
        Use the weights of this category, and not those of all clips.
    maps : dict, optional
        The model's own maps, as in `predict`.
    face_model : path, optional
        A YuNet file.
    device : str
        As in `predict`.

    Returns
    -------
    numpy.ndarray
        float32 densities of shape (frames, height, width). Each frame sums to 1.

    Examples
    --------
    >>> import salfuse
    >>> made = salfuse.synthetic_study("study", clips=2, observers=8, seconds=0.4)
    >>> model = salfuse.run(made.path, features="center", jobs=1).model
    >>> salfuse.predict_maps("study/videos/faces-1.mp4", model=model).shape
    (10, 36, 64)
    """
    with TemporaryDirectory() as out:
        files = predict(
            video,
            out,
            model=model,
            category=category,
            maps=maps,
            face_model=face_model,
            device=device,
        )
        return np.load(files[0])
