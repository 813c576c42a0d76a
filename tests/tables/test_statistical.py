"""SAS, Stata and SPSS files, which these tests write with pyreadstat."""

import datetime as dt
import sys

import pandas as pd
import polars as pl
import pyreadstat
import pytest
from polars.testing import assert_frame_equal

from icpath import DataWarning, InputError, read_table

TABLE = pl.DataFrame(
    {
        "word": ["a", "Plzeň", None, "d"],
        "band": ["18-24", "65+", "25-64", "65+"],
        "amount": [1.1, -1000.3, None, 2.0],
        "count": [1, 2, None, 7],
        "day": [dt.date(2018, 5, 6), dt.date(1880, 5, 6), None, dt.date(1960, 1, 1)],
        "moment": [dt.datetime(2018, 5, 6, 10, 10, 10), None, dt.datetime(1960, 1, 1), dt.datetime(1999, 1, 2, 3)],
    }
)
WRITERS = {"sav": pyreadstat.write_sav, "dta": pyreadstat.write_dta, "xpt": pyreadstat.write_xport}


@pytest.fixture
def saved(tmp_path):
    def call(kind, data, **options):
        WRITERS[kind](pl.DataFrame(data) if isinstance(data, dict) else data, tmp_path / kind, **options)
        return tmp_path / kind

    return call


@pytest.mark.parametrize("kind", WRITERS)
def test_a_file_reads_as_its_csv_does(kind, saved, read):
    assert_frame_equal(read_table(saved(kind, TABLE)), read(TABLE.write_csv()))


@pytest.mark.parametrize("kind", ["sav", "dta"])
def test_value_labels_become_levels_if_every_value_has_one(kind, saved):
    labels = {"sex": {1: "Male", 2: "Female"}, "age": {1: "5-9", 2: "10-14", 3: "15+"}, "pain": {0: "none", 9: "worst"}}
    frame = read_table(
        saved(kind, {"sex": [2, 1, None], "age": [3, 1, 1], "pain": [0, 4, 9]}, variable_value_labels=labels)
    )
    assert frame.rows() == [("Female", "15+", 0), ("Male", "5-9", 4), (None, "5-9", 9)]
    assert frame.dtypes == [pl.String, pl.Enum(["5-9", "10-14", "15+"]), pl.Int64]


def test_declared_missing_codes_are_kept_and_named(saved):
    path = saved(
        "sav",
        {"grade": [3, 1, -1, -3], "income": [1.5, -1, 2500, 7], "town": ["Leeds", "Z", "York", "Z"]},
        variable_value_labels={"grade": {-1: "refused", 1: "low", 2: "medium", 3: "high"}},
        variable_measure={"grade": "ordinal"},
        missing_ranges={"grade": [-1, -3], "income": [{"lo": 2000, "hi": 3000}, -1], "town": ["Z"]},
    )
    with pytest.warns(DataWarning) as said:
        frame = read_table(path)
    assert "special_values={'grade': ['-3', 'refused'], 'income': [-1, 2500], 'town': ['Z']}" in str(said[0].message)
    assert frame.rows() == [("high", 1.5, "Leeds"), ("low", -1, "Z"), ("refused", 2500, "York"), ("-3", 7, "Z")]
    assert frame["grade"].dtype == pl.Enum(["low", "medium", "high", "-3", "refused"])


def test_a_range_of_too_many_codes_is_simply_missing(saved):
    frame = read_table(saved("sav", {"a": range(50)}, missing_ranges={"a": [{"lo": 10, "hi": 99}]}))
    assert frame["a"].to_list() == [*range(10), *[None] * 40]


def test_statas_lettered_missing_values_get_codes(saved):
    path = saved(
        "dta",
        pd.DataFrame({"n": [5, "a", 7, "c"], "sex": [1, 2, "b", "a"]}),
        missing_user_values={"n": ["a", "c"], "sex": ["a", "b"]},
        variable_value_labels={"sex": {1: "Male", 2: "Female", "b": "refused"}},
    )
    with pytest.warns(DataWarning, match=r"'n': \[-999003, -999001\], 'sex': \['refused', '.a'\]"):
        assert read_table(path).rows() == [(5, "Male"), (-999001, "Female"), (7, "refused"), (-999003, ".a")]


def test_a_label_for_a_letter_that_does_not_occur_is_a_level_too(saved):
    labels = {"sex": {1: "Male", 2: "Female", "b": "refused"}}
    path = saved("dta", pd.DataFrame({"sex": [1, 2]}), missing_user_values={"sex": ["b"]}, variable_value_labels=labels)
    with pytest.warns(DataWarning, match="refused"):
        assert read_table(path)["sex"].to_list() == ["Male", "Female"]


