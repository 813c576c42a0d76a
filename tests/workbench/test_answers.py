"""What the server answers, for every kind of model, and what it keeps on disk."""

import datetime as dt
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import samples
from numpy.testing import assert_allclose
from shell import shell_words

import icpath

DROP_HOME = [{"edit": "DropFeature", "feature": "home"}]


@pytest.mark.parametrize(
    "kind", ["hinge", "quantile", "empty", "bedside", "card_presented", "closed_left", "ramp_bases", "linear_tariff"]
)
def test_every_view_of_a_model_agrees_with_its_table(kind, edit):
    model, rows = samples.model(kind), samples.rows_for(kind)
    model.save("model.json")
    rows.write_parquet("rows.parquet")
    table = model.table()

    def visit(page):
        for column in page.state["features"] + page.state["unused"]:
            view = page("feature", name=column["name"])
            assert sum(each["volume"] for each in view["bins"]) == pytest.approx(
                rows["years"].sum() if "tariff" in kind else rows.height
            )
            own = table.filter(pl.col("feature") == column["name"])
            assert [line["text"].removesuffix(" *") for line in view["lines"] if not line["isPair"]] == list(
                own["line"]
            )
            if kind in samples.RULE_KINDS and own.height:
                drawn = {round(value, 9) for piece in view["effect"] for value in piece[2:]}
                assert drawn == {round(value, 9) for value in own[view["valueName"]]}
        assert page("table")["sections"][0]["rows"] and page("findings")["checks"]["rows"]
        assert (page("cutoff") is None) == (not model.classes)
        assert page("ranking")["total"] == len(page.state["unused"])

        case = page("case", number=3)
        typed = {field["name"]: field["value"] for field in case["fields"]}
        assert page("case", number=1, typed=typed)["sections"] == case["sections"]
        shown = float(case["sections"][0]["rows"][0][2].replace(",", ""))
        assert shown == pytest.approx(
            (model.points if "points" in table.columns else model.score)(rows[2])[0], abs=0.01
        )

    edit(visit, "model.json", "rows.parquet", "-o", "out.json")


def test_each_merge_and_pin_that_is_offered_does_what_it_says(edit):
    samples.model("binary").save("model.json")
    samples.rows_for("").write_parquet("rows.parquet")

    def visit(page):
        for name in ("job", "grade", "opened", "arrears"):
            first = page("feature", name=name)
            lines = first["lines"]
            line = next(line for line in lines if line["value"] != "0")
            value = round(float(line["value"]) * 1.1, 2)
            page("change", edits=[{"edit": "Pin", "feature": name, "at": line["at"], "value": value}])
            view = page("feature", name=name)
            assert [(each["text"], float(each["value"])) for each in view["lines"] if each["isPinned"]] == [
                (line["text"], value)
            ]
            page("change", edits=[view["limits"][0]["lift"]])
            assert not page("feature", name=name)["limits"]
            page("change", edits=[lines[0]["merge"]])
            shares = [float(share[:-1]) for share, _ in page("feature", name=name)["outcomes"]["rows"]]
            merged = sum(float(share[:-1]) for share, _ in first["outcomes"]["rows"][:2])
            if len(lines) > 2:
                assert min(abs(share - merged) for share in shares) < 0.11
            else:  # its last two lines became one
                assert name in [each["name"] for each in page.state["unused"]]
            page("go", number=0)

    edit(visit, "model.json", "rows.parquet", "-o", "out.json")


def test_the_rates_of_a_tariffs_lines_are_per_exposure(edit):
    samples.model("tariff").save("model.json")
    (rows := samples.rows_for("")).write_parquet("rows.parquet")
    sums = rows.group_by("owner").agg(pl.sum("claims", "years")).sort("owner")

    def visit(page):
        *bins, without_data = page("feature", name="owner")["bins"]
        assert np.isnan(without_data["observed"])
        assert_allclose([each["observed"] for each in bins], sums["claims"] / sums["years"])
        assert all(each["low"] < each["observed"] < each["high"] for each in bins)

    edit(visit, "model.json", "rows.parquet", "-o", "out.json")


