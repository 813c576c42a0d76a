"""Small files of each awkward kind, and the example table saved in many ways."""

import csv
import datetime as dt
import gzip
import io
import warnings

import numpy as np
import polars as pl
import pytest
from hypothesis import given, strategies as st
from polars.testing import assert_frame_equal
from samples import EXAMPLES

from icpath import DataWarning, ICPRuleRegressor, InputError
from icpath.tables.files import reader
from icpath.tables.files.options import ReadOptions
from icpath.tables.files.values import MISSING_AMONG_TEXT

TEXT = (EXAMPLES / "auto_mpg.csv").read_text().replace("Europe", "Européen")
ROWS = list(csv.reader(io.StringIO(TEXT)))
CLEAN = pl.read_csv(TEXT.encode(), infer_schema_length=None)


def written(separator=",", cell=lambda text: text, rows=ROWS, **options):
    out = io.StringIO()
    csv.writer(out, delimiter=separator, **options).writerows(
        [rows[0], *([cell(text) for text in row] for row in rows[1:])]
    )
    return out.getvalue()


def grouped(text, marks=",."):
    return f"{float(text):,}".removesuffix(".0").translate(str.maketrans(",.", marks)) if text[:1].isdigit() else text


def binary(write):
    write(out := io.BytesIO())
    return out.getvalue()


WAYS = {
    "windows lines": lambda: written(),
    "old mac lines": lambda: written(lineterminator="\r"),
    "no last line break": lambda: TEXT.rstrip(),
    "byte order mark": lambda: TEXT.encode("utf-8-sig"),
    "utf-16 with tabs": lambda: written("\t").encode("utf-16"),
    "utf-16 without a mark": lambda: TEXT.encode("utf-16-le"),
    "windows-1252": lambda: TEXT.encode("cp1252"),
    "gzip": lambda: gzip.compress(TEXT.encode()),
    "pipes": lambda: written("|"),
    "all quoted": lambda: written(quoting=csv.QUOTE_ALL),
    "decimal commas": lambda: written(";", lambda text: text.replace(".", ",")),
    "quoted decimal commas": lambda: written(",", lambda text: text.replace(".", ",")),
    "thousands commas": lambda: written(",", grouped),
    "thousands points": lambda: written(";", lambda text: grouped(text, ".,")),
    "thousands spaces": lambda: written(";", lambda text: grouped(text, "\xa0,")),
    "declared separator": lambda: "sep=;\n" + written(";"),
    "padded": lambda: written(",", lambda text: f"  {text} "),
    "aligned with spaces": lambda: "\n".join("".join((cell or "?").rjust(14) for cell in row) for row in ROWS),
    "titles": lambda: "Cars of the seventies,,,,,,,\nSource: a survey\n\n" + TEXT,
    "comments": lambda: "# exported, by hand\n" + TEXT.replace("\n8,", "\n# a note\n8,", 3),
    "blank rows": lambda: TEXT.replace("\n6,", "\n\n,,,,,,,\n6,", 5) + ",,,,,,,\n\n",
    "blank columns": lambda: written(rows=[["", *row, "", ""] for row in ROWS]),
    "header again": lambda: written(rows=[*ROWS[:200], ROWS[0], *ROWS[200:]]),
    **{
        f"missing as {word}": lambda word=word: written(",", lambda text: text or word)
        for word in ["NA", "?", "NULL", "#N/A", "-", "."]
    },
    "parquet": lambda: binary(CLEAN.write_parquet),
    "excel": lambda: binary(lambda out: CLEAN.write_excel(out, position="B3")),
}


@pytest.mark.parametrize("way", WAYS)
def test_the_example_saved_another_way_gives_the_same_table_and_rules(way, read):
    frame = read(WAYS[way]())
    assert_frame_equal(frame, CLEAN, check_dtypes=False, check_exact=True)
    assert ICPRuleRegressor().fit(frame, "mpg").model_.rules == ICPRuleRegressor().fit(CLEAN, "mpg").model_.rules


