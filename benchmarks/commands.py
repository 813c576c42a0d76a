"""The whole time of each common command on a small file, beside that of a Python which only imports polars."""

import argparse
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from suites import in_turn, print_table

LOANS = Path(__file__).resolve().parent.parent / "examples" / "loans.csv"
COMMANDS = [
    ["--help"],
    ["fit", LOANS, "--target", "outcome", "--positive", "bad", "-o", "model.json"],
    ["show", "model.json"],
    ["predict", "model.json", LOANS],
    ["explain", "model.json", LOANS],
    ["export", "model.json", "--to", "sql"],
    ["scorecard", "model.json", LOANS],
    ["refit", "model.json", LOANS],
    ["audit", "model.json", LOANS],
]


def main(repeats):
    with tempfile.TemporaryDirectory() as folder:
        # With compiled bytecode, as after pip's install, whatever this environment has.
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": folder}
        run = partial(subprocess.run, cwd=folder, env=environment, check=True, capture_output=True)
        lines = [["-c", "import polars"], *(["-m", "icpath", *each] for each in COMMANDS)]
        calls = [partial(run, [sys.executable, *line]) for line in lines]
        in_turn(calls, 1)
        peer, *ours = in_turn(calls, repeats)
    names = ["import polars", *(f"icpath {each[0]}" for each in COMMANDS)]
    rows = [
        {"command": name, "ms": 1000 * seconds, "over import polars": seconds / peer}
        for name, seconds in zip(names, [peer, *ours], strict=True)
    ]
    print_table(rows, {"ms": ",.0f", "over import polars": ".1f"})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=9)
    main(parser.parse_args().repeats)
