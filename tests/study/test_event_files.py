import shutil
from contextlib import suppress

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import salfuse
from salfuse import InputError
from salfuse.io.annotations.read import read_documents
from salfuse.study.events.annotated_videos import AnnotatedVideos
from salfuse.study.events.locking import on_common_clock, trial_table

from ..io.lab import write_clip

WORDS = [
    ("words", "look", 80, 160),
    ("words", 'a "dög" ! 5', 200, 280),
    ("words", "look", 400, 440),
]
TRUTH = [*WORDS, ("bell", "1", 120, 120)]


def textgrid(long=True):
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', ""]

    def add(**values):
        for name, value in values.items():
            text = '"' + value.replace('"', '""') + '"' if isinstance(value, str) else str(value)
            lines.append(f"    {name} = {text} " if long else text)

    add(xmin=0, xmax=0.8)
    lines.append("tiers? <exists>" if long else "<exists>")
    add(size=2)
    lines += ["item []:", "item [1]:"] * long
    add(kind="IntervalTier", name="words", xmin=0, xmax=0.8, size=4)
    for number, (_, text, start, end) in enumerate([("", " ", 0, 80), *WORDS], 1):
        lines += [f"intervals [{number}]:"] * long
        add(xmin=start / 1000, xmax=end / 1000, text=text)
    add(kind="TextTier", name="bell", xmin=0, xmax=0.8, size=1, number=0.12, mark="1")
    return "\n".join(lines) + "\n"


def eaf(media=(("file:///C:/my%20lab/dot.mp4", 0),), more=""):
    links = "".join(f'<MEDIA_DESCRIPTOR MEDIA_URL="{u}" TIME_ORIGIN="{ms}"/>' for u, ms in media)
    slots = "".join(f'<TIME_SLOT TIME_SLOT_ID="t{t}" TIME_VALUE="{t}"/>' for t in range(0, 800, 40))
    tiers = "".join(
        f'<TIER TIER_ID="{tier}"><ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a{n}" '
        f'TIME_SLOT_REF1="t{start}" TIME_SLOT_REF2="t{end}"><ANNOTATION_VALUE>{text}'
        "</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION></TIER>"
        for n, (tier, text, start, end) in enumerate(TRUTH)
    )
    return (
        f'<ANNOTATION_DOCUMENT><HEADER TIME_UNITS="milliseconds">{links}</HEADER>'
        f"<TIME_ORDER>{slots}</TIME_ORDER>{tiers}{more}</ANNOTATION_DOCUMENT>"
    )


def elan_text(formats, participant=(), duration=True, after=()):
    forms = {"clock": "00:00:00.{:03}".format, "s": lambda ms: str(ms / 1000), "ms": str}
    lines = []
    for tier, text, start, end in TRUTH:
        times = [forms[f](ms) for ms in (start, end, end - start)[: 2 + duration] for f in formats]
        lines.append("\t".join([tier, *participant, *times, text, *after]))
    return "\n".join(lines) + "\n"


def elan_columns(rows=TRUTH):
    lines = [
        f"{a}\t{b}\t{b - a}\t" + (f"{x}\t" if t == "words" else f"\t{x}") for t, x, a, b in rows
    ]
    return "\n".join(["Begin Time - msec\tEnd Time - msec\tDuration - msec\twords\tbell", *lines])


def boris(version, offset=0, sep=",", observation="first", media="D:/lab/dot.mp4"):
    rows = []
    for subject, behavior, *times in TRUTH:
        start, stop = (f"{ms / 1000 + offset:.3f}" for ms in times)
        if sep == ";":
            start, stop = start.replace(".", ","), stop.replace(".", ",")
        row = {"Subject": subject, "Behavior": behavior, "Modifier #1": "left"}
        if version == "aggregated":
            rows.append(row | {"Start (s)": start, "Stop (s)": stop})
        else:
            marks = {"POINT": start} if start == stop else {"START": start, "STOP": stop}
            status = "Status" if version == 7 else "Behavior type"
            rows += [row | {"Time": time, status: mark} for mark, time in marks.items()]
    about = {"Observation id": observation, "Time offset (s)": offset}
    if version == 7:
        titles = [f"{name}{sep}{value}\n" for name, value in (about | {"Player #1": media}).items()]
        table = pd.DataFrame(rows).assign(**{"Media file path": media})
        return "\n".join(titles) + table.to_csv(index=False, sep=sep)
    table = pd.DataFrame(rows).assign(**about, **{"Media file name": media})
    return table.to_csv(index=False, sep=sep)


