"""Drawing short videos: a textured landscape, moving balls, and faces in known places."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

WIDTH, HEIGHT, RATE_HZ = 320, 180, 25
_PAN_PX_S = 22
_BALL_RADIUS_PX = 11
_FACE_SIZE_PX = (30, 38)
_TOY_SIZE_PX = (28, 26)
_SKINS = ((224, 182, 150), (198, 150, 112), (160, 116, 86), (236, 200, 172))


@dataclass(frozen=True, eq=False)
class Scene:
    backdrop: np.ndarray
    """RGB, as wide as the camera's whole pan."""
    pan_px: np.ndarray
    """(frames,): the left edge of the view."""
    balls: np.ndarray
    """(frames, balls, 2): centres in the frame."""
    faces: np.ndarray
    """(frames, faces, 4): x, y, width and height in the frame."""
    skins: np.ndarray
    toy: np.ndarray | None = None
    """Its box: x, y, width and height."""

    def frames(self) -> Iterator[np.ndarray]:
        for pan_px, balls, faces in zip(self.pan_px, self.balls, self.faces, strict=True):
            middle = (float(pan_px) + (WIDTH - 1) / 2, (HEIGHT - 1) / 2)
            frame = cv2.getRectSubPix(self.backdrop, (WIDTH, HEIGHT), middle)
            for box, skin in zip(faces, self.skins, strict=True):
                _draw_face(frame, box, skin)
            if self.toy is not None:
                _draw_toy(frame, self.toy)
            for centre in balls:
                _draw_ball(frame, centre)
            yield frame


def make_scene(frames: int, faces: int, pans: bool, rng: np.random.Generator) -> Scene:
    """Faces sit low and balls fly high, so that the maps that they give can be told apart."""
    times_s = np.arange(frames) / RATE_HZ
    pan_px = times_s * (_PAN_PX_S if pans else 0)
    balls = np.stack([_flight(times_s, bool(faces), rng) for _ in range(1 if faces else 2)], 1)
    boxes = np.zeros((frames, faces, 4))
    boxes[..., 0] = WIDTH * rng.permutation([0.2, 0.8])[:faces] + rng.uniform(-35, 5, faces)
    boxes[..., 1] = HEIGHT * rng.uniform(0.5, 0.6, faces)
    boxes[..., 2:] = _FACE_SIZE_PX
    backdrop = _landscape(WIDTH + int(pan_px[-1]) + 2, rng)
    return Scene(backdrop, pan_px, balls, boxes, rng.choice(_SKINS, faces, replace=False))


def toy_box(rng: np.random.Generator) -> np.ndarray:
    """It lies on the ground between the faces."""
    return np.array([round(rng.uniform(0.36, 0.55) * WIDTH), round(0.78 * HEIGHT), *_TOY_SIZE_PX])


def _flight(times_s: np.ndarray, stays_high: bool, rng: np.random.Generator) -> np.ndarray:
    """An ellipse, so that the ball never stops."""
    angle = rng.uniform(0, 2 * np.pi) + rng.choice([-1, 1]) * rng.uniform(0.8, 1.1) * times_s
    middle, reach = (0.2, 0.12) if stays_high else (0.5, rng.uniform(0.3, 0.38))
    across = 0.5 + rng.uniform(0.25, 0.35) * np.cos(angle)
    return np.column_stack([WIDTH * across, HEIGHT * (middle + reach * np.sin(angle))])


def _landscape(width: int, rng: np.random.Generator) -> np.ndarray:
    def noise(grain_px: float) -> np.ndarray:
        field = cv2.GaussianBlur(rng.standard_normal((HEIGHT, width)), (0, 0), grain_px)
        return field / field.std()

    horizon = HEIGHT * (0.45 + 0.03 * noise(25)[0])
    ground = 1 / (1 + np.exp((horizon - np.arange(HEIGHT)[:, None]) / 6))[..., None]
    colours = (1 - ground) * (122, 158, 200) + ground * (116, 152, 100)
    pixels = np.clip(colours + (4 * noise(1.5) + 4 * noise(7))[..., None], 0, 255).astype(np.uint8)
    # Striped signs give the static map something that neither moves nor is a face.
    for left in range(int(rng.integers(8, 40)), width - 28, 125):
        top = int(rng.choice([rng.integers(6, 24), rng.integers(140, 152)]))
        stripes = np.arange(24) // 4 % 2 * 225 + 15
        pixels[top : top + 24, left : left + 24] = np.rot90(
            np.tile(stripes, (24, 1)), int(rng.integers(2))
        )[..., None]
    return pixels


def _ellipse(
    frame: np.ndarray,
    centre: np.ndarray,
    radii: tuple[float, float],
    colour: tuple[int, ...],
    arc: tuple[int, int] = (0, 360),
) -> None:
    """Draw to a sixteenth of a pixel, so that slow motion is smooth."""
    place, size = (tuple(round(16 * value) for value in pair) for pair in (centre, radii))
    cv2.ellipse(frame, place, size, 0, *arc, colour, cv2.FILLED, cv2.LINE_AA, 4)


def _draw_ball(frame: np.ndarray, centre: np.ndarray) -> None:
    for start, colour in zip(range(0, 360, 90), [(214, 92, 70), (232, 170, 96)] * 2, strict=True):
        _ellipse(frame, centre, (_BALL_RADIUS_PX, _BALL_RADIUS_PX), colour, (start, start + 90))


def _draw_toy(frame: np.ndarray, box: np.ndarray) -> None:
    """A duck, nearly as dark as the grass, so that contrast does not stand in for it."""
    size = box[2:]
    for place, radii, colour in (
        ((0.45, 0.68), (0.45, 0.3), (190, 150, 30)),
        ((0.68, 0.26), (0.22, 0.24), (190, 150, 30)),
        ((0.92, 0.3), (0.1, 0.06), (215, 100, 50)),
    ):
        _ellipse(frame, box[:2] + size * place, tuple(size * radii), colour)


def _draw_face(frame: np.ndarray, box: np.ndarray, skin: np.ndarray) -> None:
    size = box[2:]
    centre = box[:2] + size / 2
    for offset, radii, colour, arc in (
        ((0, 1.3), (0.8, 0.85), (108, 122, 160), (180, 360)),
        ((0, -0.08), (0.54, 0.5), (112, 88, 70), (0, 360)),
        ((0, 0.04), (0.47, 0.47), tuple(skin.tolist()), (0, 360)),
        ((-0.19, -0.04), (0.06, 0.045), (70, 56, 50), (0, 360)),
        ((0.19, -0.04), (0.06, 0.045), (70, 56, 50), (0, 360)),
        ((0, 0.2), (0.18, 0.1), (150, 76, 72), (0, 180)),
    ):
        _ellipse(frame, centre + size * offset, tuple(size * radii), colour, arc)
