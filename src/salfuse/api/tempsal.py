"""Predicting with TempSAL, training it and scoring it. These need the `temporal` extra."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from matplotlib.figure import Figure

from salfuse._utils.arguments import checked
from salfuse._utils.errors import InputError
from salfuse._utils.files import result_folder
from salfuse._utils.images import image_shape
from salfuse._utils.progress import progress_bar
from salfuse.analysis.tempsal.evaluation import (
    Evaluation,
    chosen_split,
    evaluate_maps,
    evaluate_model,
)
from salfuse.analysis.tempsal.prediction import Prediction, image_paths, map_shape, predict_image
from salfuse.analysis.tempsal.training import (
    Recipe,
    Runs,
    baseline_runs,
    score_runs,
    slicing_runs,
    train_model,
)
from salfuse.io.image_sets.image_set import ImageSet
from salfuse.io.image_sets.predicted_maps import find_maps
from salfuse.io.image_sets.read import Data, as_image_set, split_as_shipped
from salfuse.io.tables import write_table
from salfuse.report.tempsal import (
    SCORE_TABLES,
    distinct_stems,
    export_maps,
    write_curves,
    write_prediction,
    write_scores,
)
from salfuse.temporal_net.models import load_predictor
from salfuse.temporal_net.settings import Changes, Runtime
from salfuse.viz.tempsal import draw_losses, draw_prediction

if TYPE_CHECKING:  # torch is optional
    from salfuse.temporal_net.checkpoint import Epoch


@checked
def predict(
    image: str | Path,
    *,
    model: str | Path | None = None,
    size_px: int = 320,
    device: str = "auto",
    encoder_weights: Path | None = None,
) -> Prediction:
    """Predict where people will look in one image, over the whole viewing and in each slice.

    Parameters
    ----------
    image : path
        An image file.
    model : path, optional
        The folder of a training, or a checkpoint. The default is the shipped model.
    size_px : int
        The longer side of the maps, in pixels.
    device : str
        ``auto``, ``cpu``, ``cuda``, ``cuda:N`` or ``mps``.
    encoder_weights : path, optional
        The encoder's ``.safetensors`` file, in place of the hub.

    Returns
    -------
    Prediction

    Examples
    --------
    >>> from salfuse import tempsal
    >>> data = tempsal.generate_image_set("images", images=5)
    >>> quick = {"slices": 2, "epochs": 1, "mixing_epochs": 0}
    >>> _ = tempsal.train(data, "model", preset="tiny", settings=quick, resume=True)
    >>> tempsal.predict("images/004.png", model="model").slices.shape
    (2, 240, 320)
    """
    grid = map_shape(image_shape(Path(image)), size_px)
    return predict_image(load_predictor(model, device, encoder_weights), Path(image), grid)


@checked
def write_predictions(
    images: str | Path | Sequence[str | Path],
    out: str | Path,
    *,
    model: str | Path | None = None,
    size_px: int = 320,
    device: str = "auto",
    encoder_weights: Path | None = None,
) -> list[Path]:
    """Write `<stem>.npz` and `<stem>.slices.png` for each image.

    Unreadable images are named in an `InputError`, after the others have been written.

    Parameters
    ----------
    images : path or list of paths
        Images, or folders of them.
    out : path
        The folder for the results.
    model : path, optional
        The folder of a training, or a checkpoint. The default is the shipped model.
    size_px : int
        The longer side of the maps, in pixels.
    device : str
        ``auto``, ``cpu``, ``cuda``, ``cuda:N`` or ``mps``.
    encoder_weights : path, optional
        The encoder's ``.safetensors`` file, in place of the hub.

    Returns
    -------
    list of Path
        The `.npz` files.

    Examples
    --------
    >>> from salfuse import tempsal
    >>> data = tempsal.generate_image_set("images", images=5)
    >>> quick = {"slices": 2, "epochs": 1, "mixing_epochs": 0}
    >>> _ = tempsal.train(data, "model", preset="tiny", settings=quick, resume=True)
    >>> tempsal.write_predictions("images/004.png", "predicted", model="model")[0].name
    '004.npz'
    """
    paths = image_paths(images)
    stems, out = distinct_stems(paths), Path(out)
    expected = [stem + suffix for stem in stems for suffix in (".npz", ".slices.png")]
    predictor, failures = load_predictor(model, device, encoder_weights), []
    with (
        result_folder(out, "tempsal-predict", expected, keep_earlier=True) as folder,
        progress_bar("Predicting", len(paths)) as advance,
    ):
        for path, stem in zip(paths, stems, strict=True):
            try:
                grid = map_shape(image_shape(path), size_px)
                write_prediction(predict_image(predictor, path, grid), folder, stem)
            except InputError as error:
                failures.append(str(error))
            advance(1)
    if failures:
        if kept := len(paths) - len(failures):
            failures.append(f"The other images ({kept}) are predicted in {out}.")
        raise InputError("\n".join(failures))
    return [out / f"{stem}.npz" for stem in stems]


@checked
def train(
    data: Data | Sequence[Data],
    out: str | Path,
    *,
    preset: str | None = None,
    settings: Changes | None = None,
    init: str | Path | None = None,
    resume: bool = False,
    runtime: Runtime | None = None,
    on_epoch: Callable[["Epoch"], None] | None = None,
) -> pd.DataFrame:
    """Train a model on the training images, validating it before the first step and each epoch.

    SIGTERM saves a checkpoint and raises `SystemExit`.

    Parameters
    ----------
    data : path, ImageSet, or a list of them
        The image sets, as `read_image_set` takes or returns them.
    out : path
        The folder for the checkpoints, `history.csv` and the figure of the losses.
    preset : {"compact", "paper", "tiny"}, optional
        The network and its training. The default is ``compact``.
    settings : dict, optional
        Changes to the settings, such as ``{"epochs": 5}``. `docs/tempsal.md` lists them.
    init : path or "shipped", optional
        A model to fine-tune, in place of a preset.
    resume : bool
        Continue the training in `out`, if there is one.
    runtime : Runtime, optional
        The device, and how to use it.
    on_epoch : callable, optional
        Called with each new row of the losses, which has the columns as attributes.

    Returns
    -------
    DataFrame
        The columns are stage, epoch, train_loss and val_loss, in KL minus CC. Epoch 0 is before
        the first step of its stage, and has no training loss.

    Examples
    --------
    >>> from salfuse import tempsal
    >>> data = tempsal.generate_image_set("images", images=5)
    >>> quick = {"slices": 2, "epochs": 1, "mixing_epochs": 0}
    >>> tempsal.train(data, "trained", preset="tiny", settings=quick)["epoch"].tolist()
    [0, 1]
    """
    sets, recipe = [data] if isinstance(data, Data) else data, Recipe(preset, settings or {}, init)
    runtime = runtime or Runtime()
    return train_model(sets, Path(out), recipe, resume, runtime, write_curves, on_epoch)


@checked
def evaluate(
    data: Data,
    out: str | Path | None = None,
    *,
    model: str | Path | None = None,
    maps: str | Path | None = None,
    split: str | None = None,
    export: bool = False,
    device: str = "auto",
    encoder_weights: Path | None = None,
) -> Evaluation:
    """Score a model for the whole viewing and in each slice, beside a centre prior.

    For the shipped model, OSIE, Scene and MIT1003 are split as they were when it was trained. So
    they are for `maps`, whose scores can then be set beside its own.

    Parameters
    ----------
    data : path or ImageSet
        An image set, as `read_image_set` takes or returns it.
    out : path, optional
        A folder for `scores.csv`, `ablation.csv` and `image_scores.csv`.
    model : path, optional
        The folder of a training, or a checkpoint. The default is the shipped model.
    maps : path, optional
        In place of a model, a folder with anybody's map of each image, named after it: a grey
        picture, or an ``.npy`` array. They are scored for the whole viewing, and need no torch.
    split : {"train", "val", "test", "all"}, optional
        The images to score. The default is ``test``, or ``val`` if that has no fixations.
    export : bool
        Also write each whole-image map to `out/png`, as SALICON's server takes them.
    device : str
        ``auto``, ``cpu``, ``cuda``, ``cuda:N`` or ``mps``.
    encoder_weights : path, optional
        The encoder's ``.safetensors`` file, in place of the hub.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> from salfuse import tempsal
    >>> data = tempsal.generate_image_set("images", images=5)
    >>> quick = {"slices": 2, "epochs": 1, "mixing_epochs": 0}
    >>> _ = tempsal.train(data, "model", preset="tiny", settings=quick, resume=True)
    >>> tempsal.evaluate(data, model="model").scores["period"].unique().tolist()
    ['all', 'T1', 'T2', 'slices']
    """
    if maps is not None:
        if model or export or encoder_weights:
            raise InputError("Given maps are scored without a model, and not exported. Choose one.")
        return _evaluate_maps(as_image_set(data), out, Path(maps), split)
    if export and not out:
        raise InputError("Exported maps need a folder. Give `out`.")
    predictor, data = load_predictor(model, device, encoder_weights), as_image_set(data)
    if model is None:  # any other split would test it on its own training images
        data = split_as_shipped(data) or data
    split = chosen_split(data, split, needs_fixations=not export)
    if not out:
        return evaluate_model(data, split, predictor)
    with result_folder(Path(out), "tempsal-evaluate", SCORE_TABLES) as folder:
        evaluation = evaluate_model(data, split, predictor)
        write_scores(evaluation, folder)
        if export:
            export_maps(data.examples(split), predictor, folder / "png")
    return evaluation


def _evaluate_maps(
    data: ImageSet, out: str | Path | None, maps: Path, split: str | None
) -> Evaluation:
    data = split_as_shipped(data) or data
    split = chosen_split(data, split)
    files = find_maps(maps, [stimulus.path for stimulus in data.fixated(split)])
    if not out:
        return evaluate_maps(data, split, files)
    # The maps may be those that this command exported to the same folder.
    with result_folder(
        Path(out), "tempsal-evaluate", SCORE_TABLES, inputs=maps.iterdir()
    ) as folder:
        evaluation = evaluate_maps(data, split, files)
        write_scores(evaluation, folder)
    return evaluation


@checked
def compare_baseline(
    data: Data,
    out: str | Path,
    *,
    preset: str = "compact",
    settings: Changes | None = None,
    split: str | None = None,
    runtime: Runtime | None = None,
) -> pd.DataFrame:
    """Score TempSAL's slices against one separate network for each (the paper's table 6).

    Parameters
    ----------
    data : path or ImageSet
        An image set, as `read_image_set` takes or returns it.
    out : path
        The folder for the table and the models. Trainings that it already holds are resumed.
    preset : {"compact", "paper", "tiny"}
        The network and its training.
    settings : dict, optional
        Changes to the settings, such as ``{"epochs": 5}``. `docs/tempsal.md` lists them.
    split : {"train", "val", "test", "all"}, optional
        The images to score. The default is ``test``, or ``val`` if that has no fixations.
    runtime : Runtime, optional
        The device, and how to use it.

    Returns
    -------
    DataFrame
        Each metric's mean over images, by predictor and period.

    Examples
    --------
    >>> from salfuse import tempsal
    >>> data = tempsal.generate_image_set("images", images=5)
    >>> quick = {"slices": 2, "epochs": 1, "mixing_epochs": 0}
    >>> table = tempsal.compare_baseline(data, "baseline", preset="tiny", settings=quick)
    >>> table["predictor"].unique().tolist()
    ['tempsal', 'baseline']
    """
    data = as_image_set(data)
    runs = baseline_runs(data, preset, settings or {})
    return _compare("baseline", runs, data, Path(out), preset, split, runtime or Runtime())


@checked
def compare_slicing(
    data: Data,
    out: str | Path,
    *,
    preset: str = "compact",
    settings: Changes | None = None,
    split: str | None = None,
    runtime: Runtime | None = None,
) -> pd.DataFrame:
    """Score slices of equal duration against those with equally many fixations (table 7).

    Parameters
    ----------
    data : path or ImageSet
        An image set, as `read_image_set` takes or returns it.
    out : path
        The folder for the table and the models. Trainings that it already holds are resumed.
    preset : {"compact", "paper", "tiny"}
        The network and its training.
    settings : dict, optional
        Changes to the settings, such as ``{"epochs": 5}``. `docs/tempsal.md` lists them.
    split : {"train", "val", "test", "all"}, optional
        The images to score. The default is ``test``, or ``val`` if that has no fixations.
    runtime : Runtime, optional
        The device, and how to use it.

    Returns
    -------
    DataFrame
        Each metric's mean over images, by predictor and period.

    Examples
    --------
    >>> from salfuse import tempsal
    >>> data = tempsal.generate_image_set("images", images=5)
    >>> quick = {"slices": 2, "epochs": 1, "mixing_epochs": 0}
    >>> table = tempsal.compare_slicing(data, "slicing", preset="tiny", settings=quick)
    >>> table["predictor"].unique().tolist()
    ['equal_duration', 'equal_distribution']
    """
    data, runs = as_image_set(data), slicing_runs(settings or {})
    return _compare("slicing", runs, data, Path(out), preset, split, runtime or Runtime())


def _compare(
    experiment: str,
    runs: Runs,
    data: ImageSet,
    out: Path,
    preset: str,
    split: str | None,
    runtime: Runtime,
) -> pd.DataFrame:
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise InputError("A comparison runs in one process. Start it without torchrun.")
    split = chosen_split(data, split)
    with result_folder(out, f"tempsal-{experiment}", [f"{experiment}.csv"]) as folder:
        means = score_runs(runs, data, split, out, preset, runtime, write_curves)
        write_table(means, folder / f"{experiment}.csv")
    return means


@checked
def plot_prediction(prediction: Prediction) -> Figure:
    """Draw the whole-image map and each slice over the image, each scaled to its own peak.

    Parameters
    ----------
    prediction : Prediction
        What `predict` returns.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from salfuse import tempsal
    >>> data = tempsal.generate_image_set("images", images=5)
    >>> quick = {"slices": 2, "epochs": 1, "mixing_epochs": 0}
    >>> _ = tempsal.train(data, "model", preset="tiny", settings=quick, resume=True)
    >>> len(tempsal.plot_prediction(tempsal.predict("images/004.png", model="model")).axes)
    3
    """
    return draw_prediction(prediction)


@checked
def plot_losses(history: pd.DataFrame) -> Figure:
    """Draw the training and validation loss of each stage.

    Parameters
    ----------
    history : DataFrame
        What `train` returns, or its `history.csv`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from salfuse import tempsal
    >>> data = tempsal.generate_image_set("images", images=5)
    >>> quick = {"slices": 2, "epochs": 1, "mixing_epochs": 0}
    >>> history = tempsal.train(data, "model", preset="tiny", settings=quick, resume=True)
    >>> tempsal.plot_losses(history).axes[0].get_title()
    'Stage 1: decoders'
    """
    return draw_losses(history)
