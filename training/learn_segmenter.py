"""Learn the teacher of `body` and `text`: a head on TempSAL's frozen encoder.

    python training/learn_segmenter.py IMAGES LABELS FONTS

IMAGES is OSIE's folder of stimuli, and LABELS what label_people.py made of it. Text is drawn here,
in the fonts under FONTS, on those images and on plain slides. Every tenth image is held out.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
import torch
from drawn_text import DRAWN, fonts_under, random, slide, write
from PIL import Image
from safetensors.torch import save_file
from teachers import CELLS_PER_PATCH, PATCH_PX, SEGMENTER, Teachers, segmenter_head, tokens
from torch.nn import functional

SIZE = (448, 294)
CELLS = tuple(side // PATCH_PX * CELLS_PER_PATCH for side in SIZE)
SLIDES, EPOCHS, BATCH, SIGNS = 120, 10, 4, 0.02
Example = tuple[torch.Tensor, torch.Tensor, torch.Tensor]


def photograph(path: Path, labels: Path) -> tuple[Image.Image, Image.Image]:
    """Crop at random, because films show people closer than photographs do."""
    picture, people = Image.open(path).convert("RGB"), Image.open(labels / f"{path.stem}.png")
    size = np.array([1, 0.875]) * min(1, random.uniform(0.5, 1.2))
    corner = random.random(2) * (1 - size)
    box = np.append(corner, corner + size)
    return (
        picture.resize(DRAWN, box=tuple(box * (picture.size * 2))),
        people.resize(DRAWN, Image.Resampling.NEAREST, tuple(box * (people.size * 2))),
    )


def example(
    pictures: tuple[Image.Image, Image.Image], texts: int, fonts: list[Path], teachers: Teachers
) -> Example:
    """Return tokens, the share of each cell that is a person and text, and how well it is known."""
    (picture, people), text = pictures, Image.new("L", DRAWN)
    for _ in range(texts):
        write(picture, text, fonts)
    pixels = cv2.GaussianBlur(np.array(picture), (0, 0), random.uniform(0.3, 1.4))
    pixels = cv2.resize(pixels, SIZE, interpolation=cv2.INTER_AREA)
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(40, 98))]
    pixels = cv2.imdecode(cv2.imencode(".jpg", pixels, quality)[1], cv2.IMREAD_COLOR)
    marks = np.array(people)
    planes = np.dstack([marks == 255, np.array(text) > 127, marks != 128, np.ones_like(marks)])
    cells = cv2.resize(planes.astype(np.float32), CELLS, interpolation=cv2.INTER_AREA)
    targets, known = torch.tensor(cells).permute(2, 0, 1)[None].chunk(2, dim=1)
    return tokens(teachers.encode(pixels)).half(), targets, known


def make_examples(images: Path, labels: Path, folder: Path) -> list[Example]:
    fonts, teachers = fonts_under(folder), Teachers()
    examples = [
        example(photograph(path, labels), random.integers(4), fonts, teachers)
        for path in sorted(images.glob("*.jpg"))
    ]
    return examples + [example(slide(), random.integers(7), fonts, teachers) for _ in range(SLIDES)]


def likely_signs(logits: torch.Tensor, drawn: torch.Tensor) -> torch.Tensor:
    """The photographs' own text has no label, so the cells that are most like text are left out."""
    away = functional.max_pool2d(drawn, 5, 1, 2) == 0
    return away & (logits > logits[away].quantile(1 - SIGNS))


def learn(examples: list[Example]) -> None:
    torch.manual_seed(0)
    held_out, training = examples[::10], [e for at, e in enumerate(examples) if at % 10]
    head = segmenter_head()
    optimiser = torch.optim.AdamW(head.parameters(), weight_decay=0.05)
    steps = EPOCHS * (len(training) // BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 2e-3, steps)
    for _ in range(steps):
        batch = [training[at] for at in random.integers(len(training), size=BATCH)]
        inputs, targets, known = map(torch.cat, zip(*batch, strict=True))
        kept = functional.dropout2d(inputs.float(), 0.15)
        logits = head(kept)
        known[:, 1] *= ~likely_signs(logits[:, 1].detach(), targets[:, 1])
        loss = functional.binary_cross_entropy_with_logits(logits, targets, known)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    save_file({name: values.half() for name, values in head.state_dict().items()}, SEGMENTER)
    inputs, targets, known = map(torch.cat, zip(*held_out, strict=True))
    found, true, known = head(inputs.float()) > 0, targets > 0.5, known > 0.5
    both, either = ((each & known).sum((0, 2, 3)) for each in (found & true, found | true))
    print("Held-out IoU of people and of text:", (both / either).tolist())


if __name__ == "__main__":
    learn(make_examples(*map(Path, sys.argv[1:4])))
