"""A verdict says what is so: it names what a reviewer would fail, with the figures that were tested."""

import html
import json
import re

import numpy as np
import polars as pl
import pytest
import worlds

import icpath
from icpath import DataWarning, ICPRuleClassifier, ICPRuleRegressor, InputError, audit, monitor


def result(found, check):
    return found.checks.filter(check=check).row(0)[1:]


def report(tmp_path, model, rows, **options):
    icpath.write_report(model, rows, path=tmp_path / "report.html", **options)
    return html.unescape((tmp_path / "report.html").read_text(encoding="utf-8"))


def test_a_group_that_is_seldom_accepted_is_named_in_the_terminal_the_json_and_the_report(command, tmp_path):
    model, rows = worlds.model("card"), worlds.borrowers(3000, 1)
    rows = rows.with_columns(
        town=pl.when((pl.col("a") > 0) & (pl.col("b") < 0.7)).then(pl.lit("Ash")).otherwise(pl.lit("Elm"))
    )
    found = audit(model, rows, by="town", cutoff=520)
    accepted = model.points(rows) >= 520
    ratio = accepted[rows["town"] == "Ash"].mean() / accepted[rows["town"] == "Elm"].mean()
    assert ratio < 0.15
    assert found.tested.filter(check="acceptance by group").select("subject", "value", "lower").rows() == [
        ("town Ash", pytest.approx(ratio), 0.8)
    ]
    (finding,) = found.findings
    assert finding.startswith("Acceptance differs by town, most for Ash") and "Nothing needs" not in str(found)
    model.save(tmp_path / "model.json")
    rows.write_csv(tmp_path / "rows.csv")
    printed = command(
        "audit", tmp_path / "model.json", tmp_path / "rows.csv", "--by", "town", "--cutoff", 520, "--json"
    )
    assert json.loads(printed.out)["checks"] == found.checks.to_dicts()
    page = report(tmp_path, model, rows, by="town", cutoff=520)
    assert finding in page and all(detail in page for detail in found.checks["detail"])


def test_a_low_acceptance_ratio_in_a_few_rows_is_no_pass():
    rows = worlds.borrowers(2000, 1).with_columns(few=(pl.col("a") > 1) & (pl.col("noise") > 2.3))
    assert 0 < rows["few"].sum() < 5
    assert result(audit(worlds.model(), rows, by="few", cutoff=-1.0), "acceptance by group")[0] == "not checked"


def drivers(rows, seed):
    rng = np.random.default_rng(seed)
    age = rng.integers(18, 70, rows)
    device = rng.random(rows) < np.where(age < 30, 0.7, 0.1)
    claims = rng.poisson(0.15 * np.where(age < 30, 2.5, 1) * np.where(device, 0.75, 1))
    return pl.DataFrame({"age": age, "device": device, "claims": claims})


def test_the_price_of_the_signs_counts_a_column_that_they_keep_out():
    model, rows = ICPRuleRegressor(loss="poisson").fit(drivers(30_000, 0), "claims").model_, drivers(30_000, 1)
    price = audit(model, rows).price
    assert list(model.features) == ["age"]
    assert price.kept_out == ("device",) and price.constrained > price.free
    assert "no measurable" not in str(price) and "keep out 'device'" in str(price)
    assert "The rows lack 'device'" in str(audit(model, rows.drop("device")).price)


def tariff_rows(rows, seed, cheapest=1.0):
    rng = np.random.default_rng(seed)
    zone = rng.integers(0, 10, rows)
    rate = 0.05 * np.exp(0.2 * zone) * np.where(zone == 0, cheapest, 1)
    return pl.DataFrame({"zone": zone, "claims": rng.poisson(rate)})


def test_a_band_that_is_far_off_is_a_finding_and_a_pass_names_its_worst_band_and_threshold():
    model = icpath.ICPLinearRegressor(loss="poisson").fit(tariff_rows(100_000, 0), "claims").model_
    found = audit(model, tariff_rows(10_000, 1, cheapest=1.75))
    worst = found.tested.filter(check="calibration by band").row(0, named=True)
    assert worst["value"] == pytest.approx(found.bands["ratio"][0]) and worst["value"] > 1.5
    assert any(each.startswith("The calibration is off in band 1 (") for each in found.findings)
    sound = audit(model, tariff_rows(60_000, 2))
    band = np.abs(np.log(sound.bands["ratio"].to_numpy())).argmax() + 1
    verdict, detail = result(sound, "calibration by band")
    assert verdict == "passed" and f"is band {band}:" in detail and "threshold 0.861 to 1.16" in detail


