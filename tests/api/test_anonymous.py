"""With `anonymous`, no written file holds an observer's name, by whatever way it came in."""

import base64
import io
import re
import shutil
import zipfile
import zlib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import salfuse
from salfuse.features.video.decoding import probe, read_frames
from salfuse.study.pseudonyms import Pseudonyms, pseudonymised

NAMES = (
    "Zebedee",
    "Quillon Vash",
    "O'Xanthe",
    "Yevgenía",
    "Wystan",
    "Ptolemy",
    "Ignatz",
    "Jocasta",
)
TRACES = re.compile(
    b"zebedee|quillon|vash|xanthe|yevgen|wystan|ptolemy|ignatz|jocasta|marker", re.I
)


@pytest.fixture(scope="module")
def named(small_study, tmp_path_factory):
    """A study with a name or a marker in every folder, file, label, column, area and event."""
    folder = shutil.copytree(small_study.parent, tmp_path_factory.mktemp("named") / "Ignatz's lab")
    people = pd.read_csv(folder / "observers.csv")
    names = dict(zip(people["observer"], NAMES, strict=True))
    people.assign(
        observer=NAMES,
        mother=[f"Mrs{name.upper()}s" for name in NAMES],
        group=people["group"].where(people.index % 2 == 0, "like ZEBEDEE"),
        marker_name=[f"Marker {letter}son" for letter in "ABCDEFGH"],
        marker_born=[f"marker 2019-0{month}-11" for month in range(1, 9)],
        marker_town=["Markerton", "Markerby"] * 4,
        age=np.arange(8) + 31,
        site=["north", "north", "south", "south"] * 2,
        met_wystan=["yes"] * 7 + ["no"],
    ).to_csv(folder / "observers.csv", index=False)
    for old, rows in pd.read_csv(folder / "gaze.csv").groupby("observer"):
        name = names[old]
        rows = rows.assign(observer=name, viewing=f"{name}-monday", room=f"{name.lower()}_room")
        if name in NAMES[:2]:
            rows["viewing"] = "twins marker"
        calibration = rows.head(3).assign(clip=f"calib{name.lower()}s.png")
        (folder / name).mkdir()
        pd.concat([rows, calibration]).to_csv(folder / name / f"{name}-gaze.csv", index=False)
    study = folder / "study.toml"
    text = study.read_text(encoding="utf-8").replace('"gaze.csv"', '"*/*-gaze.csv"')
    box = {"x": 10, "y": 10, "width": 90, "height": 70, "marker_note": "marker"}
    areas = {"name": ["ball", "ball", "Zebedee's marker", "cup of marker_cson"]}
    areas["id"] = ["marker one", "marker two", "", "Jocasta"]
    pd.DataFrame(areas | box | {"x": [10, 110, 210, 60]}).to_csv(
        folder / "marker-a.csv", index=False
    )
    events = pd.DataFrame({"event": ["Wystan marker", "marker speaks"], "time_ms": [400, 600]})
    clips = pd.read_csv(folder / "clips.csv")
    events.merge(clips[["clip"]], how="cross").to_csv(folder / "marker-e.csv", index=False)
    for column in ("video", "faces"):
        for old in clips[column].dropna().unique():
            path = folder / old
            new = path.rename(path.with_name(f"marker-{path.name}"))
            clips[column] = clips[column].replace(old, new.relative_to(folder).as_posix())
    faces = pd.read_csv(folder / "marker-faces.csv")
    faces.assign(
        id="marker " + faces.index.astype(str),
        name=np.resize(["face", "Marker"], len(faces)),
        marker_note="marker",
    ).to_csv(folder / "marker-faces.csv", index=False)
    clips.assign(marker_remark="marker").to_csv(folder / "clips.csv", index=False)
    top = 'areas = "marker-a.csv"\nevents = "marker-e.csv"\n'
    select = "\n[select]\nexclude = ['Ptolemy']\nwhere = {met_wystan = ['yes']}\n"
    clock = 'clock = "event"\nevent = "Wystan marker"\nbefore_ms = 200\nafter_ms = 600\n'
    study.write_text(f"{top}{text}{select}[analysis]\nmin_observers = 2\n{clock}", encoding="utf-8")
    return study


