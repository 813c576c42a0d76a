"""What users of each release wrote and saved. The files beside this one are never written again."""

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

import icpath
from icpath.cli.main import run
from icpath.rule_model import unwrap

HERE = Path(__file__).parent
EXPECTED = json.loads((HERE / "pickles" / "expected.json").read_text())
ROWS = pd.DataFrame(EXPECTED.pop("rows"))
EXPECTED_1_1 = json.loads((HERE / "pickles_1_1" / "expected.json").read_text())

# The upgrade steps of CHANGELOG.md that these programs need. Each replaces a text of the frozen files as they are read.
UPGRADE_STEPS = {
    "manual_1_1.md": {"examples/patients.csv --by admitted": "examples/patients.csv --time admitted"},
    "public_surface_1_1.txt": {
        "monitor(model, X, y=None, *, by=": "monitor(model, X, y=None, *, time=",
        "icpath monitor --by": "icpath monitor --time",
        # No step for users: None gives these same values, and lets points_range refuse them.
        "base_score=600, base_odds=50, pdo=20,": "base_score=None, base_odds=None, pdo=None,",
        "--base-score = 600": "--base-score",
        "--base-odds = 50": "--base-odds",
        "--pdo = 20": "--pdo",
    },
}


def upgraded(name):
    text = (HERE / name).read_text(encoding="utf-8")
    for old, new in UPGRADE_STEPS[name].items():
        assert old in text
        text = text.replace(old, new)
    return text


PROGRAMS = dict(re.findall(r"(?ms)^## (\S+)\n(.*?)(?=^## |\Z)", upgraded("manual_1_1.md")))

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


@pytest.mark.parametrize("page", PROGRAMS)
def test_a_program_from_its_manual_still_runs(page, command, capfd):
    few_resamples = re.sub(r"(n.resamples[= ])\d+", r"\g<1>2", PROGRAMS[page])  # which take most of the time
    run_examples(few_resamples, command, capfd)


def test_a_period_given_as_in_1_1_is_refused_and_not_taken_for_subgroups(capfd):
    model, rows = HERE / "format_2" / "binary.json", HERE / "format_2" / "binary.parquet"
    assert run(["monitor", str(model), str(rows), "--by", "month"]) == 2
    assert "No such option: --by" in capfd.readouterr().err
    with pytest.raises(TypeError, match="'by'"):
        icpath.monitor(icpath.load(model), ROWS, by="month")


def unpickled(name):
    estimator = pickle.loads((HERE / "pickles" / f"{name}.pickle").read_bytes())
    rows = ROWS.iloc[:, : estimator.n_features_in_]
    return estimator, rows if hasattr(estimator, "feature_names_in_") else rows.to_numpy()


@pytest.mark.parametrize("name", EXPECTED)
def test_a_linear_estimator_pickled_by_1_0_opens_whole_and_predicts_as_it_did(name):
    estimator, rows = unpickled(name)
    expected = dict(EXPECTED[name])
    assert_array_equal(np.atleast_1d(estimator.solution_)[0].path[1].coef, expected.pop("first_step"))
    for again in (estimator, pickle.loads(pickle.dumps(estimator))):
        for method, values in expected.items():
            same = assert_array_equal if isinstance(values[0], str) else assert_allclose
            same(getattr(again, method)(rows), values)
    assert repr(clone(estimator)) == repr(estimator)


@pytest.mark.parametrize("name", ["rules", "survival", "linear", "model"])
def test_a_pickle_of_1_1_predicts_as_it_did_and_can_be_saved(name, tmp_path):
    old = pickle.loads((HERE / "pickles_1_1" / f"{name}.pickle").read_bytes())
    rows = pd.DataFrame(EXPECTED_1_1["rows"])
    for again in (old, pickle.loads(pickle.dumps(old))):
        for method, values in EXPECTED_1_1[name].items():
            assert_allclose(getattr(again, method)(rows), values)

    model = old if name == "model" else old.model_
    model.save(tmp_path / "model.json")
    saved = icpath.load(tmp_path / "model.json")
    assert str(saved) == str(model)
    assert_array_equal(saved.score(rows), model.score(rows))
    if name == "survival":
        assert_allclose(saved.survival(rows, [2, 5]), EXPECTED_1_1["curves"])


def test_a_workbook_and_a_file_of_edits_of_1_2_give_the_model_that_they_gave():
    stored = HERE / "work_1_2"
    edited, rows = icpath.load(stored / "edited.json"), icpath.read_table(stored / "rows.parquet")
    assert icpath.import_table(stored / "edited.xlsx") == edited
    replayed = icpath.refit(icpath.load(stored / "card.json"), rows, changes=stored / "edits.json")
    assert [each.step for each in replayed.changes if each.step] == [each.step for each in edited.changes if each.step]
    assert replayed.points(rows).min() == 500


def test_a_slope_that_1_1_recalibrated_is_known():
    model = icpath.load(HERE / "format_2" / "recalibrated.json")
    assert "was multiplied by" in model.changes[-1].description
    assert unwrap(model).recalibration.sets_slope


def test_no_public_name_argument_or_flag_is_lost():
    def entries(text):
        lines = text.splitlines()
        calls = [re.fullmatch(r"([\w.]+)\((.*)\)", line) or (None, line, "") for line in lines]
        return {call[1]: [part.split(", ") for part in call[2].partition("*, ")[::2]] for call in calls}

    now = entries((HERE.parent / "public_surface.txt").read_text())
    for name, (positional, keywords) in entries(upgraded("public_surface_1_1.txt")).items():
        positional = list(filter(None, positional))
        assert now[name][0][: len(positional)] == positional and set(keywords) - {""} <= set(now[name][1])
