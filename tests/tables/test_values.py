"""Money, limits of detection, dates and bands, as people write them."""

import datetime as dt
import io

import polars as pl
import pytest

from icpath import DataWarning, ICPRuleRegressor, InputError
from icpath.tables.files import reader
from icpath.tables.files.options import ReadOptions


def table(cells, separator="\t"):
    return f"a{separator}n\n" + "".join(f"{cell}{separator}{7 * row}\n" for row, cell in enumerate(cells))


@pytest.mark.parametrize("separator", "\t;|")
@pytest.mark.parametrize("form", ["${},{}", "£{},{} ", "USD {},{}", "{}.{} €", "R$ {}.{}", "{}.{} kr", "A${},{}"])
def test_a_currency_has_no_three_decimals(form, separator, read):
    assert read(table([form.format(67, 349), form.format(1, 250)], separator))["a"].to_list() == [67349, 1250]


def test_money_as_text_in_a_sheet(read):
    pl.DataFrame({"a": ["$67,349", "$0", "$1,250"], "b": [1, 5, 2]}).write_excel(out := io.BytesIO())
    assert read(out.getvalue())["a"].to_list() == [67349, 0, 1250]


@pytest.mark.parametrize("text", ["a,b\n$3.499,1\n$3.519,2\n", "a;b\n3,499 €;0,5\n3,519 €;1,5\n"])
def test_a_price_with_three_decimals_is_named(text, read):
    with pytest.warns(DataWarning, match="row 1's .* is read with three decimals.*--decimal"):
        assert read(text)["a"].to_list() == [3.499, 3.519]


def test_full_width_digits_are_numbers(read):
    assert read(table(["３．８１", "－２", "5"]))["a"].to_list() == [3.81, -2, 5]


def test_without_a_currency_the_mark_is_still_open(read):
    with pytest.raises(InputError, match="row 2's '67,349' may have a decimal mark.*--decimal"):
        read(table(["12", "67,349"]))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.5", "<0.5", "30", ">200", ""], [1.5, 0.5, 30, 200, None]),
        (["1,5", "< 0,5", "≥200", "≤0,5"], [1.5, 0.5, 200, 0.5]),
        (["3", "<=-2", ">= 90"], [3, -2, 90]),
        (["<0.5"] * 30 + ["0.7"], [0.5] * 30 + [0.7]),
        (["<0.5"], [0.5]),
        ([">200", "<0.5"], [200, 0.5]),
        (["<1%", "5%"], [1, 5]),
        ([*range(60, 90), "90+"], list(range(60, 91))),
    ],
)
def test_a_value_past_a_limit_is_read_as_the_limit(cells, expected, read):
    with pytest.warns(DataWarning, match=r"past a limit, such as row \d+'s .*--text"):
        assert read(table(cells))["a"].to_list() == expected


@pytest.mark.parametrize("cells", [["neg", "1+", "2+", "1+", "2+"], ["<30", ">60", "normal", "<30"]])
def test_grades_are_not_limits(cells, read):
    assert read(table(cells))["a"].to_list() == cells


@pytest.mark.parametrize("form", ["%b-%Y", "%B %Y", "%b%Y", "%Y-%m", "%m/%Y", "%YM%m", "%Y %b"])
def test_a_month_is_its_first_day(form, read):
    months = [dt.date(2008, 6, 1), dt.date(1999, 12, 1), dt.date(2010, 9, 1)] * 10
    assert read(table(f"{month:{form}}" for month in months))["a"].to_list() == months


@pytest.mark.parametrize("cells", [["2009-10", "2010-11", "2011-12"], ["Batch 2008", "Batch 2009"]])
def test_seasons_and_batches_are_not_months(cells, read):
    assert read(table(cells))["a"].to_list() == cells


@pytest.mark.parametrize("form", ["%d/%m/%y", "%m/%d/%y", "%d-%b-%y", "%d.%m.%y", "%y-%m-%d"])
def test_short_years_are_read_where_the_column_settles_them(form, read):
    days = [dt.date(1999, 12, 31), dt.date(2005, 1, 15)]
    assert read(table(f"{day:{form}}" for day in days))["a"].to_list() == days


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["14/07/85", "25/03/59"], "row 2's '25/03/59', whose century is open.*--latest-year"),
        (["25/03/19", "26/04/20"], "row 1's '25/03/19', that may have the year.*--date-format"),
        (["Jun-08", "Dec-11"], "row 1's 'Jun-08', whose form is unclear.*--date-format"),
        (["1.2.10", "2.11.14"], "row 1's '1.2.10', whose form is unclear"),
    ],
)
def test_short_years_stay_text_where_they_are_open(cells, message, read):
    with pytest.warns(DataWarning, match=message):
        assert read(table(cells))["a"].to_list() == cells


