import json
import warnings

import numpy as np
import polars as pl
import pytest
import worlds
from numpy.testing import assert_allclose
from scipy.stats import spearmanr

import icpath
from icpath import characteristics

N = 4000
RNG = np.random.default_rng(5)
ROWS = worlds.borrowers(N, 0).with_columns(
    b=pl.when(pl.col("noise") > -1.2).then("b"), months=np.where(RNG.random(N) < 0.3, -1, RNG.integers(0, 90, N))
)


def by_feature(table):
    return {name: own for (name,), own in table.partition_by("feature", as_dict=True).items()}


def test_both_classings_part_the_rows_and_their_figures_follow_from_the_counts():
    found = characteristics(ROWS, "y", special_values={"months": [-1]})
    totals = {"information_value": found.lines, "fine_information_value": found.fine}
    for row in found.features.to_dicts():
        for name, table in totals.items():
            own = by_feature(table)[row["feature"]]
            assert (own["rows"].sum(), own["events"].sum()) == (N, ROWS["y"].sum())
            goods, bads = (own["rows"] - own["events"]) / (N - ROWS["y"].sum()), own["events"] / ROWS["y"].sum()
            assert_allclose(own["woe"], np.log(goods / bads), atol=1e-12)
            assert row[name] == pytest.approx(((goods - bads) * np.log(goods / bads)).sum())
    assert found.features["feature"][0] == "a" and found.features.height == 5
    assert by_feature(found.features)["b"]["missing"].item() == ROWS["b"].null_count() / N
    for table in totals.values():
        assert table.filter(pl.col("line").str.contains(r"\(special\)"))["rows"].item() == (ROWS["months"] == -1).sum()
    validated = icpath.validate(icpath.ICPRuleClassifier(), ROWS, "y", n_resamples=0).features.sort("feature")
    assert_allclose(validated["information_value"], characteristics(ROWS, "y").features.sort("feature")[:, 3])


@pytest.mark.parametrize("options", [{}, {"closed": "left", "pos_label": 0}, {"directions": "increasing"}])
@pytest.mark.filterwarnings("ignore::icpath.DataWarning")
def test_coarse_classes_are_the_lines_of_a_fit_of_the_column_alone(options):
    lines = by_feature(characteristics(ROWS, "y", **options).lines)
    for name in ("a", "job"):
        table = icpath.ICPRuleClassifier(**options).fit(ROWS[name, "y"], "y").model_.table()
        table = table.filter(pl.col("feature") == name, pl.col("evidence").fill_null("") != "no data")
        assert lines[name]["line"].to_list() == table["line"].to_list()
        assert_allclose(lines[name]["event_rate"], table["rate"])


def test_fine_classes_hold_the_rows_that_their_text_names():
    for closed, operator in (("right", "<="), ("left", "<")):
        first = by_feature(characteristics(ROWS, "y", closed=closed).fine)["months"].row(0, named=True)
        assert first["line"].split()[1] == operator
        assert first["rows"] == ROWS.filter(pl.sql_expr(first["line"])).height


def test_whole_weights_are_copies_and_a_pure_class_stays_finite():
    rows = ROWS.with_columns(w=np.arange(N) % 3, pure=(pl.col("y") == 0) & (pl.col("noise") > 1))
    weighted = characteristics(rows, "y", sample_weight="w")
    copied = characteristics(rows[np.repeat(np.arange(N), rows["w"])].drop("w"), "y")
    assert weighted.fine["line"].equals(copied.fine["line"]) and weighted.lines["line"].equals(copied.lines["line"])
    assert_allclose(weighted.fine[:, 2:].to_numpy(), copied.fine[:, 2:].to_numpy())
    pure = by_feature(copied.fine)["pure"]
    goods, bads = pure["non_events"], pure["events"]
    assert pure["woe"][1] == pytest.approx(np.log((goods[1] + 0.5) / goods.sum() / (0.5 / bads.sum())))


def test_identifiers_and_many_levels_get_a_word_and_useless_columns_a_line():
    rows = ROWS.sort("y").with_columns(
        loan_id=np.arange(N),
        serial=np.arange(N) + 7,
        name=pl.format("n{}", pl.int_range(N)),
        shop=pl.format("s{}", pl.Series(RNG.integers(0, 300, N))),
        customer_id=RNG.integers(0, 900, N),
        same=1.0,
        empty=pl.lit(None, pl.Float64),
    )
    with warnings.catch_warnings(action="error"):
        found = characteristics(rows, "y")
    notes = dict(found.features["feature", "note"].rows())
    assert {name for name in notes if "identifier" in notes[name]} == {"loan_id", "serial", "name", "customer_id"}
    assert "300 levels" in notes["shop"] and "300 levels" in str(found) and not notes["a"] + notes["same"]
    assert found.lines.group_by("feature").agg(pl.sum("rows"))["rows"].to_list() == [N] * len(notes)
    assert characteristics(rows["loan_id", "y"], "y").features["information_value"].item() == 0