def test_a_new_column_is_read_alike_in_both_files_and_in_the_replay(loans, edit, command):
    days = (loans.rows["outcome"] == "bad").to_numpy() * 100 + np.random.default_rng(0).integers(0, 300, 3000)
    rows = loans.rows.with_columns(opened=pl.Series([dt.date(2020, 1, 1) + dt.timedelta(int(each)) for each in days]))
    later = rows[2000:].filter(pl.col("opened").dt.day() <= 12)  # by itself, this file could have the month first
    for name, own in (("fit.csv", rows[:2000]), ("later.csv", later)):
        own.write_csv(name, separator=";", decimal_comma=True, date_format="%d/%m/%Y")
    command("fit", "fit.csv", "--target", "outcome", "--drop", "opened,income", "--holdout", 0, "-o", "model.json")

    def visit(page):
        page("change", edits=[{"edit": "AddFeature", "feature": "opened"}], max_rules=30)
        page("save")
        assert not page.state["caution"]
        area = icpath.audit(icpath.load("out.json"), later).quality["value"][0]
        assert page.state["fit"]["rows"][0][2] == f"{area:.3f}"
        name, content = page("download", name="edits")
        Path(name).write_bytes(content)
        Path("replay.txt").write_text(page.state["replay"])
        name, report = page("download", name="report")
        assert name == "out-report.html" and b"Added opened." in report

    edit(visit, "model.json", "fit.csv", "-o", "out.json", "--test", "later.csv", "--separator", ";")
    command(*shell_words(Path("replay.txt").read_text())[1:])
    assert Path("replayed.json").read_bytes() == Path("out.json").read_bytes()


def test_a_reason_that_another_gives_later_leaves_each_steps_author(loans, edit, monkeypatch):
    loans.model.save("model.json")

    def visit(page):
        for author, feature in (("Ann", "age"), ("Bob", "debt_ratio")):
            monkeypatch.setenv("ICPATH_AUTHOR", author)
            page("change", edits=[{"edit": "DropFeature", "feature": feature}])
        monkeypatch.setenv("ICPATH_AUTHOR", "Cy")
        page("reason", number=1, reason="Policy")
        page("save")
        changes = icpath.load("out.json").changes
        assert [(each.author, each.reason) for each in changes] == [("Ann", "Policy"), ("Bob", "")]
        assert [step["signature"] for step in page.state["steps"]] == [f"{c.author}, {c.date}" for c in changes]

    edit(visit, "model.json", loans.path, "-o", "out.json")


def test_rows_that_the_starting_model_was_fitted_on_cannot_clear_it(loans, edit):
    loans.model.save("model.json")

    def visit(page):
        checks = {name: result for name, result, _ in page("findings")["checks"]["rows"]}
        assert checks["better than a constant"] == "not checked"
        assert {result for name, result in checks.items() if "calibration" in name} == {"not checked"}
        page("change", edits=DROP_HOME if page.state["output"] == "out.json" else [])
        page("save")

    edit(visit, "model.json", loans.path, "-o", "out.json", "--holdout", 0.3)
    edit(visit, "out.json", loans.path, "-o", "again.json", "--holdout", 0.3)


def test_a_feature_that_rounding_removed_is_not_called_excluded(edit):
    rng = np.random.default_rng(0)
    strong, weak, barred = rng.integers(0, 2, (3, 20_000))
    is_bad = 4 * strong + 0.3 * weak - 2 + rng.logistic(size=20_000) > 0
    rows = pl.DataFrame({"strong": strong, "weak": weak, "barred": barred, "bad": is_bad})
    model = icpath.ICPRuleClassifier().fit(rows.drop("barred"), "bad").model_
    icpath.bedside_score(model, rows, max_points=2).save("model.json")
    rows.write_parquet("rows.parquet")

    def visit(page):
        groups = [[each["name"] for each in page.state[key]] for key in ("features", "unused", "excluded")]
        assert groups == [["strong"], ["weak"], ["barred"]]

    edit(visit, "model.json", "rows.parquet", "-o", "out.json")


def test_refusals_and_warnings_reach_the_page(loans, edit):
    loans.model.save("model.json")

    def visit(page):
        for action, fields, words in [
            ("go", {"number": -1}, "nothing to undo"),
            ("reason", {"number": 1}, "no step 1"),
            ("download", {"name": "edits"}, "no edits yet"),
            ("download", {"name": "../model"}, "is not known"),
            ("feature", {"name": "outcome"}, "is not known"),
            ("change", {"edits": [{"edit": "Explode"}]}, "is not known"),
            ("case", {"number": 3001}, "from 1 to 3,000"),
            ("bring", {"name": "start"}, "No such steps"),
            ("state", {"horizon": 3}, "Only a survival model"),
        ]:
            assert words in page.ask(action, **fields)["refusal"]
        answer = page.ask("case", number=1, typed={"debt_ratio": "1,5"})
        assert "holds numbers" in answer["warnings"][0] and not answer["result"]["sections"]
        assert "'boat'" in page.ask("case", number=1, typed={"home": "boat"})["warnings"][0]
        Path("out.json").mkdir()
        assert "out.json" in page.ask("save")["refusal"] and not page("state")["isSaved"]

    edit(visit, "model.json", loans.path, "-o", "out.json")


