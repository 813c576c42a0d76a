import csv
import gzip
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import samples
from numpy.testing import assert_allclose, assert_array_equal

import icpath
from icpath import ICPRuleClassifier, ICPRuleRegressor
from icpath.tables.files import reader

LOANS, POLICIES, MPG = (samples.EXAMPLES / f"{name}.csv" for name in ("loans", "policies", "auto_mpg"))
FIT = ("fit", LOANS, "--target", "outcome", "--positive", "bad")


@pytest.fixture
def fitted(command):
    command(*FIT, "--max-rules", 10, "--holdout", 0, "-o", "model.json")
    return icpath.load("model.json")


def test_fit_prints_rules_and_held_out_quality_and_saves_the_fit_on_all_rows(command):
    out = command(*FIT, "-o", "model.json").out
    expected = ICPRuleClassifier(pos_label="bad").fit(pl.read_csv(LOANS), "outcome").model_
    assert icpath.load("model.json").rules == expected.rules
    answer, _, rest = out.partition("\n\n")
    assert "held-out rows" in answer and "a constant" in answer
    assert rest.startswith(str(expected)) and command("show", "model.json").out == f"{expected}\n"
    held_out = pl.read_csv(LOANS).filter(np.random.RandomState(0).permutation(3000) < 600)
    rate = (held_out["outcome"] == "bad").mean()
    assert f"600 held-out rows, of a fit on the other 2,400 (base rate {rate:.1%})" in out
    assert "fitted on all 3,000 rows" in out


@pytest.mark.parametrize("how", [[], ["--stream"]])
@pytest.mark.parametrize("groups", ["none", "customer"])
def test_fit_and_refit_hold_out_the_same_rows(groups, how, command, monkeypatch):
    monkeypatch.setattr(reader, "BATCH_BYTES", 4000)
    rng = np.random.default_rng(0)
    x, y = rng.integers(0, 2, 1000), rng.normal(size=1000)
    y[5:25] = np.nan
    pl.DataFrame({"customer": np.arange(1000) // 4, "x": x, "y": y + 3 * x}, nan_to_null=True).write_csv("rows.csv")
    # So small a share is not fitted again, and the model's lines count the other rows.
    flags = ["--target", "y", "--groups", groups, "--drop", "customer", "--holdout", 0.05]
    command("fit", "rows.csv", *flags, *how, "-o", "fitted.json")
    command("refit", "fitted.json", "rows.csv", "--holdout", 0.05, "-o", "same.json")
    command("refit", "fitted.json", "rows.csv", "-o", "all.json")
    fitted, same, whole = (icpath.load(f"{name}.json").table()["rate"][0] for name in ("fitted", "same", "all"))
    assert fitted == pytest.approx(same, abs=1e-9) and fitted != pytest.approx(whole, abs=1e-4)


def test_a_rare_class_that_is_wholly_held_out_stops_no_fit(command):
    held = np.flatnonzero(np.random.RandomState(0).permutation(200) < 40)[0]
    x = np.arange(200) % 2
    for name, y in [("three.csv", np.where(x, "a", "b")), ("two.csv", np.full(200, "a"))]:
        y[held] = "c"
        pl.DataFrame({"x": x, "y": y}).write_csv(name)
    found = json.loads(command("fit", "three.csv", "--target", "y", "--json").out)
    assert found["classes"] == ["a", "b", "c"] and found["held_out"]["rows"] == 39
    done = command("fit", "two.csv", "--target", "y")
    assert "No rows are held out" in done.err and "its quality is not measured" in done.out


def test_held_out_rows_play_no_part_in_the_fit_that_they_measure(command):
    rng = np.random.default_rng(0)
    pl.DataFrame(rng.normal(size=(1000, 30))).with_columns(y=rng.integers(0, 2, 1000)).write_csv("noise.csv")
    found = json.loads(
        command(
            "fit",
            "noise.csv",
            "--target",
            "y",
            "--false-discovery",
            "none",
            "--max-rules",
            80,
            "--rule-cost",
            0,
            "--sizes",
            "--json",
        ).out
    )
    assert found["held_out"]["quality"][0]["value"] < 0.6 and len(found["held_out"]["sizes"]) > 60


def test_fit_takes_the_pairs_that_are_allowed(command):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({name: rng.integers(0, 2, 500) for name in ("a,1", "b", "c", "d")})
    frame = frame.with_columns(y=(frame["a,1"] ^ frame["b"]) + (frame["c"] ^ frame["d"]) + rng.normal(size=500))
    frame.write_csv("rows.csv")
    fit = ("fit", "rows.csv", "--target", "y", "-o", "model.json")
    command(*fit, "--pairs", "a,1,b", "--pairs", "c, b")
    rules = icpath.load("model.json").rules
    assert rules and rules == ICPRuleRegressor(pairs=[("a,1", "b"), ("b", "c")]).fit(frame, "y").model_.rules
    for text, message in {"b": "as A,B", "b,c,d": "Repeat it", "b,e": "'e'", "b,b": "with itself"}.items():
        command(*fit, "--pairs", text, fails=message)


def test_flags_are_the_estimators_options(command):
    frame = samples.rows_for("").select(*samples.FEATURES, "years", "amount", "status")
    frame.write_csv("rows.csv")
    flags = (
        "--directions income=decreasing,age=valley --directions grade=-1 --order grade=low,fair,good,top --drop "
        "amount,owner"
    )
    flags += " --special-values arrears=-1,0 --categorical-features branch --sample-weight years --class-weight bad=2"
    flags += (
        " --max-rules 9 --max-features 5 --max-conditions 2 --ridge 3 --min-support 40 --max-l1 5 --candidates "
        "age=30,50"
    )
    command("fit", "rows.csv", "--target", "status", *flags.split(), "-o", "model.json")
    options = {
        "max_rules": 9,
        "max_features": 5,
        "max_conditions": 2,
        "ridge": 3,
        "min_support": 40,
        "max_l1": 5,
        "candidates": {"age": [30, 50]},
    }
    estimator = ICPRuleClassifier(
        directions=samples.SHAPES | {"age": "valley"}, class_weight={"bad": 2}, **samples.OPTIONS, **options
    )
    assert (
        icpath.load("model.json").rules == estimator.fit(frame.drop("amount", "owner"), "status", "years").model_.rules
    )
    assert (
        "Weighted by 'years'" in command("report", "model.json", "rows.csv", "-o", "report.html", "--by", "owner").err
    )


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([MPG, "--target", "mpg"], "regression of 'mpg', with the squared_error loss"),
        ([MPG, "--target", "origin"], "into 3 classes"),
        ([MPG, "--target", "cylinders"], "if they are amounts, use --task regression"),
        ([MPG, "--target", "cylinders", "--task", "regression"], "regression of 'cylinders'"),
        ([MPG, "--target", "horsepower", "--quantile", 0.9], "missing in 6 rows, which are left out"),
        ([POLICIES, "--target", "claims", "--exposure", "years"], "with the poisson loss"),
    ],
)
def test_the_task_is_picked_and_said(arguments, said, command):
    assert said in command("fit", *arguments).err


