"""Who saw what, how often, and who is left out."""

import random

import pytest

from salfuse import InputError

from ..io import exports
from ..io.lab import BLANK_CLIP, DEGREES, load, points, rows

KINDS = {
    "observer,clip,time_ms,x,y": lambda x, lag: [
        (1, "a", t + lag, x, 9) for t in range(0, 2000, 10)
    ],
    "observer,clip,frame,x,y": lambda x, lag: [(1, "a", i, x, 9) for i in range(50)],
    "observer,clip,start_ms,duration_ms,x,y": lambda x, lag: [
        (1, "a", t + lag, 230, x, 9) for t in range(0, 2000, 250)
    ],
}
REPEATS = DEGREES + "[recording]\nrepeats = true\n"


@pytest.mark.parametrize("header", KINDS)
@pytest.mark.parametrize("lag", [0, 3])
def test_a_second_viewing_must_be_declared(tmp_path, header, lag):
    first, second = KINDS[header](100, 0), KINDS[header](200, lag)
    with pytest.raises(InputError, match=r"observer '1' sees clip 'a' 2 times.*`viewing` column"):
        load(tmp_path, rows(header, first + second))
    with pytest.raises(InputError, match=r"one.csv and .*two.csv"):
        load(tmp_path, {"one.csv": rows(header, first), "two.csv": rows(header, second)})
    labelled = [(*row, "pre") for row in first] + [(*row, "post") for row in second]
    declared = load(tmp_path, rows(header + ",viewing", labelled))
    numbered = load(tmp_path, rows(header, first + second), REPEATS)
    assert list(declared.viewings["viewing"]) == ["post", "pre"]
    assert list(numbered.viewings["viewing"]) == ["1", "2"]
    assert list(points(numbered).loc[0, "x"]) == [100, 200]


@pytest.mark.parametrize("header", KINDS)
def test_two_viewings_sorted_into_one_are_not_spliced(tmp_path, header):
    with pytest.raises(InputError, match="`viewing` column"):
        load(tmp_path, rows(header, sorted(KINDS[header](100, 0) + KINDS[header](200, 0))))


@pytest.mark.parametrize("header", KINDS)
def test_the_order_of_rows_does_not_matter(tmp_path, header):
    lines = [(*row[:-2], number + 1, 9) for number, row in enumerate(KINDS[header](0, 0))]
    expected, half = points(load(tmp_path, rows(header, lines))), len(lines) // 2
    shuffled = random.Random(0).sample(lines, len(lines))
    for order in (lines[::-1], shuffled, lines[half:] + lines[:half]):
        assert points(load(tmp_path, rows(header, order))).equals(expected)