def test_work_is_never_given_up_for_other_work(loans, edit, command, monkeypatch):
    loans.model.save("model.json")
    samples.model("binary").save("other.json")
    start, steps = ("model.json", loans.path, "-o", "out.json"), []
    assert "Run this again to go on" in edit(lambda page: page("change", edits=DROP_HOME), *start).err
    with monkeypatch.context() as plain:
        plain.delenv("ICPATH_TRACEBACK")
        command("edit", *start, "--holdout", 0.2, fails="holds changes that were made without --holdout 0.2")
        command("edit", "other.json", *start[1:], fails="holds changes that were made to another model")
        loans.rows[1:].write_csv("fewer.csv")
        command("edit", "model.json", "fewer.csv", "-o", "out.json", fails="holds changes that were made on other rows")
    assert "The model is saved in out.json" in edit(lambda page: page("save"), *start).err
    assert icpath.load("out.json") == icpath.refit(loans.model, loans.rows, changes=[icpath.DropFeature("home")])

    edit(lambda page: steps.append(len(page.state["steps"])), "out.json", *start[1:])
    assert steps == [1]
    edit(lambda page: page("go", number=0), *start)
    with monkeypatch.context() as plain:
        plain.delenv("ICPATH_TRACEBACK")
        command("edit", *start, "--holdout", 0.2, fails="holds changes")  # though they are saved, and undone

    Path("out.json.workbench/history.json").write_text("{")
    monkeypatch.delenv("ICPATH_TRACEBACK")
    command("edit", *start, fails="history.json is damaged")


def test_saving_keeps_what_something_else_wrote_to_the_output(loans, edit):
    loans.model.save("model.json")
    loans.card.save("out.json")

    def visit(page):
        (warning,) = page.ask("save")["warnings"]
        assert icpath.load(warning.split()[-1].removesuffix(".")) == loans.card
        page("change", edits=DROP_HOME)
        assert not page.ask("save")["warnings"]

    edit(visit, "model.json", loans.path, "-o", "out.json")


def test_no_sequence_of_steps_loses_a_model(loans, edit):
    loans.model.save("model.json")
    rng, made = np.random.default_rng(0), set()

    def histories(page):
        return {tuple(step["texts"][0] for step in page.state["steps"][:count]) for count in range(30)}

    def visit(page):
        for budget in range(20, 32):
            page("go", number=int(rng.integers(len(page.state["steps"]) + 1)))
            page("change", max_rules=budget)
            made.update(histories(page))
            if page.state["setAside"] and budget % 3 == 0:
                page("bring", name=rng.choice(page.state["setAside"])["name"])

    def revisit(page):
        found = histories(page)
        for branch in page.state["setAside"]:
            page("bring", name=branch["name"])
            found |= histories(page)
        assert found == made and len(made) == 13

    edit(visit, "model.json", loans.path, "-o", "out.json")
    edit(revisit, "model.json", loans.path, "-o", "out.json")


@pytest.mark.parametrize(("test", "is_seen"), [(slice(2000, None), False), (slice(1700, None), True)])
def test_test_rows_that_are_also_fitting_rows_cannot_clear_the_model(test, is_seen, loans, edit):
    icpath.refit(loans.model, loans.rows[:2000]).save("model.json")
    loans.rows[:2000].write_csv("fit.csv")
    loans.rows[test].write_csv("later.csv")

    def visit(page):
        checks = {name: result for name, result, *_ in page("findings")["checks"]["rows"]}
        assert checks["better than a constant"] == ("not checked" if is_seen else "passed")
        assert ("also among the fitting rows" in page.state["caution"]) == is_seen

    edit(visit, "model.json", "fit.csv", "-o", "out.json", "--test", "later.csv")


def test_a_line_that_is_kept_at_zero_has_no_sign_to_reverse(loans, edit):
    loans.model.save("model.json")

    def visit(page):
        page("change", edits=[{"edit": "SetCuts", "feature": "age", "cuts": [25]}], max_rules=20)
        page("change", edits=[{"edit": "Favour", "feature": "age", "upper": 20}])
        assert {line["value"] for line in page("feature", name="age")["lines"]} == {"0"}
        found = page("findings")
        assert found["checks"]["rows"] and not [text for text in found["findings"]["items"] if "age <= 25" in text]

    edit(visit, "model.json", loans.path, "-o", "out.json")


def test_a_card_on_which_more_points_mean_more_risk_accepts_the_same_rows(loans, edit):
    views = []
    for pdo, cutoff in ((20, 530), (-20, 671)):
        icpath.scorecard(loans.model, loans.rows, pdo=pdo).save("card.json")
        arguments = "card.json", loans.path, "-o", f"edited{pdo}.json"
        edit(lambda page, cutoff=cutoff: views.append(page("cutoff", cutoff=cutoff)), *arguments)
    assert views[0]["figures"] == views[1]["figures"] and views[0]["curves"] == views[1]["curves"]
    assert "fewer than 671 points are accepted" in views[1]["rule"]