@pytest.mark.parametrize("way", WAYS)
def test_batches_add_up_to_the_whole(way, read, tmp_path, monkeypatch):
    whole = read(WAYS[way]())
    monkeypatch.setattr(reader, "BATCH_BYTES", 3000)
    assert_frame_equal(pl.concat(reader.TableFile(tmp_path / "table", ReadOptions()).batches()), whole)


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ('a,b\n"$1,200.50",5%\n-$3,12.5 %\n($4),0%\n', {}, {"a": [1200.5, -3, -4], "b": [5, 12.5, 0]}),
        ("zip,n\n01234,1\n90210,2\n", {}, {"zip": ["01234", "90210"], "n": [1, 2]}),
        ("id,n\n12345678901234567890,1\n2,2\n", {}, {"id": ["12345678901234567890", "2"], "n": [1, 2]}),
        ("1,2.5,x\n3,4,y\n5,6,x\n", {}, {"col1": [1, 3, 5], "col2": [2.5, 4, 6], "col3": ["x", "y", "x"]}),
        ("d,n\n31/01/2020,1\n01/02/2020,2\n", {}, {"d": [dt.date(2020, 1, 31), dt.date(2020, 2, 1)], "n": [1, 2]}),
        ("d,n\n01/02/20,1\n", {"date_format": "%m/%d/%y"}, {"d": [dt.date(2020, 1, 2)], "n": [1]}),
        ("t,n\n2020-01-01T10:30:00+01:00,1\n", {}, {"t": [dt.datetime(2020, 1, 1, 9, 30)], "n": [1]}),
        ("ok,n\nTRUE,1\nfalse,2\n,3\n", {}, {"ok": [True, False, None], "n": [1, 2, 3]}),
        ("land,n\nNA,1\nDE,2\nFR,3\nUS,4\n", {}, {"land": ["NA", "DE", "FR", "US"], "n": [1, 2, 3, 4]}),
        ("cover,n\nNone,1\nfull,2\n", {}, {"cover": ["None", "full"], "n": [1, 2]}),
        ('a,b\n"x\ny, ""z""",1\nw,2\n', {}, {"a": ['x\ny, "z"', "w"], "b": [1, 2]}),
        ("a;b\n1,234;x\n", {"decimal": ","}, {"a": [1.234], "b": ["x"]}),
        ("a,b\n-999,1\n2,3\n", {"missing": ["-999"], "text": ["b"]}, {"a": [None, 2], "b": ["1", "3"]}),
        ("1,2\n3,4\n", {"header": True}, {"1": [3], "2": [4]}),
        ("x,y\na,b\n1,2\n", {"skip_rows": 1}, {"a": [1], "b": [2]}),
        ("a:b\n1:2\n", {"separator": ":"}, {"a": [1], "b": [2]}),
        ("a,b\nжук,2\n".encode("koi8-r"), {"encoding": "koi8-r"}, {"a": ["жук"], "b": [2]}),
    ],
)
def test_small_files(content, options, expected, read):
    assert read(content, **options).to_dict(as_series=False) == expected


@pytest.mark.parametrize("name", ["^a$", "*", "^.*$"])
@pytest.mark.parametrize("column", ["origin", "mpg"])
def test_a_name_is_never_a_pattern(column, name, read):
    expected = {name if each.name == column else each.name: each.to_list() for each in CLEAN}
    for content in (TEXT.replace(column, name, 1), binary(pl.DataFrame(expected).write_parquet)):
        assert read(content).to_dict(as_series=False) == expected


@pytest.mark.parametrize("batch_bytes", [30, 10_000])
def test_text_that_starts_as_a_zlib_stream_does_is_text(batch_bytes, read, tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "BATCH_BYTES", batch_bytes)
    rows = [(f"x^{n}", n) for n in range(40)]
    frame = read("x^y,n\n" + "".join(f"{power},{n}\n" for power, n in rows))
    assert frame.columns == ["x^y", "n"] and frame.rows() == rows
    assert pl.concat(reader.TableFile(tmp_path / "table", ReadOptions()).batches()).rows() == rows


@pytest.mark.parametrize("cell", [*MISSING_AMONG_TEXT, '""', " x", "x\t", "x\xa0", "\u3000x", '" x"'])
@pytest.mark.parametrize("varied", [False, True])
def test_one_untidy_cell_in_a_large_clean_file_is_mended(cell, varied, read):
    rows = [f"{n},w{n * varied}\n" for n in range(30_000)]
    frame = read("".join(["n,word\n", *rows[:20_001], f"1,{cell}\n", *rows[20_001:]]))
    assert frame["word"][20_001] == ("x" if "x" in cell else None)


