import pytest

from salfuse import InputError
from salfuse.io.gaze.eyelink import read_asc
from salfuse.io.gaze.recording import Recording

from .lab import BLANK_CLIP, DEGREES, load, points, write_clip

SETTINGS = DEGREES + "video = 'centered'\n[recording]\n"
ONSET = SETTINGS + "onset_message = 'FIRST_FRAME'\n"
SCREEN = "MSG 1 GAZE_COORDS 0.00 0.00 639.00 479.00\n"


def block(start, lines, eyes="LEFT"):
    head = f"START\t{start}\t{eyes}\tSAMPLES\tEVENTS\nSAMPLES\tGAZE\t{eyes}\tRATE\t250.00\n"
    return head + "".join(f"{line}\n" for line in lines) + f"END\t{start}\tSAMPLES\tEVENTS\n"


def ramp(start, stop):
    """Samples whose x is a tenth of their time."""
    return [f"{t}\t{t / 10}\t50.0\t900.0\t..." for t in range(start, stop, 4)]


def trials(tmp_path, text, **settings):
    (tmp_path / "p.asc").write_text(text, encoding="cp1252")
    return list(read_asc(tmp_path / "p.asc", Recording(**settings)))


@pytest.mark.parametrize("corner", ["1280 1024", "1279 1023", "1279.00 1023.00"])
def test_the_screen_is_given_by_its_size_or_its_last_pixel(tmp_path, corner):
    (trial,) = trials(tmp_path, f"MSG 1 GAZE_COORDS 0 0 {corner}\n" + block(0, ramp(4, 9)))
    assert trial.screen.px == (1280, 1024)


def test_a_screen_with_its_origin_in_the_middle(tmp_path):
    (trial,) = trials(tmp_path, "MSG 1 GAZE_COORDS -320 -240 319 239\n" + block(0, ramp(100, 101)))
    assert (trial.screen.px, trial.tracks[0].x[0], trial.tracks[0].y[0]) == ((640, 480), 330, 290)


def test_samples_that_share_a_stamp_are_all_kept(tmp_path):
    (trial,) = trials(tmp_path, block(0, [f"{t} 1.0 2.0 9.0" for t in (1000, 1000, 1001, 1001)]))
    assert list(trial.tracks[0].time) == [1000, 1000, 1001, 1001]
    lines = ["MSG 0 FIRST_FRAME a.mp4", *(f"{t // 2} 5.0 6.0 9.0" for t in range(4000))]
    assert len(points(load(tmp_path, {"p.asc": SCREEN + block(0, lines)}, ONSET))) == 50


@pytest.mark.parametrize("trial_id", ["", "MSG 0 TRIALID 1\n"])
def test_a_binocular_block_then_a_left_eye_block(tmp_path, trial_id):
    both = [f"{t}\t10.0\t50.0\t9.0\t30.0\t50.0\t9.0\t....." for t in range(0, 1000, 4)]
    text = block(0, ["MSG 0 FIRST_FRAME a.mp4", *both], "LEFT\tRIGHT") + block(
        1000, ramp(1000, 2000)
    )
    found = points(load(tmp_path, {"p.asc": SCREEN + trial_id + text}, ONSET))
    assert (len(found), found["x"][0], found["x"][49]) == (50, 20, 198)


def test_a_block_that_opens_in_a_blink_and_then_has_one_eye(tmp_path):
    lines = [
        "SBLINK L 0",
        "0\t .\t .\t0.0\t .\t .\t0.0\t.....",
        "4\t .\t .\t0.0\t7.0\t8.0\t9.0\t.C...",
    ]
    (trial,) = trials(tmp_path, block(0, lines, "LEFT\tRIGHT"))
    assert list(trial.tracks[0].x) == pytest.approx([float("nan"), 7], nan_ok=True)


