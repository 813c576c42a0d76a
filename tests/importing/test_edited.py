"""A model's own workbook, read back after edits."""

import contextlib
import io
import itertools
import math
import re

import numpy as np
import openpyxl
import polars as pl
import pytest
import samples
from sklearn.metrics import log_loss

import icpath
from icpath import ConstraintError, DataWarning, InputError, export_model, import_table
from icpath.rule_model import unwrap

ROWS = samples.rows_for("")


class Book:
    """An exported workbook, whose table is edited by the text of its lines."""

    def __init__(self, model, folder):
        self.book, self.path = openpyxl.load_workbook(io.BytesIO(export_model(model, "xlsx"))), folder / "card.xlsx"
        self.sheet = self.book["Table"]
        self.columns = {cell.value: cell.column for cell in self.sheet[5]}

    def cell(self, line, heading):
        texts = (self.sheet.cell(row, self.columns["line"]) for row in range(6, self.sheet.max_row + 1))
        row = next(cell.row for cell in texts if (cell.value or "").removesuffix(" *") == line)
        return self.sheet.cell(row, self.columns[heading])

    def remove(self, *lines):
        for line in lines:
            self.sheet.delete_rows(self.cell(line, "line").row)

    def read(self, *arguments, **options):
        self.book.save(self.path)
        model = import_table(self.path, *arguments, **options)
        model.save(self.path.with_suffix(".json"))
        return icpath.load(self.path.with_suffix(".json"))


@pytest.fixture
def card():
    return samples.model("scorecard")


@pytest.fixture
def book(card, tmp_path):
    return Book(card, tmp_path)


def points_by_line(model):
    return dict(model.table().select("line", "points").rows())


def gains(after, before, frame=ROWS):
    return (after.points(frame, on_unseen="ignore") - before.points(frame, on_unseen="ignore")).tolist()


@pytest.mark.parametrize(
    "kind", ["card_presented", "bedside", "awkward_classes", "ramp_pairs", "linear_tariff", "empty"]
)
def test_a_workbook_that_was_not_edited_gives_the_same_model(kind, tmp_path):
    export_model(samples.model(kind), "xlsx", path=tmp_path / "model.xlsx")
    assert import_table(tmp_path / "model.xlsx") == samples.model(kind)


def test_edited_points_are_applied_recorded_and_kept_by_a_refit(card, book):
    book.cell("income is missing", "points").value -= 7
    book.cell("income is missing", "reason for edit").value = "=Policy"
    book.cell("income is missing", "reason for edit").data_type = "s"
    book.cell("base", "points").value += 2
    model = book.read(ROWS, reason="Committee")
    assert gains(model, card) == (2 - 7 * ROWS["income"].is_null().cast(int)).to_list()
    was = points_by_line(card)["income is missing"]
    assert f"income is missing went from {was} to {was - 7}" in model.changes[1].description
    assert [each.reason for each in model.changes] == ["Committee", "=Policy"]
    for own, loss in ((card, model.changes[0].loss_before), (model, model.changes[1].loss_after)):
        chances = np.where(ROWS["status"] == "bad", *own.predict_proba(ROWS).T)
        assert loss == pytest.approx(-np.log(chances).mean())
    assert points_by_line(icpath.refit(model, ROWS))["income is missing"] == was - 7


@pytest.mark.parametrize("kind", ["card_presented", "overridden", "classes", "tariff", "ramp_bases", "linear"])
def test_whatever_the_table_shows_after_random_edits_is_the_model(kind, tmp_path):
    before, rng, accepted = samples.model(kind), np.random.default_rng(0), 0
    heading = next(name for name in ("points", "multiplier", "score") if name in before.table().columns)
    for _ in range(2):
        book, wanted = Book(before, tmp_path), before.table()[heading].to_numpy().copy()
        for at in rng.choice(len(wanted), 3, replace=False):
            wanted[at] += 1 if heading == "points" else 0.01
            book.sheet.cell(6 + at, book.columns[heading], wanted[at])
        with contextlib.suppress(ConstraintError):
            after = book.read(**{"max_rules": 60} if before.rules == before.terms or "ramp" in kind else {})
            keys = [name for name in ("class", "feature", "lower", "upper", "levels") if name in after.table().columns]
            found, wanted = (
                each.sort(*keys, "line")[heading]
                for each in (after.table(), before.table().with_columns(pl.Series(heading, wanted)))
            )
            np.testing.assert_allclose(found, wanted, atol=1e-10)
            accepted += 1
    assert accepted


