"""Cards as tools write them, and sheets with headings of their own."""

import io
import json
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from shell import shell_words

from icpath import DataWarning, InputError, import_table

ROWS = pd.DataFrame(
    {
        "age": [20, 30, 45, np.nan, 0, -9] * 2,
        "cash": ["... < 0 DM", "none / unknown", "other", "others", None, "other"] * 2,
        "y": [1, 0, 0, 1, 0, 1, 1, 0, 1, 0, 0, 1],
    }
)
# The totals are worked out by each tool's own rules. toad scores a missing number without a line as -1.
TOAD = """,name,value,score
0,age,[-inf ~ -5),1
1,age,[-5 ~ 30),2
2,age,[30 ~ inf),3
3,cash,"... < 0 DM,other",10
4,cash,"none / unknown,nan",20
5,cash,others,30
"""
SCORECARDPY = """,,variable,bin,points
basepoints,0,basepoints,,400.0
age,0,age,0,5.0
age,1,age,-9,6.0
age,2,age,"[-inf,-1.0)",1.0
age,3,age,"[-1.0,30.0)%,%missing",2.0
age,4,age,"[30.0,inf)",3.0
cash,5,cash,"... < 0 DM%,%other",10.0
cash,6,cash,"none / unknown%,%missing",20.0
cash,7,cash,others,30.0
"""
R = """"","variable","bin","woe","points"
"1","basepoints",NA,NA,400
"2","age","missing",0.1,7
"3","age","(-Inf,30]",0.2,1
"4","age","(30, Inf]",0.3,2
"5","cash","... < 0 DM%,%other%,%missing",0.4,10
"6","cash","none / unknown%,%others",0.5,20
"""
SKORECARD = """,bin_index,map,woe,feature,Points
0,0,"[-inf, 30.0)",0.1,age,1
1,1,"[30.0, inf)",0.2,age,2
2,-1,Missing,0.0,age,3
3,-2,,0.0,age,9
4,-3,Special: no file,0.3,age,4
5,0,"... < 0 DM, none / unknown",0.4,cash,10
6,1,other,0.5,cash,20
7,-1,Missing,0.0,cash,30
8,-2,Other,0.0,cash,40
9,0,0,0.0,Intercept,0
"""
OPTBINNING = """,Variable,Bin,Points
0,age,"(-inf, 30.00)",1
1,age,"[30.00, inf)",2
2,age,no file,4
3,age,Missing,3
0,cash,['... < 0 DM' 'none / unknown'],10
1,cash,['other' 'others'],20
2,cash,Missing,30
"""
NAMED = {"special_values": {"no file": -9}}
CARDS = {
    "toad": (TOAD, {}, [12, 23, 13, 32, 22, 11]),
    "scorecardpy": (SCORECARDPY, {}, [412, 423, 413, 432, 425, 416]),
    "R": (R, {}, [411, 421, 412, 427, 411, 411]),
    "skorecard": (SKORECARD, NAMED, [11, 12, 22, 43, 31, 24]),
    "optbinning": (OPTBINNING, NAMED, [11, 12, 22, 23, 31, 24]),
}
BY_HAND = """Card of May
VAR_NAME,MIN_VALUE,MAX_VALUE,WOE,SCORE
age,19,28,0.1,5
age,29,75,0.2,6
sex,f,f,0.3,7
sex,m,m,0,9
"""
DUMMIES = """Feature name,Category name,Coefficient,Score - Final
Intercept,Intercept,1.5,300
age,"[18, 30)",0.1,5
age,"[30, 99)",0.2,6
sex,sex:f,0.3,7
sex,sex:m,0,9
"""


def saved(text, folder):
    (folder / "card.csv").write_text(text)
    return folder / "card.csv"


def table(*lines):
    return {"feature": ["x"] * len(lines), "range": lines, "points": range(len(lines))}


@pytest.mark.filterwarnings("ignore::icpath.DataWarning")
@pytest.mark.parametrize("tool", CARDS)
@pytest.mark.parametrize("rows", [(), (ROWS, "y")], ids=["alone", "with rows"])
def test_a_tools_card_gives_its_scores(tool, rows, tmp_path):
    text, options, totals = CARDS[tool]
    for source in (saved(text, tmp_path), pd.read_csv(io.StringIO(text))):
        assert import_table(source, *rows, **options).points(ROWS[:6]).tolist() == totals


def test_the_dictionaries_of_toad_and_scorecardpy():
    by_name = pd.read_csv(io.StringIO(TOAD)).groupby("name")
    card = {name: dict(zip(own["value"], own["score"], strict=True)) for name, own in by_name}
    assert import_table(card).points(ROWS[:6]).tolist() == CARDS["toad"][2]
    card = dict(list(pd.read_csv(io.StringIO(SCORECARDPY)).groupby("variable")))
    assert import_table(card).points(ROWS[:6]).tolist() == CARDS["scorecardpy"][2]


def test_a_sheet_that_only_has_toads_headings_is_not_read_by_its_rules():
    card = import_table({"name": ["x", "x"], "value": ["own, rent", "other"], "score": [1, 2]})
    assert card.points({"x": ["rent", "boat"]}, on_unseen="ignore").tolist() == [1, 2]


@pytest.mark.parametrize("text", [SKORECARD, OPTBINNING])
def test_a_named_line_needs_its_codes(text, tmp_path, command):
    with pytest.raises(InputError, match="no file.* in special_values"):
        import_table(saved(text, tmp_path))
    assert "age in {-9} (special)" in command("import", tmp_path / "card.csv", "--special-values", "no file=-9").out