def test_time_zero_is_the_first_frame_and_not_the_trial(tmp_path):
    lines = [*ramp(0, 1000), "MSG 1000 FIRST_FRAME", *ramp(1000, 3000)]
    files = {"p.asc": SCREEN + "MSG 0 TRIALID a\n" + block(0, lines)}
    assert points(load(tmp_path, files, ONSET))["x"][0] == 102
    assert points(load(tmp_path, files, SETTINGS + "onset = 'trial_start'"))["x"][0] == 2
    with pytest.raises(InputError, match=r"p.asc does not say when.*onset_message.*'FIRST_FRAME'"):
        load(tmp_path, files, SETTINGS)
    with pytest.raises(InputError, match="no message of a clip's trial matches 'GO'"):
        load(tmp_path, files, SETTINGS + "onset_message = 'GO'")


@pytest.mark.parametrize(
    ("message", "setting", "first"),
    [("!V VFRAME {} 0 0 my films/a.mp4", "", 1), ("a.avi F{}", r"frame_message = 'F(\d+)'", 0)],
)
def test_gaze_follows_a_frame_log_through_a_stall(tmp_path, message, setting, first):
    shown = {i: 100 + 40 * i + 200 * (i > 20) for i in range(50) if i != 30}
    log = [f"MSG {t} {message.format(i + first)}" for i, t in shown.items()]
    files = {"p.asc": SCREEN + block(0, log + ramp(0, 2400))}
    found = points(load(tmp_path, files, SETTINGS + setting))["x"]
    assert [found[frame] for frame in (0, 19, 20, 21, 30, 49)] == [12, 88, 102, 116, 152, 228]


def test_several_clips_in_one_block(tmp_path):
    lines = [
        "MSG 0 FIRST_FRAME a.mp4",
        *ramp(0, 1000),
        "MSG 1000 FIRST_FRAME b.mp4",
        *ramp(1000, 3000),
    ]
    clips = BLANK_CLIP + "b,640,480,50,25\n"
    dataset = load(tmp_path, {"p.asc": SCREEN + block(0, lines)}, ONSET, clips)
    assert (len(points(dataset, "a")), points(dataset, "b")["x"][0]) == (25, 102)


def test_an_id_sent_after_the_start_covers_its_block(tmp_path):
    text = "".join(block(t, [*ramp(t, t + 8), f"MSG {t + 9} TRIALID {t}"]) for t in (100, 200))
    assert [list(t.tracks[0].time) for t in trials(tmp_path, text)] == [[100, 104], [200, 204]]


def test_without_ids_a_closing_variable_belongs_to_the_block_before(tmp_path):
    text = SCREEN + "".join(
        block(t, [f"MSG {t} FIRST_FRAME", *ramp(t, t + 2000)])
        + f"MSG {t + 2001} !V TRIAL_VAR v {name}\n"
        for t, name in ((0, "b"), (3000, "a"))
    )
    dataset = load(tmp_path, {"p.asc": text}, ONSET, BLANK_CLIP + "b,640,480,50,25\n")
    assert [points(dataset, name)["x"][0] for name in "ab"] == [302, 2]


def test_a_trial_without_its_onset_is_dropped_with_the_reason(tmp_path):
    files = {
        f"{name}.asc": SCREEN + block(0, [f"MSG 0 {text} a.mp4", *ramp(0, 2000)])
        for name, text in (("p1", "FIRST_FRAME"), ("p2", "aborted"))
    }
    dropped = load(tmp_path, files, ONSET).quality["dropped"]
    assert list(dropped) == ["", "nothing marks the start of the video"]


def test_what_the_file_does_not_say_is_asked_for(tmp_path):
    unnamed = {"p_a.asc": SCREEN + block(0, ["MSG 0 FIRST_FRAME", *ramp(0, 2000)])}
    with pytest.raises(InputError, match=r"which clip.*clip_message.*file_name"):
        load(tmp_path, unnamed, ONSET)
    named = ONSET + "file_name = '{observer}_{clip}'\n"
    assert list(load(tmp_path, unnamed, named).viewings.loc[0]) == ["p", "a", "1"]
    with pytest.raises(InputError, match=r"where the video was.*set video ="):
        load(tmp_path, unnamed, named.replace("video = 'centered'", ""))
    with pytest.raises(InputError, match=r"640x480 screen, but \[display\] screen_px is 800x600"):
        load(tmp_path, unnamed, named.replace("[recording]", "screen_px = [800, 600]\n[recording]"))
    with pytest.raises(InputError, match="of the right eye"):
        load(tmp_path, unnamed, named + "eye = 'right'")


