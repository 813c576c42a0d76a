"""A file is replaced whole or not at all, and no draft of it stays for good."""

import subprocess
import sys

import pytest
import samples

import icpath

SLOW_SAVE = """
import sys
from icpath.tables.output import replacing

with replacing(sys.argv[1]) as stream:
    stream.write(b"slow")
    print("writing", flush=True)
    sys.stdin.readline()
"""


def slow_save(path):
    """A process that is in the middle of a save, until it gets a line."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    process = subprocess.Popen([sys.executable, "-c", SLOW_SAVE, path], **pipes)
    assert process.stdout.readline().strip() == b"writing"
    return process


def test_a_save_removes_the_draft_of_a_killed_one_but_not_of_a_running_one(tmp_path):
    path, other = tmp_path / "model[1].json", tmp_path / ".model[1].json.mine.part"
    other.touch()
    with slow_save(path) as running, slow_save(path) as killed:
        killed.kill()
        killed.wait()
        assert len(list(tmp_path.iterdir())) == 3
        samples.model("binary").save(path)
        assert icpath.load(path) == samples.model("binary") and len(list(tmp_path.iterdir())) == 3
        running.communicate(b"\n")
    assert running.returncode == 0 and path.read_bytes() == b"slow"
    assert set(tmp_path.iterdir()) == {path, other}


@pytest.mark.parametrize("name", ["o.csv", "o.csv.gz", "o.parquet"])
def test_a_full_disk_is_named_and_the_old_file_stays(name, command, tmp_path, monkeypatch):
    resource = pytest.importorskip("resource")
    monkeypatch.setattr("sys.dont_write_bytecode", True)  # an import under the limit would cache half a module
    loans = samples.EXAMPLES / "loans.csv"
    command("fit", loans, "--target", "outcome", "--holdout", 0, "-o", "model.json")
    (tmp_path / name).write_text("old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        said = command("predict", "model.json", loans, "-o", name, fails="File too large").err
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert f"error: {name}: " in said and (tmp_path / name).read_text() == "old"
    assert {each.name for each in tmp_path.iterdir()} == {"model.json", name}