FILES = {
    "long": ("dot.TextGrid", textgrid(), "utf-8"),
    "short": ("dot.TextGrid", textgrid(long=False), "utf-8"),
    "utf-16": ("Dot.textgrid", "\ufeff" + textgrid().replace("\n", "\r\n"), "utf-16-be"),
    "eaf": ("any.eaf", eaf(), "utf-8"),
    "eaf of the sound": ("any.eaf", eaf([("file:///dot.wav", 0)]), "utf-8"),
    "elan": ("dot.txt", elan_text(["clock", "s"], [""]), "utf-8"),
    "elan ms": ("dot.txt", elan_text(["ms"], ["01"], duration=False), "utf-16"),
    "elan all": ("dot.txt", elan_text(["clock", "s", "ms"]), "utf-8"),
    "elan files": ("all.txt", elan_text(["s"], ["A"], after=["dot.eaf", "/dot.eaf"]), "utf-8"),
    "elan media": ("a.txt", '"#file:///dot.mp4 -- offset: 0"\n\n' + elan_text(["s"]), "utf-8"),
    "elan columns": ("dot.txt", elan_columns(), "utf-8"),
    "boris 7": ("b.csv", boris(7, offset=2), "utf-8"),
    "boris 8": ("b.tsv", boris(8, offset=-1.5, sep="\t"), "utf-8"),
    "boris aggregated": ("b.csv", boris("aggregated", offset=1, sep=";"), "utf-8"),
}


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "dot.mp4"
    write_clip(path, 20, (64, 48))
    return path