def unpacked(name, content):
    """Return the text in a file, through archives, Parquet, base64 and compression."""
    if name.endswith(".zip"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return b" ".join(unpacked(each, archive.read(each)) for each in archive.namelist())
    if name.endswith(".parquet"):
        table = pd.read_parquet(io.BytesIO(content))
        levels = [table[each].cat.categories.tolist() for each in table.select_dtypes("category")]
        return content + f"{table.to_csv()}{levels}".encode()
    if name.endswith(".js"):
        packed = re.search(rb'^salfuse.receive\((.*),"(.*)"\);$', content)
        return packed[1] + zlib.decompress(base64.b64decode(packed[2])) if packed else b""
    content = re.sub(rb"base64,([A-Za-z0-9+/=\s]+)", lambda m: base64.b64decode(m[1]), content)
    return content.replace(b"\0", b"")  # NumPy's text has four bytes to a letter


def leaks(out):
    """Return the names and markers in every file's path and content."""
    found = {}
    for path in out.rglob("*"):
        content = unpacked(path.name, path.read_bytes()) if path.is_file() else b""
        if names := TRACES.findall(str(path.relative_to(out)).encode() + content):
            found[path.name] = set(names)
    return found


def test_measure_and_the_viewer_write_only_the_listed_columns(named, tmp_path, caplog):
    how = {"features": "center,face,ball", "jobs": 1}
    plain = salfuse.measure(named, tmp_path, **how)
    salfuse.view(named, tmp_path, movie=True, clips="faces-1", jobs=1)
    assert {"measure_data.zip", "observations.csv", "areas.js", "clip.js"} <= set(leaks(tmp_path))
    caplog.clear()
    hidden = salfuse.measure(
        named, tmp_path, reference="Site=north", keep="Age", anonymous=True, **how
    )
    assert list(hidden.observations)[8:] == ["method", "group", "age", "site", "category"]
    assert "may have names or footage: 'movies', 'viewer', 'viewer.html'." in caplog.text
    dwell = [each.observations.query("measure == 'dwell'") for each in (plain, hidden)]
    assert set(dwell[1]["feature"]) == {"face", "ball", "area-1", "area-2"}
    assert sorted(dwell[0]["value"].dropna()) == pytest.approx(sorted(dwell[1]["value"].dropna()))

    caplog.clear()
    for clip in ("objects-1", "faces-2"):
        salfuse.view(named, tmp_path, by="site", movie=True, clips=clip, anonymous=True, jobs=1)
    assert {path.stem for path in tmp_path.glob("movies/*")} == {"objects-1", "faces-2"}
    assert caplog.text.count("are removed: 'faces-1.mp4'") == 1
    assert not re.search("changed since|not shown|not written anonymously", caplog.text)
    assert leaks(tmp_path) == {}
    assert not TRACES.search(caplog.text.encode())
    assert '["site",["north","south"]]' in (tmp_path / "viewer/study.js").read_text("utf-8")


def test_an_anonymous_viewer_removes_its_own_movies_and_names_the_rest(
    small_study, tmp_path, caplog
):
    salfuse.view(small_study, tmp_path, movie=True, clips=["faces-1", "faces-2"], jobs=1)
    (tmp_path / "movies/faces-2.mp4").write_bytes(b"edited")
    salfuse.view(small_study, tmp_path, anonymous=True, jobs=1)
    assert [path.name for path in tmp_path.glob("movies/*")] == ["faces-2.mp4"]
    assert "may have names or footage: 'movies'." in caplog.text


def test_an_anonymous_viewer_leaves_out_results_with_a_name_in_an_area(named, tmp_path, caplog):
    salfuse.measure(named, tmp_path, measures="dwell", features="center", jobs=1)
    salfuse.view(named, tmp_path, anonymous=True, jobs=1)
    assert "salfuse measure have an observer's name" in caplog.text
    assert leaks(tmp_path / "viewer") == {}


def test_a_study_keeps_no_column_unless_asked_and_only_common_labels(named):
    study = salfuse.read_study(named)
    assert list(pseudonymised(study).viewings) == ["observer", "clip", "viewing"]
    assert set(pseudonymised(study).quality["viewing"]) == {"viewing-1", "label-1"}
    sessions = study.viewings["site"].map({"north": "pre", "south": "post"})
    study = replace(study, viewings=study.viewings.assign(viewing=sessions))
    assert pseudonymised(study).viewings["viewing"].equals(sessions)


def test_run_and_compare_name_nobody(named, tmp_path, caplog):
    results = salfuse.run(named, tmp_path, save_maps=True, anonymous=True, jobs=1)
    salfuse.compare(named, "group", tmp_path, permutations=20, anonymous=True, jobs=1)
    salfuse.view(named, tmp_path, anonymous=True, jobs=1)
    assert not re.search("changed since|not shown|not written anonymously", caplog.text)
    assert any("other stimuli" in note for note in results.notes)
    assert leaks(tmp_path) == {}
    assert not TRACES.search(caplog.text.encode())


def test_any_column_can_be_compared_with_the_same_result(named):
    how = {"measure": "dwell", "features": "center", "permutations": 20, "jobs": 1}
    plain, hidden = (
        salfuse.compare(named, "site + number(age)", anonymous=a, **how) for a in (False, True)
    )
    columns = ["term", "first", "second", "difference", "p"]
    pd.testing.assert_frame_equal(
        *(each.overall.query("feature == 'ball'")[columns] for each in (plain, hidden))
    )


def test_check_names_nobody_and_shows_no_frame(named, tmp_path, cli):
    plain = salfuse.check_study(named, tmp_path, overlays=["all"], jobs=1)
    assert {"check.html", "gaze.csv", "data_quality.csv", "alignment.csv"} <= set(leaks(tmp_path))
    done = cli("check", named, "--out", tmp_path, "--anonymous", "--jobs", 1)
    assert done.returncode == 0
    assert leaks(tmp_path) == {}
    assert not TRACES.search((done.stdout + done.stderr).encode())
    for name in ("gaze.csv", "data_quality.csv"):
        assert pd.read_csv(tmp_path / name)["observer"].is_monotonic_increasing
    alignment = pd.read_csv(tmp_path / "alignment.csv")
    assert alignment.query("level == 'observer'")["name"].is_monotonic_increasing
    assert sorted(alignment["nss"]) == pytest.approx(sorted(plain.alignment["nss"]), rel=1e-4)
    pictures = [next(read_frames(probe(path), [0])) for path in tmp_path.glob("overlays/*")]
    for path in tmp_path.glob("frames/*"):
        with Image.open(path) as image:
            pictures.append(np.asarray(image)[:-22])
    assert len(pictures) == 3 + 4
    # Gaze and the outlines of areas lie over the grey.
    assert all(np.mean(np.abs(picture - 128.0) < 4) > 0.7 for picture in pictures)


def test_a_study_that_does_not_fit_names_nobody(named, tmp_path):
    folder = shutil.copytree(named.parent, tmp_path / named.parent.name)
    for path in folder.glob("*/*-gaze.csv"):
        pd.read_csv(path).assign(x=9000).to_csv(path, index=False)
    with pytest.raises(salfuse.InputError, match=r"^an input file, clip 'faces-1'.*off") as caught:
        salfuse.check_study(folder / "study.toml", tmp_path / "out", anonymous=True, jobs=1)
    assert "cannot be analysed" in (tmp_path / "out/check.html").read_text(encoding="utf-8")
    assert leaks(tmp_path / "out") == {}
    assert not TRACES.search(str(caught.value).encode())


def test_a_clip_that_is_named_after_an_observer_is_refused(named):
    study = salfuse.read_study(named)
    clips = (replace(study.clips[0], scene="wystan_at_home"), *study.clips[1:])
    with pytest.raises(salfuse.InputError, match=r"name is in 'wystan_at_home'\. Rename"):
        salfuse.run(replace(study, clips=clips), anonymous=True)
    settings = study.settings.model_copy(update={"maps": {"mother": "maps/{clip}-Jocasta.npy"}})
    with pytest.raises(salfuse.InputError, match=r"Jocasta\.npy"):
        salfuse.run(replace(study, settings=settings), anonymous=True)


@pytest.fixture(scope="module")
def pseudonyms(named):
    return Pseudonyms(salfuse.read_study(named))


@given(
    st.sampled_from(NAMES),
    st.sampled_from([str, repr, str.upper, lambda name: name.replace(" ", "_")]),
    st.sampled_from(["{} blinked.", "See sub-{}_run1.json", "Odd: 'x {}'", "C:\\2{}\\a"]),
)
def test_any_wording_of_a_note_loses_the_name(pseudonyms, name, spelled, wording):
    (note,) = pseudonyms.sentences([wording.format(spelled(name))])
    assert name.casefold() not in note.casefold().replace("_", " ")


def test_numbers_as_names_leave_counts_and_clips_alone(watched):
    clips = pd.DataFrame({"clip": ["1"], "width": 64, "height": 48, "frames": 5, "fps": 25})
    gaze = watched(["1"], 5, (64, 48)).replace(
        {"observer": dict(zip("abcdef", "123456", strict=True))}
    )
    pseudonyms = Pseudonyms(salfuse.make_study(clips, gaze, video_width_deg=20))
    hidden = pseudonyms.study().viewings["observer"][1]
    notes = ["2 of 6 viewings of '1' are short.", "Observer '2' blinked."]
    assert pseudonyms.sentences(notes) == (notes[0], f"Observer {hidden!r} blinked.")


def test_the_ids_of_given_faces_stay_hidden_as_speakers_and_as_targets(small_study, tmp_path):
    folder = shutil.copytree(small_study.parent, tmp_path / "study")
    clips = pd.read_csv(folder / "clips.csv")
    ids, box = ["marker one", "marker two"], {"y": 40, "width": 60, "height": 80}
    faces = pd.DataFrame({"name": "face", "id": ids, "x": [40, 200], **box})
    faces.to_csv(folder / "two.csv", index=False)
    clips.drop(columns="faces").to_csv(folder / "clips.csv", index=False)
    speech = pd.DataFrame({"id": ids, "start_ms": [0, 600], "end_ms": [600, 1200]})
    speech.merge(clips[["clip"]], how="cross").to_csv(folder / "speaking.csv", index=False)
    study, out = folder / "study.toml", tmp_path / "out"
    clock = '[analysis]\nclock = "event"\nevent = "turn"\nbefore_ms = 200\nafter_ms = 600\n'
    top = 'areas = "two.csv"\nspeaking = "speaking.csv"\n'
    study.write_text(top + study.read_text(encoding="utf-8") + clock, encoding="utf-8")
    how = {"anonymous": True, "jobs": 1}
    salfuse.run(study, out, features="speaker,center", **how)
    found = salfuse.measure(study, out, features="speaker,center", **how)
    salfuse.view(study, out, **how)
    assert "preference" in set(found.observations["measure"])
    assert not leaks(out)
