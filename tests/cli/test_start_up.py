"""On a small file a command's time is that of its imports, so these tests say which it may make."""

import json
import subprocess
import sys

import samples

LOANS, HEART, POLICIES = (str(samples.EXAMPLES / f"{name}.csv") for name in ("loans", "heart", "policies"))
SLOW = {"numpy", "polars", "scipy", "scipy.optimize", "scipy.stats", "sklearn", "pandas", "pyarrow"}
SLOW |= {"matplotlib", "rich", "joblib", "chardet", "dask"}
IN_TURN = """
import contextlib, io, json, sys
from icpath.cli.main import run

for arguments in json.load(sys.stdin):
    with contextlib.redirect_stdout(io.StringIO()):
        assert run(arguments) == 0
    print(json.dumps(list(sys.modules)))
"""

# From the lightest up, since one process runs them all and forgets nothing.
NEEDS = [
    (set(), [["--help"], ["fit", "--help"]]),
    ({"numpy"}, [["show", "model.json"], ["export", "model.json", "--to", "sql", "-o", "model.sql"]]),
    ({"numpy", "polars"}, [["predict", "model.json", LOANS, "-o", "scores.csv"], ["explain", "model.json", LOANS]]),
    (
        {"numpy", "polars", "scipy"},
        [
            ["fit", LOANS, "--target", "outcome"],
            ["fit", LOANS, "--target", "outcome", "--linear"],
            ["fit", POLICIES, "--target", "claims", "--exposure", "years"],
            ["fit", HEART, "--target", "time", "--event", "event"],
            ["scorecard", "model.json", LOANS],
            ["refit", "model.json", LOANS],
            ["audit", "model.json", LOANS],
        ],
    ),
]


def test_each_common_command_imports_only_what_it_needs(command):
    command("fit", LOANS, "--target", "outcome", "--positive", "bad", "--holdout", 0, "-o", "model.json")
    calls = [(arguments, needed) for needed, group in NEEDS for arguments in group]
    given = json.dumps([arguments for arguments, _ in calls])
    done = subprocess.run([sys.executable, "-c", IN_TURN], input=given, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for (arguments, needed), loaded in zip(calls, done.stdout.splitlines(), strict=True):
        assert SLOW.intersection(json.loads(loaded)) == needed, arguments
