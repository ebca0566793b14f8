"""Scoring a model on an image set, beside a centre prior."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from salfuse._utils.errors import InputError
from salfuse._utils.images import Shape
from salfuse._utils.progress import progress_bar
from salfuse._utils.rasters import fitted_shape, gaussian
from salfuse.fusion import metrics
from salfuse.io.image_sets.image_set import ImageSet
from salfuse.io.image_sets.predicted_maps import read_predicted_map
from salfuse.io.image_sets.published import SALICON_2017
from salfuse.temporal_net.settings import TrainingSettings
from salfuse.temporal_net.stimuli import FixatedImage, gaze_densities, membership

if TYPE_CHECKING:  # torch is optional
    from salfuse.temporal_net.inference import Predictor

METRICS = ("auc_judd", "sauc", "nss", "cc", "kld", "sim", "ig")
_NEGATIVES = 5000
_LEAST_SPREAD = 0.05  # of the image; keeps a prior fitted to a few fixations usable
_GRID_SIDE = 80
_ABLATION = ("temporal_decoder", "both_decoders", "image_decoder", "tempsal")
NamedMaps = dict[tuple[str, int], np.ndarray]
"""An image's maps, by predictor and period."""


@dataclass(frozen=True, repr=False)
class Evaluation:
    """A model's scores, as `evaluate` returns them.

    Attributes
    ----------
    split : str
        The images that were scored.
    scores : DataFrame
        Each metric's mean over images, by predictor and period. `kld` is in nats, `ig` in bits.
    ablation : DataFrame
        The same for the whole viewing, by part of the network (the paper's table 5).
        Given maps have none.
    image_scores : DataFrame
        The scores of each image.
    """

    split: str
    scores: pd.DataFrame
    ablation: pd.DataFrame
    image_scores: pd.DataFrame


def evaluate_model(data: ImageSet, split: str, predictor: "Predictor") -> Evaluation:
    image_scores = score_images(data, split, predictor)
    means = mean_scores(image_scores)
    whole = means[means["period"] == "all"]
    return Evaluation(
        split,
        scores=means[~means["predictor"].isin(_ABLATION[:-1])].reset_index(drop=True),
        ablation=pd.DataFrame({"predictor": _ABLATION}).merge(whole).drop(columns="period"),
        image_scores=image_scores,
    )


def evaluate_maps(data: ImageSet, split: str, maps: Sequence[Path]) -> Evaluation:
    """Score the files of another model, one for each fixated image, for the whole viewing."""
    files = dict(zip(data.fixated(split), maps, strict=True))
    image_scores = _image_scores(
        data,
        split,
        TrainingSettings(slices=1, edges_ms=(0, data.viewing_ms)),
        lambda stimulus, grid: {("maps", 0): read_predicted_map(files[stimulus], grid)},
    )
    scores = mean_scores(image_scores)
    return Evaluation(split, scores, scores.drop(columns="period").head(0), image_scores)


def chosen_split(data: ImageSet, split: str | None, needs_fixations: bool = True) -> str:
    split = split or ("test" if data.fixated("test") else "val")
    if not (data.fixated(split) if needs_fixations else data.examples(split)):
        raise InputError(
            f"{data.source} has no {split} images with fixations. Choose another --split, or "
            "--export the maps for a test server."
        )
    return split


def score_images(data: ImageSet, split: str, predictor: "Predictor") -> pd.DataFrame:
    def predict(stimulus: FixatedImage, grid: Shape) -> NamedMaps:
        return _named_maps(predictor.image(stimulus.path, grid), predictor.settings)

    return _image_scores(data, split, predictor.settings, predict)


def _image_scores(
    data: ImageSet,
    split: str,
    settings: TrainingSettings,
    predict: Callable[[FixatedImage, Shape], NamedMaps],
) -> pd.DataFrame:
    """SALICON is scored at full size, like the benchmark; other sets on 80 cells along a side."""
    stimuli, rows = data.fixated(split), []
    if stimuli:
        scorer = ImageScorer(stimuli, data.fixated("train") or stimuli, settings)
        with progress_bar("Scoring", len(stimuli)) as advance:
            for index, stimulus in enumerate(stimuli):
                side = max(stimulus.shape_px) if data.layout == SALICON_2017 else _GRID_SIDE
                grid = fitted_shape(stimulus.shape_px, side)
                rows += scorer.score(index, predict(stimulus, grid), grid)
                advance(1)
    table = pd.DataFrame(rows, columns=["image", "predictor", "period", *METRICS])
    table = table.sort_values("period", kind="stable", ignore_index=True)
    return table.assign(period=[f"T{k}" if k else "all" for k in table["period"]])


