"""Tables with every kind of column, and one model of every kind."""

import datetime as dt
import functools
import itertools
import math
from pathlib import Path

import numpy as np
import polars as pl

import icpath
from icpath import ICPRuleClassifier, ICPRuleRegressor

EXAMPLES = Path(__file__).parents[1] / "examples"
FEATURES = ["age", "income", "arrears", "job", "owner", "grade", "branch", "opened"]
OPTIONS = {"special_values": {"arrears": [-1, 0]}, "categorical_features": ["branch"]}
GRADES = pl.Enum(["low", "fair", "good", "top"])

AWKWARD_NAMES = dict(
    zip(
        FEATURES,
        ['a"b', "it's; DROP TABLE t --", "back\\slash /*", "select", "line\nbreak", "<script>$x^2$", "=1+1", "日付"],
        strict=True,
    )
)
AWKWARD_LEVELS = {
    "clerk": "o'neil\\",
    "cook": '"; --',
    "driver": "a\r\nb",
    "nurse": "</script><img src=x onerror=alert(1)>$y_1$",
    "pilot": "@Привет {{7*7}}",
}


def applicants(rows=2500, seed=0):
    rng = np.random.default_rng(seed)
    age, income = rng.integers(18, 80, rows), rng.lognormal(10, 0.6, rows).round(2)
    income[rng.random(rows) < 0.1] = np.nan
    arrears = rng.choice([-1, 0, 0.05, 1, 2, 7.5], rows)
    job = rng.choice([*AWKWARD_LEVELS, "monk", "spy", "none"], rows, p=[0.2, 0.2, 0.2, 0.15, 0.15, 0.001, 0.001, 0.098])
    owner, grade, branch, day = (
        rng.random(rows) < 0.4,
        rng.integers(0, 4, rows),
        rng.choice([3, 10, 7], rows),
        rng.integers(0, 900, rows),
    )
    signal = (age < 30) - 0.9 * (income > 25_000) + np.isnan(income) + 1.3 * (arrears == 0) + 0.9 * (arrears > 1)
    signal += (
        1.1 * np.isin(job, ["cook", "nurse"])
        - (job == "none")
        - 0.8 * owner
        - 0.4 * grade
        + 0.9 * (branch == 7)
        + 0.9 * (day > 600)
    )
    signal += 2.0 * ((age > 50) & (job == "driver")) + 1.5 * ((day < 300) & (income < 20_000)) - 0.8
    years = rng.uniform(0.2, 2, rows).round(2)
    return pl.DataFrame(
        {
            "age": age,
            "income": pl.Series(income, nan_to_null=True),
            "arrears": arrears,
            "job": pl.Series(job).replace("none", None),
            "owner": owner,
            "grade": pl.Series(GRADES.categories).gather(grade).cast(GRADES),
            "branch": branch,
            "opened": [dt.date(2020, 1, 1) + dt.timedelta(int(each)) for each in day],
            "years": years,
            "status": np.where(signal + rng.logistic(size=rows) > 0, "bad", "good"),
            "tier": np.array(["a", "b", "c"])[np.digitize(signal + rng.logistic(size=rows), [-1, 1])],
            "amount": (100 * signal + rng.normal(500, 50, rows)).round(2),
            "claims": rng.poisson(years * np.exp(signal / 2)),
        }
    )


def to_pandas(frame, **options):
    """With the grades' order, which polars 1 does not pass on."""
    import pandas as pd

    grades = pd.Categorical(frame["grade"].to_list(), GRADES.categories.to_list(), ordered=True)
    return frame.to_pandas(**options).assign(grade=grades)


def with_smooth_targets(frame):
    """Targets that rise and fall gradually with numbers and dates, alone and in pairs."""
    rng, age, income, arrears = np.random.default_rng(1), *frame.select("age", "income", "arrears").to_numpy().T
    day = frame["opened"].to_physical().to_numpy() - 18262
    poor = np.nan_to_num(1 - (income.clip(10_000, 40_000) - 10_000) / 30_000, nan=1.0)
    signal = 3 * ((age - 55) / 37) ** 2 + poor + 2.5 * (day.clip(200, 800) - 200) / 600 + 1.2 * (arrears == 0)
    signal += arrears.clip(0) / 5 + 4 * poor * day / 900 + frame["owner"].to_numpy() * day / 300 - 4.5
    noisy = signal + rng.logistic(size=frame.height)
    return frame.with_columns(
        status=pl.Series(np.where(noisy > 0, "bad", "good")),
        tier=pl.Series(np.array(["a", "b", "c"])[np.digitize(noisy, [-1, 1])]),
        claims=rng.poisson(frame["years"].to_numpy() * np.exp(signal / 2)),
    )