@pytest.mark.parametrize("event", ["VideoStimulusStart", ""])
def test_a_stimulus_that_returns_in_a_continuous_recording(tmp_path, event):
    lines = [
        (t, event * (t % 2000 == 0), 1 + t // 2000, 9, "a" if t // 2000 != 1 else "")
        for t in range(0, 6000, 20)
    ]
    header = "Recording timestamp [ms]|Event|Gaze point X|Gaze point Y|Presented Stimulus name"
    files, display = {"p.tsv": exports.table(header, lines)}, "video = [0, 0, 640, 480]\n"
    with pytest.raises(InputError, match="2 times"):
        load(tmp_path, files, DEGREES + display)
    found = points(load(tmp_path, files, DEGREES + display + "[recording]\nrepeats = true"))
    assert found["x"].value_counts().to_dict() == {1: 50, 3: 50}


def test_columns_that_are_steady_within_a_viewing_are_conditions(tmp_path):
    lines = [
        (o, "a", i, 9, 9, sound, 3 + i) for o, sound in enumerate(["on", "off"]) for i in (0, 1)
    ]
    viewings = load(tmp_path, rows("observer,clip,frame,x,y,Sound,pupil", lines)).viewings
    assert list(viewings) == ["observer", "clip", "viewing", "sound"]
    assert list(viewings["sound"]) == ["on", "off"]


def test_a_declared_condition_separates_viewings(tmp_path):
    gaze = rows(
        "observer,clip,frame,x,y,sound", [(1, "a", 0, 9, 9, "on"), (1, "a", 0, 9, 9, "off")]
    )
    viewings = load(tmp_path, gaze, DEGREES + "[recording]\nconditions = 'Sound'").viewings
    assert viewings[["viewing", "sound"]].to_numpy().tolist() == [["1", "on"], ["2", "off"]]


def test_names_stay_text(tmp_path):
    names = ["011", "11", "NA", "=1+1", "café noir", "<b>"]
    folder = tmp_path / "mes vidéos [1]"
    clips = rows("clip,width,height,frames,fps", [(name, 64, 48, 5, 25) for name in names])
    gaze = rows("observer,clip,frame,x,y", [(name, name, 0, 9, 9) for name in names])
    dataset = load(folder, {"é a.csv": gaze}, clips=clips, gaze="*.csv")
    assert [clip.name for clip in dataset.clips] == list(dataset.viewings["observer"]) == names


def test_gaze_for_an_unknown_clip(tmp_path):
    gaze = rows("observer,clip,frame,x,y", [(1, "a", 0, 9, 9), (1, "11", 0, 9, 9)])
    with pytest.raises(InputError, match=r"gaze.csv has gaze for unknown clips: '11'.*ignore"):
        load(tmp_path, gaze)
    with pytest.raises(InputError, match="dropped its zeros"):
        load(tmp_path, gaze, clips=BLANK_CLIP + "011,640,480,50,25")
    dataset = load(tmp_path, gaze, DEGREES + "[recording]\nignore = '1*'", BLANK_CLIP + "b,9,9,9,9")
    assert [clip.name for clip in dataset.clips] == ["a"]
    assert dataset.notes == (
        "Gaze on other stimuli is left out: '11'.",
        "Clips without usable gaze are left out: 'b'.",
    )


class TestSelection:
    @pytest.fixture
    def dropped(self, tmp_path):
        def reasons(select, observers="observer,Group\nP1,young\nP2,old\nP10,old\n"):
            lines = [
                (observer, clip, frame, 9, 9)
                for observer, kept in (("P10", (50, 50)), ("P1", (50, 30)), ("P2", (20, 30)))
                for clip, frames in zip("ab", kept, strict=True)
                for frame in range(frames)
            ]
            files = {"gaze.csv": rows("observer,clip,frame,x,y", lines), "observers.csv": observers}
            dataset = load(
                tmp_path, files, f"{DEGREES}[select]\n{select}", BLANK_CLIP + "b,99,99,50,25"
            )
            quality = dataset.quality.set_index(["observer", "clip"])["dropped"]
            used = {row for gaze in dataset.gaze.values() for row in gaze.viewing}
            assert used == set(dataset.quality.index[dataset.quality["dropped"] == ""])
            return quality[quality != ""].to_dict()

        return reasons

    def test_by_name(self, dropped):
        assert set(dropped("exclude = 'P1'")) == {("P1", "a"), ("P1", "b")}
        assert set(dropped("observers = ['P1', 'P2']").values()) == {"observer not selected"}

    def test_by_group(self, dropped):
        assert dropped("where = { group = 'old' }")["P1", "a"] == "group not selected"

    def test_by_data_loss(self, dropped):
        reason = "observer's data loss of 50.0% is over 25.0%"
        assert dropped("max_data_loss = 0.25") == {("P2", "a"): reason, ("P2", "b"): reason}
        assert set(dropped("max_viewing_data_loss = 0.4")) == {("P2", "a")}

    @pytest.mark.parametrize(
        ("select", "observers", "message"),
        [
            ("exclude = 'P3'", "observer\nP1\nP2\nP10", "names the observers 'P3'"),
            ("where = { age = 1 }", "observer\nP1\nP2\nP10", "where names 'age'"),
            ("", "observer\nP1\nP2", "lacks the observers 'P10'"),
            ("", "observer,g\nP1,a\nP1,b", "line 3: observer 'P1' is listed twice"),
            ("observers = []", "observer\nP1\nP2\nP10", "No usable gaze is left"),
        ],
    )
    def test_mistakes(self, dropped, select, observers, message):
        with pytest.raises(InputError, match=message):
            dropped(select, observers)
