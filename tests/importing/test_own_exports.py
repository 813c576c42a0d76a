"""Our own tables, imported as they were exported: the same model, or a refusal that names the cause."""

import csv
import datetime as dt
import io
import math
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest
from hypothesis import Phase, assume, given, settings, strategies as st

import icpath
from icpath import InputError, export_model, import_table

STORED = Path(__file__).parents[1] / "released" / "format_2"
AWKWARD = [
    *("R & D", "R", "D", "age ", "age", "Age", " ", "'=1", "=1", "''+1", "'", "@a", "-a ", "a\r\nb", "\t=1", 'a" '),
    *('"a"', "a, b", "a;b", "a%,%b", "{a}", "a in {b}", "a < 5", "18-25", "30", "1.500", "007", "1e3", "true", "x"),
    *("missing", "NA", "other", "(other)", "special", "a or missing", "a and b", "a *", "base", "intercept", "total"),
    *("#a", "from", "inf", "a\\", "_x0041_", "<r>a</r>", "a\u00a0b", "5 mln", "日付"),
]


def awkward_card(seed):
    """A card with four awkward names, and awkward levels and words; and its rows."""
    rng = np.random.default_rng(seed)
    names, levels, words = (rng.choice(AWKWARD, 4, replace=False).tolist() for _ in range(3))
    digits = [["1", "2", "3", "4"], [1, 2, 3, 4], ["true", "false", "true", "false"], [0.5, 1e-5, 1.125, 2]][seed % 4]
    draws = rng.integers(0, 4, (4, 600))
    columns = [draws[0] * 15.0, draws[1] * 1.125, np.array(levels)[draws[2]], np.array(digits)[draws[3]]]
    rows = pl.DataFrame(dict(zip(names, columns, strict=True)))
    y = 2 * (draws[:2].sum(axis=0) / 2 + (draws[2:] % 2).sum(axis=0)) - 5 + rng.logistic(size=600) > 0
    fitted = icpath.ICPRuleClassifier(categorical_features=names[2:], groups=None).fit(rows, y).model_
    labels = {name: word.strip() for name, word in zip(names, words, strict=True) if word.strip().isprintable()}
    card = icpath.scorecard(fitted, rows, y).presented(labels={name: word for name, word in labels.items() if word})
    assert set(card.features) == set(names)
    return card, rows


@pytest.mark.parametrize("seed", range(24))
def test_awkward_names_and_levels_come_back_as_they_were_and_stay_text(seed, tmp_path):
    card, rows = awkward_card(seed)
    export_model(card, "xlsx", path=tmp_path / "card.xlsx")
    assert import_table(tmp_path / "card.xlsx") == card
    sheet = openpyxl.load_workbook(tmp_path / "card.xlsx")["Table"]
    assert all(cell.data_type != "f" for row in sheet.iter_rows(min_row=5) for cell in row)

    text = export_model(card, "csv", path=tmp_path / "card.csv")
    found = import_table(tmp_path / "card.csv")
    assert found.points(rows).tolist() == card.points(rows).tolist()
    before, after = (set(each.table().select("feature", "points", "label").rows()) for each in (card, found))
    assert before == after and len(found.changes) == 1
    for line in csv.DictReader(io.StringIO(text, newline="")):
        assert not any(line[name].lstrip().startswith(("=", "+", "-", "@")) for name in ("feature", "line", "label"))


TEXTS = st.sampled_from(AWKWARD) | st.text(st.characters(categories=["L", "N", "P", "S", "Zs"]), min_size=1, max_size=6)
# For each kind of column: four values that training meets, and then one that it does not.
COLUMNS = st.one_of(
    st.lists(TEXTS, min_size=5, max_size=5, unique=True),
    st.lists(st.integers(-(10**6), 10**6), min_size=5, max_size=5, unique=True),
    st.lists(st.floats(-1e12, 1e12, allow_subnormal=False), min_size=5, max_size=5, unique=True),
    st.lists(st.dates(dt.date(1900, 1, 1), dt.date(2100, 1, 1)), min_size=5, max_size=5, unique=True),
    st.just([True, False, True, False, None]),
)


@st.composite
def worlds(draw):
    """Each column's values, 500 rows of them, their true scores, the options of a fit, and a generator."""
    columns = draw(st.dictionaries(TEXTS, COLUMNS, min_size=1, max_size=3))
    rng, training, signal = np.random.default_rng(draw(st.integers(0, 99))), {}, 0
    categories, codes = [], {}
    for name, values in columns.items():
        shares = np.array([30, 30, 30, draw(st.sampled_from([1, 30])), draw(st.sampled_from([0, 1, 30]))])
        places = rng.choice(5, 500, p=shares / shares.sum())
        training[name] = pl.Series([*values[:4], None]).gather(places)
        signal += rng.permutation([-2, -1, 0, 1, 2])[places]
        role = draw(st.sampled_from(["plain", "category", "coded"])) if type(values[0]) in (int, float) else "plain"
        categories += [name] if role == "category" else []
        codes |= {name: values[:1]} if role == "coded" else {}
    options = {"categorical_features": categories, "special_values": codes, "directions": "free", "groups": None}
    return columns, pl.DataFrame(training), signal, options | {"closed": draw(st.sampled_from(["left", "right"]))}, rng


