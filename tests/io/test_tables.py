import gzip

import numpy as np
import openpyxl
import pandas as pd
import pytest

from salfuse import InputError
from salfuse.io.tables import read, read_table, sources, write_table

from .lab import load, points

CLEAN = "clip,onset_ms,note\n011,1080.5,a b\nNA,,\ncafé,-2,x\n"
EXPECTED = {"clip": ["011", "NA", "café"], "onset_ms": [1080.5, -1, -2], "note": ["a b", "", "x"]}
SAVED_AS = {
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "byte-order mark and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old Mac line ends": lambda text: text.replace("\n", "\r"),
    "capitals in the header": lambda text: text.split("\n")[0].upper() + text[text.index("\n") :],
    "stray spaces": lambda text: text.replace(",", " , ").replace("\n", " \n"),
    "blank rows": lambda text: "\n" + text.replace("\n", "\n\n,,\n"),
    "title": lambda text: "Our clips, spring; all, of, them, in, full\n\n" + text,
    "separator hint": lambda text: "sep=,\n" + text,
    "trailing separators": lambda text: text.replace("\n", ",,\n"),
    "short rows": lambda text: text.replace(",,\n", "\n"),
    "quotes": lambda text: '"' + text.replace(",", '","').replace("\n", '"\n"')[:-1],
    "header repeated": lambda text: text.replace("\n", "\n" + text.split("\n")[0] + "\n", 2),
    "decomposed accents": lambda text: text.replace("é", "e\u0301"),
}


def content(path):
    return read_table(path, ["clip"], ["onset_ms"]).fillna(-1).to_dict("list")


def saved(tmp_path, text, encoding="utf-8"):
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    return tmp_path / "t.csv"


def workbook(path, *sheets):
    book = openpyxl.Workbook()
    for lines in sheets:
        sheet = book.create_sheet()
        for line in lines:
            sheet.append(line)
    book.save(path)
    return path


@pytest.mark.parametrize("how", SAVED_AS)
def test_a_table_as_people_save_it(tmp_path, how):
    assert content(saved(tmp_path, SAVED_AS[how](CLEAN))) == EXPECTED


@pytest.mark.parametrize("how", SAVED_AS)
def test_a_study_as_people_save_it(tmp_path, how):
    save = SAVED_AS[how]
    files = {
        "gaze.csv": save("observer,clip,time_ms,x,y\n01,011,5,10.5,20\n01,011,45,30,40.25\n"),
        "observers.csv": save("observer,group\n01,old\n"),
    }
    clips = save("clip,width,height,frames,fps\n011,64,48,2,23.98\n")
    dataset = load(tmp_path, files, clips=clips)
    assert points(dataset).to_numpy().tolist() == [["01", 10.5, 20], ["01", 30, 40.25]]
    assert list(dataset.viewings.loc[0]) == ["01", "011", "1", "old"]


