"""From screen to video pixels, and from pixels to degrees."""

import math

import numpy as np

from features.geometry import Rect
from salfuse.clips import Stimulus
from salfuse.errors import InputError
from salfuse.gaze.trial import Screen, Trial
from salfuse.study_file import Display, Recording


def in_video_px(
    x: np.ndarray,
    y: np.ndarray,
    trial: Trial,
    stimulus: Stimulus,
    display: Display,
    recording: Recording,
) -> tuple[np.ndarray, np.ndarray]:
    """Return a trial's positions in pixels of the video, from its top left."""
    clip = stimulus.clip
    described = display.screen_px or display.video or stimulus.on_screen
    positions = recording.positions or trial.positions or ("screen_px" if described else "video_px")
    origin = recording.origin or trial.screen.origin or "top_left"
    if positions.startswith("video"):
        size = trial.video_px or (clip.width, clip.height)
        video = Rect(0, 0, *size)
    else:
        video = video_on_screen(stimulus, display, trial.screen)
        relative = positions == "screen_fraction" or origin != "top_left"
        size = _screen_px(display, trial.screen) if relative else (0, 0)
    x, y = x.astype(float), y.astype(float)
    if positions.endswith("fraction"):
        x, y = x * size[0], y * size[1]
    if origin == "bottom_left":
        y = size[1] - y
    elif origin != "top_left":
        x, y = size[0] / 2 + x, size[1] / 2 + (y if origin == "center_y_down" else -y)
    return (x - video.x) * (clip.width / video.width), (y - video.y) * (clip.height / video.height)


def video_on_screen(stimulus: Stimulus, display: Display, stated: Screen) -> Rect:
    """Return the video's rectangle in screen pixels: the clip's, the study's or the file's."""
    placement = stimulus.on_screen or display.video or stated.video
    if placement is None:
        raise InputError(
            "Nothing says where the video was on the screen. Under [display], set video = "
            '"centered" (pixel for pixel), "fit", "stretch" or [x, y, width, height].'
        )
    if not isinstance(placement, str):
        return placement
    screen_width, screen_height = _screen_px(display, stated)
    if placement == "stretch":
        return Rect(0, 0, screen_width, screen_height)
    width, height = stimulus.clip.width, stimulus.clip.height
    scale = min(screen_width / width, screen_height / height) if placement == "fit" else 1
    return centered(width * scale, height * scale, (screen_width, screen_height))


def centered(width: float, height: float, screen_px: tuple[float, float]) -> Rect:
    return Rect((screen_px[0] - width) / 2, (screen_px[1] - height) / 2, width, height)


def _screen_px(display: Display, stated: Screen) -> tuple[float, float]:
    if display.screen_px and stated.px and math.dist(display.screen_px, stated.px) > 2:
        raise InputError(
            "The recording is of a {:g}x{:g} screen, but [display] screen_px is {:g}x{:g}. "
            "Remove the setting, or correct it.".format(*stated.px, *display.screen_px)
        )
    if size := display.screen_px or stated.px:
        return size
    raise InputError(
        "Nothing states the screen's resolution. Under [display], set screen_px = [width, height]."
    )


def frame_size_deg(stimulus: Stimulus, display: Display, stated: Screen) -> tuple[float, float]:
    """Return the visual angle of the whole frame; degrees per pixel are taken as even across it."""
    clip = stimulus.clip
    placed = stimulus.on_screen or display.video or stated.video
    if width_deg := stimulus.video_width_deg or display.video_width_deg:
        shown = video_on_screen(stimulus, display, stated) if placed else clip
        return width_deg, width_deg * shown.height / shown.width
    screen_cm, distance_cm = (
        display.screen_cm or stated.cm,
        display.distance_cm or stated.distance_cm,
    )
    if not (screen_cm and distance_cm):
        raise InputError(
            "The video's size in degrees is unknown. Under [display], set video_width_deg, or "
            "screen_cm = [width, height] and distance_cm."
        )
    video, screen_px = video_on_screen(stimulus, display, stated), _screen_px(display, stated)
    width_cm = video.width / screen_px[0] * screen_cm[0]
    height_cm = video.height / screen_px[1] * screen_cm[1]
    width_deg = math.degrees(2 * math.atan(width_cm / 2 / distance_cm))
    if not 1 <= width_deg <= 150:
        raise InputError(
            f"A screen {screen_cm[0]:g} cm wide at {distance_cm:g} cm makes the video "
            f"{width_deg:.3g} degrees wide. Give [display] screen_cm and distance_cm in cm."
        )
    return width_deg, width_deg * height_cm / width_cm