@functools.cache
def rows_for(kind):
    frame = with_smooth_targets(applicants()) if kind.startswith("ramp") else applicants()
    if kind.startswith("awkward"):
        frame = frame.with_columns(
            pl.col("job").replace(AWKWARD_LEVELS), pl.col("tier").replace({"a": 'x"y', "b": "<b>'"})
        ).rename(AWKWARD_NAMES)
    return frame


def _fit(estimator, target, extra=(), **options):
    frame = rows_for("ramps" if options.get("slopes") else "")
    return estimator(**OPTIONS, **options).fit(frame.select(*FEATURES, *extra, target), target).model_


def _awkward(target, **options):
    names = AWKWARD_NAMES
    own = {
        "special_values": {names["arrears"]: [-1, 0]},
        "categorical_features": [names["branch"]],
        "max_conditions": 2,
    }
    return ICPRuleClassifier(**own, **options).fit(rows_for("awkward").select(*names.values(), target), target).model_


def _overridden():
    changes = [
        icpath.DropFeature("branch", reason="not <allowed>"),
        icpath.Pin("arrears", 0, -30),
        icpath.AddCut("age", 22.25),
    ]
    return icpath.refit(model("scorecard"), rows_for(""), changes=changes, max_rules=30)


SHAPES = {"income": "decreasing", "grade": "decreasing"}
_MAKERS = {
    "binary": lambda: _fit(ICPRuleClassifier, "status", pos_label="bad", directions=SHAPES, max_rules=14),
    "pairs": lambda: _fit(ICPRuleClassifier, "status", pos_label="good", max_conditions=2),
    "hinge": lambda: _fit(ICPRuleClassifier, "status", loss="hinge", max_rules=8),
    "classes": lambda: _fit(ICPRuleClassifier, "tier", max_rules=7, max_conditions=2),
    "regression": lambda: _fit(ICPRuleRegressor, "amount", max_conditions=2),
    "quantile": lambda: _fit(
        ICPRuleRegressor, "amount", ["years"], loss="quantile", quantile=0.9, offset="years", max_rules=8
    ),
    "tariff": lambda: _fit(ICPRuleRegressor, "claims", ["years"], loss="poisson", exposure="years", max_rules=12),
    "empty": lambda: _fit(ICPRuleClassifier, "status", pos_label="bad", max_rules=0),
    "scorecard": lambda: icpath.scorecard(model("binary"), rows_for("")),
    "risk_card": lambda: icpath.scorecard(model("binary"), rows_for(""), points_range=(100, 0)),
    "bedside": lambda: icpath.bedside_score(model("pairs"), rows_for("")),
    "overridden": _overridden,
    "awkward": lambda: _awkward("status", pos_label="good"),
    "awkward_classes": lambda: _awkward("tier", max_rules=8),
    "closed_left": lambda: _fit(ICPRuleClassifier, "status", pos_label="good", closed="left", max_conditions=2),
    "ramps": lambda: _fit(
        ICPRuleClassifier, "status", pos_label="bad", slopes=True, directions={"age": "convex"}, max_rules=12
    ),
    "ramp_pairs": lambda: _fit(
        ICPRuleRegressor,
        "claims",
        ["years"],
        loss="poisson",
        exposure="years",
        slopes=True,
        closed="left",
        max_conditions=2,
        max_rules=12,
    ),
    "ramp_bases": lambda: model("ramps").presented(base="largest"),
    "card_presented": lambda: model("scorecard").presented(
        layout="spread", codes={"income": "R1", ("income", None): "R'2"}, labels={"job": "=Job"}
    ),
    "linear": lambda: _fit(icpath.ICPLinearClassifier, "status", pos_label="bad", directions=SHAPES, ridge=0.1),
    "linear_classes": lambda: _fit(icpath.ICPLinearClassifier, "tier", ridge=0.1),
    "linear_tariff": lambda: _fit(
        icpath.ICPLinearRegressor, "claims", ["years"], loss="poisson", exposure="years", bounds={"age": (-0.005, 0)}
    ),
}
KINDS = list(_MAKERS)
RULE_KINDS = [kind for kind in KINDS if not kind.startswith(("linear", "ramp"))]
RAMP_KINDS = [kind for kind in KINDS if kind.startswith("ramp")]


