"""Splitting text into rows, against Python's own csv module."""

import csv
import io

import pytest
from hypothesis import given, settings, strategies as st

from icpath import InputError
from icpath.tables.files.records import records

CELLS = ["", "a", " a ", "é", '5" nail', '"a,b"', ' "a;b"', '"x\ny"', '"\r\n"', '"\r"', '"say ""hi"""', '""', '"a"b']


@settings(max_examples=150)
@given(
    st.lists(st.lists(st.sampled_from(CELLS), min_size=2, max_size=4), max_size=5),
    st.sampled_from(",;\t|^"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([1, 300]),
)
def test_cells_and_lines_are_those_of_the_csv_module(rows, separator, end, copies):
    text = end.join(separator.join(row) for row in rows * copies)
    theirs = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    ours = [(each.last_line, [cell.lstrip(" ") for cell in each.cells]) for each in records(text, separator, '"')]
    assert ours == [(theirs.line_num, cells) for cells in theirs]


@pytest.mark.parametrize("text", ['a,b\n1,"x\n2,y\n', 'a,b\n1,"x\n2,"y"\n'])
def test_a_quote_that_swallows_lines_is_refused_by_its_line(text):
    with pytest.raises(InputError, match="Line 2 opens a quote"):
        list(records(text, ",", '"'))
