"""Choosing the face detector, and fetching YuNet."""

import os

import cv2

from salfuse._utils.errors import InputError, needing_opencv, opencv_remedy
from salfuse._utils.files import file_digest
from salfuse._utils.hub import hub_file
from salfuse.features.people.detectors import ViolaJones, YuNet
from salfuse.study.settings import Faces

YUNET_REPOSITORY = "opencv/face_detection_yunet"
YUNET_FILE = "face_detection_yunet_2023mar.onnx"
YUNET_SHA256 = "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4"


@needing_opencv()
def choose_detector(faces: Faces) -> tuple[YuNet | ViolaJones, list[str]]:
    """Return the detector, and a note if it stands in for YuNet. A named one is never replaced."""
    if faces.detector == "viola-jones":
        return _viola_jones(), []
    if faces.model:
        return YuNet.read(faces.model), []
    try:
        return YuNet(_fetch_yunet()), []
    except InputError as error:
        trouble = str(error)
    remedy = f"download {YUNET_FILE} from {YUNET_REPOSITORY} and give its path as"
    if faces.detector == "yunet":
        raise InputError(f"{trouble} To go on, {remedy} the face model.")
    return _viola_jones(f"{trouble} "), [
        f"{trouble} Faces were found by Viola-Jones, which misses more of them. "
        f"For YuNet, {remedy} the face model."
    ]


def _viola_jones(trouble: str = "") -> ViolaJones:
    if not hasattr(cv2, "CascadeClassifier"):  # since OpenCV 5, only the contrib wheels have it
        raise InputError(f"{trouble}This OpenCV lacks the Viola-Jones detector. {opencv_remedy()}")
    return ViolaJones()


def _fetch_yunet() -> bytes:
    path = hub_file(YUNET_REPOSITORY, YUNET_FILE, "YuNet")
    if not os.access(path, os.R_OK) or file_digest(path) != YUNET_SHA256:
        raise InputError(f"YuNet could not be fetched: {path} is unreadable or damaged.")
    return path.read_bytes()