def test_a_finding_on_a_band_gives_the_figures_that_were_tested():
    found = audit(worlds.model(), worlds.borrowers(8000, 1).with_columns(b=1 - pl.col("b")))
    (finding,) = (each for each in found.findings if "off in band" in each)
    band, predicted, observed, odds_ratio = re.search(
        r"band (\d+) \((\S+)% predicted and (\S+)% observed\)\. The odds ratio is (\S+)", finding
    ).groups()
    row = found.bands.filter(band=int(band)).row(0, named=True)
    assert [float(predicted), float(observed)] == pytest.approx(
        [100 * row["predicted"], 100 * row["observed"]], abs=0.05
    )
    assert not row["low"] <= row["predicted"] <= row["high"]
    odds = [row[name] / (1 - row[name]) for name in ("observed", "predicted")]
    assert float(odds_ratio) == pytest.approx(odds[0] / odds[1], rel=0.02)


def test_bands_that_a_wrong_level_puts_off_do_not_pass():
    found = audit(worlds.model(), worlds.borrowers(8000, 2, shift=0.6), by="job")
    assert [result(found, f"calibration by {each}")[0] for each in ("band", "group")] == ["not checked"] * 2


def test_a_figure_past_its_threshold_is_named_even_where_it_is_no_finding():
    found = audit(worlds.model(), worlds.borrowers(600, 2, shift=0.2))
    verdict, detail = result(found, "calibration in the large")
    assert not found.findings and verdict == "not checked" and detail.startswith("In doubt")
    assert "Nothing needs attention" not in str(found) and "finding: calibration in the large" in str(found)


def test_a_shift_is_found_under_weights_that_sum_to_one():
    rows = worlds.borrowers(1000, 1).with_columns(pl.col("a") + 1).drop("y")
    assert monitor(worlds.model(), rows, sample_weight=np.full(1000, 1e-3)).findings == (
        monitor(worlds.model(), rows).findings
    )
    assert any(each.startswith("a is strongly shifted") for each in monitor(worlds.model(), rows).findings)


def test_rows_that_move_within_their_line_are_found_by_finer_bands():
    training, rows = worlds.borrowers(8000, 0), worlds.borrowers(2000, 1).drop("y")
    moved = rows.with_columns(b=pl.when(pl.col("b") < 0).then(pl.col("b") - 1).otherwise("b"))
    for model in (worlds.model(), worlds.model("card"), icpath.refit(worlds.model(), training[:5000])):
        found = monitor(model, moved)
        own = found.features.filter(feature="b").row(0, named=True)
        assert own["psi"] < 0.01 < 0.5 < own["fine_psi"] and found.findings[0].startswith("b is strongly shifted")
        assert not monitor(model, rows).findings