@pytest.fixture
def read(tmp_path, video):
    def read(files, events=None, more="", clips="clip,video\ndot,dot.mp4", **analysis):
        names = [line.split(",")[0] for line in clips.split("\n")[1:]]
        gaze = [f"P{n},{clip},{f},20,20" for n in (1, 2, 3) for clip in names for f in range(5)]
        keys = "".join(f"{key} = {value!r}\n" for key, value in analysis.items())
        study = (
            f'clips = "clips.csv"\ngaze = "gaze.csv"\nobservers = "observers.csv"\n'
            f"events = {events or next(iter(files))!r}\n[display]\nvideo_width_deg = 30\n"
            f'[picture]\nblack_bars = "keep"\n[analysis]\nclock = "event"\n{keys}{more}'
        )
        shutil.copy(video, tmp_path)
        for name, text in {
            "clips.csv": clips,
            "gaze.csv": "\n".join(["observer,clip,frame,x,y", *gaze]),
            "observers.csv": "observer,list\nP1,A\nP2,A\nP3,B",
            "study.toml": study,
            **files,
        }.items():
            (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return salfuse.read_study(tmp_path / "study.toml")

    return read


@pytest.mark.parametrize("kind", FILES)
def test_every_program_gives_the_same_intervals(read, tmp_path, kind):
    name, text, encoding = FILES[kind]
    study = read({name: text.encode(encoding)}, event="look")
    assert study.clips[0].events_ms == (80, 400)
    assert tmp_path / name in study.inputs
    (document,) = read_documents(tmp_path / name, "utf-8")
    table = AnnotatedVideos(study.stimuli, ()).table(document)
    assert sorted(table.itertuples(index=False)) == sorted(("dot.mp4", *row) for row in TRUTH)
    assert ("'modifier_#1'" in "".join(study.notes)) == ("boris" in kind)


@pytest.mark.parametrize(
    ("analysis", "expected"),
    [({"tier": "bell"}, (120,)), ({"event": 1}, (120,)), ({"event": "words"}, (80, 200, 400))],
)
def test_a_tier_or_a_number_names_the_events(read, analysis, expected):
    assert read({"dot.TextGrid": textgrid()}, **analysis).clips[0].events_ms == expected


def test_a_label_on_two_tiers_needs_a_choice(read):
    files = {"dot.TextGrid": textgrid().replace('"1"', '"look"')}
    with pytest.raises(InputError, match="on the tiers 'words', 'bell'"):
        read(files, event="look")
    with pytest.raises(InputError, match="tier cannot be 'phones'"):
        read(files, tier="phones")
    assert read(files, event="look", tier="words").clips[0].events_ms == (80, 400)


PARTS = "clip,video,start_ms,end_ms\na,dot.mp4,0,320\ndot,dot.mp4,320,800"


@pytest.mark.parametrize(
    ("files", "pattern", "expected"),
    [
        ({"dot.TextGrid": textgrid()}, "*.TextGrid", [(80,), (80,)]),
        ({"dot_w.TextGrid": textgrid()}, "./{clip}_w.TextGrid", [(80,), (80,)]),
        ({"a.eaf": eaf([("dot.wav", 900), ("dot.mp4", 40)])}, "{clip}.eaf", [(120,), (120,)]),
        (
            {"e_a.csv": "event,time_ms\nlook,40", "e_dot.csv": "event,time_ms\nlook,120"},
            "e_{clip}.csv",
            [(40,), (120,)],
        ),
    ],
)
def test_a_pattern_names_files_whose_times_go_to_the_parts(read, files, pattern, expected):
    study = read(files, pattern, clips=PARTS, event="look")
    assert [clip.events_ms for clip in study.clips] == expected


def test_a_listed_video_is_passed_over(read):
    practice = boris(8, observation="dot", media="practice.mp4").replace("0.080", "0.040")
    files = {"b.csv": boris(8) + practice}
    with pytest.raises(InputError, match=r"is about 'practice\.mp4'"):
        read(files, event="look")
    study = read(files, more='[recording]\nignore = "practice*"', event="look")
    assert study.clips[0].events_ms == (80, 400)


def test_a_dependent_tier_has_times_unless_it_divides_its_parent(read):
    child = '<ANNOTATION><REF_ANNOTATION ANNOTATION_REF="a1" {}><ANNOTATION_VALUE>{}'
    child += "</ANNOTATION_VALUE></REF_ANNOTATION></ANNOTATION>"
    more = child.format('ANNOTATION_ID="b"', "a")
    more += child.format('ANNOTATION_ID="c" PREVIOUS_ANNOTATION="b"', "dog")
    files = {"dot.eaf": eaf(more=f'<TIER TIER_ID="parts">{more}</TIER>')}
    assert read(files, event="a").clips[0].events_ms == (200,)
    with pytest.raises(InputError, match="'dog' has no sure time"):
        read(files, event="dog")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("dot.TextGrid", textgrid()[:-30], "not a whole TextGrid"),
        ("dot.TextGrid", b"ooBinaryFile\x08TextGrid\0\0\0\0", "Save as text file"),
        ("dot.TextGrid", textgrid().replace("0.4 ", "40.0 "), "lasts 800 ms"),
        ("cat.TextGrid", textgrid(), "is about 'cat.TextGrid'"),
        ("dot.eaf", eaf()[:-9], "not a sound ELAN file"),
        ("dot.eaf", eaf([("x.mp4", 0), ("y.mp4", 40)]), "different offsets"),
        ("dot.txt", '"#dot.mp4 -- offset: 40"\n' + elan_text(["s"]), "has an offset"),
        ("dot.txt", elan_columns([]) + "\n0\t40\t40\tlook\ta\n40\t80\t40\tlook\tb", "no sure time"),
        ("b.csv", boris(8).replace("dot.mp4", "x.mp4", 1), "several videos"),
        ("b.csv", boris(8) + boris(8, observation="2").replace("0.080", "0.1"), "different times"),
        ("e.csv", "clip,event,onset\ndot,look,0.08", "no column 'time_ms'"),
        ("e.mp4", b"\0\0\0\x18ftypmp42\xff", "is a binary file"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_a_file_that_cannot_be_trusted_is_refused(read, name, text, message):
    with pytest.raises(InputError, match=message):
        read({name: text}, event="look")


@settings(max_examples=60, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.sampled_from(list(FILES)), st.integers(0, 2000), st.integers(0, 40), st.text(max_size=3))
def test_a_damaged_file_gives_no_traceback(read, kind, start, length, inserted):
    name, text, encoding = FILES[kind]
    start %= len(text)
    damaged = text[:start] + inserted + text[start + length :]
    with suppress(InputError):
        assert read({name: damaged.encode(encoding)}, event="look").clips[0].events_ms


def table(column, *cells, times=(80, 160, 240)):
    rows = [f"dot,look,{ms},{cell}" for ms, cell in zip(times, cells, strict=True)]
    return {"events.csv": "\n".join([f"clip,event,time_ms,{column}", *rows])}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (table("Participant ID", "1", "2", "3"), "but the observers are 'P1'"),
        (table("target", "a", "b", "c", times=(80, 80, 160)), "differ in their target"),
        (table("offset_ms", 40, 40, 40), "may be meant to change when"),
        (table("Onset (s)", 1, 2, 3), "may be meant to change when"),
        (table("unit", "ms", "frames", "ms"), "may be meant to change when"),
        (table("observer,observer", "a,a", "a,a", "a,a"), "two columns"),
    ],
)
def test_a_column_that_could_change_who_or_when_is_refused(read, files, message):
    with pytest.raises(InputError, match=message):
        read(files)