@pytest.mark.parametrize("kind", samples.KINDS)
def test_every_command_takes_every_kind_of_model(kind, command):
    model, frame = samples.model(kind), samples.rows_for(kind).head(400)
    model.save("model.json")
    frame.write_csv("rows.csv")
    label = ["--label", model.classes[0]] if len(model.classes) > 2 else []
    found = pl.read_ndjson(command("predict", "model.json", "rows.csv", "--json", "--reasons", 2, *label).out.encode())
    assert_allclose(found.select("^score.*$").to_numpy().squeeze(), model.score(frame), rtol=1e-14)
    assert found["prediction"].to_list() == pytest.approx(model.predict(frame).tolist())
    assert found["reason_1"].to_list() == model.reasons(frame, label=label[1] if label else None)["reason_1"].to_list()
    explained = json.loads(command("explain", "model.json", "rows.csv", "--row", 7, "--json", *label).out)
    amount = "points" if "points" in explained else f"score_{label[1]}" if label else "score"
    assert sum(term.get("points", term.get("score")) for term in explained["contributions"]) == pytest.approx(
        found[amount][6]
    )
    if kind in samples.RULE_KINDS + samples.RAMP_KINDS:
        assert "Row 1:" in command("explain", "model.json", "rows.csv", "--cutoff", 0.5, *label).out
    else:
        command("explain", "model.json", "rows.csv", "--cutoff", 0.5, *label, fails="a model of rules or ramps")
    assert len(json.loads(command("show", "model.json", "--json").out)["rules"]) == len(model.rules)
    assert command("show", "model.json", "--rules").out.count("\nif ") == len(model.rules)
    assert command(
        "export", "model.json", "--to", "sql", "--dialect", "duckdb", "--table", "t"
    ).out == icpath.export_model(model, "sql", dialect="duckdb", table="t")


