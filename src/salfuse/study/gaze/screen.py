"""From screen to video pixels, and from pixels to degrees."""

import math

import numpy as np

from salfuse._utils.errors import InputError
from salfuse._utils.wording import some
from salfuse.features.geometry import Rect
from salfuse.io.gaze.recording import Recording
from salfuse.io.gaze.trial import Screen, Trial, centered
from salfuse.study.config import Display
from salfuse.study.dataset import Stimulus

_SLACK_PX = 2
_UNLOADED_VIDEO_PX = (300, 150)  # HTML's size for a video of which it knows nothing yet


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
        relative = positions != "screen_px" or origin != "top_left"
        size = _screen_px(display, trial.screen) if relative else (0, 0)
    x, y = x.astype(float), y.astype(float)
    if positions.endswith("fraction"):
        x, y = x * size[0], y * size[1]
    elif positions == "screen_height":
        x, y = x * size[1], y * size[1]
    elif positions == "screen_norm":
        x, y = x * size[0] / 2, y * size[1] / 2
    if origin == "bottom_left":
        y = size[1] - y
    elif origin != "top_left":
        x, y = size[0] / 2 + x, size[1] / 2 + (y if origin == "center_y_down" else -y)
    return (x - video.x) * (clip.width / video.width), (y - video.y) * (clip.height / video.height)


def video_on_screen(stimulus: Stimulus, display: Display, stated: Screen) -> Rect:
    """Return the video's rectangle in screen pixels: the clip's, the study's or the file's."""
    placement = stimulus.on_screen or display.video or stated.video
    if isinstance(placement, Rect):
        return placement
    size = stimulus.clip.width, stimulus.clip.height
    box = _video_box(display, stated)
    if placement is None and box is not None:
        if not _same_shape(box[2:], size):
            raise InputError(
                f"The video is {size[0]}x{size[1]}, and its box on the page is {box.width:.0f}x"
                f'{box.height:.0f}. Under [display], say how it lay in that box: video = "fit", '
                '"centered" or "stretch".'
            )
        placement = "fit"
    if placement is None and stated.video_corner:
        return _from_corner(stated.video_corner, size, _screen_px(display, stated))
    if placement is None:
        raise InputError(
            "Nothing says where the video was on the screen. Under [display], set video = "
            '"centered" (pixel for pixel), "fit", "stretch" or [x, y, width, height].'
        )
    area = box or Rect(0, 0, *_screen_px(display, stated))
    if placement == "stretch":
        return area
    scale = min(area.width / size[0], area.height / size[1]) if placement == "fit" else 1
    inside = centered(size[0] * scale, size[1] * scale, area[2:])
    return inside._replace(x=area.x + inside.x, y=area.y + inside.y)


def _same_shape(one: tuple[float, float], other: tuple[float, float]) -> bool:
    return math.isclose(one[0] * other[1], one[1] * other[0], rel_tol=0.02)


def lacks_box(display: Display, stated: Screen) -> bool:
    """Tell whether a page is without the box in which the study's videos are."""
    return bool(display.box) and display.box not in (stated.boxes or ())


def has_unmeasured_box(stimulus: Stimulus, display: Display, stated: Screen) -> bool:
    """Tell whether the video's place depends on a box that was measured before it had its size."""
    if isinstance(stimulus.on_screen or display.video or stated.video, Rect):
        return False
    box = _video_box(display, stated)
    return box is not None and (min(box[2:]) <= 0 or box[2:] == _UNLOADED_VIDEO_PX)


def _video_box(display: Display, stated: Screen) -> Rect | None:
    """Return the part of a web page that holds the video, or None for the whole screen."""
    if not stated.boxes or display.box == "":
        return None
    names = [display.box] if display.box else [n for n in stated.boxes if "video" in n.lower()]
    names = [name for name in names if stated.boxes[name].width > 0] or names
    if len(names) != 1:
        raise InputError(
            f"The page has the boxes {some(stated.boxes, 12)}. Under [display], set box to the one "
            'that holds the video, or box = "" for the whole page.'
        )
    return stated.boxes[names[0]]


def _from_corner(
    corner: tuple[float, float], size: tuple[int, int], screen_px: tuple[float, float]
) -> Rect:
    """Place a video pixel for pixel, as Data Viewer does, unless it looks as if it was scaled."""
    left, top = corner
    if_centered = screen_px[0] - 2 * left, screen_px[1] - 2 * top
    unscaled = math.dist(if_centered, size) <= 2 * _SLACK_PX
    overhang = max(-left, -top, left + size[0] - screen_px[0], top + size[1] - screen_px[1])
    if not unscaled and (corner == (0, 0) or overhang > 0 or _same_shape(if_centered, size)):
        raise InputError(
            f"VFRAME messages put the video's top left at {left:g}, {top:g}, but do not say if it "
            'was scaled. Under [display], set video = "fit", "stretch" or [x, y, width, height].'
        )
    return Rect(left, top, *size)


def placement_note(stimulus: Stimulus, display: Display, stated: Screen) -> str | None:
    """Say so if the study overrules where VFRAME messages put the video."""
    if not stated.video_corner or not (stimulus.on_screen or display.video):
        return None
    used = video_on_screen(stimulus, display, stated)[:2]
    if math.dist(used, stated.video_corner) <= _SLACK_PX:
        return None
    return (
        "The study puts the video's top left at {:g}, {:g} on the screen, and that is used, but "
        "VFRAME messages put it at {:g}, {:g}. Check [display] video."
    ).format(*used, *stated.video_corner)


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
    if stated.boxes and stated.px and not (stimulus.video_width_deg or display.video_width_deg):
        raise InputError(
            "The size of the web page on each observer's screen is unknown. Under [display], set "
            "video_width_deg."
        )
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
