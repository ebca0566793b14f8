import shutil

import pytest

from salfuse import InputError, init_study, read_study
from salfuse.io.tables import read_table

from ..io import exports
from ..io.lab import points, write_clip
from ..io.test_formats import assert_is_the_recording


def lay_out(folder, files, videos):
    shutil.copytree(videos, folder / "films")
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def fill_in(study, display="", recording=""):
    text = study.read_text(encoding="utf-8")
    text = text.replace("\n[display]", f"\n[display]\nvideo_width_deg = 30\n{display}")
    new = [line for line in recording.split("\n") if f"\n{line.split(' ')[0]} =" not in text]
    text = text.replace("\n[recording]", "\n".join(["\n[recording]", *new]))
    study.write_text(text, encoding="utf-8")
    return read_study(study)


SELF_NAMING = set(exports.WRITERS) - {
    exports.mapped,
    exports.coutrot,
    exports.diem,
    exports.dataviewer_fixations,
}


@pytest.mark.parametrize(
    "writer", [w for w in exports.WRITERS if w in SELF_NAMING], ids=lambda w: w.__name__
)
def test_a_folder_needs_only_what_its_files_do_not_say(writer, tmp_path, videos):
    files, display, recording = writer()
    lay_out(tmp_path, files, videos)
    dataset = fill_in(init_study(tmp_path), display, recording)
    assert_is_the_recording(dataset, same_observers=writer is not exports.dhf1k_images)


def test_nothing_is_guessed_and_the_messages_are_listed(tmp_path, videos):
    lay_out(tmp_path, exports.eyelink_samples()[0], videos)
    study = init_study(tmp_path)
    text = study.read_text(encoding="utf-8")
    assert 'gaze = "*.asc"' in text
    assert "'VIDEO_START'" in text.split("The first trials have")[1].split("Which clip")[0]
    with pytest.raises(InputError, match="video_width_deg"):
        read_study(study)


def test_the_column_or_file_name_that_holds_the_clip_is_found(tmp_path, videos):
    lay_out(tmp_path / "a", exports.dataviewer_fixations()[0], videos)
    assert '\ncolumns = { clip = "movie" }' in init_study(tmp_path / "a").read_text("utf-8")
    files = {f"eyes/P1_{clip}.csv": "frame,x,y\n0,9,9" for clip in exports.CLIPS}
    lay_out(tmp_path / "b", files | {"observers.csv": "observer,group\nP1,old"}, videos)
    dataset = fill_in(init_study(tmp_path / "b"))
    assert list(dataset.viewings.loc[1]) == ["P1", "002", "1", "old"]


def test_an_unknown_table_lists_its_columns(tmp_path, videos):
    lay_out(tmp_path, exports.mapped()[0], videos)
    assert "'clock', 'gx', 'gy', 'state'" in init_study(tmp_path).read_text(encoding="utf-8")


def test_folders_are_categories_and_names_stay_text(tmp_path):
    for name in ("faces/=1+1", "faces/a", "land scapes/a"):
        write_clip(tmp_path / f"{name}.mp4", 2)
    (tmp_path / "g.csv").write_text("observer,clip,frame,x,y\n1,=1+1,0,9,9", encoding="utf-8")
    assert len(points(fill_in(init_study(tmp_path)), "=1+1")) == 1
    clips = read_table(tmp_path / "clips.csv")
    assert list(clips["clip"]) == ["=1+1", "faces_a.mp4", "land scapes_a.mp4"]
    assert list(clips["category"]) == ["faces", "faces", "land scapes"]
    assert "\n=" not in (tmp_path / "clips.csv").read_text(encoding="utf-8")


def test_nothing_is_overwritten(tmp_path, videos):
    with pytest.raises(InputError, match="no videos"):
        init_study(tmp_path)
    lay_out(tmp_path, {"clips.csv": "mine"}, videos)
    init_study(tmp_path)
    assert (tmp_path / "clips.csv").read_text(encoding="utf-8") == "mine"
    with pytest.raises(InputError, match="exists already"):
        init_study(tmp_path)


def test_tables_in_another_encoding_are_found_and_go_with_the_new_clips_table(tmp_path):
    write_clip(tmp_path / "été.mp4", 2)
    (tmp_path / "g.csv").write_text("observer,clip,frame,x,y\nZoë,été,0,9,9", encoding="cp1252")
    (tmp_path / "people.csv").write_text("observer,group\nZoë,bébé", encoding="cp1252")
    study = init_study(tmp_path)
    text = study.read_text(encoding="utf-8")
    study.write_text(text.replace("\n# encoding", "\nencoding"), encoding="utf-8")
    assert list(fill_in(study).viewings.loc[0]) == ["Zoë", "été", "1", "bébé"]