@st.composite
def cards(draw):
    columns, rows, signal, options, rng = draw(worlds())
    y = signal + rng.logistic(size=500) > 0
    model = icpath.ICPRuleClassifier(**options).fit(rows, y).model_
    card = icpath.scorecard(model, rows, y, pdo=draw(st.sampled_from([20, -20, 3])))
    assume(card.features)
    words = {name: word for name in card.features if (word := draw(TEXTS).strip()).isprintable()}
    card = card.presented(layout=draw(st.sampled_from(["plain", "spread"])), codes=words)
    return card, rows_to_try(card, columns, rng)


def rows_to_try(model, columns, rng):
    """With all the values, the model's cuts and their neighbours, and missing and unseen values."""
    tried = {}
    for name, values in columns.items():
        cuts = [cut for term in model.terms for cut in term.cuts(name)] if type(values[0]) in (int, float) else []
        near = [math.nextafter(cut, way) for cut in cuts for way in (-math.inf, cut, math.inf)]
        own = pl.Series([*near, *values, None], strict=False)
        tried[name] = own.gather(rng.permutation(60) % len(own))
    return pl.DataFrame(tried)


@pytest.mark.filterwarnings("ignore::icpath.DataWarning")
@settings(phases=[Phase.generate])  # shrinking would fit models for minutes
@given(cards())
def test_any_card_comes_back_from_each_format_with_its_points_and_codes(tmp_path_factory, drawn):
    (card, rows), folder = drawn, tmp_path_factory.mktemp("cards")
    for to in ("csv", "xlsx", "pmml"):
        export_model(card, to, path=folder / f"card.{to}")
        found = import_table(folder / f"card.{to}")
        assert found.points(rows).tolist() == card.points(rows).tolist()
        adverse = "low" if "lower risk" in str(card) else "high"
        ours, theirs = (each.reasons(rows, reference=rows[:8], adverse=adverse) for each in (card, found))
        assert ours.select(r"^reason_\d(_code)?$").rows() == theirs.select(r"^reason_\d(_code)?$").rows()
        assert to == "csv" or found.score(rows) == pytest.approx(card.score(rows), abs=1e-7)


@pytest.mark.filterwarnings("ignore::icpath.DataWarning")
@settings(phases=[Phase.generate])
@given(worlds(), TEXTS, st.sampled_from(["exposure", "exposure", "offset", None]))
def test_any_tariff_comes_back_from_each_format_with_its_prices(tmp_path_factory, world, name, role):
    (columns, rows, signal, options, rng), folder = world, tmp_path_factory.mktemp("tariffs")
    assume(name not in columns)
    volumes = pl.DataFrame({name: rng.uniform(0.1, 1, 500)})
    fit = icpath.ICPRuleRegressor(loss="poisson", **options, **({role: name} if role else {}))
    tariff = fit.fit(rows.hstack(volumes) if role else rows, rng.poisson(np.exp(signal / 2))).model_
    assume(tariff.features)
    tried = rows_to_try(tariff, columns, rng).hstack(volumes[:60])
    # A frame may have been read from our CSV, so it too loses an apostrophe before a formula.
    sources = [] if any(each.startswith("'") for each in tariff.columns) else [tariff.table()]
    for to in ("csv", "xlsx", "rating"):
        try:
            export_model(tariff, to, path=folder / f"tariff.{to}")
            sources.append(folder / f"tariff.{to}")
        except InputError as error:
            assert to == "rating" and "run as a formula" in str(error)
    for source in sources:
        assert import_table(source).predict(tried) == pytest.approx(tariff.predict(tried), rel=1e-10)


def test_a_line_with_more_levels_than_it_prints_keeps_them_all(tmp_path):
    levels = [f"town {number}" for number in range(100)]
    card = import_table({"feature": ["x", "x"], "range": [levels, ["city"]], "points": [5, 1]})
    assert "95 more" in export_model(card, "csv", path=tmp_path / "card.csv")
    assert import_table(tmp_path / "card.csv").points({"x": levels}).tolist() == [5] * 100


def test_a_cards_frame_with_dates_gives_its_points():
    card, rows = icpath.load(STORED / "scorecard.json"), pl.read_parquet(STORED / "scorecard.parquet")
    found = import_table(card.table())
    assert found.points(rows, on_unseen="ignore").tolist() == card.points(rows, on_unseen="ignore").tolist()


@pytest.mark.parametrize(
    ("kinds", "cause"),
    [
        (["quantile"], "names the model's offset"),
        (["classes", "linear_classes"], "several classes"),
        (["survival", "ordinal", "risk_groups"], "a baseline, thresholds or risk groups"),
        (["strata_points"], "is a stratum"),
        (["ramps", "linear", "pairs", "awkward", "linear_tariff", "ramp_pairs"], "a pair or a slope"),
    ],
)
def test_the_csv_of_a_model_that_is_no_card_is_refused_for_its_cause(kinds, cause, tmp_path):
    for kind in kinds:
        export_model(icpath.load(STORED / f"{kind}.json"), "csv", path=tmp_path / "model.csv")
        with pytest.raises(InputError, match=f"{cause}.*own workbook"):
            import_table(tmp_path / "model.csv")
