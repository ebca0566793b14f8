"""Each frame gets the gaze of the moment at which it was showing."""

import numpy as np
import pytest

from salfuse import InputError

from ..io.lab import DEGREES, load, points, rows, write_clip

SAMPLES = "observer,clip,time_ms,x,y"
FIXATIONS = "observer,clip,start_ms,duration_ms,x,y"


def ramp(name, stop_ms, step_ms=10):
    """Gaze whose x is a hundredth of the time."""
    return rows(SAMPLES, [(1, name, t, t / 100, 20) for t in range(0, stop_ms, step_ms)])


def test_a_fixation_has_the_frames_whose_middle_it_covers(tmp_path):
    found = points(
        load(tmp_path, rows(FIXATIONS, [(1, "a", 21, 100, 5, 6), (1, "a", 1950, 900, 7, 8)]))
    )
    assert found["x"].to_dict() == {1: 5, 2: 5, 49: 7}


def test_a_fixation_ends_where_the_next_starts(tmp_path):
    lines = [(1, "a", 0, 1500, 10, 10), (1, "a", 200, 200, 20, 20), (1, "a", 600, 80, 30, 30)]
    found = points(load(tmp_path, rows(FIXATIONS, lines)))
    assert list(found.index) == [*range(10), 15, 16]
    assert list(found["x"]) == [10] * 5 + [20] * 5 + [30] * 2


def test_a_frame_with_a_saccade_or_a_spike_gets_a_real_position(tmp_path):
    xs = [100] * 15 + [500] * 25 + [300] * 20 + [600] + [300] * 19
    found = points(load(tmp_path, rows(SAMPLES, [(1, "a", t, x, 9) for t, x in enumerate(xs)])))
    assert list(found["x"]) == [500, 300]


@pytest.mark.parametrize("blink", [[], [(1, "a", 80, "", "")], [(1, "a", 80, 0, 0)]])
def test_a_frame_in_which_everybody_blinks_has_no_gaze(tmp_path, blink):
    lines = [(1, "a", 40 * i, 9, 9) for i in range(50) if i != 2] + blink
    dataset = load(tmp_path, rows(SAMPLES, lines))
    assert set(range(50)) - set(points(dataset).index) == {2}
    assert dataset.quality["data_loss"][0] == pytest.approx(1 / 50)


def test_a_slow_tracker_serves_every_frame(tmp_path):
    found = points(load(tmp_path, ramp("a", 2001, step_ms=100)))
    assert list(found.index) == list(range(50))
    assert np.abs(100 * found["x"] - (40 * found.index + 20)).max() <= 60


def test_times_rounded_down_stay_in_their_frames(tmp_path):
    gaze = rows(SAMPLES, [(1, "a", int(i * 1000 / 30), i + 1, 9) for i in range(30)])
    found = points(load(tmp_path, gaze, clips="clip,width,height,frames,fps\na,64,48,30,30"))
    assert list(found["x"]) == list(range(1, 31))


def test_gaze_meets_the_frames_of_a_video_with_changing_rate(tmp_path):
    periods = [50] * 10 + [100] * 10 + [100 / 3] * 10
    edges = np.cumsum([0, *periods])
    write_clip(tmp_path / "a.mp4", 30, times_ms=edges[:-1])
    gaze = rows(SAMPLES, [(1, "a", t, np.searchsorted(edges, t, "right"), 9) for t in range(1830)])
    assert list(points(load(tmp_path, gaze, clips="clip,video\na,a.mp4"))["x"]) == [*range(1, 31)]


def test_onset_is_the_first_frame_on_the_gaze_clock(tmp_path):
    clips = "clip,width,height,frames,fps,onset_ms\na,640,480,50,25,5000"
    assert points(load(tmp_path, ramp("a", 7000), clips=clips))["x"][0] == 50.2


def test_a_frame_column_times_the_samples(tmp_path):
    lines = [(1, "a", t, t // 80, t // 80 + 1, 9) for t in range(0, 4000, 10)]
    found = points(load(tmp_path, rows("observer,clip,time_ms,frame,x,y", lines)))
    assert list(found["x"]) == list(range(1, 51))


def test_frames_from_one_must_be_declared(tmp_path):
    gaze = rows("observer,clip,frame,x,y", [(1, "a", i, i, 9) for i in range(1, 51)])
    with pytest.raises(InputError, match="first_frame = 1"):
        load(tmp_path, gaze)
    assert points(load(tmp_path, gaze, DEGREES + "[recording]\nfirst_frame = 1"))["x"][0] == 1


@pytest.mark.parametrize(("scale", "remedy"), [(1000, "time unit"), (0.001, "time_unit")])
@pytest.mark.parametrize("header", [SAMPLES, FIXATIONS])
def test_times_in_another_unit_are_refused(tmp_path, scale, remedy, header):
    step, length = (10, []) if header == SAMPLES else (200, [180 * scale])
    gaze = rows(header, [(1, "a", t * scale, *length, 9, 9) for t in range(0, 2000, step)])
    with pytest.raises(InputError, match=remedy):
        load(tmp_path, gaze)


def test_gaze_on_another_clock_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"gaze.csv, clip 'a'.*outside the clip's time.*onset_ms"):
        load(tmp_path, rows(FIXATIONS, [(1, "a", 90_000, 300, 9, 9)]))


class TestPartsOfOneFile:
    CLIPS = "clip,video,start_ms,end_ms\nfirst,film.mp4,0,1000\nlast,film.mp4,2000,3000\n"

    @pytest.fixture(autouse=True)
    def film(self, tmp_path):
        write_clip(tmp_path / "film.mp4", 75)

    def test_gaze_on_the_file_goes_to_each_part(self, tmp_path):
        dataset = load(tmp_path, ramp("film", 3000), clips=self.CLIPS)
        assert [(clip.first_frame, clip.frames) for clip in dataset.clips] == [(0, 25), (50, 25)]
        assert [points(dataset, name)["x"][0] for name in ("first", "last")] == [0.2, 20.2]

    def test_frames_of_the_file_go_to_each_part(self, tmp_path):
        gaze = rows("observer,clip,frame,x,y", [(1, "film.mp4", i, i, 9) for i in range(75)])
        assert points(load(tmp_path, gaze, clips=self.CLIPS), "last")["x"][0] == 50

    def test_gaze_on_a_part_is_on_the_clock_of_the_file(self, tmp_path):
        assert points(load(tmp_path, ramp("last", 3000), clips=self.CLIPS))["x"][0] == 20.2

    @pytest.mark.parametrize("start_ms", [400, 2000])
    def test_gaze_timed_from_the_part_needs_an_onset(self, tmp_path, start_ms):
        clips = f"clip,video,start_ms,end_ms,onset_ms\nlast,film.mp4,{start_ms},{start_ms + 1000},"
        with pytest.raises(InputError, match="set its onset_ms to 0"):
            load(tmp_path, ramp("last", 1000), clips=clips)
        assert points(load(tmp_path, ramp("last", 1000), clips=clips + "0"))["x"][0] == 0.2
