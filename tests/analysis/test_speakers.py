"""Speakers and listeners: from labels, as weights and dwell, against chance, and as turns."""

import numpy as np
import pandas as pd
import pytest

import salfuse
from salfuse._utils.workers import Workers
from salfuse.maps import speakers
from salfuse.maps.events import with_found_events
from salfuse.maps.plan import plan_study
from salfuse.maps.speakers import find_speakers
from salfuse.stats.propensity import by_covariates, by_identity

WIDTH, HEIGHT, FRAMES, PEOPLE, CLIPS = 320, 200, 80, 16, ["a", "b", "c"]
SEATS, IDS = np.array([[70, 80], [160, 70], [250, 80]]), ("ann", "bo", "cy")
TALKER = np.repeat([0, 1, 0, 2, 0, 0, 1, 0], 10)
MAPS = "center,speaker"


def boxes(name="face", size=(36, 44), down=0):
    table = pd.DataFrame(SEATS + np.array([0, down]) - np.divide(size, 2), columns=["x", "y"])
    return table.assign(name=name, id=IDS, width=size[0], height=size[1])


def labels(*rows):
    return pd.DataFrame(rows, columns=["clip", "id", "start_ms", "end_ms"])


TURNS = labels(
    *((c, IDS[w], 1000 * i, 1000 * i + 1000) for c in CLIPS for i, w in enumerate(TALKER[::10]))
)


def tables(watched):
    """Of the gaze, 0.7 is on the `watched` seat of each clip and frame, and the rest anywhere."""
    random = np.random.default_rng(0)
    index = pd.MultiIndex.from_product([range(len(CLIPS)), range(FRAMES), range(PEOPLE)])
    gaze = index.to_frame(False, ["clip", "frame", "observer"])
    seats = np.broadcast_to(watched, (len(CLIPS), FRAMES))[gaze["clip"], gaze["frame"]]
    aimed = SEATS[seats] + random.normal(0, 7, (len(gaze), 2))
    anywhere = random.uniform(0, (WIDTH, HEIGHT), aimed.shape)
    gaze[["x", "y"]] = np.where(random.random((len(gaze), 1)) < 0.7, aimed, anywhere)
    clips = {"clip": CLIPS, "frames": FRAMES, "width": WIDTH, "height": HEIGHT, "fps": 10}
    return pd.DataFrame(clips), gaze.assign(clip=np.array(CLIPS)[gaze["clip"]])


def study_of(speaking=TURNS, watched=TALKER, areas=None, **options):
    areas = boxes() if areas is None else areas
    return salfuse.make_study(
        *tables(watched), video_width_deg=32, areas=areas, speaking=speaking, **options
    )


def overall(study):
    return salfuse.run(study, features=MAPS, jobs=1).overall.set_index("feature")


def test_gaze_on_the_speaker_is_theirs_and_beats_chance():
    found = overall(study_of())
    assert found.index.tolist() == ["center", "speaker", "listener", "uniform"]
    assert found["weight"][["speaker", "listener"]].tolist() == pytest.approx([0.7, 0], abs=0.05)
    shares = np.bincount(TALKER) / FRAMES
    assert found.loc["speaker", "chance"] == pytest.approx(0.7 * shares @ shares, abs=0.03)
    assert found.loc["speaker", "excess_low"] > 0.25 and found.loc["listener", "excess_high"] < 0


def test_a_favourite_who_also_talks_most_is_no_effect_of_speech():
    speaker = overall(study_of(watched=0)).loc["speaker"]
    assert speaker["weight"] == pytest.approx(0.7 * 5 / 8, abs=0.04)
    assert speaker["chance"] == pytest.approx(speaker["weight"], abs=0.01)


def test_one_talker_in_each_clip_is_not_explained_away():
    talkers = labels(*((clip, face, 0, 8000) for clip, face in zip(CLIPS, IDS, strict=True)))
    speaker = overall(study_of(talkers, np.arange(3)[:, None])).loc["speaker"]
    assert speaker[["weight", "chance"]].tolist() == pytest.approx([0.7, 0.7 / 3], abs=0.05)


