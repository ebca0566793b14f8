"""Real exports read to the counts and first values that were found without this reader."""

import numpy as np
import pytest

from salfuse import InputError, read_study
from salfuse.io.gaze.read import read_recording
from salfuse.io.gaze.recording import Recording
from salfuse.io.matlab import load_matlab

from .lab import DEGREES, load, points, rows


@pytest.fixture
def read(shared):
    def trials(name, **settings):
        files = sorted((shared / "gaze-formats").glob(name))
        return list(read_recording(files, Recording(**settings)))

    return trials


def count(trials):
    return sum(len(track.time) for trial in trials for track in trial.tracks)


def lost(trials):
    return sum(np.isnan(track.x).sum() for trial in trials for track in trial.tracks)


def first(trials, row=0):
    track = trials[0].tracks[0]
    return pytest.approx((track.time[row], track.x[row], track.y[row]), abs=1e-3)


@pytest.mark.parametrize(
    ("name", "eye", "samples", "blocks", "sample", "screen"),
    [
        ("mono500", "left", 1834, 4, (7196720, 512.8, 394.5), (1024, 768)),
        ("mono2000", "right", 8976, 4, (8258957, 528.2, 374.1), (1024, 768)),
        ("monoRemote250", "left", 5129, 4, (12976172, 513.2, 402.0), (1024, 768)),
        ("bino500", "left", 1745, 4, (6185399, 504.5, 367.1), (1024, 768)),
        ("bino500", "right", 1745, 4, (6185399, 508.0, 399.5), (1024, 768)),
        ("bino500", "both", 1745, 4, (6185399, 506.25, 383.3), (1024, 768)),
        ("bino1000_pm", "left", 368, 1, (1408660, 964.3, 541.5), (1920, 1080)),
        ("bino1000_pm", "right", 368, 1, (1408660, 960.5, 538.8), (1920, 1080)),
    ],
)
def test_eyelink_samples(read, name, eye, samples, blocks, sample, screen):
    trials = read(f"eyelink/{name}.asc", eye=eye)
    assert (count(trials), len(trials), trials[0].screen.px) == (samples, blocks, screen)
    assert first(trials) == sample
    assert lost(trials) == ({"left": 97, "right": 80}[eye] if name == "bino1000_pm" else 0)


@pytest.mark.parametrize(
    ("name", "fixations", "blocks", "fixation", "duration_ms"),
    [
        ("mono500", 12, 4, (7196724, 515.1, 396.3), 400),
        ("mono2000", 13, 4, (8258964, 525.1, 374.8), 75),
        ("monoRemote250", 4, 4, (12976176, 508.9, 403.3), 5116),
        ("bino500", 19, 4, (6185403, 503.3, 370.6), 166),
        ("bino1000_pm", 4, 1, (1408667, 961.2, 540.5), 107),
        ("href_mne", 4, 1, (7451295, 128.6, 151.2), 214),
        ("events_only", 96, 2, (94711370, 645.5, 421.4), 474),
    ],
)
def test_eyelink_fixations(read, name, fixations, blocks, fixation, duration_ms):
    trials = read(f"eyelink/{name}.asc", use=None if name == "events_only" else "fixations")
    assert (count(trials), len(trials)) == (fixations, blocks)
    assert first(trials) == fixation
    assert trials[0].tracks[0].end[0] == fixation[0] + duration_ms


def test_head_referenced_samples_are_refused(read):
    with pytest.raises(InputError, match=r'head-referenced.*not screen pixels.*use = "fixations"'):
        read("eyelink/href_mne.asc")


def test_a_message_is_dated_by_its_offset(read):
    assert (7196815, "Initial_display") in read("eyelink/mono500.asc")[0].messages


def test_eyelink_trials_find_their_clips(shared, tmp_path):
    clips = "clip,width,height,frames,fps\nwoods,1280,800,100,25\nquebec,1280,800,100,25\n"
    settings = DEGREES + "video = 'centered'\n[recording]\nonset_message = 'image_onset'\n"
    settings += r"clip_message = 'IMGLOAD FILL images/(\w+)'"
    dataset = load(tmp_path, {}, settings, clips, str(shared / "gaze-formats/eyelink/events*"))
    assert list(dataset.viewings["clip"]) == ["woods", "quebec"]
    assert points(dataset, "woods").loc[0].tolist() == ["events_only", 645.5, 421.4]


def test_data_viewer_fixations(read):
    trials = read("dataviewer/fixation*", columns={"clip": "Video"})
    assert (count(trials), len(trials), lost(trials)) == (2431, 197, 0)
    assert (len({t.observer for t in trials}), len({t.stimulus for t in trials})) == (5, 8)
    assert first(trials) == (6898, 1007, 568.4)
    assert trials[0].tracks[0].end[0] == 6898 + 320