def mean_scores(image_scores: pd.DataFrame) -> pd.DataFrame:
    """Average over images. The period `slices` is the mean of the slices' rows."""
    groups = image_scores.groupby(["predictor", "period"], sort=False)
    means = groups[list(METRICS)].mean()
    means.insert(0, "images", groups.size())
    means = means.reset_index()
    by_slice = means[means["period"] != "all"].groupby("predictor", sort=False)
    overall = by_slice.agg({"images": "max"} | dict.fromkeys(METRICS, "mean")).reset_index()
    return pd.concat([means, overall.assign(period="slices")], ignore_index=True)


def _named_maps(maps: np.ndarray, settings: TrainingSettings) -> NamedMaps:
    if settings.only_slice:
        return {("baseline", settings.only_slice): maps[0]}
    slices = maps[1:-1]
    whole = (slices.mean(axis=0), maps[1:].mean(axis=0), maps[-1], maps[0])
    named = {(name, 0): saliency for name, saliency in zip(_ABLATION, whole, strict=True)}
    for period, saliency in enumerate(slices, 1):
        named |= {("tempsal", period): saliency, ("whole_image_map", period): maps[0]}
    return named


class ImageScorer:
    """Scores the images of one set. Period 0 is the whole viewing, and period k is slice k.

    Each period's centre prior is a Gaussian fitted to the fixations of `prior_stimuli`. The
    negatives of the shuffled AUC are the same period's fixations on the other scored images.
    """

    def __init__(
        self,
        stimuli: Sequence[FixatedImage],
        prior_stimuli: Sequence[FixatedImage],
        settings: TrainingSettings,
    ) -> None:
        self._stimuli, self._settings = stimuli, settings
        self._priors = []
        pooled = _pooled(prior_stimuli, settings)
        for points in pooled:
            places = (points if len(points) else pooled[0])[:, :2]
            self._priors.append((places.mean(axis=0), places.std(axis=0).clip(_LEAST_SPREAD)))
        random = np.random.default_rng(0)
        self._negatives = [random.permutation(p)[:_NEGATIVES] for p in _pooled(stimuli, settings)]

    def center_priors(self, grid: Shape) -> np.ndarray:
        maps = (gaussian(grid, *spread, *centre) for centre, spread in self._priors)
        return np.stack([*map(metrics.as_density, maps)])

    def score(self, index: int, predictions: NamedMaps, grid: Shape) -> list[dict[str, object]]:
        """Score image `index`'s maps, keyed by predictor and period, and the centre priors.

        Periods without fixations are left out.
        """
        stimulus, priors = self._stimuli[index], self.center_priors(grid)
        densities = gaze_densities(stimulus, self._settings, grid)
        members = membership(stimulus.onset_ms, self._settings)
        cells = np.stack(stimulus.cells(grid))
        floors = {("center_prior", period): priors[period] for _, period in predictions}
        rows: list[dict[str, object]] = []
        for (predictor, period), saliency in (predictions | floors).items():
            if not members[period].any():
                continue
            x, y = cells[:, members[period]]
            if stimulus.official_map:  # the benchmark's fixation maps mark a pixel once
                x, y = np.unique([x, y], axis=1)
            others = self._negatives[period]
            other_x, other_y = (others[others[:, 2] != index, :2] * grid[::-1]).astype(int).T
            values = (
                metrics.auc_judd(saliency, x, y),
                metrics.sauc(saliency, x, y, other_x, other_y) if len(other_x) else np.nan,
                metrics.nss(saliency, x, y),
                metrics.cc(saliency, densities[period]),
                metrics.kld(saliency, densities[period]),
                metrics.sim(saliency, densities[period]),
                metrics.information_gain(saliency, priors[period], x, y),
            )
            key = {"image": stimulus.name, "predictor": predictor, "period": period}
            rows.append(key | dict(zip(METRICS, values, strict=True)))
        return rows


def _pooled(stimuli: Sequence[FixatedImage], settings: TrainingSettings) -> list[np.ndarray]:
    """Return each period's fixations as rows of x, y and the index of their image."""
    points = [np.c_[e.x, e.y, np.full(len(e.x), index)] for index, e in enumerate(stimuli)]
    members = membership(np.concatenate([stimulus.onset_ms for stimulus in stimuli]), settings)
    return [np.concatenate(points)[chosen] for chosen in members]
