"""Label the people in images, to teach the `body` map.

    python training/label_people.py OUT IMAGES...

DETR finds each person's box, and SAM their mask within it; both are under Apache 2.0. OUT gets a
PNG for each image: 255 on people, 0 elsewhere, and 128 where DETR is unsure. Needs `transformers`.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.nn import functional
from transformers import DetrForObjectDetection, SamModel

PERSON, SURE, POSSIBLE = 1, 0.85, 0.4
SIDE_PX, PATCH_PX = 448, 16
MEAN, STD = torch.tensor([123.7, 116.3, 103.5]), torch.tensor([58.4, 57.1, 57.4])


def small_sam() -> SamModel:
    """Return SAM for pictures of `SIDE_PX`, which costs a seventh as much as at its own 1,024."""
    sam = SamModel.from_pretrained("facebook/sam-vit-base").eval()
    encoder, cells = sam.vision_encoder, SIDE_PX // PATCH_PX
    places = functional.interpolate(encoder.pos_embed.permute(0, 3, 1, 2), cells, mode="bicubic")
    encoder.pos_embed.data = places.permute(0, 2, 3, 1).detach()
    encoder.patch_embed.image_size = (SIDE_PX, SIDE_PX)
    sam.prompt_encoder.input_image_size = SIDE_PX
    sam.prompt_encoder.image_embedding_size = (cells, cells)
    sam.config.prompt_encoder_config.image_embedding_size = cells
    return sam


@torch.no_grad()
@torch.autocast("cpu", torch.bfloat16)
def labels(detr: DetrForObjectDetection, sam: SamModel, picture: np.ndarray) -> np.ndarray:
    height, width = picture.shape[:2]
    pixels = ((torch.tensor(picture) - MEAN) / STD)[None].permute(0, 3, 1, 2)
    found = detr(pixels)
    scores = found.logits[0].float().softmax(1)[:, PERSON]
    middles, sizes = found.pred_boxes[0].float().chunk(2, dim=1)
    boxes = torch.hstack([middles - sizes / 2, middles + sizes / 2]).clip(0, 1)
    boxes *= torch.tensor([width, height] * 2)
    marks = np.zeros((height, width), np.uint8)
    for left, top, right, bottom in boxes[(scores > POSSIBLE) & (scores <= SURE)].round().int():
        marks[top:bottom, left:right] = 128
    if (scores > SURE).any():
        square = functional.pad(pixels, (0, SIDE_PX - width, 0, SIDE_PX - height))
        masks = sam(square, input_boxes=boxes[None, scores > SURE], multimask_output=False)
        logits = functional.interpolate(masks.pred_masks[0].float(), SIDE_PX, mode="bilinear")
        marks[(logits.amax(dim=(0, 1))[:height, :width] > 0).numpy()] = 255
    return marks


def main() -> None:
    out = Path(sys.argv[1])
    out.mkdir(parents=True, exist_ok=True)
    detr = DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50", use_kernels=False)
    sam = small_sam()
    for path in map(Path, sys.argv[2:]):
        with Image.open(path) as image:
            image.thumbnail((SIDE_PX, SIDE_PX))
            picture = np.array(image.convert("RGB"))
        Image.fromarray(labels(detr.eval(), sam, picture)).save(out / f"{path.stem}.png")


if __name__ == "__main__":
    main()