def test_propensities_keep_their_margins_and_follow_a_covariate():
    random = np.random.default_rng(1)
    strata, who = np.divmod(np.arange(2400), 4)
    size = random.normal(size=2400)
    utility = (2 * size + who / 2 + random.gumbel(size=2400)).reshape(-1, 4)
    chosen = (utility.argsort().argsort() >= random.integers(2, 4, (600, 1))).ravel() * 1.0
    own, framed = by_identity(chosen, strata, who), by_covariates(chosen, strata, size[:, None])
    for scores, groups in [(own, who), (own, strata), (framed, strata)]:
        assert np.bincount(groups, scores) == pytest.approx(np.bincount(groups, chosen), abs=1e-3)
    assert framed @ size == pytest.approx(chosen @ size, rel=0.08)


def test_dwell_on_each_roles_parts_is_a_plain_count():
    areas = pd.concat([boxes(), boxes("eyes", (28, 12), -8), boxes("mouth", (20, 10), 10)])
    study = study_of(areas=areas, watched=np.roll(TALKER, 4))
    gaze = tables(np.roll(TALKER, 4))[1]
    steps = gaze[["x", "y"]].to_numpy()[:, None] - SEATS
    face, eyes, mouth = (
        (abs(steps - (0, down)) < np.divide(size, 2)).all(axis=2)
        for size, down in [((36, 44), 0), ((28, 12), -8), ((20, 10), 10)]
    )
    speaks = TALKER[gaze["frame"], None] == range(3)
    results = salfuse.run(study, features=f"{MAPS},eyes,mouth", jobs=1)
    found = results.dwell.query("period == 'all'").groupby("feature")["dwell"].mean()
    for role, has in {"speaker": speaks, "listener": ~speaks}.items():
        expected = {f"whole_{role}": face, f"{role}_eyes": eyes, f"{role}_mouth": mouth}
        for name, inside in (expected | {role: face & ~eyes & ~mouth}).items():
            assert found[name] == pytest.approx((inside & has).any(axis=1).mean(), abs=1e-3), name
    assert set(results.by_id.query("feature == 'speaker'")["id"]) == set(IDS)


def test_a_prediction_goes_to_the_speaker():
    bits = [
        salfuse.run(study_of(), features=features, jobs=1)
        .scores.query("scheme == 'lasso' and period == 'all'")["ig"]
        .mean()
        for features in (MAPS, "center,face")
    ]
    assert bits[0] - bits[1] > 0.6


def test_your_own_area_called_speaker_stays_yours():
    areas = pd.concat([boxes(), boxes("speaker", (30, 30), 80)[:1]])
    results = salfuse.run(study_of(None, areas=areas), features="face,speaker", jobs=1)
    assert results.features == ("face", "speaker", "uniform") and results.speaking is None
    with pytest.raises(salfuse.InputError, match="'speaker' has the name of a built-in map"):
        plan_study(study_of(areas=areas), "listener")


def found_turns(*rows, areas=None, **analysis):
    speaking = labels(*(("a", *row) for row in rows), ("b", "", None, None), ("c", "", None, None))
    study = study_of(speaking, areas=areas, analysis={"event": "turn", **analysis})
    events = with_found_events(study, plan_study(study, "center"), Workers(1, None)).events
    return events[["time_ms", "target", "distractor"]].to_numpy().tolist()


def test_a_turn_is_another_face_beginning():
    rows = [("ann", 0, 2000), ("bo", 500, 900), ("ann", 2500, 4000), ("cy", 3800, 5000)]
    rows += [("ann", 6000, 6500), ("bo", 6000, 7000), ("bo", 7400, 7900)]
    assert found_turns(*rows) == [[500, "bo", "ann"], [3800, "cy", "ann"]]


def test_a_face_that_arrives_speaking_takes_no_turn():
    areas = boxes().assign(start_ms=[0, 2900, 0], end_ms=[4000, 8000, 8000])
    rows = [("ann", 1000, 2000), ("bo", 3000, 3500), ("ann", 3600, 3900), ("cy", 5000, 6000)]
    expected = [[1000, "ann", ""], [3600, "ann", "bo"], [5000, "cy", ""]]
    assert found_turns(*rows, areas=areas) == expected


def written_study(folder, name, text):
    clips, gaze = tables(TALKER)
    clips[:1].to_csv(folder / "clips.csv", index=False)
    gaze.query("clip == 'a'").to_csv(folder / "gaze.csv", index=False)
    boxes().to_csv(folder / "areas.csv", index=False)
    (folder / name).write_text(text, encoding="utf-8")
    files = "".join(f'{key} = "{key}.csv"\n' for key in ("clips", "gaze", "areas"))
    (folder / "study.toml").write_text(
        f'{files}speaking = "{name}"\n[display]\nvideo_width_deg = 32\n'
    )
    return folder / "study.toml"