@pytest.mark.parametrize("date_format", [None, "%d/%m/%y"])
def test_the_latest_year_settles_the_century(date_format, read):
    frame = read(table(["25/03/39", "14/07/85", "02/01/10", "02/01/11"]), date_format=date_format, latest_year=2010)
    assert frame["a"].to_list() == [
        dt.date(1939, 3, 25),
        dt.date(1985, 7, 14),
        dt.date(2010, 1, 2),
        dt.date(1911, 1, 2),
    ]


def test_a_format_alone_does_not_settle_the_century(read):
    with pytest.warns(DataWarning, match="century is open.*--latest-year.*1970 to 2069"):
        assert read(table(["25/03/59"]), date_format="%d/%m/%y")["a"].to_list() == [dt.date(2059, 3, 25)]


@pytest.mark.parametrize(
    "bands",
    [
        ["660-664", "665-669", "700-704", "1000-1004"],
        ["<18", "18-24", "25 - 64", "65+"],
        ["< 1 year", "1 year", "2 years", "9 years", "10+ years"],
        ["0", "1", "2", "3+"],
        ["Under 5", "5 to 9", "10\u201314", "15 and over"],
        ["Less than $10,000", "$10,000-$24,999", "$25K-$99K", "$100K or more"],
        ["< 6 months", "6-12 months", "1-2 years", "2-10 yrs", "more than 10 years"],
        ["(-inf, -5]", "(-5, 2.5]", "(2.5, 10]", "(10, inf]"],
        ["0,5-1,5", "1,5-10", "10-20"],
        ["0-5%", "5-10%", ">10%"],
        ["<5", "<10", "<20", ">=20"],
        ["<=50K", ">50K"],
        ["<50", ">=50"],
        ["00-04", "05-09", "10-14"],
    ],
)
@pytest.mark.parametrize("copies", [1, 30])
def test_bands_are_an_ordered_category(bands, copies, read):
    column = read(table([*bands[::-1] * copies, "n/a"]))["a"]
    assert column.dtype == pl.Enum(bands) and column.to_list() == [*bands[::-1] * copies, None]


@pytest.mark.parametrize(
    "cells", [["1-2", "0-3", "2-1"], ["36 months", "60 months"], ["1-2 cats", "3-4 dogs"], ["1 Main St", "2-4 High St"]]
)
def test_what_only_looks_like_bands_stays_text(cells, read):
    assert read(table(cells))["a"].dtype == pl.String


def test_a_word_among_bands_leaves_them_unordered_until_it_is_missing(read):
    text = table(["18-24", "25-64", "65+", "Unknown"])
    with pytest.warns(DataWarning, match="bands but for 'Unknown'.*--missing"):
        assert read(text)["a"].dtype == pl.String
    assert read(text, missing="Unknown")["a"].dtype == pl.Enum(["18-24", "25-64", "65+"])
    assert read(text, missing="Unknown", text="a")["a"].dtype == pl.String


def test_bands_take_a_direction(read):
    frame = read(table(["5-9"] * 60 + ["10-14"] * 60 + ["15+"] * 60))
    model = ICPRuleRegressor(directions="increasing").fit(frame, "n").model_
    lines = model.table()["line"].to_list()
    assert lines == ["intercept", "a in {5-9}", "a in {10-14}", "a in {15+}", "a in {(other), missing}"]


def test_every_batch_has_all_the_bands(read, tmp_path, monkeypatch):
    whole = read(table(["0"] * 1500 + ["1"] + ["2"] * 1500 + ["3+"]))
    monkeypatch.setattr(reader, "BATCH_BYTES", 3000)
    batches = list(reader.TableFile(tmp_path / "table", ReadOptions()).batches())
    assert {each["a"].dtype for each in batches} == {pl.Enum(["0", "1", "2", "3+"])}
    assert pl.concat(batches).equals(whole)
