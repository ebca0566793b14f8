import shutil

import cv2
import numpy as np
import pandas as pd
import pytest

import salfuse
from salfuse._utils.errors import InputError
from salfuse.analysis.observers.dwell import showing
from salfuse.features.people.detectors import ViolaJones
from salfuse.features.people.faces import DetectedFaces
from salfuse.io.movie import write_movie
from salfuse.maps.catalogue import SOCIAL
from salfuse.maps.people import people_maps
from salfuse.maps.plan import plan_study
from salfuse.maps.stack import Stack

SIZE, FRAMES, OBSERVERS = (448, 252), 50, 30
MARKS = np.array([[-28, -22], [28, -22], [-20, 44], [20, 44]])
COLOURS = [(255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 0)]
SHARES = {"eyes": 0.4, "mouth": 0.25, "face": 0.15, "uniform": 0.2}


def placed(frame, offsets):
    """From the face's own pixels to the picture's: it drifts to the right, and tilts to 30°."""
    turn = np.exp(1j * np.radians(30) * frame / FRAMES)
    points = 130 + 2 * frame + 126j + turn * (offsets @ (1, 1j))
    return np.stack([points.real, points.imag], axis=-1)


def painted(frame):
    picture = np.full((*SIZE[::-1], 3), 20, np.uint8)
    middle = placed(frame, np.zeros(2)).round().astype(int).tolist()
    cv2.ellipse(picture, middle, (65, 85), 30 * frame / FRAMES, 0, 360, (200, 200, 200), -1)
    for mark, colour in zip(placed(frame, MARKS).round().astype(int), COLOURS, strict=True):
        cv2.circle(picture, mark.tolist(), 7, colour, -1)
    return picture


class ByColour:
    """A stand-in detector, which sees the painted face at any scale and tilt."""

    name = key = "by colour"

    def load(self):
        def search(picture):
            spots = [np.argwhere(abs(picture - np.array(c)).max(axis=2) < 90) for c in COLOURS]
            if not all(map(len, spots)):
                return np.zeros((0, 13))
            face = np.argwhere(picture.max(axis=2) > 110)[:, ::-1]
            middle = (face.min(axis=0) + face.max(axis=0)) / 2
            ways = np.array([each.mean(axis=0)[::-1] for each in spots]) - middle
            return np.array([[*(middle + 0.5), *np.ptp(face, axis=0), *ways.ravel(), 0.95]])

        return search


@pytest.fixture(autouse=True)
def by_colour(monkeypatch):
    monkeypatch.setattr("salfuse.maps.plan.choose_detector", lambda _: (ByColour(), []))


@pytest.fixture(scope="module")
def study_of(tmp_path_factory):
    video = tmp_path_factory.mktemp("film") / "a.mp4"
    write_movie(video, map(painted, range(FRAMES)), rate=25)
    rng = np.random.default_rng(0)
    frame, observer = np.indices((FRAMES, OBSERVERS)).reshape(2, -1)
    kind, side = rng.choice(4, len(frame), p=list(SHARES.values())), rng.uniform(-1, 1, len(frame))
    eyes, mouth, cheek_or_brow = (
        np.column_stack([across * side, np.full(len(side), down)])
        for across, down in ((25, -22), (15, 44), (45, 0))
    )
    cheek_or_brow[:, 1] = np.where(abs(side) > 0.8, 15, -66)
    points = placed(frame, np.choose(kind[:, None] % 3, [eyes, mouth, cheek_or_brow]))
    errors = rng.normal(0, SIZE[0] / 40, points.shape)
    points[kind == 3] = rng.uniform(0, SIZE, ((kind == 3).sum(), 2))
    gaze = pd.DataFrame({"clip": "a", "frame": frame, "observer": observer.astype(str)})

    def make(video_width_deg=40, faces=None, error_deg=0.25, **options):
        gaze[["x", "y"]] = points + error_deg * errors * (kind != 3)[:, None]
        clips = pd.DataFrame({"clip": ["a"], "video": str(video), "faces": faces}).dropna(axis=1)
        return salfuse.make_study(clips, gaze, video_width_deg=video_width_deg, **options)

    return make


def dwell(study, features):
    rows = salfuse.measure(study, features=features, measures=["dwell"], jobs=1).observations
    return rows.query("measure == 'dwell' and period == 'all'").groupby("feature")["value"].mean()