def test_a_declared_code_among_dates_is_simply_missing(saved):
    seconds = (dt.date(2020, 1, 2) - dt.date(1582, 10, 14)).total_seconds()
    sav = saved("sav", {"a": [seconds, 86400.0]}, variable_format={"a": "DATE11"}, missing_ranges={"a": [86400.0]})
    dta = saved(
        "dta", pd.DataFrame({"a": [21916, "a"]}), variable_format={"a": "%td"}, missing_user_values={"a": ["a"]}
    )
    assert read_table(sav)["a"].to_list() == read_table(dta)["a"].to_list() == [dt.date(2020, 1, 2), None]


@pytest.mark.parametrize(
    ("kind", "display", "per_second"),
    [
        *(("sav", each, 1) for each in ["TIME8", "TIME11.2", "DTIME14", "MTIME8"]),
        *(("xpt", each, 1) for each in ["TIME8.", "HHMM5.", "HOUR4.1", "MMSS8.", "TOD8.", "E8601TM8."]),
        *(("dta", each, 1000) for each in ["%tcHH:MM:SS", "%tcHH:MM", "%tChh:MM:SS.sss_am"]),
    ],
)
def test_a_duration_keeps_its_days_and_its_sign(kind, display, per_second, saved):
    hours = [26, 50, 240, 0.5, -3]
    path = saved(kind, {"a": [3600.0 * per_second * each for each in hours]}, variable_format={"a": display})
    assert read_table(path)["a"].to_list() == [dt.timedelta(hours=each) for each in hours]


DAY, MOMENT = dt.date(2020, 7, 1), dt.datetime(2020, 7, 1, 10, 30, 5)
DAYS, SECONDS = (DAY - dt.date(1960, 1, 1)).days, (MOMENT - dt.datetime(1960, 1, 1)).total_seconds()
SPSS_DAY = (DAY - dt.date(1582, 10, 14)).total_seconds()


@pytest.mark.parametrize(
    ("kind", "displays", "stored", "expected"),
    [
        ("sav", "DATE11 ADATE10 EDATE10 JDATE7 SDATE10 QYR8 MOYR8 WKYR10", SPSS_DAY, DAY),
        ("sav", "DATETIME20 YMDHMS19", SPSS_DAY + 37805, MOMENT),
        ("sav", "WKDAY3 MONTH3 F8.2 DOLLAR8", 7, 7),
        (
            "xpt",
            "DATE9. YYMMDD10. DDMMYYS10. MONYY7. YYQ6. YEAR4. WORDDATE18. JULIAN7. E8601DA10. NLDATE20.",
            DAYS,
            DAY,
        ),
        ("xpt", "DATETIME20. DTDATE9. DTMONYY7. E8601DN10. E8601DZ20. NLDATM30. TOD8.", SECONDS, MOMENT),
        ("xpt", "BEST12. DOLLAR8.2 YEARGRP. TIMEPT. DAYS.", 7, 7),
        ("dta", "%td %d %tdDD/NN/CCYY %-tdMonth_dd,_CCYY %dD_m_Y", DAYS, DAY),
        ("dta", "%tc %tcDDmonCCYY_HH:MM:SS %tcHH:MM", 1000 * SECONDS, MOMENT),
        ("dta", "%tm %tmCCYY-NN", 60 * 12 + 6, DAY),
        ("dta", "%tq", 60 * 4 + 2, DAY),
        ("dta", "%th", 60 * 2 + 1, DAY),
        ("dta", "%tw", 60 * 52 + 26, DAY),
        ("dta", "%tm", -1, dt.date(1959, 12, 1)),
        ("dta", "%ty %9.0g %tg", 2020, 2020),
    ],
)
def test_each_format_of_a_date_gives_the_date(kind, displays, stored, expected, saved):
    formats = {f"c{place}": display for place, display in enumerate(displays.split())}
    frame = read_table(saved(kind, {name: [float(stored), None] for name in formats}, variable_format=formats))
    assert frame.rows() == [(expected,) * len(formats), (None,) * len(formats)]


def test_a_float_of_four_bytes_reads_as_it_was_typed(tmp_path):
    pd.DataFrame({"a": [1.1, 2.3]}, dtype="float32").to_stata(tmp_path / "old.dta", write_index=False, version=114)
    assert read_table(tmp_path / "old.dta")["a"].to_list() == [1.1, 2.3]


@pytest.mark.parametrize("kind", ["sav", "dta"])
def test_a_damaged_file_and_options_for_text_are_refused(kind, saved, read):
    with pytest.raises(InputError, match="not a SAS, Stata or SPSS file that can be read"):
        read(saved(kind, TABLE).read_bytes()[:300])
    with pytest.raises(InputError, match="options for text do not apply"):
        read_table(saved(kind, TABLE), skip_rows=1)


def test_without_the_extra_the_message_names_it(saved, monkeypatch):
    path = saved("sav", TABLE)
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(ImportError, match=r"\[stat\]"):
        read_table(path)