def test_a_file_is_read_by_the_models_schema(command):
    rng = np.random.default_rng(0)
    code, amount = rng.choice(["007", "12", "Café"], 900), rng.integers(1000, 9000, 900) / 1000
    y = 3 * (code == "12") - 2 * (code == "Café") + amount + rng.normal(size=900)
    lines = [f"{a};{b:.3f};{c:.1f}".replace(".", ",") for a, b, c in zip(code, amount, y, strict=True)]
    Path("train.csv").write_text("\n".join(["code;Amount;y", *lines]), encoding="utf-8")
    command("fit", "train.csv", "--target", "y", "-o", "model.json")
    model = icpath.load("model.json")
    for text, row in [
        ("code;Amount\n12;7,125\n", {"code": "12", "Amount": 7.125}),
        (" AMOUNT ,Code\n2, CAFE\u0301 \n", {"code": "Café", "Amount": 2}),
    ]:
        Path("one.csv").write_text(text, encoding="utf-8")
        done = command("predict", "model.json", "one.csv")
        assert pl.read_csv(done.out.encode())["score"][0] == model.score(row)[0] and "never met" not in done.err
    Path("one.csv").write_text("code,Amount\n12,lots\n")
    command("predict", "model.json", "one.csv", fails="'Amount' must hold numbers, but row 1 has 'lots'")


def test_kept_columns_stay_as_they_were_and_stay_text_in_a_spreadsheet(command, fitted):
    ids = ["007", "=1+1", "@SUM(A1)", "-5", "+cmd|x", "1.50"]
    pl.read_csv(LOANS).head(6).with_columns(pl.Series("=id", ids)).write_csv("rows.csv")
    rows = list(csv.reader(io.StringIO(command("predict", "model.json", "rows.csv", "--keep", "=id").out)))
    assert rows[0] == ["'=id", "prediction", "score", "probability"]
    assert [row[0] for row in rows[1:]] == ["007", "'=1+1", "'@SUM(A1)", "-5", "'+cmd|x", "1.50"]
    assert_allclose([float(row[3]) for row in rows[1:]], fitted.predict_proba(pl.read_csv("rows.csv"))[:, 0])


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_folder_is_streamed_to_the_same_model_and_scores(suffix, command, monkeypatch):
    frame = pl.read_csv(LOANS).drop("income").sort("age")
    Path("parts").mkdir()
    for place, part in enumerate(frame.iter_slices(1100)):
        getattr(part, f"write_{suffix}")(f"parts/{place}.{suffix}")
    monkeypatch.setattr(reader, "BATCH_BYTES", 10_000)
    command("fit", "parts", "--target", "outcome", "--stream", "-o", "model.json")
    expected = ICPRuleClassifier().fit(frame, "outcome").model_.score(frame)
    for name, read in [
        ("out.csv", pl.read_csv),
        ("out.parquet", pl.read_parquet),
        ("out.csv.gz", lambda path: pl.read_csv(gzip.decompress(Path(path).read_bytes()))),
    ]:
        command("predict", "model.json", "parts", "--stream", "--reasons", 1, "-o", name)
        assert_allclose(read(name)["score"], expected, atol=1e-6)


def test_no_row_goes_unscored_without_a_warning(command, fitted):
    header, first = LOANS.read_text().splitlines()[:2]
    Path("rows.csv").write_text(f"id,{header}\n,,,,,,,\na,{first}\nb,,,,,,,\n")
    done = command("predict", "model.json", "rows.csv", "--keep", "id")
    assert (
        pl.read_csv(done.out.encode())["id"].to_list() == ["a", "b"]
        and "warning: Blank rows, such as line 2" in done.err
    )


def test_unseen_values_are_counted_once_over_all_batches(command, fitted, monkeypatch):
    pl.read_csv(LOANS).with_columns(home=pl.lit("boat")).write_csv("rows.csv")
    monkeypatch.setattr(reader, "BATCH_BYTES", 10_000)
    assert command("predict", "model.json", "rows.csv", "--stream").err.count("'home' in 3,000 rows ('boat')") == 1
    Path("out.csv").write_text("old")
    command("predict", "model.json", "rows.csv", "--on-unseen", "error", "-o", "out.csv", fails="training never met")
    assert Path("out.csv").read_text() == "old" and not list(Path().glob(".*"))