def test_a_moved_cut_needs_rows_to_be_counted(card, book):
    book.cell("age <= 30", "line").value, book.cell("age > 30", "line").value = "age <= 27.5", "> 27.5 *"
    step = points_by_line(card)["age > 30"] - points_by_line(card)["age <= 30"]
    model = book.read(ROWS)
    assert gains(model, card) == (step * ROWS["age"].is_between(28, 30).cast(int)).to_list()
    assert model.table().filter(line="age <= 27.5")["share"][0] == pytest.approx((ROWS["age"] <= 27).mean())
    with pytest.warns(DataWarning, match="no counts"):
        uncounted = book.read()
    assert gains(uncounted, model) == [0] * ROWS.height
    with pytest.raises(InputError, match="without rows"):
        uncounted.reasons(ROWS)
    assert icpath.refit(uncounted, ROWS).table()["share"].null_count() == 0


def test_levels_are_regrouped_lines_merged_and_features_removed_and_added(card, book):
    old = points_by_line(card)
    book.cell("job in {cook, driver, nurse}", "line").value = "cook, nurse, monk"
    book.sheet.append(["job", "driver", 9])
    book.cell("grade in {low}", "line").value = "low, fair, good"
    book.remove("grade in {fair, good}", "owner in {false}", "owner in {true}")
    for cells in (["years", "< 1", 0], ["years", ">= 1", -4], ["age", "missing", -3]):
        book.sheet.append(cells)
    model = book.read(ROWS, max_rules=20)
    job = {"driver": 9 - old["job in {cook, driver, nurse}"]}
    job["monk"] = old["job in {cook, driver, nurse}"] - old["job in {(other)}"]
    assert gains(model, card) == [
        job.get(row["job"], 0)
        + (old["grade in {low}"] - old["grade in {fair, good}"]) * (row["grade"] in ("fair", "good"))
        - old[f"owner in {{{str(row['owner']).lower()}}}"]
        - 4 * (row["years"] >= 1)
        for row in ROWS.to_dicts()
    ]
    assert "owner" not in model.features and points_by_line(model)["age is missing"] == -3


def test_pairs_keep_their_rows_when_their_features_lines_are_edited(tmp_path):
    before, frame = samples.model("regression"), samples.hard_frame("regression")
    book, table = Book(before, tmp_path), before.table()
    pair = next(term for term in before.rules if len(term.features) == 2 and "job" in term.features)
    line = table.filter(pl.col("feature") == "job", pl.col("levels").str.contains("cook")).row(0, named=True)
    book.cell(line["line"], "line").value = re.sub("cook, |, cook", "", line["line"])
    book.sheet.append(["job", "cook", line["score"] + 5])
    book.cell(table.filter(feature=" & ".join(pair.features), score=pair.coef)["line"][0], "score").value += 1
    holds = before.rule_matrix(frame, on_unseen="ignore")[:, before.rules.index(pair)]
    scores = [each.score(frame, on_unseen="ignore") for each in (before, book.read(ROWS, max_rules=40))]
    np.testing.assert_allclose(scores[1] - scores[0], 5 * frame["job"].eq_missing("cook").to_numpy() + holds, atol=1e-9)


def test_a_star_gives_the_values_that_training_never_met_the_score_of_its_line(tmp_path):
    book = Book(samples.model("regression"), tmp_path)
    book.cell("age > 29", "line").value = "29 < age <= 60"
    book.sheet.append(["age", "age > 60 *", 5])
    lines = dict(book.read(ROWS, max_rules=40).table().select("line", "score").rows())
    assert lines["age is missing"] == lines["age > 60"] == pytest.approx(5)


def test_an_edited_slope_and_multiplier(tmp_path):
    before = samples.model("ramp_pairs")
    book, rows = Book(before, tmp_path), samples.rows_for("ramps")
    sloped = before.table().filter(pl.col("feature") == "age", pl.col("slope") != 0).row(0, named=True)
    book.cell(sloped["line"].partition(",")[0], "at upper end").value *= 1.5
    share = ((rows["age"] - sloped["lower"]) / (sloped["upper"] - sloped["lower"])).to_numpy()
    moved = book.read(max_rules=20).score(rows) - before.score(rows)
    np.testing.assert_allclose(moved, np.where((share >= 0) & (share < 1), share * math.log(1.5), 0), atol=1e-9)


