"""Cut views from photographs and videos, and have the teachers label them.

    python training/label_views.py OUT --images SET... --videos FOLDER --fonts FOLDER

Each SET is one that the shipped TempSAL model learned from, and is split as it was. Test images are
never read, and of the videos only the pictures. OUT is a file for learn_small_network.py.
"""

import argparse
import pickle
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
from drawn_text import DRAWN, fonts_under, random, slide, write
from PIL import Image
from teachers import Teachers

from salfuse.io.image_sets.read import as_image_set, split_as_shipped
from salfuse.temporal_net.stimuli import FixatedImage

AREA_PX, ASPECT = 480 * 300, 1.6
CROPS, SLIDES, WITH_TEXT, FRAME_EVERY_S = 2, 250, 0.3, 0.7
SMALL_PX = 400
"""An image with a shorter side under this gets no crops."""
COMPONENTS, FITTED_ON = 64, 150
SURE_TEXT = 0.97


class View(NamedTuple):
    picture: np.ndarray
    fixated: FixatedImage | None = None
    """Only where the view is the whole image, as its observers saw it."""
    text: np.ndarray | None = None


def scaled(picture: np.ndarray) -> np.ndarray:
    scale = np.sqrt(AREA_PX / np.prod(picture.shape[:2]))
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    return cv2.resize(picture, None, fx=scale, fy=scale, interpolation=method)


def crop(picture: np.ndarray, around: np.ndarray, fonts: list[Path]) -> View:
    """Films show people closer than photographs do, so keep a point and cut much of the rest."""
    whole = np.array(picture.shape[1::-1])
    size = np.array([ASPECT, 1]) * min(whole / (ASPECT, 1)) * random.uniform(0.35, 0.95)
    corner = (around * whole - size * random.uniform((0.1, 0.1), (0.9, 0.7))).clip(0, whole - size)
    (left, top), (right, bottom) = corner.astype(int), (corner + size).astype(int)
    cut = picture[top:bottom, left:right]
    if random.random() < WITH_TEXT:
        return lettered(Image.fromarray(cut).resize(DRAWN), random.integers(1, 4), fonts)
    return View(scaled(cut))


def lettered(picture: Image.Image, texts: int, fonts: list[Path]) -> View:
    mask = Image.new("L", DRAWN)
    for _ in range(texts):
        write(picture, mask, fonts)
    pixels = scaled(cv2.GaussianBlur(np.array(picture), (0, 0), random.uniform(0.3, 1.4)))
    return View(pixels, text=np.array(mask))


def photograph(image: FixatedImage) -> np.ndarray:
    return cv2.imread(str(image.path), cv2.IMREAD_COLOR_RGB)


def training_views(images: list[FixatedImage], videos: Path, fonts: list[Path]) -> Iterator[View]:
    for at in random.permutation(len(images)):
        image = images[at]
        picture = photograph(image)
        yield View(scaled(picture), image)
        for point in random.integers(len(image.x), size=CROPS * (min(image.shape_px) >= SMALL_PX)):
            yield crop(picture, np.array([image.x[point], image.y[point]]), fonts)
    for path in sorted(videos.iterdir()):
        with av.open(path) as video:
            step = round(FRAME_EVERY_S * video.streams.video[0].average_rate)
            for index, frame in enumerate(video.decode(video=0)):
                if index % step == 0:
                    picture = frame.to_ndarray(format="rgb24")
                    yield View(scaled(picture))
                    yield crop(picture, random.uniform(0.2, 0.8, 2), fonts)
    for _ in range(SLIDES):
        yield lettered(slide()[0], random.integers(7), fonts)


def gaze_density(image: FixatedImage, shape: tuple[int, int]) -> np.ndarray:
    counts = np.histogram2d(image.y, image.x, np.multiply(shape, 4), [(0, 1), (0, 1)])[0]
    sigma_y, sigma_x = np.multiply(image.sigma, counts.shape)
    blurred = cv2.GaussianBlur(counts, (0, 0), sigma_x, sigmaY=sigma_y)
    density = cv2.resize(blurred, shape[::-1], interpolation=cv2.INTER_AREA)
    return density / density.sum()


def labelled(view: View, teachers: Teachers, basis: np.ndarray, mean: np.ndarray) -> dict:
    planes, tokens = teachers.label(view.picture)
    shape, text = planes.shape[:2], planes[..., 2]
    regions = cv2.connectedComponents((text > 0.5).astype(np.uint8))[1]
    text[(regions > 0) & ~np.isin(regions, regions[text > SURE_TEXT])] = 0.25
    if view.text is not None:
        drawn = cv2.resize(view.text, shape[::-1], interpolation=cv2.INTER_AREA) / 255
        text[:] = np.where(cv2.dilate(drawn, np.ones((3, 3))) > 0, drawn, text)
    return {
        "picture": view.picture,
        "planes": planes,
        "tokens": ((tokens - mean) @ basis).astype(np.float16),
        "gaze": view.fixated and gaze_density(view.fixated, shape).astype(np.float32),
    }


def principal_axes(images: list[FixatedImage], teachers: Teachers) -> tuple[np.ndarray, np.ndarray]:
    """The encoder's tokens are a target too, shortened to their main components."""
    some = images[:: len(images) // FITTED_ON]
    tokens = np.vstack([np.vstack(teachers.label(photograph(image))[1]) for image in some])
    variances, axes = np.linalg.eigh(np.cov(tokens.T))
    return axes[:, -COMPONENTS:] / np.sqrt(variances[-COMPONENTS:].mean()), tokens.mean(axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--images", type=Path, nargs="+", required=True)
    parser.add_argument("--videos", type=Path, required=True)
    parser.add_argument("--fonts", type=Path, required=True)
    options, teachers = parser.parse_args(), Teachers()
    sets = [split_as_shipped(as_image_set(path)) for path in options.images]
    train, val = ([e for each in sets for e in each.fixated(split)] for split in ("train", "val"))
    axes = principal_axes(train, teachers)
    views = {
        "val": (View(scaled(photograph(image)), image) for image in val),
        "train": training_views(train, options.videos, fonts_under(options.fonts)),
    }
    with options.out.open("wb") as file:
        for split, some in views.items():
            for view in some:
                pickle.dump(labelled(view, teachers, *axes) | {"split": split}, file)


if __name__ == "__main__":
    main()
