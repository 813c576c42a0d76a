"""Who made each change and when: where that is kept, and where it must not go."""

import datetime as dt
import getpass
import json
import pickle
from dataclasses import replace
from pathlib import Path

import openpyxl
import pytest
import worlds

import icpath
from icpath.export.formats import FORMATS, suffix_of
from icpath.rule_model import RuleModel, unwrap

ROWS = worlds.borrowers(600, 1)
RELEASED = Path(__file__).parents[1] / "released"
AUTHOR, LONG_AGO = "=Zoë <Quux>", "2019-02-03"


@pytest.fixture(autouse=True)
def _author(monkeypatch):
    monkeypatch.setenv("ICPATH_AUTHOR", AUTHOR)


def edited(model=None):
    return icpath.refit(model or worlds.model("card"), ROWS, changes=[icpath.DropFeature("job")])


def made_long_ago(model):
    changes = tuple(replace(each, date=LONG_AGO) for each in model.changes)
    return RuleModel(replace(unwrap(model), changes=changes))


def signatures(model):
    return [(each.author, each.date) for each in model.changes]


def imported():
    table = {"feature": ["a", "a"], "range": ["<= 0", "> 0"], "points": [20, 10]}
    return icpath.import_table(table, ROWS, "y")


def premium():
    rows = worlds.policies(600, 1).select("city", "years", "claims")
    rows = rows.with_columns(cost=rows["claims"] * (100.0 + 50 * rows["city"].cast(float)))
    severity = icpath.ICPRuleRegressor(loss="gamma", exposure="claims")
    frequency = icpath.ICPRuleRegressor(loss="poisson", exposure="years").fit(rows.drop("cost"), "claims")
    severity.fit(rows.filter(rows["claims"] > 0).drop("years"), "cost")
    return icpath.premium(frequency.model_, severity.model_, rows, "cost")


@pytest.mark.parametrize("make", [edited, imported, premium, lambda: icpath.recalibrate(worlds.model(), ROWS)])
def test_each_kind_of_change_is_signed_and_dated(make):
    first = dt.date.today()
    ((author, date),) = set(signatures(make()))
    assert author == AUTHOR and first <= dt.date.fromisoformat(date) <= dt.date.today()


def test_the_author_is_the_variable_or_the_login_name_or_nobody(monkeypatch):
    monkeypatch.setattr(getpass, "getuser", lambda: "login")
    monkeypatch.setenv("ICPATH_AUTHOR", "")
    assert edited().changes[0].author is None
    monkeypatch.delenv("ICPATH_AUTHOR")
    assert edited().changes[0].author == "login"
    monkeypatch.setattr(getpass, "getuser", lambda: {}["no such user"])
    assert edited().changes[0].author is None


def test_they_are_kept_but_change_neither_the_print_nor_equality(tmp_path, monkeypatch):
    old = made_long_ago(edited())
    monkeypatch.setenv("ICPATH_AUTHOR", "another")
    old.save(tmp_path / "old.json")
    for to, name in (("xlsx", "old.xlsx"), ("edits", "edits.json")):
        icpath.export_model(old, to, path=tmp_path / name)
    copies = icpath.load(tmp_path / "old.json"), icpath.import_table(tmp_path / "old.xlsx")
    for again in (*copies, pickle.loads(pickle.dumps(old))):
        assert again == old and signatures(again) == [(AUTHOR, LONG_AGO)]
    replayed = icpath.refit(worlds.model("card"), ROWS, changes=tmp_path / "edits.json")
    assert replayed == old and str(replayed) == str(old) and replayed.changes[0].author == "another"
    assert [author for author, _ in signatures(icpath.refit(old, ROWS))] == [AUTHOR, "another"]


def test_changes_of_earlier_releases_have_neither():
    for path in ("format_1/overridden.json", "format_2/edited.json"):
        assert set(signatures(icpath.load(RELEASED / path))) == {(None, None)}
    assert set(signatures(icpath.import_table(RELEASED / "work_1_1" / "edited.xlsx"))) == {(None, None)}
    model = edited()
    del vars(model.changes[0])["author"], vars(model.changes[0])["date"]  # as 1.1 pickled it
    assert signatures(pickle.loads(pickle.dumps(model))) == [(None, None)]


def test_a_reviewer_sees_them(command):
    made_long_ago(edited()).save("card.json")
    (change,) = json.loads(command("show", "card.json", "--json").out)["changes"]
    assert (change["author"], change["date"]) == (AUTHOR, LONG_AGO)
    command("export", "card.json", "--to", "xlsx", "-o", "card.xlsx")
    cells = openpyxl.load_workbook("card.xlsx")["Changes"][4][-2:]
    assert [(each.value, each.data_type) for each in cells] == [(AUTHOR, "s"), (LONG_AGO, "s")]

    model = unwrap(icpath.load("card.json"))
    changes = (replace(model.changes[0], author=None, date=None), *model.changes)
    icpath.write_report(RuleModel(replace(model, changes=changes)), ROWS, path="report.html")
    before, table = Path("report.html").read_text(encoding="utf-8").split('id="changes"')
    table = table.partition("</table>")[0]
    assert "=Zoë &lt;Quux&gt;" in before and "=Zoë &lt;Quux&gt;" in table
    assert LONG_AGO in table and table.count("not recorded") == 2


@pytest.mark.parametrize("to", [each for each in FORMATS if each != "xlsx"])
def test_no_other_export_depends_on_them(to, tmp_path, monkeypatch):
    make = premium if to == "rating" else edited
    path, signed = tmp_path / f"card{suffix_of(to)}", made_long_ago(make())
    icpath.export_model(signed, to, path=path)
    content = path.read_bytes()
    monkeypatch.setenv("ICPATH_AUTHOR", "")
    icpath.export_model(make(), to, path=path)
    assert path.read_bytes() == content