@pytest.mark.parametrize(("text", "base"), [(BY_HAND, 0), (DUMMIES, 300)])
def test_the_flag_that_the_refusal_shows_imports_the_card(text, base, tmp_path, command):
    with pytest.raises(InputError, match="The headings found are '(VAR_NAME|Feature name)', ") as refusal:
        import_table(path := saved(text, tmp_path))
    flag, columns = re.search(r"with (--columns .*), or in Python columns=(.*)\.", str(refusal.value)).groups()
    with pytest.warns(DataWarning, match="age (> 75|>= 99) as"):
        card = import_table(path, columns=eval(columns))
    assert card.points({"age": [20, 30], "sex": ["m", "f"]}).tolist() == [base + 14, base + 13]
    printed = json.loads(command("import", path, *shell_words(flag), "--json").out)
    assert [line["points"] for line in printed["table"]] == card.table()["points"].to_list()


def test_columns_overrule_the_usual_headings(tmp_path):
    card = {
        "Name": ["x", "x"],
        "Class": ["< 5", ">= 5"],
        "min": [0, 1],
        "Points": [0, 0],
        "New": [1, 2],
        "Why": ["A", "B"],
    }
    pl.DataFrame(card).write_excel(tmp_path / "card.xlsx")
    for source in (card, tmp_path / "card.xlsx"):
        found = import_table(source, columns={"feature": "Name", "range": "class", "points": "New", "code": "Why"})
        assert found.table()[1:].select("points", "code").rows() == [(1, "A"), (2, "B")]
    for columns, message in [
        ({"feature": "Name", "points": "Newer"}, "such as 'Newer'"),
        ({"point": "New"}, "Did you mean 'points'"),
        ({"feature": "Name", "range": "Name"}, "one heading twice"),
        (["Name"], "must map"),
    ]:
        with pytest.raises(InputError, match=message):
            import_table(card, columns=columns)


def test_a_tools_card_that_has_lost_its_first_line_is_refused(tmp_path):
    with pytest.raises(InputError, match="leaves a gap below 21"):
        import_table(saved(SKORECARD.replace("-inf", "21"), tmp_path), **NAMED)


def test_a_feature_without_a_cut_adds_to_the_base(tmp_path):
    card = import_table(saved(TOAD + "6,debt,[-inf ~ inf),100\n", tmp_path))
    assert (card.points(ROWS[:6]) - 100).tolist() == CARDS["toad"][2] and "includes 'debt'" in str(card.changes)


def test_the_proposal_knows_the_feature_by_its_runs():
    card = {"TRAMO": ["//", "< 2", ">= 2", "< 2", ">= 2"], "NOMBRE": ["base", "a", "a", "b", "b"], "PUNTOS": range(5)}
    with pytest.raises(InputError, match="--columns feature=NOMBRE,range=TRAMO,points=PUNTOS,"):
        import_table(card)
    found = import_table(card, columns={"feature": "NOMBRE", "range": "TRAMO", "points": "PUNTOS"})
    assert found.points({"a": [1], "b": [2]}).tolist() == [5]
    with pytest.raises(InputError, match="found are 'Dummy', 'Score'. The table needs a column each"):
        import_table({"Dummy": ["grade_A", "grade_B"], "Score": [1, 2]})


def test_a_gap_between_two_columns_shows_both_ends():
    with pytest.raises(InputError, match="'26 to 72'.* leaves a gap after .*'13 to 24'"):
        import_table({"feature": ["x", "x"], "from": [13, 26], "to": [24, 72], "points": [1, 2]})


def test_a_last_band_with_an_end_is_checked_on_rows():
    with pytest.raises(InputError, match="none for values such as 99"):
        import_table(table("[18, 30)", "[30, 99)"), {"x": [20, 40, 99, 50]}, [0, 1, 0, 1])


@pytest.mark.parametrize(
    ("lines", "values", "message"),
    [
        (["< 20000", "20000-<50000", "50000+"], [15, 30, 60, 45], "from 15 to 60, all in one of its 3 ranges"),
        (["< 0.2", "0.2-<0.5", "0.5+"], [-0.412, 0.318, 0.318, -0.412], "look like weights of evidence"),
        (["< 65", "65+"], [-0.412, 0.318, 0.318, -0.412], "look like weights of evidence"),
        (["own", "rent", "other"], ["O", "R", "O", "M"], "none of the levels that its lines name"),
        (["1", "2", "other"], [-0.412, 0.318, 0.318, -0.412], "none of the levels that its lines name"),
    ],
)
def test_a_column_that_is_not_the_cards_is_refused(lines, values, message):
    with pytest.raises(InputError, match=message):
        import_table(table(*lines), {"x": values}, [0, 1, 0, 1])


def test_a_flag_that_no_row_has_is_only_warned_of():
    with pytest.warns(DataWarning, match="all in one of its 2 ranges"):
        import_table(table("< 1", "1+"), {"x": [0] * 4}, [0, 1, 0, 1], base_score=600, base_odds=50, pdo=20)


def test_the_command_counts_the_rows_on_each_line(tmp_path, command):
    ROWS.to_csv(tmp_path / "rows.csv", index=False)
    arguments = "import", saved(TOAD, tmp_path), tmp_path / "rows.csv", "--target=y"
    counts = {line["line"]: line["rows"] for line in json.loads(command(*arguments, "--json").out)["table"]}
    assert (counts["age < -5"], counts["age >= 30"], counts["cash in {... < 0 DM, other}"]) == (2, 4, 6)
    assert re.search(r"age >= 30 +\+3 +4 ", command(*arguments).out)
