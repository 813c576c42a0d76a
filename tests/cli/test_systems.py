"""What differs between Linux, macOS and Windows, and must not show."""

import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import polars as pl
import pytest
import samples
from shell import shell_words

import icpath
from icpath.errors import shell_word

LOANS = samples.EXAMPLES / "loans.csv"


@pytest.fixture
def towns(command):
    rows = pl.DataFrame({"město": ["Plzeň", "東京"] * 50, "y": [1.5, 7.5, 2.5, 6.5] * 25})
    rows.write_csv("města.csv")
    command("fit", "města.csv", "--target", "y", "--holdout", 0, "-o", "Plzeň.json")


def redirected(*arguments, **environment):
    """Where Python's own choice is a code page on Windows, and ASCII elsewhere."""
    plain = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0", "PYTHONIOENCODING": ""}
    line = [sys.executable, "-m", "icpath", *arguments]
    return subprocess.run(line, capture_output=True, env=os.environ | plain | environment)


def test_redirected_output_is_the_same_bytes_on_every_system(towns):
    Path("Plzeň.json").rename("model.json")
    shown = redirected("show", "model.json").stdout
    assert "Plzeň".encode() in shown and "東京".encode() in shown and b"\r" not in shown
    assert "město".encode() in redirected("predict", "model.json", LOANS).stderr


def test_an_encoding_that_the_user_chose_stays(towns):
    shown = redirected("show", "Plzeň.json", PYTHONIOENCODING="cp1250").stdout
    assert "Plzeň".encode("cp1250") in shown and rb"\u6771\u4eac" in shown


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_model_opens_after_notepad_or_powershell_has_written_it(encoding, towns):
    Path("copy.json").write_text(Path("Plzeň.json").read_text(encoding="utf-8"), encoding=encoding, newline="\r\n")
    assert icpath.load("copy.json") == icpath.load("Plzeň.json")


def test_the_shell_gives_back_each_word_of_a_suggested_command():
    words = [r"C:\my data\a.csv", "C:\\my data\\", r"\\host\a", "it's", 'a "b & c" d', '\\"', "", ";", "a|b", "<1", "^"]
    words += ["feature=Name,range=Class", "(none)", "Plzeň", "*", "$x"]
    assert shell_words(" ".join(map(shell_word, words))) == words


def test_a_folder_is_read_in_the_same_order_on_every_system(tmp_path):
    for place, name in enumerate(["a/x.csv", "aB/x.csv", "ab2/x.csv"]):  # B lies between the two kinds of slash
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(f"place,y\n{place},1\n")
    assert icpath.read_table(tmp_path)["place"].to_list() == [0, 1, 2]


@pytest.mark.skipif(os.name != "nt", reason="only Windows refuses to replace a file that is open")
def test_an_output_that_is_open_elsewhere_is_named_and_stays(towns, command):
    Path("scores.csv").write_text("old")
    before = set(Path().iterdir())
    with Path("scores.csv").open():
        command("predict", "Plzeň.json", "města.csv", "-o", "scores.csv", fails="scores.csv: It is open in another")
    assert Path("scores.csv").read_text() == "old" and set(Path().iterdir()) == before


def test_a_save_outwaits_a_brief_reader(tmp_path):
    model = samples.model("empty")
    (path := tmp_path / "model.json").write_text("old")
    with path.open() as scanner:
        threading.Timer(0.3, scanner.close).start()
        model.save(path)
    assert json.loads(path.read_bytes())["format"]


def test_an_input_is_let_go_once_it_is_read(tmp_path):
    rows = pl.read_csv(LOANS)
    rows.write_csv(tmp_path / "rows.csv")
    rows.write_parquet(tmp_path / "rows.parquet")
    for path in list(tmp_path.iterdir()):
        read = icpath.read_table(path)
        path.write_bytes(b"")  # which Windows refuses while a file is mapped
        assert read["outcome"].equals(rows["outcome"])
