"""Giving `faces.csv` back: unchanged, corrected, in chunk, or as a table of one's own."""

import cv2
import numpy as np
import pandas as pd
import pytest

import salfuse
from salfuse._utils.workers import Workers
from salfuse.analysis.weights.found_faces import faces_file, origin
from salfuse.io.movie import write_movie
from salfuse.maps.dwell_areas import dwell_areas
from salfuse.maps.face_tracks import study_tracks
from salfuse.maps.plan import plan_study, planned_maps
from salfuse.maps.stack import Stack
from salfuse.report.methods import data_sentences

FRAMES, CLIPS = 110, ["a", "b", "empty"]


def painted(frame, has_faces):
    picture = np.full((180, 320, 3), 60, np.uint8)
    if has_faces:
        cv2.rectangle(picture, (40 + frame // 3, 50), (100 + frame // 3, 120), (255, 0, 0), -1)
        if not 25 <= frame < 70:
            cv2.rectangle(picture, (220, 60), (260, 110), (0, 110, 0), -1)
    return picture


class Patches:
    """Sees the red patch as a sure face and the green as less sure. Both look to one side."""

    name = key = "patches"

    def load(self):
        def search(picture):
            rows = []
            for colour, confidence in (((255, 0, 0), 0.97), ((0, 110, 0), 0.86)):
                spots = np.argwhere(abs(picture - np.array(colour)).max(axis=2) < 30)[:, ::-1]
                if len(spots) > 50:
                    size = np.ptp(spots, axis=0) + 1
                    ways = np.array([[0, -0.1], [0.4, -0.1], [0.05, 0.35], [0.35, 0.35]]) * size
                    rows.append([*(spots.min(axis=0) + size / 2), *size, *ways.ravel(), confidence])
            return np.reshape(rows, (-1, 13))

        return search


@pytest.fixture(autouse=True)
def patches(monkeypatch):
    monkeypatch.setattr("salfuse.maps.plan.choose_detector", lambda _: (Patches(), []))
    monkeypatch.setattr("salfuse.features.video.source._CHUNK_MS", 900)


@pytest.fixture(scope="module", params=[25, 60], ids="{} Hz".format)
def study_of(tmp_path_factory, request):
    folder = tmp_path_factory.mktemp("films")
    for name, has_faces in (("faces", True), ("empty", False)):
        frames = (painted(frame, has_faces) for frame in range(FRAMES))
        write_movie(folder / f"{name}.mp4", frames, rate=request.param)
    videos = [str(folder / f"{name}.mp4") for name in ("faces", "faces", "empty")]
    clips = pd.DataFrame({"clip": CLIPS, "video": videos, "cuts_ms": "none"})
    index = [CLIPS, range(FRAMES), list("uvwxyz")]
    gaze = pd.MultiIndex.from_product(index, names=["clip", "frame", "observer"]).to_frame(False)
    gaze[["x", "y"]] = np.random.default_rng(0).normal((100, 94), 12, (len(gaze), 2))
    return lambda **options: salfuse.make_study(clips, gaze, video_width_deg=30, **options)


def written(study, features="face"):
    plan, workers = plan_study(study, features), Workers(1)
    return faces_file(study, plan, study_tracks(plan, workers), workers)


def origins(study, name="face", features="face"):
    plan = plan_study(study, features)
    return [origin(plan, clip, name) for clip in CLIPS]


def maps(study, clip="a", features="face"):
    return planned_maps(plan_study(study, features), clip, range(FRAMES))


def test_a_face_keeps_its_id_across_chunks_and_while_it_is_covered(study_of):
    assert len(plan_study(study_of(), "face").chunks["a"]) == 2
    rows = written(study_of()).query("clip == 'a'")
    assert set(rows["id"]) == {"1", "2"}
    assert rows.loc[rows["x"].isna(), "id"].tolist() == ["2"]


@pytest.mark.parametrize("features", ["face", "face,eyes,mouth"])
def test_an_unchanged_table_gives_the_same_maps_and_itself(study_of, features):
    table = written(study_of(), features)
    back = study_of(areas=table)
    for clip in ("a", "empty"):
        found, given = maps(study_of(), clip, features), maps(back, clip, features)
        for name in features.split(","):
            # A box may be 2% of its face's height off, which moves a small chunk's map the most.
            moved = abs(found[name] - given[name]).sum(axis=(1, 2)) / 2
            assert moved.max() < (0.06 if name == "face" else 0.1)
    for name in features.split(","):
        assert origins(back, name, features) == ["detected"] * 3
    assert written(back, features).to_csv(index=False) == table.to_csv(index=False)
    assert not [note for note in plan_study(back, features).notes if "no row" in note]


def test_run_writes_the_table_again_with_the_same_weights(study_of, tmp_path):
    def run(out, **options):
        return salfuse.run(study_of(**options), tmp_path / out, features="face,center", jobs=1)

    first, path = run("first"), tmp_path / "first/faces.csv"
    again = run("again", areas=path)
    for table, keys, value in (
        ("weights", ["method", "feature"], "weight"),
        ("dwell", "feature", "dwell"),
    ):
        old, new = (getattr(each, table).groupby(keys)[value].mean() for each in (first, again))
        assert new.tolist() == pytest.approx(old.tolist(), abs=0.01)
    assert (tmp_path / "again/faces.csv").read_bytes() == path.read_bytes()
    assert "by the authors" not in again.methods


@pytest.mark.parametrize("edit", ["delete", "move", "add"])
def test_a_correction_is_used_and_named_and_leaves_other_clips_alone(study_of, edit):
    table = written(study_of()).query("clip == 'a'")
    sure, other = (table[table["id"] == each] for each in "12")
    moved = other.assign(y=other["y"] + 60)
    edited = {"delete": [], "move": [moved], "add": [other, moved.assign(id="3")]}[edit]
    study = study_of(areas=pd.concat([sure, *edited]))
    assert origins(study) == ["corrected", "detected", "detected"]
    face = maps(study)["face"]
    assert face[:, :21, 40:].any() == (edit == "add")
    assert face[:, 30:, 40:].any() == (edit != "delete")
    assert np.array_equal(maps(study, "b")["face"], maps(study_of(), "b")["face"])
    plan = plan_study(study, "face")
    assert "corrected by the authors in a; otherwise found by" in " ".join(
        data_sentences(study, plan)
    )
    assert any("no row for face in" in note for note in plan.notes)
    assert origins(study_of(areas=written(study))) == origins(study)


def test_a_clip_can_have_no_faces(study_of):
    study = study_of(
        areas=pd.DataFrame({"name": ["face"], "clip": "a"}).reindex(
            columns=written(study_of()).columns
        )
    )
    assert not maps(study)["face"].any()
    assert maps(study, "b")["face"].any()
    assert origins(study) == ["given", "detected", "detected"]
    assert not maps(study_of(areas=written(study)))["face"].any()


def test_boxes_of_ones_own_owe_nothing_to_the_detector(study_of, monkeypatch):
    boxes = pd.DataFrame({"name": "face", "time_ms": [0, 1500], "x": 42.5, "y": 50})
    boxes = boxes.assign(width=60, height=70)
    assert origins(study_of(areas=boxes)) == ["given"] * 3
    peak = maps(study_of(areas=boxes))["face"][0].argmax()
    assert np.unravel_index(peak, (36, 64))[1] == 14
    monkeypatch.delattr("salfuse.maps.plan.choose_detector")
    assert origins(study_of(areas=boxes.assign(x=42))) == ["given"] * 3


def test_only_the_detector_s_faces_have_a_margin_unless_one_is_set(study_of):
    features = "face,eyes"
    table = written(study_of(), features).query("clip == 'a'")
    redrawn = table.assign(x=table["x"] + 3.3)

    def margins(areas, **settings):
        plan = plan_study(study_of(areas=areas, **settings), features)
        stacks = [Stack(plan.chunks[clip][0]) for clip in "ab"]
        return [
            (dwell_areas(stack)[name][0].outlines.sizes[0] - stack.outlines(name)[0][0].sizes[0])[0]
            * stack.grid.shape[1]
            / stack.chunk.cells_per_deg[1]
            / 2
            for stack in stacks
            for name in ("whole_face", "eyes")
        ]

    assert margins(table) == pytest.approx([1, 0, 1, 0], abs=1e-3)
    assert margins(redrawn) == pytest.approx([0, 0, 1, 0], abs=1e-3)
    assert margins(redrawn, area_margin_deg=0.5) == pytest.approx([0.5] * 4, abs=1e-3)
    assert margins(table, area_margin_deg=0) == [0] * 4


def test_a_face_that_is_given_back_fades_as_it_did(study_of):
    found, given = (
        maps(each)["face"][..., 40:].sum(axis=(1, 2))
        for each in (study_of(), study_of(areas=written(study_of())))
    )
    assert 0 < found[found > 0].min() < found.max() / 8
    assert given == pytest.approx(found, rel=0.1, abs=1e-4)
