"""Text drawn on pictures and on plain slides, with a mask of where it is."""

import re
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
from PIL import Image, ImageDraw, ImageFont

DRAWN = (896, 588)
WORDS = re.findall(r"[A-Za-z]{2,12}[.,]?|\d+", " ".join(topics.values()))
random = np.random.default_rng(0)


def fonts_under(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.rglob("*.ttf")) if "Math" not in path.name]


def colour(near: float | None = None) -> tuple[int, ...]:
    grey = random.uniform(0, 255) if near is None else near
    return tuple((grey + random.normal(0, random.choice([3, 50]), 3)).clip(0, 255).astype(int))


def write(picture: Image.Image, mask: Image.Image, fonts: list[Path]) -> None:
    """Add a line or a paragraph, sometimes on a plate or askew. A few plates stay blank."""
    size = int(np.exp(random.uniform(np.log(10), np.log(80))))
    font = ImageFont.truetype(random.choice(fonts), size)
    lines = random.integers(2, max(3, 200 // size)) if random.random() < 0.4 else 1
    x, y = random.uniform(-0.05, 0.8, 2) * DRAWN
    layer, marks = Image.new("RGBA", DRAWN), Image.new("L", DRAWN)
    draw, words, boxes = ImageDraw.Draw(layer), random.integers(1, 8), []
    case = random.choice([str, str, str.upper, str.title])
    for line in range(lines):
        start, place = random.integers(len(WORDS) - 8), (x, y + 1.3 * size * line)
        text = case(" ".join(WORDS[start : start + words]))
        boxes.append((place, text, np.array(draw.textbbox(place, text, font))))
    corners = np.array([box for *_, box in boxes])
    around = [*(corners[:, :2].min(0) - size / 2), *(corners[:, 2:].max(0) + size / 2)]
    ground = np.mean(picture.crop(tuple(around)))
    if plate := random.random() < 0.45:
        ground = np.mean(fill := colour())
        draw.rectangle(around, (*fill, 255))
    ink = colour(
        random.uniform(0, ground - 80) if ground > 128 else random.uniform(ground + 80, 255)
    )
    edge = int(random.random() < 0.2) * max(1, size // 15)
    for place, text, box in [] if plate and random.random() < 0.2 else boxes:
        draw.text(place, text, (*ink, 255), font, stroke_width=edge, stroke_fill=colour(ground))
        ImageDraw.Draw(marks).rectangle(list(box + np.array([-1, -1, 1, 1]) * size / 4), 255)
    angle = random.normal(0, 12) if random.random() < 0.25 else 0
    layer, marks = (
        e.rotate(angle, Image.Resampling.BILINEAR, center=(x, y)) for e in (layer, marks)
    )
    picture.paste(layer, mask=layer)
    mask.paste(0, mask=layer)
    mask.paste(255, mask=marks)


def slide() -> tuple[Image.Image, Image.Image]:
    picture = Image.new("RGB", DRAWN, colour(random.choice([10, 128, 245, 255])))
    draw = ImageDraw.Draw(picture)
    for _ in range(random.integers(9)):
        box = list((np.sort(random.random((2, 2)), axis=0) * DRAWN).ravel())
        [draw.rectangle, draw.rectangle, draw.ellipse, draw.line][random.integers(4)](box, colour())
    return picture, Image.new("L", DRAWN)