@functools.cache
def model(kind):
    return _MAKERS[kind]()


@functools.cache
def hard_rows(kind):
    """Rows as dictionaries: each threshold and its neighbours, nulls and NaN, special codes and unseen levels."""
    fitted, frame = model(kind), rows_for(kind)
    base = frame.select(fitted.columns or ["age"]).head(40).to_dicts()
    found, far = list(base), 1e300 if kind in RULE_KINDS + RAMP_KINDS else 1e6 if fitted.classes else 1e3
    for name in fitted.features:
        cuts = {cut for term in fitted.terms for cut in term.cuts(name)}
        dtype = frame.schema[name]
        if dtype == pl.Date:
            values = [dt.date(1970, 1, 1) + dt.timedelta(cut // 86400 + step) for cut in cuts for step in (-1, 0, 1)]
        elif dtype.is_numeric():
            values = [math.nextafter(cut, way) for cut in cuts for way in (-math.inf, cut, math.inf)]
            values += [math.nan, -1.0, 0.0, -0.0, 7.0, 99.0, far, -far]
        else:
            values = [*frame[name].unique(maintain_order=True), *(["never met", "COOK"] if dtype != pl.Boolean else [])]
        found += [
            base[(place + turn) % 40] | {name: value}
            for place, value in enumerate([*values, None])
            for turn in (0, 13, 27)
        ]
    return found


def hard_frame(kind):
    rows, schema = hard_rows(kind), rows_for(kind).schema
    types = {
        name: pl.Float64 if schema[name].is_numeric() else pl.String if schema[name] == pl.Enum else schema[name]
        for name in rows[0]
    }
    return pl.DataFrame(rows, schema=types)


def random_table(seed, rows=300):
    """A small table with ties, missing values, a special code and levels, and a wavy signal."""
    rng = np.random.default_rng(seed)
    a, c = rng.normal(size=rows).round(int(rng.integers(0, 4))), rng.integers(-1, 7, rows).astype(float)
    b, level = (a + rng.normal(size=rows)) * 10.0 ** rng.integers(-3, 4), rng.integers(0, 5, rows)
    signal = (
        1.5 * np.sin(a * rng.uniform(0.5, 3))
        + rng.normal() * b / b.std()
        + rng.normal(size=8)[c.astype(int)]
        + rng.normal(size=5)[level]
    )
    signal += rng.choice([0, 3]) * (a > 0) * (c > 2)
    for column in (a, c):
        gone = rng.random(rows) < rng.choice([0, 0.15])
        column[gone] = np.nan
        signal += gone * rng.normal()
    letters = pl.Series(["p", "q", "r", "s", "t" if seed % 2 else None]).gather(level)
    return pl.DataFrame({"a": a, "b": b, "c": c, "d": letters}), (signal - signal.mean()) * 1.5 / signal.std(), rng


def random_ramps(seed, direction="auto", rows=600, **options):
    """A classifier with slopes on a random table, with that table and its target. `direction` is that of "a"."""
    X, signal, rng = random_table(seed, rows)
    a = np.nan_to_num(X["a"].to_numpy())
    bend = {"convex": 1, "valley": 1, "concave": -1, "peak": -1}.get(direction, 0) * (np.abs(a) - 0.8)
    y = signal + 2 * bend + rng.choice([0, 2]) * a * np.tanh(X["b"] / X["b"].std()) + rng.logistic(size=rows) > 0
    options = {"max_conditions": 1 + seed % 2, "closed": "left" if seed % 3 == 0 else "right"} | options
    estimator = ICPRuleClassifier(
        max_rules=8, slopes=True, directions={"a": direction}, special_values={"c": [-1]}, **options
    )
    return estimator.fit(X, y.to_numpy()).model_, X, y.to_numpy()


@functools.cache
def tied():
    """A card whose features z, a and m have the same points and shares, and the eight cases of them."""
    cases = pl.DataFrame(list(itertools.product([0, 1], repeat=3)), schema=["z", "a", "m"], orient="row")
    rows = pl.concat([cases] * 100)
    y = np.repeat(np.arange(100), 8) < np.array([10, 25, 50, 75])[rows.sum_horizontal().to_numpy()]
    return icpath.scorecard(icpath.ICPRuleClassifier().fit(rows, y).model_, rows, y), cases
