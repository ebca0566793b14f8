import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.io import savemat

import salfuse
from salfuse import InputError
from salfuse.study.clip_names import ClipNames

SIZE = (160, 120)
PATCH = (130, 30)


def draw(path, size=SIZE):
    """A grey picture with one chequered patch."""
    pixels = np.full((size[1], size[0], 3), 128, np.uint8)
    y, x = np.mgrid[:24, :24] // 3
    pixels[18:42, 118:142] = (255 * ((x + y) % 2))[..., None]
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(pixels).save(path)
    return path


def fixations(names):
    """Everybody rests on the centre for 400 ms, and then on the patch."""
    looks = pd.DataFrame(
        [(0, 400, 80, 60), (400, 600, *PATCH)], columns=["start_ms", "duration_ms", "x", "y"]
    )
    who = pd.MultiIndex.from_product([list("abcdefgh"), names], names=["observer", "clip"])
    table = who.to_frame(index=False).merge(looks, how="cross")
    table[["x", "y"]] += np.random.default_rng(0).normal(0, 4, (len(table), 2))
    return table


def study_of(folder, files=("a.png", "b.jpg"), **columns):
    paths = [str(draw(folder / file)) for file in files]
    names = [f"clip{number}" for number in range(len(files))]
    clips = pd.DataFrame({"clip": names, "video": paths, "duration_ms": 1000} | columns)
    return salfuse.make_study(clips, fixations(files), video_width_deg=20)


def test_gaze_moves_from_the_centre_to_what_a_still_shows(tmp_path):
    curves = salfuse.run(study_of(tmp_path), features="static,dynamic,center", jobs=1).curves
    mean = curves.query("method == 'lasso'").pivot(index="time_ms", columns="feature")["mean"]
    assert mean.index.tolist() == list(range(0, 1000, 40))
    assert mean["center"].loc[:360].min() > 0.8
    assert mean["static"].loc[400:].min() > 0.8
    assert not mean["dynamic"].any()


def test_the_maps_of_a_still_are_computed_once(tmp_path):
    seen = []

    def brightness(picture):
        seen.append(picture.shape)
        return picture[..., 0]

    study = study_of(tmp_path, duration_ms=[1000, 40_000])
    salfuse.run(study, features="center,own", maps={"own": brightness}, jobs=1)
    assert seen == [(120, 160, 3)] * 2


def test_stills_mix_with_videos(small_study, tmp_path, watched):
    video = salfuse.read_study(small_study).clips[0].video.path
    files = [str(video), str(draw(tmp_path / "a.png"))]
    clips = pd.DataFrame({"clip": ["film", "photo"], "video": files, "duration_ms": [None, 1010]})
    study = salfuse.make_study(clips, watched(clips["clip"], 20, SIZE), video_width_deg=20)
    assert [(c.is_still, c.duration_ms) for c in study.clips] == [(False, 1200), (True, 1010)]
    salfuse.check_study(study, tmp_path / "check", jobs=1)
    assert (tmp_path / "check" / "frames" / "photo.jpg").is_file()
    trust = salfuse.run(study, features="dynamic", jobs=1).trust.set_index("feature")
    assert 0 < trust["present"]["dynamic"] <= 0.5


def test_a_sideways_photograph_is_upright_and_its_bars_are_left_out(tmp_path, watched):
    pixels, exif = np.zeros((160, 120, 3), np.uint8), Image.Exif()
    pixels[20:140], exif[0x0112] = 200, 6
    Image.fromarray(pixels).save(tmp_path / "a.png", exif=exif)
    clips = pd.DataFrame({"clip": ["a"], "video": [str(tmp_path / "a.png")], "duration_ms": 400})
    (clip,) = salfuse.make_study(clips, watched(["a"], 10, SIZE), video_width_deg=20).clips
    assert (clip.width, clip.height, clip.picture) == (160, 120, (20, 0, 120, 120))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"duration_ms": None}, "duration_ms, say for how many milliseconds"),
        ({"duration_ms": 3}, "duration_ms, say for how many milliseconds"),
        ({"end_ms": 500}, "no start_ms, end_ms or cuts_ms"),
        ({"fps": 0}, "fps is 0"),
        ({"video": "gone.png"}, "does not exist"),
    ],
)
def test_a_faulty_row_is_named(tmp_path, columns, message):
    with pytest.raises(InputError, match=message):
        study_of(tmp_path, **columns)