def speech_in(*written):
    plan = find_speakers(plan_study(salfuse.read_study(written_study(*written)), MAPS), Workers(1))
    return plan.speech["a"].intervals.to_numpy().tolist(), " ".join(plan.notes)


def textgrid(**tiers):
    text = f'"ooTextFile" "TextGrid" 0 8 <exists> {len(tiers)}\n'
    for name, rows in tiers.items():
        text += f'"IntervalTier" "{name}" 0 8 {len(rows)}\n'
        text += "".join(f'{start} {end} "{label}"\n' for start, end, label in rows)
    return text


HEADER = "clip,id,start_ms,end_ms\n"
WORDS = [(1, 1.4, "well"), (1.4, 1.6, "sp"), (1.6, 2, "yes"), (2, 5, "silent"), (5, 6, "no")]
NAMES = [(1, 2, "Ann"), (2, 3, ""), (3, 4, "bo"), (4, 5, "radio"), (5, 6, "ann")]


@pytest.mark.parametrize(
    ("name", "text", "unused"),
    [
        ("s.csv", HEADER + "a,bo,3000,4000\na,ANN,1000,1700\na,ann,1500,2000\na,ann,5e3,6e3", ""),
        ("a.TextGrid", textgrid(Ann=WORDS, bo=[(3, 4, "so")], notes=[(0, 8, "x")]), "'notes'"),
        ("a.TextGrid", textgrid(who=NAMES), "'radio'"),
    ],
)
def test_a_table_and_both_kinds_of_tier_say_the_same(tmp_path, name, text, unused):
    intervals, notes = speech_in(tmp_path, name, text)
    assert intervals == [["ann", 1000, 2000], ["bo", 3000, 4000], ["ann", 5000, 6000]]
    assert unused in notes and bool(unused) == bool(notes)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("s.csv", HEADER + "a,di,0,900", "line 2: there is no face 'di'.*'ann', 'bo', 'cy'"),
        ("s.csv", HEADER + "z,bo,0,900", "line 2: there is no clip 'z'"),
        ("s.csv", HEADER + "a,bo,0,900\na,bo,1000,", "line 3: fill in"),
        ("s.csv", HEADER + "a,bo,900,100", "end_ms must be later"),
        ("s.csv", HEADER + "a,bo,1.5,7.2", "seem to be seconds"),
        ("s.csv", HEADER + "a,bo,61000,62000", "lasts 8000 ms"),
        ("s.csv", "clip,id,start,end\na,bo,0,900", "no column 'start_ms'"),
        ("a.TextGrid", textgrid(words=WORDS), "has the tiers 'words'.*Name each person's tier"),
    ],
)
def test_faulty_labels_are_named(tmp_path, name, text, message):
    with pytest.raises(salfuse.InputError, match=message):
        speech_in(tmp_path, name, text)


def test_a_clip_without_video_needs_labels():
    with pytest.raises(salfuse.InputError, match="no video of 'c', so nothing tells who speaks"):
        plan_study(study_of(TURNS.query("clip != 'c'")), MAPS)


def test_anonymous_results_number_the_speakers(tmp_path):
    text = textgrid(ann=WORDS, bo=[(3, 4, "so")], Zebedee=[(0, 8, "x")])
    study = written_study(tmp_path, "a.TextGrid", text)
    results = salfuse.run(study, tmp_path / "out", features=MAPS, anonymous=True, jobs=1)
    assert pd.read_csv(tmp_path / "out/speaking.csv")["id"].tolist() == ["id-1", "id-2", "id-1"]
    assert set(results.by_id.query("feature == 'speaker'")["id"]) == {"id-1", "id-2"}
    report = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "Zebedee" not in report and "not matter who speaks" in report
    assert salfuse.read_results(tmp_path / "out").speaking.equals(results.speaking)


def test_turns_and_speakers_are_found_once(monkeypatch):
    study, clips = study_of(analysis={"event": "turn"}), []
    real = speakers._faces_and_speech
    monkeypatch.setattr(speakers, "_faces_and_speech", lambda *a: clips.append(a) or real(*a))
    found = salfuse.measure(study, measures="latency,dwell", features=MAPS, jobs=1)
    assert len(clips) == len(CLIPS)
    assert {"target", "speaker"} <= set(found.observations["feature"])