def test_planted_shares_on_eyes_mouth_and_the_rest_come_back(study_of):
    results = salfuse.run(study_of(error_deg=0.7), features="face,eyes,mouth", jobs=1)
    for _, rows in results.weights.groupby("method"):
        found = rows.groupby("feature")["weight"].mean()
        assert found[["eyes", "mouth"]].tolist() == pytest.approx([0.4, 0.25], abs=0.05)
    inside = results.dwell.query("period == 'all'").set_index("feature")["dwell"]
    assert inside[["eyes", "mouth", "face"]].sum() == pytest.approx(inside["whole_face"], abs=0.002)
    assert "face (the rest of the face found by" in results.methods
    assert any("every face is large enough" in note for note in results.notes)


def test_dwell_divides_the_face_and_keeps_the_whole(study_of):
    found = dwell(study_of(), "face,eyes,mouth")
    # Gaze that goes anywhere also falls on the face, which covers a fifth of the picture.
    assert found[["eyes", "mouth", "face"]].tolist() == pytest.approx(
        [0.41, 0.255, 0.175], abs=0.03
    )
    assert found[["eyes", "mouth", "face"]].sum() == pytest.approx(found["whole_face"], abs=0.002)
    assert dwell(study_of(), "face").to_dict() == {"face": found["whole_face"]}


def test_the_eyes_turn_with_the_face(study_of):
    stack = Stack(plan_study(study_of(), "eyes").all_chunks[0])
    for frame in (0, 22, 49):
        (corners,) = np.multiply(stack.polygons("eyes", frame), SIZE)
        true = placed(
            frame, np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * (54.4, 26.4) - (0, 22)
        )
        assert corners == pytest.approx(true, abs=3.5)


def test_small_faces_are_named_with_their_share_of_the_time(study_of):
    notes = salfuse.measure(study_of(5), features="eyes,mouth", measures=["dwell"], jobs=1).notes
    assert any("For 100% of the time with a face, even the largest" in note for note in notes)


def test_the_found_faces_can_be_corrected_and_given_back(study_of, tmp_path):
    features, path = "face,eyes,mouth", tmp_path / "faces.csv"
    salfuse.run(study_of(), tmp_path / "out", features=features, jobs=1)
    shutil.copy(tmp_path / "out/faces.csv", path)
    table, found = pd.read_csv(path), dwell(study_of(), features)
    assert set(table["id"]) == {1}
    assert len(table) < FRAMES
    assert dwell(study_of(areas=path), features).tolist() == pytest.approx(found.tolist(), abs=0.01)
    table.loc[table["name"] == "mouth", "x"] += 150
    assert dwell(study_of(areas=table), features)["mouth"] < 0.02
    with pytest.raises(InputError, match="as `areas`"):
        plan_study(study_of(faces=str(path)))


def test_only_the_faces_that_the_user_gives_have_eyes(study_of, tmp_path):
    (tmp_path / "a.csv").write_text("x,y,width,height,end_ms\n50,30,260,200,1000\n")
    stack = Stack(plan_study(study_of(faces=str(tmp_path / "a.csv")), "eyes").all_chunks[0])
    assert showing(stack.outlines("eyes")).tolist() == [True] * 25 + [False] * 25


def test_a_body_is_without_its_face(study_of):
    body = pd.DataFrame({"name": ["Body"], "x": 0, "y": 0, "width": 448, "height": 252})
    found = dwell(study_of(areas=body), "face,eyes,body")
    assert found["body"] == pytest.approx(1 - found["whole_face"], abs=0.002)


def test_social_and_light_are_whole_without_torch(study_of, monkeypatch):
    monkeypatch.setattr("salfuse.temporal_net.models.find_spec", lambda name: None)
    plan = plan_study(study_of(), "social,light,text")
    assert {*SOCIAL, "learned", "text"} <= plan.all_chunks[0].extractors.keys()
    with pytest.raises(InputError, match="pip install"):
        plan_study(study_of(), "extended")


def test_your_own_map_keeps_its_name_and_divides_nothing(study_of, tmp_path):
    maps = {name: {"a": np.eye(9, 16)} for name in ("eyes", "text")}
    results = salfuse.run(study_of(), maps=maps, jobs=1)
    assert {"map:eyes", "map:text", "marat2013"} <= set(results.scores["scheme"])
    assert not results.divides_face
    released = {"format_version": 1, "provenance": {}, "face_detector": None, "readout": None}
    results.model.model_copy(update=released).save(tmp_path / "model.json")
    with pytest.raises(InputError, match="your own maps"):
        salfuse.predict(study_of().clips[0].video.path, tmp_path / "unused", model=tmp_path)


def test_a_product_with_the_mouth_leaves_the_face_whole():
    detected = DetectedFaces(ViolaJones())
    made = people_maps(["face", "mouth"], ["face", "mouth*static"], {}, detected)
    assert made["face"] is detected
    assert people_maps(["face", "mouth"], ["face", "mouth"], {}, detected)["face"] is not detected
