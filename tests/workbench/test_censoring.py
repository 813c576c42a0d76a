"""Survival models and ordered classes. The observed risks are checked against statsmodels' Kaplan-Meier curve."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
import survival_samples
from numpy.testing import assert_allclose
from shell import shell_words
from statsmodels.duration.survfunc import CumIncidenceRight, SurvfuncRight
from survival_samples import STAGES, patients

import icpath
from icpath.model.survival import horizons_of
from icpath.rule_model import unwrap


def risk_by(rows, horizon):
    curve = SurvfuncRight(rows["time"].to_numpy(), (rows["status"] == "dead").to_numpy(), rows["entry"].to_numpy())
    return 1 - curve.surv_prob[curve.surv_times <= horizon][-1]


def files_for(kind, rows=None):
    (model := survival_samples.model(kind)).save("model.json")
    (patients() if rows is None else rows).write_parquet("rows.parquet")
    return model, ("model.json", "rows.parquet", "-o", "out.json")


def cells(section):
    return {row[0]: row[1:] for row in section["rows"]}


def test_observed_risks_are_cumulative_incidences_where_events_compete(edit):
    code = pl.when(pl.col("status") == "dead").then(1 + pl.int_range(pl.len()) % 2).otherwise(0)
    rows = patients().with_columns(status=code)
    survival_samples.fitted(rows, pos_label=1, include=["smoker"]).model_.presented(horizons=[60]).save("model.json")
    rows.write_parquet("rows.parquet")

    def visit(page):
        with np.errstate(all="ignore"):
            curves = [CumIncidenceRight(*each["time", "status"].to_numpy().T) for each in rows.partition_by("smoker")]
        observed = [each["observed"] for each in page("feature", name="smoker")["bins"] if each["volume"]]
        assert_allclose(sorted(observed), sorted(each.cinc[0][each.times <= 60][-1] for each in curves))

    edit(visit, "model.json", "rows.parquet", "-o", "out.json")


def test_risks_allow_for_censoring_and_late_entry(edit):
    (model, arguments), rows = files_for("strata_points"), patients()

    def visit(page):
        assert page.state["predictions"] == ["risk by 30", "risk by 90"]
        assert [each["name"] for each in page.state["unused"] + page.state["excluded"]] == ["stage"]
        view = page("feature", name="smoker", prediction=1)
        risks = [risk_by(rows.filter(pl.col("smoker") == each), 90) for each in (False, True)]
        assert_allclose(sorted(each["observed"] for each in view["bins"] if each["volume"]), sorted(risks))
        observed = zip(view["lines"], view["outcomes"]["risk by 90"], strict=True)
        own = {risk for line, (risk, _) in observed if not (line["isPair"] or line["words"])}
        assert own == {f"{risk:.1%}" for risk in risks}

        page("change", edits=[{"edit": "DropFeature", "feature": "drug"}])
        edited = icpath.refit(model, rows, changes=[icpath.DropFeature("drug")])
        cutoff = float(np.median(model.points(rows)))
        were_low, are_low = (each.points(rows) < cutoff for each in (model, edited))
        low, high, share = risk_by(rows.filter(are_low), 90), risk_by(rows.filter(~are_low), 90), are_low.mean()
        found = page("cutoff", cutoff=cutoff, prediction=1)
        caught = (1 - share) * high / ((1 - share) * high + share * low)
        assert [each["now"] for each in found["figures"]] == [f"{each:.1%}" for each in (share, low, high, caught)]
        count, _, risk = cells(found["sides"])["on the low side at the start, not now"]
        assert count == str((were_low & ~are_low).sum())
        assert risk.startswith(f"{risk_by(rows.filter(were_low & ~are_low), 90):.1%}")

        case = rows[4].with_columns(centre=pl.lit("west"))
        result = cells(page("case", number=5, typed={"centre": "west"})["sections"][0])
        assert result["risk by 90"] == [f"{1 - each.survival(case, [90]).item():.1%}" for each in (model, edited)]
        assert result["risk group"][1] == edited.risk_group(case)[0]
        answer = page.ask("case", number=5, typed={"centre": "east"})
        assert (
            "'east'" in answer["warnings"][0] and cells(answer["result"]["sections"][0])["risk by 90"][1] == "unknown"
        )

    edit(visit, *arguments)


@pytest.mark.parametrize("kind", ["survival_points", "strata", "ordinal", "ordinal_points"])
def test_every_view_answers_and_the_edits_replay(kind, edit, command):
    is_timed = "ordinal" not in kind
    _, arguments = files_for(kind, patients().rename({"time": "days", "status": "end"} if is_timed else {}))

    def visit(page):
        if "points" in kind:
            view = page("feature", name="marker")
            assert {piece[2] for piece in view["effect"]} == {int(line["value"]) for line in view["lines"]}
        page("change", edits=[{"edit": "DropFeature", "feature": "marker"}])
        while len((ranking := page("ranking"))["gains"]) < ranking["total"]:
            pass
        gains = {each["name"]: each["gain"] for each in ranking["gains"]}
        assert gains["marker"] and not {"days", "end"} & set(gains)
        for place, name in enumerate(page.state["predictions"]):
            assert page("feature", name="marker", prediction=place)["rateName"] == name
            assert page("cutoff", prediction=place)["table"]["rows"] and page("case", number=1, prediction=place)
        assert page("table")["sections"] and page("findings")["checks"]["rows"]
        page("save")
        name, content = page("download", name="edits")
        Path(name).write_bytes(content)
        Path("replay.txt").write_text(page.state["replay"])

    edit(visit, *arguments, "--holdout", 0.2, *["--target", "days", "--event", "end"] * is_timed)
    command(*shell_words(Path("replay.txt").read_text())[1:])
    assert Path("replayed.json").read_bytes() == Path("out.json").read_bytes()


def test_a_refit_is_judged_by_the_starting_models_horizon(edit):
    rows = patients().with_columns(pl.col("time") * 2)
    model, arguments = files_for("survival", rows)
    edited = icpath.refit(model, rows)
    (horizon,) = horizons_of(unwrap(model))
    assert horizons_of(unwrap(edited)) != (horizon,)

    def visit(page):
        page("change")
        assert f"Uno's C by {horizon:g}" in cells(page.state["fit"])
        risks = [f"{1 - each.survival(rows[0], [horizon]).item():.1%}" for each in (model, edited)]
        assert cells(page("case", number=1)["sections"][0])[f"risk by {horizon:g}"] == risks

    edit(visit, *arguments)


def test_a_shift_of_all_scores_moves_nobody_across_the_cutoff(edit):
    (model, arguments), rows = files_for("ordinal"), patients()
    edited = icpath.refit(model, rows, changes=[icpath.DropFeature("marker")])
    before, after = model.score(rows), edited.score(rows)
    assert abs(shift := (after - before).mean()) > 0.1

    def visit(page):
        assert page.state["predictions"] == ["mean rank", *(f"share at least {each}" for each in STAGES[1:])]
        view, table = page("feature", name="drug"), model.table().filter(pl.col("feature") == "drug")
        assert [rate for rate, _ in view["outcomes"]["mean rank"]] == [
            "" if each is None else f"{each:.2f}" for each in table["rate"]
        ]
        page("change", edits=[{"edit": "DropFeature", "feature": "marker"}])
        share, rate, *_ = page("cutoff", cutoff=0.3, prediction=2)["figures"]
        assert share["start"] == f"{(before + shift <= 0.3).mean():.1%}"
        assert rate["now"] == f"{rows.filter(after <= 0.3)['stage'].is_in(STAGES[2:]).mean():.1%}"

    edit(visit, *arguments)