def test_messages_in_another_encoding_do_not_matter(tmp_path):
    assert len(trials(tmp_path, "MSG 1 tecnología\n" + block(0, ramp(4, 20)))[0].tracks[0].x) == 4


def test_an_edf_needs_converting(tmp_path):
    with pytest.raises(InputError, match="edf2asc"):
        load(tmp_path, {"p.edf": b"SR_RESEARCH\0"})


@pytest.mark.parametrize("first_frame", ["FIRST_FRAME film.mp4", "!V VFRAME 1 0 0 film.mp4"])
def test_a_recording_of_a_film_serves_its_parts(tmp_path, first_frame):
    write_clip(tmp_path / "film.mp4", 50)
    files = {"p.asc": SCREEN + block(0, [f"MSG 100 {first_frame}", *ramp(0, 2200)])}
    settings = ONSET.replace("'centered'", "[0, 0, 960, 640]")
    dataset = load(tmp_path, files, settings, "clip,video,start_ms\nlate,film.mp4,1000")
    assert (len(points(dataset)), points(dataset)["x"][0]) == (25, 11.2)


def test_a_trial_that_names_two_videos_is_not_guessed_at(tmp_path):
    names = "MSG 2001 !V TRIAL_VAR before b.mp4\nMSG 2002 !V TRIAL_VAR video a.mp4\n"
    files = {"p.asc": SCREEN + block(0, ["MSG 0 FIRST_FRAME", *ramp(0, 2000)]) + names}
    with pytest.raises(InputError, match=r"One trial names 'b.mp4', 'a.mp4'.*clip_message"):
        load(tmp_path, files, ONSET)
    for setting in ("clip_message = 'VAR video (.+)'", "ignore = 'b.*'"):
        assert len(points(load(tmp_path, files, ONSET + setting), "a")) == 50


def with_vframes(place):
    log = [f"MSG {40 * i} 0 !V VFRAME {i + 1} {place}" for i in range(50)]
    samples = [f"{t}\t400.0\t300.0\t900.0\t..." for t in range(0, 2000, 10)]
    return {"p.asc": "MSG 0 GAZE_COORDS 0 0 1599 1199\n" + block(0, log + samples)}


@pytest.mark.parametrize(
    ("place", "point"),
    [("300 50 my films/a.mp4", [100, 250]), ("0 100 a.mp4 resize 1280 960", [200, 100])],
)
def test_vframe_messages_give_the_top_left_of_the_video(tmp_path, place, point):
    dataset = load(tmp_path, with_vframes(place))
    assert points(dataset).loc[7, ["x", "y"]].tolist() == point
    assert not dataset.notes


@pytest.mark.parametrize("corner", ["0 0", "160 120", "1000 0"])
def test_a_corner_is_not_enough_for_a_video_that_may_be_scaled(tmp_path, corner):
    with pytest.raises(InputError, match=r"top left at .* was scaled.*video ="):
        load(tmp_path, with_vframes(f"{corner} a.mp4"))


@pytest.mark.parametrize(("corner", "noted"), [("0 0", False), ("300 50", True)])
def test_the_study_overrules_vframe_messages_and_says_so(tmp_path, corner, noted):
    dataset = load(tmp_path, with_vframes(f"{corner} a.mp4"), DEGREES + "video = 'fit'")
    assert points(dataset).loc[7, ["x", "y"]].tolist() == [160, 120]
    assert ("VFRAME messages put it at 300, 50" in " ".join(dataset.notes)) == noted
