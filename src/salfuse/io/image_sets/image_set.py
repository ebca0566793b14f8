"""Images with fixations, whatever layout they came in, and onsets where none were recorded."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from salfuse._utils.errors import InputError
from salfuse._utils.images import image_shape
from salfuse.temporal_net.stimuli import FixatedImage

_IMAGE_SUFFIX = re.compile(r"\.(jpe?g|png|bmp|gif|tiff?|webp|avif|ppm)", re.IGNORECASE)
SPLITS = ("train", "val", "test")
FROM_DURATIONS = "estimated from durations, with each viewing's unrecorded time shared equally"
_PIXELS_PER_MS = 0.006  # the authors' exchange rate between distance and time
_SIGMA_PER_HEIGHT = 0.04  # OSIE's 24 px of 600, about one degree


@dataclass(frozen=True)
class RawStimulus:
    """What a reader finds for one image: rows of x, y (pixels from the top left) and onset_ms."""

    name: str
    path: Path
    fixations: np.ndarray
    split: str
    official_map: Path | None = None


@dataclass(frozen=True)
class SetContents:
    """What a reader finds in a folder. `onsets` tells users where the times came from."""

    name: str
    images: Iterable[RawStimulus]
    viewing_ms: float
    onsets: str
    sigma_px: float | None = None
    edges_ms: tuple[float, ...] | None = None


@dataclass(frozen=True, repr=False)
class ImageSet:
    """Images with the fixations made on them, as `read_image_set` returns them.

    Attributes
    ----------
    source : Path
        The folder or table that was read.
    layout : str
        What it was recognised as.
    splits : dict
        The images of ``train``, ``val`` and ``test``. Each has a `name`, a `path`, and its
        fixations' `x` and `y` (fractions of the image, from its top left) and `onset_ms`.
    viewing_ms : float
        How long each image was shown.
    onsets : str
        Where the fixations' times came from.
    dropped : dict
        How many fixations were left out, by reason.
    edges_ms : tuple of float or None
        The bounds of the set's own slices, if it has any.
    """

    source: Path
    layout: str
    splits: dict[str, list[FixatedImage]]
    viewing_ms: float
    onsets: str
    dropped: dict[str, int]
    edges_ms: tuple[float, ...] | None

    def examples(self, split: str = "all") -> list[FixatedImage]:
        """Return the images of ``train``, ``val``, ``test`` or ``all``."""
        if split not in (*SPLITS, "all"):
            raise InputError(f"There is no split {split!r}. Choose train, val, test or all.")
        return [e for name in SPLITS if split in (name, "all") for e in self.splits[name]]

    def fixated(self, split: str = "all") -> list[FixatedImage]:
        """Return those images of a split that have fixations."""
        return [stimulus for stimulus in self.examples(split) if len(stimulus.x)]

    def __repr__(self) -> str:
        sizes = ", ".join(f"{len(self.splits[name])} {name}" for name in SPLITS)
        kept = sum(len(stimulus.x) for stimulus in self.examples())
        dropped = "".join(f" Dropped {n:,} {reason}." for reason, n in self.dropped.items())
        return (
            f"{self.source} ({self.layout}): {sizes} images, {kept:,} fixations over "
            f"{self.viewing_ms:g} ms.{dropped} Onsets are {self.onsets}."
        )


def assemble(source: Path, layout: SetContents, sigma_px: float | None) -> ImageSet:
    """Scale fixations to their images. Drop and count those off the image or the viewing."""
    splits: dict[str, list[FixatedImage]] = {name: [] for name in SPLITS}
    dropped: Counter[str] = Counter()
    total = 0
    for image in layout.images:
        height, width = shape = image_shape(image.path)
        rows = image.fixations / (width, height, 1)
        total += len(rows)
        for reason, is_valid in (
            ("without a position or time", lambda r: np.isfinite(r)),
            ("off the image", lambda r: (r[:, :2] >= 0) & (r[:, :2] < 1)),
            (
                "outside the viewing time",
                lambda r: (r[:, 2:] >= 0) & (r[:, 2:] <= layout.viewing_ms),
            ),
        ):
            valid = is_valid(rows).all(axis=1)
            dropped[reason] += int((~valid).sum())
            rows = rows[valid]
        sigma = sigma_px or layout.sigma_px or _SIGMA_PER_HEIGHT * height
        x, y, onset_ms = rows.T
        stimulus = FixatedImage(
            image.name, image.path, shape, x, y, onset_ms, sigma, image.official_map
        )
        splits[image.split].append(stimulus)
    if dropped.total() > total / 2:
        reason, count = dropped.most_common(1)[0]
        raise InputError(
            f"{source}: {count:,} of {total:,} fixations are {reason}. Give positions in pixels of "
            "the image file, and times in ms from its appearance."
        )
    if not any(splits.values()):
        raise InputError(f"{source} has the {layout.name} layout but no images. Unpack them too.")
    return ImageSet(
        source,
        layout.name,
        splits,
        layout.viewing_ms,
        layout.onsets,
        dict(+dropped),
        layout.edges_ms,
    )


def image_files(paths: Iterable[Path]) -> list[Path]:
    """Keep the images, in order of name, without the hidden twins that macOS leaves."""
    return sorted(p for p in paths if _IMAGE_SUFFIX.fullmatch(p.suffix) and p.name[0] != ".")


def default_split(index: int) -> str:
    """Of every ten images in order of name, the second validates and the fifth tests."""
    return {1: "val", 4: "test"}.get(index % 10, "train")


def stacked(viewings: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.empty((0, 3)), *viewings])


def even_onsets_ms(count: int, viewing_ms: float) -> np.ndarray:
    """Space fixations evenly over the viewing.

    >>> even_onsets_ms(4, 5000).tolist()
    [1000.0, 2000.0, 3000.0, 4000.0]
    """
    return viewing_ms * np.arange(1, count + 1) / (count + 1)


def onsets_from_samples_ms(
    fixations_px: np.ndarray, samples_px: np.ndarray, sample_ms: np.ndarray, viewing_ms: float
) -> np.ndarray:
    """Date each fixation (n, 2) by the sample (m, 2) nearest in place and in expected time."""
    expected_ms = even_onsets_ms(len(fixations_px), viewing_ms)
    if not len(sample_ms):
        return expected_ms
    cost = np.hypot(*(fixations_px.T[:, :, None] - samples_px.T[:, None]))
    cost += _PIXELS_PER_MS * np.abs(sample_ms - expected_ms[:, None])
    return np.clip(sample_ms[cost.argmin(axis=1)], 0, viewing_ms)


def onsets_from_durations_ms(duration_ms: np.ndarray, viewing_ms: float) -> np.ndarray:
    """Lay one viewing's fixations end to end, with its unrecorded time shared out after each.

    A plain running sum leaves out saccades and blinks, and so dates late fixations too early.

    >>> onsets_from_durations_ms(np.array([200, 400, 300]), 1200).tolist()
    [0.0, 300.0, 800.0]
    """
    duration_ms = np.asarray(duration_ms, float)
    gap_ms = max(viewing_ms - duration_ms.sum(), 0) / max(len(duration_ms), 1)
    return np.cumsum(duration_ms + gap_ms) - (duration_ms + gap_ms)