def test_data_viewer_fixations_meet_the_frames_that_they_log(shared, tmp_path):
    clips = "clip,width,height,frames,fps\nLAMI_left_score,800,600,300,50\n"
    settings = DEGREES + "video = 'centered'\nscreen_px = [1920, 1080]\n[recording]\n"
    settings += "columns = { clip = 'Video' }\nrepeats = true\nignore = '*'"
    dataset = load(tmp_path, {}, settings, clips, str(shared / "gaze-formats/dataviewer/fix*"))
    gaze = dataset.gaze["LAMI_left_score"]
    third = (gaze.viewing == 0) & np.isclose(gaze.x, (898.4 - 560) / 800)
    assert gaze.frame[third].tolist() == list(range(44, 97))


def test_data_viewer_samples(read):
    trials = read("dataviewer/sample*")
    assert [count([trial]) for trial in trials] == [1181] * 4 + [276]
    assert first(trials) == (1047304, 959.8, 458.8)
    assert (lost(trials), sum(len(trial.messages) for trial in trials)) == (0, 19)


def test_tobii_pro_lab(read):
    (trial,) = trials = read("tobii/prolab*")
    assert (count(trials), lost(trials), trial.stimulus) == (1106, 10, "four blocks")
    assert first(trials) == (38098, 1312, 648)
    assert trial.tracks[0].time[-1] == 56502


def test_tobii_studio(read):
    (trial,) = read("tobii/studio*")
    assert (trial.stimulus, count([trial]), trial.playback_ms) == ("SMI Label.bmp", 246, (19679,))
    assert trial.screen.video == (465, 369, 351, 287)
    whole = read("tobii/studio*", columns={"clip": ""})
    assert (count(whole), lost(whole)) == (1231 + 6, 23 + 6)  # six events have no gaze
    assert first(whole) == (18, 639.7445, 269.3791)  # the file rounds this mean to 640, 269


def test_begaze(read):
    trials = read("smi/*.csv")
    assert [trial.observer for trial in trials] == [f"P{n:02}" for n in range(1, 12)]
    assert (count(trials), {trial.stimulus for trial in trials}) == (4291, {"Video 18"})
    assert first(trials, row=1) == (4522737, 935.13, 597.61)
    assert lost(trials) == 11 + 232 + 2  # separators, zeros, and blinks that hold a position


def test_gazepoint(read):
    (trial,) = trials = read("gazepoint/*.csv")
    assert (count(trials), lost(trials), trial.stimulus) == (1165, 30, "NewMedia0")
    assert first(trials) == (0, 0.45310, 0.56713)
    assert (trial.positions, trial.tracks[0].time[-1]) == ("screen_fraction", 19123.69)


@pytest.mark.parametrize(
    ("eye", "point", "missing"), [("left", (647.4, 503.8), 284), ("right", (633.9, 446.2), 298)]
)
def test_diem(read, eye, point, missing):
    (trial,) = trials = read("diem/*.txt", eye=eye)
    assert (count(trials), lost(trials), first(trials)) == (2785, missing, (0, *point))
    assert (trial.observer, trial.stimulus) == ("diem5s01", "arctic_bears_1066x710")
    assert trial.screen.video == (107, 125, 1066, 710)


def test_bids(read):
    (trial,) = trials = read("bids/*.tsv.gz")
    assert (count(trials), lost(trials), first(trials)) == (51, 0, (0, 85.0929, 81.8897))
    assert (trial.observer, trial.tracks[0].time[-1]) == ("EP10", 5000)
    assert trial.screen.px == (800, 600)
    assert (*trial.screen.cm, trial.screen.distance_cm) == pytest.approx((29, 18, 68))
    assert len(read("bids/*.tsv.gz", columns={"clip": "trial_type"})) == 8


def test_hevc_is_the_same_from_its_matlab_file(shared, tmp_path):
    pytest.importorskip("h5py")
    folder = shared / "data/hevc"
    info = load_matlab(folder / "video_database.mat")["video_database"]["videos_info"]
    facts = np.column_stack([info["size"], info["frames"], info["framerate_fps"]])
    lines = [(name, *row) for name, row in zip(info["name_list"], facts, strict=True)]
    from_mat, from_csv = (
        load(tmp_path, {}, DEGREES, rows("clip,width,height,frames,fps", lines), str(folder / name))
        for name in ("video_database.mat", "fixations.csv")
    )
    assert from_mat.quality.equals(from_csv.quality)
    assert (len(from_csv.clips), len(from_csv.viewings)) == (33, 33 * 32)
    for name, gaze in from_csv.gaze.items():
        for part, values in vars(gaze).items():
            assert np.array_equal(values, getattr(from_mat.gaze[name], part))


def test_a_late_first_picture_is_offset_once(shared, tmp_path):
    folder = shared / "data/faces"
    stated = read_study(folder / "study.toml")
    clips = f"clip,video\n011,{folder}/videos/011.mp4\n012,{folder}/videos/012.mp4\n"
    unstated = load(tmp_path, {}, clips=clips, gaze=str(folder / "fixations.csv"))
    assert points(stated, "011").equals(points(unstated, "011"))
    table = np.loadtxt(folder / "fixations.csv", delimiter=",", skiprows=1)
    at_1100 = table[(table[:, 0] == 1) & (table[:, 1] == 11) & (table[:, 2] <= 1100)][-1]
    assert points(stated, "011").iloc[0].tolist() == ["1", *at_1100[4:]]