def test_labels_and_codes_are_read_back(tmp_path):
    before = samples.model("card_presented")
    book = Book(before, tmp_path)
    book.cell("age <= 30", "code").value, book.cell("income is missing", "code").value = "007", None
    after = book.read()
    codes = dict(after.table().select("line", "code").rows())
    assert [codes[line] for line in ("age <= 30", "age > 30", "income is missing", "income > 25000")] == [
        "007",
        None,
        None,
        "R1",
    ]
    assert after.terms == before.terms and len(after.changes) == 2


@pytest.mark.parametrize(
    ("line", "heading", "value", "kind", "message"),
    [
        ("age <= 30", "line", "age <= 29", InputError, "leaves a gap after {}"),
        ("age <= 30", "line", "age <= 31", InputError, "overlaps {}"),
        ("age <= 30", "line", "18 < age <= 30", InputError, "{} .* leaves a gap below 18"),
        ("age <= 30", "line", "age <= 30.000", InputError, "{} .* may be 30.000 or 30000"),
        ("age <= 30", "points", 2.5, InputError, "{} .* whole number"),
        ("age <= 30", "points", None, InputError, "{} is empty"),
        ("branch in {3, 10}", "line", "branch in {3, 7, 10}", InputError, "{}.* both take 7"),
        ("branch in {3, 10}", "line", "branch in {4, 10}", InputError, "{} .* none takes 3"),
        ("income > 25000", "points", -90, ConstraintError, "{} .* breaks the direction 'decreasing' of 'income'"),
        ("grade in {top}", "points", -90, ConstraintError, "{} .* breaks the direction 'decreasing' of 'grade'"),
    ],
)
def test_a_faulty_edit_is_refused_with_its_cell_named(line, heading, value, kind, message, book):
    cell = book.cell(line, heading)
    cell.value = value
    with pytest.raises(kind, match="(?i)" + message.format(f"cell {cell.coordinate}")):
        book.read()


def test_a_removed_line_is_a_gap(book):
    book.remove("income is missing")
    with pytest.raises(InputError, match="none takes missing values"):
        book.read()


def test_other_constraints_hold(book, tmp_path):
    book.sheet.append(["age", "age in {-9} (special)", -3])
    with pytest.raises(ConstraintError, match="break max_rules=14"):
        book.read(ROWS, max_rules=14)
    assert "Raised max_rules from 14 to 15" in book.read(ROWS).changes[-1].description
    bedside = Book(samples.model("bedside"), tmp_path)
    bedside.sheet["C7"] = 6
    with pytest.raises(ConstraintError, match="Cell C7 .* breaks max_points=5"):
        bedside.read(max_rules=40)
    bounded = Book(samples.model("linear_tariff"), tmp_path)
    bounded.cell("age, per unit", "multiplier").value = 0.9
    with pytest.raises(ConstraintError, match="only on rows"):
        bounded.read()
    with pytest.raises(ConstraintError, match="breaks .*age"):
        bounded.read(ROWS)


def test_the_budget_is_of_the_whole_table_and_the_file_of_edits_says_what_it_lacks(card, tmp_path):
    full = icpath.refit(card, ROWS, changes=[icpath.Favour("age", 62)], max_rules=len(card.terms))
    book = Book(full, tmp_path)
    book.remove("owner in {false}", "owner in {true}")
    row = book.cell("age > 30", "line").row
    book.sheet.insert_rows(row)
    for heading, value in {"feature": "age", "line": "30 < age <= 40", "points": -3}.items():
        book.sheet.cell(row, book.columns[heading], value)
    book.cell("age > 30", "line").value = "age > 40 *"
    signed = book.read(ROWS)
    assert len(signed.terms) == len(card.terms) and points_by_line(signed)["30 < age <= 40"] == -3
    with pytest.warns(DataWarning, match="cannot be replayed, so the file lacks these: Edited in card.xlsx"):
        export_model(signed, "edits")


def test_limits_on_lines_hold(card, tmp_path):
    limits = [icpath.Favour("age", lower=62), icpath.MinShare("age", rows=0.1)]
    limited = icpath.refit(card, ROWS, changes=limits)
    book = Book(limited, tmp_path)
    book.cell("age <= 30", "points").value += 60
    with pytest.raises(ConstraintError, match="breaks the rule that age from 62 up never scores worse"):
        book.read(ROWS)
    book = Book(limited, tmp_path)
    book.cell("age <= 30", "line").value, book.cell("age > 30", "line").value = "age <= 20", "age > 20 *"
    with pytest.raises(ConstraintError, match="10% of the rows on each line of age, in age <= 20"):
        book.read(ROWS)


