"""Learn the network behind `learned`, `body` and `text`, and write it as ONNX.

    python training/learn_small_network.py VIEWS OUT.onnx [--steps N]

VIEWS is what label_views.py wrote. The scores that it prints are those of the validation images.
Needs `onnx`.
"""

import argparse
import pickle
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

ENCODER = "mobilenetv4_conv_small.e2400_r224_in1k"
SIZE, BATCH, STEPS, REPORTS = np.array([352, 224]), 24, 6000, 12
RATE, ENCODER_RATE = 1.5e-3, 2e-4
GAZE_SHARE = 0.4
"""Of the target, where a view has real gaze. The rest is TempSAL's."""
MEAN, STD = 114.5, 57.6
random = np.random.default_rng(0)


def unit(inputs: int, outputs: int, side: int) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, side, padding=side // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def doubled(planes: Tensor) -> Tensor:
    return functional.interpolate(planes, scale_factor=2.0)


class FixedDepthwise(nn.Module):
    """On a CPU, the gradients of its weights and through its stride would triple a step's time."""

    def __init__(self, layer: nn.Conv2d) -> None:
        super().__init__()
        self.layer = layer.requires_grad_(False)

    def forward(self, planes: Tensor) -> Tensor:
        layer, stride = self.layer, self.layer.stride[0]
        if stride == 1 or not self.training:
            return layer(planes)
        dense = functional.conv2d(planes, layer.weight, padding=layer.padding, groups=layer.groups)
        return functional.avg_pool2d(dense, 1, stride)


