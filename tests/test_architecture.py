"""What import-linter cannot see, and proof that a new loss or kind of term needs no change to the source."""

import ast
import sqlite3
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

import icpath
from icpath.losses.base import Loss, LossSums
from icpath.losses.choice import LOSSES
from icpath.losses.compiled import SquaredError
from icpath.model.formulas import Lookup, Number
from icpath.model.terms import Term
from icpath.rule_model import RuleModel, unwrap

SOURCE = Path(icpath.__file__).parent
TREES = {path.relative_to(SOURCE): ast.parse(path.read_text(encoding="utf-8")) for path in SOURCE.rglob("*.py")}


def borrowed_private_names(trees):
    """Each use of an underscore name that another folder defines and the user's own folder does not."""
    homes, uses = defaultdict(set), []
    for path, tree in trees.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                homes[node.name].add(path.parts[0])
            elif isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Store):
                homes[getattr(node, "attr", None) or node.id].add(path.parts[0])
            if isinstance(node, ast.Attribute):
                uses.append((path, node.attr))
            elif isinstance(node, ast.ImportFrom):
                uses += [(path, each.name) for each in node.names]
    private = [(path, name) for path, name in uses if name.startswith("_") and not name.endswith("__")]
    return [f"{path.as_posix()}: {name}" for path, name in private if homes[name] and path.parts[0] not in homes[name]]


def test_no_folder_uses_the_underscore_names_of_another():
    assert borrowed_private_names(TREES) == []
    assert borrowed_private_names(TREES | {Path("cli/new.py"): ast.parse("model._checksum")}) == [
        "cli/new.py: _checksum"
    ]


def test_only_the_compiled_module_is_imported_from_the_top():
    imports = [node for tree in TREES.values() for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    assert {each.name for node in imports if node.module == "icpath" for each in node.names} == {"_kernels"}


def test_nothing_tests_the_name_of_a_loss():
    tests = [
        (path, node)
        for path, tree in TREES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Compare | ast.Match)
    ]
    assert not [
        path
        for path, node in tests
        for each in ast.walk(node)
        if isinstance(each, ast.Constant) and each.value in LOSSES
    ]


class LogCosh(Loss):
    name, of_means = "log_cosh", SquaredError()

    def derivatives(self, target, weight, scores):
        weight, errors = np.ones(len(target)) if weight is None else weight, scores - target
        slope, loss = np.tanh(errors), np.logaddexp(errors, -errors) - np.log(2)
        by_row = np.stack([weight * slope, weight * (1 - slope**2)], axis=1)
        return by_row, LossSums(float(weight @ loss), *by_row.sum(axis=0).tolist(), float(weight @ slope**2))


@dataclass(frozen=True)
class Square(Term):
    feature: str
    coef: float
    label = None
    summary: object = None

    @property
    def features(self):
        return (self.feature,)

    @property
    def text(self):
        return f"{self.feature} squared"

    def formula(self, features):
        feature, value = features[self.feature], Number(self.feature)
        return Lookup(feature, (value * value,) * feature.n_main + (0.0,) * (len(feature.special) + 1))


def curved(rows=400):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 2, rows)
    return {"x": x}, x + 2 * x**2 + rng.normal(size=rows) / 2


def assert_exports_score_alike(model, x):
    expected, module, database = model.score({"x": x}), {}, sqlite3.connect(":memory:")
    exec(icpath.export_model(model, "python"), module)
    assert_allclose([module["score"]({"x": value}) for value in x], expected)
    database.execute("CREATE TABLE data (x REAL)")
    database.executemany("INSERT INTO data VALUES (?)", x[:, None].tolist())
    assert_allclose([row[1] for row in database.execute(icpath.export_model(model, "sql", dialect="sqlite"))], expected)
    database.close()
    assert_allclose(
        onnxruntime.InferenceSession(icpath.export_model(model, "onnx")).run(["score"], {"x": x})[0], expected
    )
    assert "<PMML" in icpath.export_model(model, "pmml")


def test_a_loss_from_outside_fits_prints_and_exports(tmp_path):
    X, y = curved()
    linear = icpath.ICPLinearRegressor(loss=LogCosh()).fit(X, y)
    best = minimize(lambda both: np.log(np.cosh(both[0] + both[1] * X["x"] - y)).sum(), [0, 1], tol=1e-10).x
    assert_allclose([linear.intercept_, *linear.coef_], best, rtol=1e-4)
    for model in (linear.model_, icpath.ICPRuleRegressor(loss=LogCosh()).fit(X, y).model_):
        assert np.corrcoef(model.predict(X), y)[0, 1] > 0.95 and "predicts y" in str(model)
        assert_exports_score_alike(model, X["x"])
        with pytest.raises(icpath.InputError, match="cannot hold a LogCosh"):
            model.save(tmp_path / "model.json")


def test_a_kind_of_term_from_outside_refits_scores_prints_explains_and_exports():
    X, y = curved()
    line = unwrap(icpath.ICPLinearRegressor().fit(X, y).model_)
    model = icpath.refit(RuleModel(replace(line, terms=(*line.terms, Square("x", 1.0)))), X, y)
    assert_allclose([model.intercept, *(term.coef for term in model.terms)], np.polyfit(X["x"], y, 2)[::-1], atol=1e-5)
    assert_allclose(model.term_matrix(X), np.c_[X["x"], X["x"] ** 2])
    assert model.table()["line"].to_list() == ["intercept", "x, per unit", "x squared"] and "x squared" in str(model)
    cost = model.reasons({"x": 2.0}, 1)["reason_1_cost"][0]
    assert cost == pytest.approx(model.score({"x": 2.0})[0] - y.mean())
    assert_exports_score_alike(model, X["x"])
    at, heights = icpath.plot_feature(model, "x", X).lines[0].get_data()
    assert_allclose(heights, model.score({"x": at}) - model.intercept)
    assert icpath.audit(model, X, y).rules["agrees"].all()