def test_an_edit_against_the_base_rates_frees_the_feature_and_says_so(book):
    book.cell("age <= 30", "points").value += 60
    model = book.read()
    assert "its direction is now 'free'" in model.changes[-1].description
    lines = points_by_line(icpath.refit(model, ROWS))
    assert lines["age <= 30"] == book.cell("age <= 30", "points").value


def test_the_commands_take_a_card_there_and_back(card, command):
    card.save("card.json")
    ROWS.write_csv("rows.csv")
    command("export", "card.json", "--to=xlsx", "-o", "card.xlsx")
    book = openpyxl.load_workbook("card.xlsx")
    book["Table"]["C6"].value += 10
    book.save("card.xlsx")
    command("import", "card.xlsx", "rows.csv", "-o", "signed.json")
    assert gains(icpath.load("signed.json"), card) == [10] * ROWS.height
    command("import", "card.xlsx", "--pdo=20", "--base-score=1", "--base-odds=1", fails="brings its event, scale")
    book["icpath model"]["A1"] = book["icpath model"]["A1"].value[:-400]
    book.save("card.xlsx")
    command("import", "card.xlsx", fails="hidden sheet")


def test_a_misspelt_level_is_warned_of_and_recorded_as_going_to_other(tmp_path):
    rng = np.random.default_rng(0)
    job = np.r_[rng.choice(["clerk", "cook", "nurse"], 3000), [f"rare {at % 40}" for at in range(200)]]
    rows = pl.DataFrame({"job": job, "y": rng.logistic(size=3200) < 1.5 * (job == "cook") - (job == "nurse")})
    model = icpath.ICPRuleClassifier().fit(rows, "y").model_
    book = Book(model, tmp_path)
    book.cell("job in {cook}", "line").value = "job in {cok}"
    with pytest.warns(icpath.DataWarning, match="No line names 'cook' any more.*never met 'cok'"):
        assert "so (other) takes that" in book.read(rows).changes[-1].description


def test_each_edits_cost_is_that_of_the_whole_model_so_far(card, book):
    def loss(model):
        return log_loss(ROWS[unwrap(card).target.name], model.predict_proba(ROWS), labels=card.classes)

    lines = card.table().drop_nulls("feature").group_by("feature", maintain_order=True).first()["line"][:2]
    models = [card]
    for line in lines:
        book.cell(line, "points").value += 9
        models.append(book.read(ROWS))
    recorded = [(each.loss_before, each.loss_after) for each in models[-1].changes[-2:]]
    np.testing.assert_allclose(recorded, list(itertools.pairwise(map(loss, models))), rtol=1e-9)


def test_a_line_with_more_levels_than_it_prints_keeps_them_when_another_is_edited(tmp_path):
    towns = [f"town {number}" for number in range(100)]
    book = Book(import_table({"feature": ["x", "x"], "range": [towns, ["a", "b"]], "points": [5, 1]}), tmp_path)
    book.cell("x in {a, b}", "line").value = "a *"
    book.sheet.append(["x", "b", 3])
    assert book.read().points({"x": [*towns, "a", "b"]}).tolist() == [5] * 100 + [1, 3]


def test_a_new_row_for_a_range_and_missing_values_pins_both(book):
    book.remove("income is missing")
    book.cell("income <= 20000", "points").value = -30
    book.cell("income <= 20000", "line").value = "<= 20000, missing"
    refitted = points_by_line(icpath.refit(book.read(ROWS), ROWS))
    assert refitted["income <= 20000"] == refitted["income is missing"] == -30


def test_an_edit_that_a_refit_cannot_keep_beside_a_declared_direction_says_so(book):
    book.cell("income is missing", "points").value = 65
    with pytest.warns(DataWarning, match="only if the direction is made 'free'"):
        model = book.read(ROWS)
    with pytest.raises(ConstraintError, match="base rate of income is missing"):
        icpath.refit(model, ROWS)
    freed = icpath.refit(model, ROWS, changes=[icpath.SetDirection("income", "free")])
    assert points_by_line(freed)["income is missing"] == 65
