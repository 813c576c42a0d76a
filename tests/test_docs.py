"""The README and the manual: their examples run, and print what they show."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import msgspec
import numpy as np
import pytest
from manual import ROOT, blocks, run_examples

import icpath
from icpath.storage import format_3

PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}


@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if blocks(text)])
def test_the_examples_of_a_page(page, command, capfd):
    run_examples(PAGES[page], command, capfd)


def test_the_scorecard_takes_15_lines_or_6_commands_to_the_same_model(command):
    found = dict(blocks(PAGES["docs/guides/scorecard.md"].partition("## Prove it")[0]))
    commands = found["sh"].replace("\\\n", " ").splitlines()
    assert len(found["python"].splitlines()) <= 15 and len(commands) <= 6
    shutil.copytree(ROOT / "examples", "examples")
    exec(found["python"], {})
    from_python = Path("card.sql").read_text()
    for line in commands:
        command(*shlex.split(line)[1:])
    assert Path("card.sql").read_text() == from_python


def test_the_zigzag_example_alternates_down_to_no_loss():
    example = runpy.run_path(ROOT / "examples" / "zigzag.py")
    path = example["path"]("cyclic")
    assert np.diff(path, axis=0).nonzero()[1].tolist() == [step % 2 for step in range(len(path) - 1)]
    assert len(path) > 10 and (example["y"] * (example["X"] @ path[-1]) > 1 - 1e-4).all()


def test_the_reference_covers_every_public_name_and_every_key_of_the_file():
    api, schema = (
        (ROOT / "docs" / "reference" / name).read_text(encoding="utf-8") for name in ("api.md", "file-format.md")
    )
    assert sorted(re.findall(r"(?m)^::: .*\.(\w+)$", api)) == icpath.__all__
    for record in msgspec.json.schema(format_3.Model)["$defs"].values():
        assert not [key for key in record["properties"] if f"`{key}`" not in schema]
