"""The README and the manual: their examples run, and print what they show."""

import dataclasses
import re
import runpy
import shlex
import shutil
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import icpath
from icpath.model import conditions, features, records

ROOT = Path(__file__).parents[1]


def blocks(page):
    return re.findall(r"(?ms)^```(python|sh|text)\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"))


PAGES = [
    page
    for page in ["README.md", *sorted(str(each.relative_to(ROOT)) for each in ROOT.glob("docs/**/*.md"))]
    if blocks(page)
]


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_of_a_page(page, command, capfd):
    shutil.copytree(ROOT / "examples", "examples")
    space, printed = {"__name__": "example"}, ""
    for language, code in blocks(page):
        if language == "python":
            exec(code, space)
            printed += capfd.readouterr().out
        elif language == "text":
            assert code in printed
        else:
            for line in re.split(r"\n| && ", code.replace("\\\n", " ")):
                if line.startswith("icpath "):
                    printed += command(*shlex.split(line, comments=True)[1:]).out
    plt.close("all")


def test_the_scorecard_takes_15_lines_or_6_commands_to_the_same_model(command):
    found = dict(blocks("docs/how-to/scorecard.md"))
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
    saved = [
        each
        for each in vars(records).values()
        if dataclasses.is_dataclass(each) and each.__module__ == records.__name__
    ]
    for record in (*saved, icpath.RuleModel, icpath.Rule, icpath.Condition, conditions.Tally, features.Feature):
        assert not [field.name for field in dataclasses.fields(record) if f"`{field.name.lstrip('_')}`" not in schema]
