"""The editor's server: whom it answers, and what its saves do to a study's files."""

import json
import signal
import subprocess
import sys
import threading
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pytest

import salfuse
from salfuse.io.tables import read_table
from salfuse.study.areas.read import study_areas
from salfuse.viewer import area_files, server

BOX = {"shape": "box", "x": 10, "y": 10, "width": 30, "height": 20}
TOY = {"name": "toy", "clip": "a", "rows": [BOX]}
TYPED = (
    "Label;Video;Frame;x;y;width;height;Note Colour\n"
    "ball;a;0;10,5;10;20;20;=red\n"
    "ball;a;9;50;10;20;20;=red\n"
    "sign;=b;;5;5;50;20;grün\n"
    "sign;practice;3;5;5;50;20;old\n"
)


class Client:
    def __init__(self, link):
        self.link = urlsplit(link)
        self.root = self.link.path.rpartition("/")[0]

    def send(self, path, body=None, headers=None):
        connection = HTTPConnection("127.0.0.1", self.link.port)
        connection.request(
            "POST" if body else "GET", path, body and json.dumps(body), headers or {}
        )
        return connection

    def request(self, *arguments):
        connection = self.send(*arguments)
        reply = connection.getresponse()
        text = reply.read().decode()
        connection.close()
        return reply.status, text

    def save(self, removed=(), added=(), clips=("a",)):
        keys = {clip: [a["key"] for a in removed if a["clip"] == clip] for clip in ("a", "=b")}
        body = {"clips": clips, "removed": {c: k for c, k in keys.items() if k}, "added": added}
        reply = json.loads(self.request(f"{self.root}/areas", body)[1])
        return reply.get("result", reply)

    def areas(self, clip="a"):
        return self.save(clips=[clip])["areas"][0]


@pytest.fixture
def connect(start_editor):
    return lambda path, **how: Client(start_editor(path, **how).link)


def contents(folder):
    return {each.name: each.read_bytes() for each in folder.iterdir() if each.is_file()}


def outlines(path):
    """Return every name's outlines in each frame of each clip."""
    return {
        (name, clip): [
            sorted(each.round(3).tolist() for each in areas.outlines(np.arange(20)).polygons(frame))
            for frame in range(20)
        ]
        for name, by_clip in study_areas(salfuse.read_study(path)).items()
        for clip, areas in by_clip.items()
    }


def shifted(area, pixels):
    return area | {"rows": [row | {"x": row["x"] + pixels} for row in area["rows"]]}