class SmallNetwork(nn.Module):
    """From RGB planes of 0 to 255 to logits of gaze, people and text, at an eighth of the size."""

    def __init__(self) -> None:
        super().__init__()
        encoder = timm.create_model(ENCODER, pretrained=True)
        # The first layers cost most to train, and edges need no teaching.
        self.fixed = nn.Sequential(encoder.conv_stem, encoder.bn1, encoder.blocks[0])
        self.fixed.requires_grad_(False)
        self.stages = nn.ModuleList([*encoder.blocks[1:3], nn.Sequential(*encoder.blocks[3:])])
        for name, layer in list(self.stages.named_modules()):
            if isinstance(layer, nn.Conv2d) and layer.groups > 1:
                self.stages.set_submodule(name, FixedDepthwise(layer))
        self.sides = nn.ModuleList([unit(64, 64, 1), unit(96, 96, 1), unit(960, 96, 1)])
        self.scene = nn.Conv2d(960, 96, 1)
        self.merges = nn.ModuleList([unit(64, 32, 3), unit(96, 64, 3), unit(96, 96, 3)])
        self.heads, self.tokens = nn.Conv2d(32, 3, 3, padding=1), nn.Conv2d(96, 64, 1)
        self.heads.bias.data = torch.tensor([0.0, -2, -4])

    def train(self, mode: bool = True) -> "SmallNetwork":
        super().train(mode)
        self.fixed.eval()
        return self

    def forward(self, pixels: Tensor) -> Tensor:
        return self.with_tokens(pixels)[0]

    def with_tokens(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Also guess the teachers' tokens, which say far more about a picture than three maps."""
        blocks = [self.fixed((pixels - MEAN) / STD)]
        for stage in self.stages:
            blocks.append(stage(blocks[-1]))
        fine, middle, coarse = (side(e) for side, e in zip(self.sides, blocks[1:], strict=True))
        coarse = coarse * self.scene(functional.adaptive_avg_pool2d(blocks[-1], 1)).sigmoid()
        middle = middle + doubled(self.merges[2](coarse))
        fine = fine + doubled(self.merges[1](middle))
        return self.heads(self.merges[0](fine)), self.tokens(middle)


def read_views(path: Path) -> Iterator[dict]:
    with path.open("rb") as file:
        while file.peek(1):
            yield pickle.load(file)


def window(shape: tuple[int, ...]) -> np.ndarray:
    """Return a random affine map from fractions of an example to fractions of its view."""
    aspect = SIZE[0] / SIZE[1] * np.exp(random.uniform(-0.2, 0.2))
    size = np.array([aspect * shape[0] / shape[1], 1])
    size *= min(1, random.uniform(0.6, 1.15)) / size.max()
    middle = size / 2 + random.random(2) * (1 - size)
    turn, way = random.normal(0, 0.05), random.choice([-1, 1])
    linear = np.array([[1, -turn / aspect], [turn * aspect, 1]]) * size[:, None] * (way, 1)
    return np.column_stack([linear, middle - linear.sum(axis=1) / 2])


def warped(planes: np.ndarray, affine: np.ndarray, size: np.ndarray) -> np.ndarray:
    source = np.array(planes.shape[1::-1])
    linear = affine[:, :2] * source[:, None] / size
    matrix = np.column_stack([linear, affine[:, 2] * source + linear.sum(axis=1) / 2 - 0.5])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(planes, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def recoloured(picture: np.ndarray) -> np.ndarray:
    """Video is duller, darker and softer than photographs."""
    saturation = random.uniform(0.5, 1.25) * (random.random() > 0.05)
    mixing = saturation * np.eye(3) + (1 - saturation) * np.array([0.3, 0.59, 0.11])
    gains = random.uniform(0.65, 1.15) * np.exp(random.normal(0, 0.05, 3))
    levels = np.linspace(0, 1, 256)[:, None] ** np.exp(random.normal(0, 0.22))
    table = (255 * levels * gains + random.uniform(-8, 20)).clip(0, 255).astype(np.uint8)
    picture = cv2.LUT(cv2.transform(picture, mixing), table[:, None])
    if random.random() < 0.25:
        return cv2.GaussianBlur(picture, (5, 5), random.uniform(0.4, 1.2))
    return picture


def example(view: dict) -> tuple[np.ndarray, ...]:
    affine, planes = window(view["picture"].shape), view["planes"].copy()
    if view["gaze"] is not None:
        planes[..., 0] += GAZE_SHARE * (view["gaze"] - planes[..., 0])
    return (
        recoloured(warped(view["picture"], affine, SIZE)),
        warped(planes, affine, SIZE // 8),
        warped(view["tokens"].astype(np.float32), affine, SIZE // 16),
    )


def loss_of(logits: Tensor, tokens: Tensor, planes: Tensor, true_tokens: Tensor) -> Tensor:
    density, marks = planes[:, 0].flatten(1), planes[:, 1:]
    density = density / density.sum(dim=1, keepdim=True)
    log_guess = logits[:, 0].flatten(1).log_softmax(dim=1)
    divergence = functional.kl_div(log_guess, density, reduction="batchmean")
    # KLD alone is content with peaks that are too low.
    guess, truth = (e - e.mean(dim=1, keepdim=True) for e in (log_guess.exp(), density))
    correlation = functional.cosine_similarity(guess, truth).mean()
    marking = functional.binary_cross_entropy_with_logits(logits[:, 1:], marks, reduction="none")
    body, text = marking.mean(dim=(0, 2, 3))
    return divergence - correlation + 4 * body + 2 * text + functional.mse_loss(tokens, true_tokens)


@torch.no_grad()
def validation(network: SmallNetwork, views: list[dict]) -> str:
    correlations, both, either = [], 0, 0
    for view in views:
        height, width = view["picture"].shape[:2]
        scale = np.sqrt(SIZE.prod() / (height * width))
        size = [32 * round(scale * side / 32) for side in (width, height)]
        pixels = torch.tensor(cv2.resize(view["picture"], size)[None]).permute(0, 3, 1, 2)
        logits = functional.interpolate(network(pixels), view["gaze"].shape, mode="bilinear")[0]
        maps = (view["gaze"], logits[0].exp().numpy(), view["planes"][..., 0])
        correlations.append(np.corrcoef([each.ravel() for each in maps])[0, 1:])
        found, taught = logits[1].numpy() > 0, view["planes"][..., 1] > 0.5
        both, either = both + (found & taught).sum(), either + (found | taught).sum()
    own, teacher = np.mean(correlations, axis=0)
    return f"CC {own:.3f} (TempSAL {teacher:.3f}), body's IoU with its teacher {both / either:.3f}"


def make_optimisers(network: SmallNetwork) -> list[torch.optim.Optimizer]:
    """Muon for the hidden convolutions, which it is given as matrices, and AdamW for the rest."""
    old, new, rest = [], [], []
    for name, weights in network.named_parameters():
        if weights.requires_grad and weights.ndim == 4 and not name.startswith("heads"):
            weights.grad = torch.zeros_like(weights)
            matrix, gradient = (
                each.detach().permute(0, 2, 3, 1).view(len(each), -1)
                for each in (weights, weights.grad)
            )
            matrix.grad = gradient
            (old if name.startswith("stages") else new).append(matrix)
        elif weights.requires_grad:
            rest.append(weights)
    groups = [{"params": old, "lr": ENCODER_RATE}, {"params": new, "lr": RATE}]
    return [
        torch.optim.Muon(groups, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(rest, RATE, weight_decay=0, fused=True),
    ]


def learn(views: list[dict], steps: int, out: Path) -> None:
    torch.manual_seed(0)
    train, val = ([v for v in views if v["split"] == split] for split in ("train", "val"))
    network = SmallNetwork().to(memory_format=torch.channels_last)
    optimisers = make_optimisers(network)
    rate = partial(np.interp, xp=[0, 0.02 * steps, steps], fp=[0.05, 1, 0])
    schedules = [torch.optim.lr_scheduler.LambdaLR(each, rate) for each in optimisers]
    # Studies' videos are mostly of people, and photographs less so.
    odds = np.array([1 + 6 * min(view["planes"][..., 1].mean(), 0.25) for view in train])
    for step in range(1, steps + 1):
        chosen = random.choice(len(train), BATCH, p=odds / odds.sum())
        batch = zip(*(example(train[at]) for at in chosen), strict=True)
        pixels, *targets = (torch.from_numpy(np.array(e)).permute(0, 3, 1, 2) for e in batch)
        with torch.autocast("cpu", torch.bfloat16):
            logits, tokens = network.with_tokens(pixels)
        loss_of(logits.float(), tokens.float(), *targets).backward()
        for optimiser, schedule in zip(optimisers, schedules, strict=True):
            optimiser.step()
            optimiser.zero_grad(set_to_none=False)
            schedule.step()
        if step % (steps // REPORTS) == 0 or step == steps:
            print(f"Step {step}: {validation(network.eval(), val)}", flush=True)
            export(network, out)
            network.train()


def export(network: SmallNetwork, out: Path) -> None:
    torch.onnx.export(
        network,
        (torch.zeros(1, 3, *SIZE[::-1].tolist()),),
        out,
        input_names=["pixels"],
        output_names=["logits"],
        dynamic_axes={
            name: {2: f"{name}_rows", 3: f"{name}_columns"} for name in ("pixels", "logits")
        },
        opset_version=13,
        dynamo=False,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("views", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--steps", type=int, default=STEPS)
    options = parser.parse_args()
    learn(list(read_views(options.views)), options.steps, options.out)