def test_points_overrides_audit_and_comparison(command, fitted):
    frame = pl.read_csv(LOANS)
    command("scorecard", "model.json", LOANS, "--base-score", 700, "--pdo", 40, "-o", "card.json")
    card = icpath.scorecard(fitted, frame, base_score=700, pdo=40)
    assert icpath.load("card.json") == card
    assert (
        command("bedside-score", "model.json", LOANS, "--max-points", 3).out
        == f"{icpath.bedside_score(fitted, frame, max_points=3)}\n"
    )
    flags = (
        "--drop-feature home --move-cut age:26=24 --add-cut debt_ratio:0.7 --pin age:20=-30 --reason policy -o new.json"
    )
    command("refit", "card.json", LOANS, *flags.split())
    changes = [
        icpath.DropFeature("home"),
        icpath.MoveCut("age", 26, 24),
        icpath.AddCut("debt_ratio", 0.7),
        icpath.Pin("age", 20, -30),
    ]
    assert icpath.load("new.json") == icpath.refit(card, frame, changes=changes, reason="policy")
    assert json.loads(command("audit", "new.json", LOANS, "--json").out)["constraints"][-1] == {
        "constraint": "the pin of age <= 24 at -30 points",
        "holds": True,
    }
    assert (
        command("compare", "card.json", "new.json", LOANS).out
        == f"{icpath.compare(card, icpath.load('new.json'), frame)}\n"
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", LOANS], "Missing option '--target'"),
        (["fit", LOANS, "--target", "outcom"], "Did you mean 'outcome'"),
        (["fit", "absent.csv", "--target", "y"], "absent.csv: No such file"),
        ([*FIT, "--directions", "incme=increasing"], "Did you mean 'income'"),
        ([*FIT, "--directions", "age=1,age=-1"], "two directions"),
        ([*FIT, "--order", "home=own,rent"], "leaves out 'family', 'mortgage'"),
        ([*FIT, "--max-rules", "many"], "whole number, auto or none"),
        ([*FIT, "--sample-weight", "months_since_arrears"], "'months_since_arrears' is negative"),
        ([*FIT, "--drop", "outcome"], "both --drop and --target"),
        ([*FIT, "--task", "regression"], "--positive does not apply"),
        ([*FIT, "-o", LOANS], "is also an input"),
        ([*FIT, "-o", "nowhere/model.json"], "does not exist"),
        (["predict", "model.json", MPG], "needs columns that the data lacks"),
        (["predict", LOANS, "model.json"], "not an icpath model"),
        (["predict", "model.json", LOANS, "-o", "model.json"], "is also an input"),
        (["predict", "model.json", LOANS, "--reference", LOANS], "only with --reasons"),
        (["validate", LOANS], "DATA alone with --target"),
        (["monitor", "model.json", LOANS, "--time", "home", "--every", "week"], "needs dates"),
        (["recalibrate", "model.json"], "Give some, or event_rate"),
        (["compare", "price", "model.json", LOANS], "neither a saved model nor a column"),
        (["compare", "model.json", "income", LOANS], "name it before the model"),
        (["explain", "model.json", LOANS, "--row", 0], "no row 0"),
        (["refit", "model.json", LOANS, "--pin", "age=3"], "takes FEATURE:AT=VALUE"),
        (["export", "model.json", "--to", "sas"], "format 'sas' is not known"),
        (["prdict"], "No such command"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(arguments, message, command, fitted):
    done = command(*arguments, fails=message)
    assert done.out == "" and len(done.err.splitlines()) <= 2


@pytest.mark.parametrize(
    ("module", "extra", "arguments"),
    [
        ("jinja2", "report", ["report", "model.json", LOANS, "-o", "r.html"]),
        ("onnx", "onnx", ["export", "model.json", "--to", "onnx"]),
    ],
)
def test_a_missing_extra_gives_its_install_command(module, extra, arguments, command, fitted, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    command(*arguments, fails=f'pip install ".[{extra}]"')


def test_a_real_process_scores_compressed_input_without_scikit_learn(fitted):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "icpath", "predict", "model.json", "-"],
        input=gzip.compress(LOANS.read_bytes()),
        capture_output=True,
        check=True,
    )
    assert b"icpath.cli.main" in done.stderr and b"sklearn" not in done.stderr
    assert_array_equal(pl.read_csv(done.stdout)["score"], fitted.score(pl.read_csv(LOANS)))


def test_a_model_fitted_on_an_array_scores_a_file_without_a_header(command):
    X = np.random.default_rng(0).normal(size=(200, 3)).round(3)
    model = ICPRuleRegressor().fit(X, X.sum(axis=1)).model_
    model.save("model.json")
    np.savetxt("rows.txt", X)
    assert_array_equal(pl.read_csv(command("predict", "model.json", "rows.txt").out.encode())["score"], model.score(X))