@pytest.mark.parametrize(
    "files",
    [
        table("note_offset_ms", 40, 40, 40),
        table("observer", "coder", "coder", "coder"),
        table("word,word", "a,b", "a,b", "a,b"),
    ],
)
def test_a_remark_is_said_to_be_unused(read, files):
    study = read(files)
    column = files["events.csv"].split("\n")[0].split(",")[-1]
    assert study.clips[0].events_ms == (80, 160, 240)
    assert f"These columns of the events are not used: {column!r}." in study.notes


@pytest.mark.parametrize(
    "files",
    [
        table("word", "dog", "cat", ""),
        table("item", 1, 2, 3),
        table("frame", 3, 5, 7),
        table("time_s", 0.08, 0.16, 0.24),
        table("target", "toy", "2", ""),
    ],
)
def test_any_other_column_is_kept_as_a_condition(read, files):
    header, *rows = (line.split(",")[-1] for line in files["events.csv"].split("\n"))
    assert read(files).events[header].tolist() == rows


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (table("observer", "P1", "P2", "P3"), [(0, 80), (1, 160), (2, 240)]),
        (table("kid", "p3", "p2", "p9"), [(1, 160), (2, 80)]),
        (table("list", "A", "B", ""), [(0, 80), (0, 240), (1, 80), (1, 240), (2, 160), (2, 240)]),
    ],
)
def test_events_go_to_the_viewings_that_a_column_names(read, files, expected):
    study = read(files)
    assert list(trial_table(study)[["viewing_row", "time_ms"]].itertuples(False)) == expected
    assert "events at different times in 'dot'" in on_common_clock(study).notes[-1]


def test_events_that_everybody_in_use_shares_are_read(read):
    same = table("observer", "P1", "P2", "P3", times=(80, 80, 80))
    assert read(same).clips[0].events_ms == (80,)
    third_differs = table("observer", "P1", "P2", "P3", times=(80, 80, 160))
    assert read(third_differs, more='[select]\nexclude = "P3"').clips[0].events_ms == (80,)
    by_list = read(table("list", "A", "", "B"), more='[select]\nwhere = {list = "B"}')
    assert by_list.clips[0].events_ms == (160, 240)


def test_numbers_name_observers_only_if_a_clip_has_nearly_all_of_them():
    clips = pd.DataFrame({"clip": ["a", "b"], "frames": 20, "fps": 25, "width": 64, "height": 48})
    gaze = clips[["clip"]].merge(pd.DataFrame({"observer": range(6)}), "cross")
    gaze = gaze.assign(frame=0, x=20, y=20)
    events = pd.DataFrame({"n": range(6), "event": "look", "time_ms": range(40, 280, 40)})
    study = salfuse.make_study(
        clips, gaze, video_width_deg=20, events=events.assign(clip=[*"aaabbb"])
    )
    assert [len(clip.events) for clip in study.clips] == [3, 3]
    own = salfuse.make_study(clips, gaze, video_width_deg=20, events=events[1:].assign(clip="a"))
    assert own.events["viewing_row"].tolist() == [1, 2, 3, 4, 5]


def test_a_file_for_each_observer_is_not_given_to_everybody(read):
    files = {f"P{n}.csv": f"clip,event,time_ms\ndot,look,{40 * n}" for n in (1, 2)}
    with pytest.raises(InputError, match="at different times"):
        read(files, "P*.csv")