def test_a_workbook_and_a_gzipped_table(tmp_path):
    lines = [["Title"], [], ["Clip", "onset_ms", "note"], ["011", 1080.5, "a b"], [], ["NA"]]
    lines.append(["café", -2, "x"])
    assert content(workbook(tmp_path / "t.xlsx", [["Read me"]], lines)) == EXPECTED
    with pytest.raises(InputError, match="all look like the table"):
        content(workbook(tmp_path / "t.xlsx", lines, lines))
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    assert content(tmp_path / "t.csv.gz") == EXPECTED


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ('clip,onset_ms\na,"1,234.5"\nb,"2,000"', [1234.5, 2000]),
        ("clip;onset_ms\na;1.234,5\nb;2.000", [1234.5, 2000]),
        ("clip;onset_ms\na;1\u202f234,5\nb;\u22122", [1234.5, -2]),
        ("clip;onset_ms\na;1,234\nb;0,5", [1.234, 0.5]),
        ("clip,onset_ms\na,1.234\nb,1e3", [1.234, 1000]),
    ],
)
def test_numbers(tmp_path, text, values):
    assert content(saved(tmp_path, text))["onset_ms"] == values


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "clip;onset_ms\na;5\nb;1,234",
            "line 3, column onset_ms: in '1,234'.*decimals or thousands",
        ),
        ("clip;onset_ms\na;1.234", "decimals or thousands"),
        ("clip;onset_ms\na;1,5\nb;2.5", "line 3.*'2.5' is not a number"),
        ("clip,onset_ms\na,1,5", "line 2: 3 cells under 2 column names"),
        ('clip,onset_ms\n\na,"1\nb,2', "line 3: a quote is never closed"),
        ('clip,note\na,"x\nb,y\n', "line 2: a quote is never closed"),
        ("clip,Clip\na,b", "two columns named 'clip'"),
        ("name,onset_ms\na,1", "no column 'clip'; it has name, onset_ms"),
    ],
)
def test_an_ambiguous_table_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        content(saved(tmp_path, text))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le"])
def test_another_encoding_must_be_named(tmp_path, encoding):
    path = saved(tmp_path, CLEAN, encoding)
    with pytest.raises(InputError, match=r'not UTF-8 text.*encoding = "cp1252"'):
        content(path)
    assert list(read_table(path, ["clip"], encoding=encoding)["clip"]) == EXPECTED["clip"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("setting", ["utf-8", "cp1252"])
def test_a_byte_order_mark_overrules_the_setting(tmp_path, monkeypatch, encoding, setting):
    monkeypatch.setattr(sources, "_BLOCK_BYTES", 5)
    path = saved(tmp_path, "\ufeff" + CLEAN.replace("\n", "\r\n"), encoding)
    assert list(read_table(path, ["clip"], encoding=setting)["clip"]) == EXPECTED["clip"]


def test_blocks_join_up_and_keep_their_line_numbers(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "_BLOCK_BYTES", 7)
    table = read_table(saved(tmp_path, 'clip,note\na,"two\nlong lines"\n\nb,x\nc,y\n'), ["clip"])
    assert table["note"].to_dict() == {2: "two\nlong lines", 5: "x", 6: "y"}


def test_limits(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="over a million characters"):
        content(saved(tmp_path, "a" * 2_000_000))
    with pytest.raises(InputError, match="larger than"):
        sources.check_size(saved(tmp_path, CLEAN), limit_bytes=10)
    monkeypatch.setattr(read, "MAX_ROWS", 2)
    with pytest.raises(InputError, match="over 2 rows"):
        content(saved(tmp_path, CLEAN))


def test_written_text_is_never_a_formula_and_reads_back(tmp_path):
    texts = ["=1+1", "+a", "-b", "@c", "'=d", "'e", "011", "NA", 'a,"b"', "x;=1", "two\nlines"]
    write_table(pd.DataFrame({"clip": texts, "=n": -1}), tmp_path / "t.csv")
    raw = pd.read_csv(tmp_path / "t.csv", dtype=str, keep_default_na=False)
    assert not any(cell[0] in "=+-@" for cell in [*raw["clip"], *raw.columns])
    table = read_table(tmp_path / "t.csv", ["clip"], ["=n"])
    assert (list(table["clip"]), set(table["=n"])) == (texts, {-1})


def test_written_numbers(tmp_path):
    values = [1 / 3, 1_200_033.3333, 1e-12, np.nan, -0.0]
    write_table(pd.DataFrame({"name": [*"abcd", None], "v": values}), tmp_path / "t.csv")
    text = (tmp_path / "t.csv").read_text(encoding="utf-8")
    assert text == "name,v\na,0.333333\nb,1200033.33\nc,1e-12\nd,\n,0\n"


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "latin-1"])
@pytest.mark.parametrize("start", [b"\x89HDF\r\n\x1a\n", b"\0\0\0\x18ftypmp42", b"$FL2@(#) SPSS"])
def test_a_binary_file_is_called_so(tmp_path, start, encoding):
    (tmp_path / "data").write_bytes(start + bytes(range(256)))
    with pytest.raises(InputError, match="is a binary file") as raised:
        read_table(tmp_path / "data", ["clip"], encoding=encoding)
    assert "encoding =" not in str(raised.value)
