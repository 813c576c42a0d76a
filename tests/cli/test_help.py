import inspect
from collections import defaultdict
from typing import get_args

import pytest
from typer.models import OptionInfo

from icpath.cli.flags import with_groups
from icpath.cli.main import COMMANDS

# Flags whose form depends on the command. Release 1.1 has them so, and the wrong form is refused, never misread.
TWO_FORMS = {
    "--slope",  # in fit a column, and in recalibrate a switch
    "--max-rules",  # fit also takes the words auto and none
    "--directions",  # fit also takes one word for all columns
}


def test_a_flag_is_declared_alike_on_every_command():
    forms = defaultdict(set)
    for command in COMMANDS.values():
        for name, parameter in inspect.signature(with_groups(command)).parameters.items():
            kind, info = get_args(parameter.annotation)
            if isinstance(info, OptionInfo):
                spellings = [each for each in (info.default, *info.param_decls) if isinstance(each, str)]
                spellings = spellings or ["--" + name.replace("_", "-")]
                forms[spellings[0]].add((*spellings, kind | None, info.metavar))
    assert {flag for flag, own in forms.items() if len(own) > 1} == TWO_FORMS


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
