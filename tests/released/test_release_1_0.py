"""What users of release 1.0 wrote and saved. The files beside this one are never written again."""

import json
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from manual import run_examples
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

HERE = Path(__file__).parent
PROGRAMS = dict(re.findall(r"(?ms)^## (\S+)\n(.*?)(?=^## |\Z)", (HERE / "manual_1_0.md").read_text(encoding="utf-8")))
# The upgrade step for a script that edits a feature which a new fit may leave out.
PROGRAMS["docs/how-to/overrides.md"] = re.sub(
    r"(?<=max_rules=8)|(?<=--max-rules 8)( )",
    lambda found: " --include age " if found[1] else ', include=["age"]',
    PROGRAMS["docs/how-to/overrides.md"],
)
EXPECTED = json.loads((HERE / "pickles" / "expected.json").read_text())
ROWS = pd.DataFrame(EXPECTED.pop("rows"))

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


@pytest.mark.filterwarnings("default:.* has no cut at 26.5, so the nearest")  # cuts are rounder than they were
@pytest.mark.parametrize("page", PROGRAMS)
def test_a_program_from_its_manual_still_runs(page, command, capfd):
    run_examples(PROGRAMS[page], command, capfd)


def unpickled(name):
    estimator = pickle.loads((HERE / "pickles" / f"{name}.pickle").read_bytes())
    rows = ROWS.iloc[:, : estimator.n_features_in_]
    return estimator, rows if hasattr(estimator, "feature_names_in_") else rows.to_numpy()


@pytest.mark.parametrize("name", EXPECTED)
def test_a_pickled_linear_estimator_opens_whole_and_predicts_as_it_did(name):
    estimator, rows = unpickled(name)
    expected = dict(EXPECTED[name])
    assert_array_equal(np.atleast_1d(estimator.solution_)[0].path[1].coef, expected.pop("first_step"))
    for again in (estimator, pickle.loads(pickle.dumps(estimator))):
        for method, values in expected.items():
            same = assert_array_equal if isinstance(values[0], str) else assert_allclose
            same(getattr(again, method)(rows), values)
    assert repr(clone(estimator)) == repr(estimator)


def test_no_public_name_argument_or_flag_is_lost():
    def entries(path):
        lines = path.read_text().splitlines()
        calls = [re.fullmatch(r"([\w.]+)\((.*)\)", line) or (None, line, "") for line in lines]
        return {call[1]: [part.split(", ") for part in call[2].partition("*, ")[::2]] for call in calls}

    now = entries(HERE.parent / "public_surface.txt")
    for name, (positional, keywords) in entries(HERE / "public_surface_1_0.txt").items():
        positional = list(filter(None, positional))
        assert now[name][0][: len(positional)] == positional and set(keywords) - {""} <= set(now[name][1])