def test_a_shift_that_no_small_period_can_show_is_found_in_all_together():
    rows = worlds.borrowers(1500, 1).with_columns(pl.col("b") + 0.5, day=pl.int_range(1500) // 10).drop("y")
    assert any(
        each.startswith("In all periods together: b is") for each in monitor(worlds.model(), rows, time="day").findings
    )


@pytest.mark.parametrize("first", [45292, 23376, 19723, 1_704_067_200])
def test_dates_as_serial_numbers_are_refused_as_periods(first):
    rows = worlds.borrowers(300, 1).with_columns(day=first + pl.int_range(300))
    with pytest.raises(InputError, match="'day' holds numbers such as \\d+, which look like dates as serial"):
        monitor(worlds.model(), rows, time="day")


@pytest.mark.parametrize("periods", [[2023, 2024], [20234, 20241], [202452, 202501], [0.5, 1.5]])
def test_numbers_that_name_periods_are_kept(periods):
    found = monitor(worlds.model(), worlds.borrowers(2, 1).drop("y"), time=periods)
    assert found.periods["period"].to_list() == list(map(str, periods))


def with_leaks(kind, rows=2000):
    rng = np.random.default_rng(1)
    frame = worlds.borrowers(rows, 0)
    y = frame["y"].to_numpy()
    if kind == "amount":
        y = frame["a"].to_numpy() + 3 * rng.normal(size=rows)
        first, second = y + 0.1 * rng.normal(size=rows), np.exp(y / 10)
    elif kind == "claims":
        y = rng.poisson(0.1 + 0.3 * (frame["a"].to_numpy() > 0))
        first, second = y * rng.lognormal(7, 1, rows), np.where(y > 0, "paid", "none")
    else:
        first, second = 5 * y + rng.normal(size=rows), np.where(y ^ (rng.random(rows) < 0.01), "late", "paid")
    estimator = ICPRuleClassifier() if kind == "classes" else ICPRuleRegressor()
    return estimator.set_params(loss="poisson") if kind == "claims" else estimator, frame.with_columns(
        y=y, first=first, second=second
    )


@pytest.mark.parametrize("kind", ["classes", "amount", "claims"])
def test_each_leak_is_named_by_the_fit_and_by_the_audit(kind):
    estimator, rows = with_leaks(kind)
    with pytest.warns(DataWarning, match="may be a leak") as caught:
        model = estimator.set_params(max_features=1).fit(rows, "y").model_
    assert sorted(re.search("'(.*?)'", str(each.message))[1] for each in caught) == ["first", "second"]
    named = audit(model, rows).tested.filter(check="no leak of the outcome", result="finding")["subject"]
    assert sorted(named) == ["first", "second"]


@pytest.mark.parametrize("kind", ["classes", "amount", "claims"])
def test_a_leak_that_an_edit_adds_is_named(kind):
    estimator, rows = with_leaks(kind)
    model = estimator.fit(rows.drop("first", "second"), "y").model_
    assert result(audit(model, rows), "no leak of the outcome")[0] == "passed"
    with pytest.warns(DataWarning, match="'second' alone predicts"):
        edited = icpath.refit(model, rows, changes=[icpath.AddFeature("second")], max_rules=50)
    assert any("second all but gives the outcome away" in each for each in audit(edited, rows).findings)


def test_a_search_that_shrinks_too_far_is_a_finding():
    found = icpath.validate(ICPRuleClassifier(ridge=60), worlds.borrowers(900, 1), "y", n_resamples=20, n_jobs=1)
    assert found.corrected["calibration_slope"] == pytest.approx(1.5, abs=0.15)
    assert any("too timid" in each for each in found.findings)


def test_a_premiums_report_declares_nothing(tmp_path):
    rows = worlds.policies(4000, 0).with_columns(
        cost=pl.col("claims") * (500 + 10 * pl.col("age")) * (1 + pl.col("years"))
    )
    severity = ICPRuleRegressor(loss="gamma", exposure="claims").fit(
        rows.filter(pl.col("claims") > 0)["age", "claims", "cost"], "cost"
    )
    page = report(tmp_path, icpath.premium(worlds.model("tariff"), severity.model_, rows, "cost"), rows)
    assert "declared free" not in page and "direction: free" in page


def test_a_report_has_one_budget_and_the_directions_as_they_are(tmp_path):
    rows = worlds.borrowers(1500, 0)
    model = ICPRuleClassifier().fit(rows, "y").model_
    model = icpath.refit(model, rows, max_rules=30, changes=[icpath.SetDirection("b", "decreasing")])
    page = report(tmp_path, model, worlds.borrowers(500, 1))
    assert set(re.findall(r"max_rules(?:=|</th><td class=\"text\">)(\d+)", page)) == {"30"}
    assert '"b": "decreasing"' in page


def test_one_wild_outcome_does_not_widen_its_own_threshold():
    training, rows = (
        worlds.borrowers(600, seed).with_columns(y=5 * pl.col("a") + pl.col("b")).drop("b") for seed in (0, 1)
    )
    model, wild = (
        ICPRuleRegressor(slopes=True).fit(training, "y").model_,
        rows.with_columns(rows["y"].clone().scatter(3, 9999)),
    )
    usual, found = (audit(model, each).tested.filter(check="calibration in the large") for each in (rows, wild))
    assert found["upper"].item() == pytest.approx(usual["upper"].item(), rel=0.05)
    assert (usual["result"].item(), found["result"].item()) == ("passed", "not checked")