def test_noise_gets_the_information_value_that_is_put_down_to_chance():
    found = characteristics(np.random.default_rng(0).normal(size=(N, 40)), ROWS["y"]).features
    assert found["fine_information_value"].mean() == pytest.approx(found["by_chance"].mean(), rel=0.15)


def columns_without_codes(rng, rows):
    return {
        "zeros": rng.poisson(0.2, rows),
        "overdispersed": rng.negative_binomial(0.2, 0.02, rows),
        "amounts": rng.lognormal(8, 2, rows).round() * (rng.random(rows) < 0.4),
        "age": rng.integers(18, 100, rows),
        "scale": rng.integers(-2, 3, rows),
        "change": rng.laplace(0, 4, rows).round(),
        "tail": rng.normal(9, 3, rows).round(),
        "capped": rng.normal(80, 20, rows).round().clip(0, 100),
        "clipped": rng.normal(size=rows).clip(-1, 1),
        "term": rng.choice([6, 9, 12, 24, 36, 60], rows),
        "price": rng.choice(np.arange(99, 2000, 100), rows),
        "pareto": rng.pareto(1, rows).round(),
    }


@pytest.mark.parametrize("rows", [200, 20_000])
def test_columns_without_codes_or_repeats_are_left_in_peace(rows):
    rng = np.random.default_rng(rows)
    found = characteristics(columns_without_codes(rng, rows), rng.random(rows) < 0.2)
    assert found.codes.is_empty() and found.repeats.is_empty()


def test_planted_codes_are_named_unless_they_are_declared():
    rng = np.random.default_rng(0)
    plain = columns_without_codes(rng, N) | {"months": rng.integers(0, 90, N), "days": -rng.integers(0, 9000, N)}
    planted = {"zeros": [96, 98], "overdispersed": [-1], "amounts": [9999999], "age": [999], "months": [-9, -8, -7]}
    planted |= {"days": [365243], "clipped": [-999], "scale": [99]}
    X = {name: np.where(rng.random(N) < 0.03, rng.choice(codes, N), plain[name]) for name, codes in planted.items()}
    found = characteristics(X, ROWS["y"])
    assert {name: own["code"].to_list() for name, own in by_feature(found.codes).items()} == planted
    assert by_feature(found.codes)["age"]["event_rate"].item() == pytest.approx(
        ROWS.filter(X["age"] == 999)["y"].mean()
    )
    assert characteristics(X, ROWS["y"], special_values=planted).codes.is_empty()


def test_near_repeats_are_paired():
    rows = ROWS.with_columns(twin=(-pl.col("a") + pl.col("noise") / 5).exp(), role=pl.col("job").str.to_uppercase())
    found = {frozenset(row[:2]): row[3] for row in characteristics(rows, "y").repeats.rows()}
    expected = {frozenset(["a", "twin"]): spearmanr(rows["a"], rows["twin"])[0], frozenset(["job", "role"]): 1}
    assert found == pytest.approx(expected)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ("job", {}, "need two classes"),
        ("y", {"max_conditions": 2}, "'max_conditions' is not known"),
        ("y", {"directions": {"c": "increasing"}}, "'c' is not known"),
        ("y", {"special_values": {"a": ["none"]}}, "must be numbers"),
    ],
)
def test_what_cannot_be_classed_is_refused(y, options, message):
    with pytest.raises(icpath.InputError, match=message):
        characteristics(ROWS, y, **options)


def test_the_command_gives_the_same_tables(command):
    ROWS.write_parquet("rows.parquet")
    given = "characteristics", "rows.parquet", "--target", "y", "--positive", "0", "--special-values", "months=-1"
    expected = characteristics(ROWS, "y", pos_label=0, special_values={"months": [-1]})
    found = json.loads(command(*given, "--json").out)
    assert all(found[name] == getattr(expected, name).to_dicts() for name in ("features", "lines", "fine"))
    assert "Fine classes" in command(*given, "--full").out and "Fine classes" not in command(*given).out