def test_types_come_from_the_whole_column(read):
    frame = read("a,b,c\n" + "1,2,3\n" * 300_000 + "1.5,007,3\n")
    assert frame.row(-1) == (1.5, "007", 3) and frame.row(0) == (1.0, "2", 3)


@pytest.mark.parametrize(
    ("content", "message", "column"),
    [
        (
            "a,b\n" + "".join(f"{n},1\n" for n in range(40)) + "unknown,1\n",
            "'a' is numbers but for 'unknown' in 1 row",
            [*range(40), None],
        ),
        ("a,a\n1,2\n", "later one is read as 'a_2'", [1]),
        ("a,b\n01/02/2020,1\n03/04/2020,2\n", "day or the month first.*--date-format", ["01/02/2020", "03/04/2020"]),
        ("a,b,c\nx,1,2\ny,3,4\nTotal,4,6\n", "Line 4 was skipped as a total", ["x", "y"]),
        ("a,b\né,1\ne\u0301,2\n", "differ only in case or Unicode form", ["é", "e\u0301"]),
        ("a,b\n$1,1\n€2,2\n", "mixes units", [1, 2]),
    ],
)
def test_a_doubtful_reading_is_warned_of(content, message, column, read):
    with pytest.warns(DataWarning, match=message):
        assert read(content)["a"].to_list() == column


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: "", "holds no table"),
        (lambda: "a,b,c\n1,2,3\n4,5\n6,7,8\n", "Line 3 has 2 fields, but the table has 3"),
        (lambda: "a,b\n" + "1,2\n" * 100_000 + "1,2,3\n4,5\n", "Line 100,002 has 3 fields"),
        (lambda: 'a,b\n1,"x\n2,y\n', "Line 2 opens a quote"),
        (lambda: "a;b\n1,234;x\n2,345;y\n", "'1,234' may have a decimal mark or a thousands mark.*--decimal"),
        (lambda: "a;b\n1,5;x\n2.5;y\n", "both decimal points and decimal commas"),
        (lambda: gzip.compress(TEXT.encode())[:-99], "damaged or cut short"),
        (lambda: binary(CLEAN.write_parquet)[:-99], "cannot be read"),
        (lambda: b"PK\x03\x04 and no more", "not a workbook"),
        (lambda: np.random.default_rng(0).bytes(5000), "not a text"),
        (lambda: "a,b\né,1\n".encode() + "é,2\n".encode("cp1252"), "UTF-8 in part, but line 3"),
        (lambda: ",".join(f"c{n}" for n in range(20_001)) + "\n" + "1," * 20_000 + "1\n", "limit of 20,000"),
        (lambda: "a,b\n1,2\n" + "x" * 100_001 + ",3\n", "longer than the limit of 100,000"),
        (lambda: gzip.compress(b"1,2\n" * 40_000_000, 6), "expands more than 500 times"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(content, message, read):
    with pytest.raises(InputError, match=message):
        read(content())


PIECES = [
    b",",
    b";",
    b"\t",
    b"\n",
    b"\r",
    b'"',
    b"'",
    b" ",
    b"#",
    b"\0",
    b"\xff",
    b"\xc3",
    b"\xef\xbb\xbf",
    b"1",
    b"0",
    b".",
    b"-",
    b"e9",
    b"%",
    b"NA",
    b"1/2/2020",
    b"true",
    b"9" * 20,
]


@given(st.integers(0, 2**32 - 1))
def test_fuzzed_files_are_read_or_refused(read, seed):
    rng = np.random.default_rng(seed)
    for _ in range(10):
        raw = WAYS[rng.choice(list(WAYS))]()
        raw = bytearray(raw.encode() if isinstance(raw, str) else raw)
        raw = raw if raw.startswith((b"PK", b"PAR1", b"\x1f")) else raw[: rng.choice([0, 12, 150, 600])]
        for _ in range(rng.choice([1, 3, 20])):
            at = rng.integers(len(raw) + 1)
            piece = PIECES[rng.integers(len(PIECES))]
            raw[at : at + rng.choice([0, len(piece), 9])] = piece
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DataWarning)
            try:
                frame = read(bytes(raw))
            except InputError:
                continue
        assert frame.height <= len(raw)
