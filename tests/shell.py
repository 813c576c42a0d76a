"""This system's own shell, as the judge of a command that icpath suggests."""

import json
import subprocess
import sys


def shell_words(line):
    """The arguments that a program gets when a user types this after its name."""
    echo = f'"{sys.executable}" -c "import json, sys; print(json.dumps(sys.argv[1:]))"'
    return json.loads(subprocess.check_output(f"{echo} {line}", shell=True))
