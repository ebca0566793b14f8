import numpy as np
import pandas as pd
import pytest

from salfuse._utils.errors import InputError
from salfuse.features.geometry import Rect
from salfuse.features.people.detectors import ViolaJones, YuNet
from salfuse.features.people.faces import GivenFaces
from salfuse.features.people.tracking import track
from salfuse.features.video.decoding import probe
from salfuse.features.video.footage import Footage
from salfuse.features.video.source import Source


def bright_square(picture):
    """A stand-in detector, so that tracking is tested by itself."""
    y, x = np.nonzero(picture[..., 0] > 245)
    if len(x) < 100:
        return np.zeros((0, 13))
    return np.array([[x.mean(), y.mean(), np.ptp(x), np.ptp(y), *[0] * 8, 0.9]])


def test_a_face_is_followed_between_detections_and_not_across_a_cut(film, texture):
    frames = [texture(0)[:, :640].clip(0, 230) for _ in range(24)]
    for index, frame in enumerate(frames):
        frame[100:160, 100 + 6 * index : 160 + 6 * index] = 255
    faces = track(film(frames + [texture(1, grain=12)[:, :640] // 2] * 10), bright_square)
    assert [len(found) for found in faces] == [1] * 24 + [0] * 10
    assert [640 * found[0, 0] for found in faces[:14]] == pytest.approx(
        130 + 6 * np.arange(14), abs=5
    )


@pytest.mark.parametrize("cuts_ms", [None, (960,)])
def test_a_face_that_comes_just_before_a_cut_is_found(film, texture, cuts_ms):
    frames = [texture(0)[:, :640].clip(0, 230) for _ in range(24)]
    for frame in frames[21:]:  # the last regular still is frame 19
        frame[100:160, 100:160] = 255
    footage = film(frames + [texture(1, grain=12)[:, :640] // 2] * 10, cuts_ms=cuts_ms)
    faces = track(footage, bright_square)
    assert [at for at, found in enumerate(faces) if (found[:, -1] > 0.5).any()] == [22, 23]


@pytest.mark.parametrize(("close", "count"), [(0.9, 1), (0.4, 0)])
def test_a_closer_look_decides_on_a_doubtful_face(film, close, count):
    def search(picture):
        faces = bright_square(picture)
        faces[:, -1] = close if picture.shape[0] == picture.shape[1] else 0.6
        return faces

    frame = np.zeros((360, 640), np.uint8)
    frame[100:160, 200:260] = 255
    for found in track(film([frame] * 14), search):
        assert len(found) == count
        assert found[:, :4] * (640, 360, 640, 360) == pytest.approx(
            np.tile([230, 130, 60, 60], (count, 1)), abs=3
        )


def test_given_boxes_become_gaussians_on_their_frames(film):
    footage = film([np.zeros((360, 640), np.uint8)] * 3)
    maps = GivenFaces(np.array([0, 2]), np.array([[75, 35, 60, 60], [475, 275, 60, 60]]))(footage)
    assert np.unravel_index(maps.values[0].argmax(), (36, 64)) == (6, 10)
    assert not maps.values[1].any()
    assert np.unravel_index(maps.values[2].argmax(), (36, 64)) == (30, 50)


@pytest.mark.parametrize(("name", "least"), [("yunet", 0.95), ("viola-jones", 0.15)])
def test_detectors_find_annotated_faces(shared, name, least):
    """Viola-Jones sees only frontal faces, and most of these are turned."""
    detector = YuNet.read(shared / "models/yunet.onnx") if name == "yunet" else ViolaJones()
    video = probe(shared / "data/faces/videos/012.mp4")
    source = Source("012", video, 0, video.times_ms, (1280, 720), Rect(0, 0, 1280, 720))
    faces = track(Footage(source, 0, 100), detector.load())
    boxes = pd.read_csv(shared / "data/faces/boxes/012.csv").query("frame < 100")
    hits = [
        (np.abs(faces[frame][:, :2] * (1280, 720) - (x + w / 2, y + h / 2)) < (w / 2, h / 2))
        .all(1)
        .any()
        for frame, x, y, w, h in boxes.itertuples(index=False)
    ]
    assert np.mean(hits) >= least


def test_another_file_is_not_taken_for_yunet(tmp_path):
    (tmp_path / "model.onnx").write_bytes(b"not a network")
    with pytest.raises(InputError, match="not a YuNet model"):
        YuNet.read(tmp_path / "model.onnx")