def test_an_image_is_not_taken_for_the_video_of_its_name(tmp_path):
    names = ClipNames(list(study_of(tmp_path).stimuli))
    assert names.find("A.PNG").stimuli == names.find("a").stimuli == names.find("clip0").stimuli
    assert names.find("a.mp4") is names.find("clip0.mp4") is None
    assert names.mentioned_in(r"!V IMGLOAD CENTER ..\my images\b.jpg 512 384") == "b.jpg"
    assert names.mentioned_in("!V IMGLOAD CENTER cross.png") is None


def test_init_lists_the_images_that_the_gaze_names(tmp_path):
    for file in ("photos/a.png", "photos/b.png", "photos/unseen.png", "masks/m.png"):
        draw(tmp_path / file)
    (tmp_path / "film.mp4").touch()
    fixations(["a.png", "b"]).to_csv(tmp_path / "gaze.csv", index=False)
    salfuse.init_study(tmp_path)
    clips = pd.read_csv(tmp_path / "clips.csv")
    assert clips["clip"].tolist() == ["film", "a", "b", "unseen"]
    assert clips["duration_ms"].isna().all()


def published(folder, cells):
    for name in ("1.jpg", "2.jpg"):
        draw(folder / "stimuli" / name)
    (folder / "eye").mkdir()
    savemat(folder / "eye" / "fixations.mat", {"fixations": cells})
    path = salfuse.init_study(folder)
    text = path.read_text(encoding="utf-8").replace("# video_width_deg", "video_width_deg")
    path.write_text(text, encoding="utf-8")
    return salfuse.read_study(path)


def test_scene_is_a_study(tmp_path):
    cells = np.empty((2, 12), object)
    cells.fill(np.zeros((0, 0)))
    cells[0, 0], cells[1, 2] = np.array([[60, 80, 0, 3.0]]), np.array([[30, 120, 0.4, 0.2]])
    study = published(tmp_path, cells)
    assert study.viewings[["observer", "clip"]].to_numpy().tolist() == [["1", "1"], ["3", "2"]]
    gaze = study.gaze["2"]
    assert (gaze.frame.tolist(), gaze.x[0], gaze.y[0]) == ([10, 11, 12, 13, 14], 0.75, 0.25)


def test_osie_is_a_study(tmp_path):
    subjects, cells = np.empty((2, 1), object), np.empty((2, 1), object)
    durations = np.array([200, 240], np.uint8)
    subjects.fill({"fix_x": [80.5, 120.5], "fix_y": [60.5, 30.5], "fix_duration": durations})
    cells[:, 0] = [{"img": name, "subjects": subjects} for name in ("1.jpg", "2.jpg")]
    study = published(tmp_path, cells)
    gaze = study.gaze["1"]
    assert np.unique(gaze.frame).tolist() == [*range(5), *range(37, 43)]
    assert (gaze.x[-1], gaze.y[-1]) == (0.75, 0.25)
    assert "no onset times" in study.notes[0]
    assert "scores with it are not held out" in study.notes[2]


def test_observers_are_measured_and_compared_on_stills(tmp_path):
    """Half of the observers never leave the centre."""
    study = study_of(tmp_path)
    stays = (study.viewings["observer"] > "d").to_numpy()
    study.viewings["group"] = np.where(stays, "stays", "leaves")
    for gaze in study.gaze.values():
        gaze.x[stays[gaze.viewing]] = gaze.y[stays[gaze.viewing]] = 0.5
    options = {"features": "static,center", "jobs": 1}
    table = salfuse.measure(study, measures="weight", **options).observations
    late = table.query("feature == 'static' and period == 'late'").groupby("group")["value"].mean()
    assert late.to_dict() == pytest.approx({"leaves": 1, "stays": 0}, abs=0.25)
    overall = salfuse.compare(study, "group", **options).overall.set_index("feature")
    assert overall.loc["static", "recorded_difference"] == pytest.approx(0.6, abs=0.15)