def test_only_the_link_from_its_own_page_is_answered(small_folder, connect, monkeypatch):
    bound, bind = [], server.bind_sockets
    monkeypatch.setattr(server, "bind_sockets", lambda *at: bound.extend(bind(*at)) or bound)
    client = connect(path := small_folder())
    assert [each.getsockname()[0] for each in bound] == ["127.0.0.1"]
    port, root, before = client.link.port, client.root, contents(path.parent)
    assert len(root) > 40
    requests = {"viewer.html": None, "viewer/study.js": None, "follow": {"areas": [TOY]}}
    requests["areas"] = {"clips": ["a"], "added": [TOY]}
    strangers = [
        {"Host": f"example.invalid:{port}"},
        {"Host": f"127.0.0.1.example.invalid:{port}"},
        {"Origin": "http://example.invalid"},
        {"Origin": f"http://127.0.0.1:{port + 1}"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
    ]
    for name, body in requests.items():
        for secret in ("", "/x", root[:-1], f"{root}x"):
            assert client.request(f"{secret}/{name}", body)[0] == 403
        for headers in strangers:
            assert client.request(f"{root}/{name}", body, headers)[0] == 403, (name, headers)
    (path.parent / "private.js").write_text("private", encoding="utf-8")
    for name in ("study.toml", f"viewer/{'../' * 9}{path.parent}/private.js", "viewer/..%2f..%2fx"):
        assert client.request(f"{root}/{name}")[0] in (403, 404, 405)
    assert client.request(f"{root}/areas", {"clips": 3})[0] == 400
    assert "no clip named" in client.save(added=[TOY | {"clip": "../x"}])["error"]
    assert contents(path.parent) == before | {"private.js": b"private"}
    clicked = {
        "Host": f"localhost:{port}",
        "Sec-Fetch-Site": "cross-site",
        "Sec-Fetch-Dest": "document",
    }
    assert client.request(f"{root}/viewer.html", None, clicked)[0] == 200


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_the_first_save_makes_a_table_and_names_it(small_folder, connect, end):
    path = small_folder(files={"areas.csv": "somebody else's"})
    path.write_bytes(text := b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", end.encode()))
    client = connect(path)
    client.save(added=[TOY])
    entry = f'areas = "areas-2.csv"{end}'.encode()
    assert path.read_bytes().replace(entry, b"") == text != path.read_bytes()
    first = (path.parent / "areas-2.csv").read_bytes()
    client.save(added=[TOY])
    assert salfuse.read_study(path).areas["id"].tolist() == ["1", "2"]
    assert (path.parent / "areas.csv").read_bytes() == b"somebody else's"
    assert {each.read_bytes() for each in path.parent.glob("backups/*.bak")} == {text, first}


def test_a_typed_table_keeps_its_columns_and_its_other_rows(small_folder, connect):
    top = 'areas = "mine.csv"\nrecording.ignore = ["practice"]'
    path = small_folder(top, {"mine.csv": TYPED})
    client, before, study = connect(path), outlines(path), path.read_bytes()
    (ball,) = client.areas()
    client.save([ball], [shifted(ball, 16), TOY])
    assert path.read_bytes() == study
    text = (path.parent / "mine.csv").read_text(encoding="utf-8-sig")
    assert text.startswith("name,clip,frame,x,y,width,height,Note Colour,")
    table = read_table(path.parent / "mine.csv")
    assert table["note_colour"].tolist() == ["=red", "=red", "grün", "old", ""]
    assert table["frame"].tolist() == ["0", "9", "", "3", ""]
    assert table["x"].tolist() == ["26.5", "66", "5", "5", "10"]
    assert outlines(path)["sign", "=b"] == before["sign", "=b"]


FOREIGN = {
    "aois/{clip}.xml": (
        "aois/a.xml",
        "<annotations><version>1.1</version><meta><task><size>20</size><original_size><width>320"
        '</width><height>200</height></original_size></task></meta><track id="0" label="ball">'
        '<box frame="0" outside="0" keyframe="1" xtl="20" ytl="20" xbr="60" ybr="60"/>'
        '<box frame="9" outside="0" keyframe="1" xtl="80" ytl="20" xbr="120" ybr="60"/>'
        '</track><track id="1" label="cup">'
        '<box frame="3" outside="0" keyframe="1" xtl="200" ytl="20" xbr="260" ybr="60"/>'
        "</track></annotations>",
    ),
    "all.csv": ("all.csv", "name,x,y,width,height,note\nball,10,10,20,20,x\ncup,90,10,20,20,y\n"),
    "titled.csv": (
        "titled.csv",
        "Coded in May\nname,clip,x,y,width,height\nball,a,10,10,20,20\ncup,a,90,10,20,20\n",
    ),
}


@pytest.mark.parametrize("entry", FOREIGN)
def test_a_file_that_cannot_be_written_back_is_never_touched(small_folder, connect, entry):
    name, text = FOREIGN[entry]
    path = small_folder(f'areas = [\n  "{entry}",  # from May\n]', {name: text})
    client, before = connect(path), outlines(path)
    client.save(added=[TOY])
    assert entry in path.read_text(encoding="utf-8")
    (ball,) = (area for area in client.areas() if area["name"] == "ball")
    assert "takes the place of" in client.save([ball], [shifted(ball, 16)])["notes"][1]
    assert entry not in path.read_text(encoding="utf-8")
    assert "# from May" in path.read_text(encoding="utf-8")
    assert (path.parent / name).read_text(encoding="utf-8") == text
    after = outlines(path)
    assert [key for key in before if before[key] != after[key]] == [("ball", "a")]
    assert np.subtract(after["ball", "a"][5], before["ball", "a"][5]) == pytest.approx(
        np.tile([0.1, 0], (1, 4, 1)), abs=2e-3
    )


def test_nothing_is_written_outside_the_study(small_folder, connect, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside")
    (outside / "shared.csv").write_text(text := "name,clip,x,y,width,height\nball,a,1,1,20,20\n")
    path = small_folder('areas = "linked.csv"')
    (path.parent / "linked.csv").symlink_to(outside / "shared.csv")
    (path.parent / "backups").symlink_to(outside)
    client = connect(path)
    assert "leads out of" in client.save(client.areas(), [TOY])["error"]
    (path.parent / "backups").unlink()
    client.save(client.areas(), [TOY])
    assert salfuse.read_study(path).areas["name"].tolist() == ["toy"]
    assert contents(outside) == {"shared.csv": text.encode()}


def test_a_change_by_hand_is_never_overwritten(small_folder, connect, monkeypatch):
    header = "name,clip,x,y,width,height\n"
    path = small_folder('areas = "a.csv"', {"a.csv": f"{header}ball,a,1,1,9,9\ncup,a,2,2,9,9\n"})
    client, table = connect(path), path.parent / "a.csv"
    ball, cup = client.areas()
    table.write_text(f"{header}ball,a,7,1,9,9\ncup,a,2,2,9,9\nhat,a,3,3,9,9\n")
    before = contents(path.parent)
    assert client.save([ball, cup], [shifted(ball, 1), shifted(cup, 1)])["isConflict"]
    assert contents(path.parent) == before
    assert not client.save([cup], [shifted(cup, 10)])["isConflict"]
    assert salfuse.read_study(path).areas["x"].tolist() == [7, 12, 3]

    write = area_files.write_table  # the hand is quicker than the save
    monkeypatch.setattr(
        area_files, "write_table", lambda *a, **k: (write(*a, **k), table.write_text(header))
    )
    assert client.save(added=[TOY])["isConflict"]
    assert contents(path.parent) == before | {"a.csv": table.read_bytes()}
    assert table.read_text() == header


@pytest.mark.parametrize(
    ("area", "words"),
    [({"name": "Sign"}, "your own maps"), ({"rows": [BOX | {"x": 900}]}, "off the picture")],
)
def test_what_the_study_would_refuse_is_not_saved(small_folder, connect, area, words):
    path = small_folder('maps.sign = "sign.npy"')
    before = contents(path.parent)
    assert words in connect(path).save(added=[TOY | area])["error"]
    assert contents(path.parent) == before


def test_areas_of_every_kind_come_back_as_they_were(small_folder, connect, random_areas):
    path = small_folder('areas = "a.csv"', {"a.csv": random_areas.to_csv(index=False)})
    client, before = connect(path), outlines(path)
    areas = client.areas("=b")
    assert len(areas) > len({area["name"] for area in areas}), "some are divided at the cut"
    client.save(areas, areas)
    assert outlines(path) == before


def test_a_persons_faces_stay_apart_under_one_id(small_folder, connect, two_faces):
    speaking = {"speaking.csv": "clip,id,start_ms,end_ms\na,1,0,500\na,2,500,900\n"}
    path = small_folder('speaking = "speaking.csv"', speaking, video=True)
    client = connect(path)
    first, _, _, second = faces = client.areas()
    assert [face["detected"] for face in faces] == [True] * 4
    early = first | {"rows": [first["rows"][0] | {"end_ms": 500}]}
    reply = client.save([first, second], [early | {"id": "Ann"}, second | {"id": "ann"}])
    assert "are gone: '1 in a'." in reply["notes"][1]
    table = salfuse.read_study(path).areas
    assert (set(table["id"]), set(table["clip"])) == ({"Ann", "2", "3"}, {"a"})
    lefts = [[polygon[0][0] for polygon in frame] for frame in outlines(path)["face", "a"]]
    assert lefts == [[0.125, 0.625]] * 5 + [[0.625]] * 5 + [[0.125, 0.625]] * 10
    assert [face["id"] for face in client.areas()].count("Ann") == 2
    client.save(client.areas())
    assert salfuse.read_study(path).areas["shape"].tolist() == ["none"]
    assert [len(client.areas(clip)) for clip in ("a", "=b")] == [1, 4]


def test_following_stops_when_its_page_does(small_folder, connect, monkeypatch):
    stopped = threading.Event()

    def endless(study, seeds, device, progress):
        try:
            while not stopped.wait(0.01):
                progress(1, 4)
        finally:
            stopped.set()

    monkeypatch.setattr("salfuse.api.draw.follow", endless)
    client = connect(small_folder(video=True), features="none")
    connection = client.send(f"{client.root}/follow", {"areas": [TOY]})
    reply = connection.getresponse()
    assert json.loads(reply.readline()) == {"progress": 0.25}
    assert client.areas() == []
    reply.close()
    connection.close()
    was_stopped = stopped.wait(10)
    stopped.set()
    assert was_stopped


def test_without_its_extra_follow_says_what_to_install(small_folder, connect, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    monkeypatch.delitem(sys.modules, "salfuse.temporal_net.sam", raising=False)
    client = connect(small_folder(video=True), features="none")
    reply = client.request(f"{client.root}/follow", {"areas": [TOY]})[1]
    assert 'pip install -e ".[follow]"' in json.loads(reply)["error"]


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_the_command_serves_until_it_is_stopped(small_folder, cli, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(scratch := tmp_path_factory.mktemp("scratch")))
    command = [
        sys.executable,
        "-m",
        "salfuse",
        "draw",
        small_folder(),
        "--no-browser",
        "--jobs",
        "1",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as process:
        try:
            client = Client(process.stdout.readline().split()[1])
            assert client.save(added=[TOY])["notes"] == ["Saved in areas.csv."]
        finally:
            process.send_signal(signal.SIGTERM)
    assert not list(scratch.glob("salfuse-draw*"))
    out = command[4].with_name("out")
    done = cli(
        "measure", command[4], "--features", "toy", "--measures", "dwell", "--out", out, "--jobs", 1
    )
    assert done.returncode == 0, done.stderr
    assert "toy" in set(pd.read_csv(out / "observations.csv")["feature"])
