import inspect

import pytest

from icpath.cli.flags import with_groups
from icpath.cli.main import COMMANDS


def test_the_first_page_lists_each_command_under_a_heading(command):
    page = command("--help").out
    assert "Commands:" not in page and all(f"\n  {name} " in page for name in COMMANDS)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_shows_each_parameter_and_heading(name, command):
    lines = command(name, "--help").out.splitlines()
    assert lines[0].startswith(f"Usage: icpath {name} ")
    assert all(f"{heading}:" in lines for heading in getattr(COMMANDS[name], "headings", {}).values())
    entries = [line for line in lines[lines.index("Arguments:") :] if line[:2] == "  " and line[2] != " "]
    assert len(entries) == len(inspect.signature(with_groups(COMMANDS[name])).parameters)
