import json

import numpy as np
import pytest
import samples
import worlds
from numpy.testing import assert_allclose
from scipy.stats import beta

import icpath

ROWS = worlds.borrowers(3000, 1)
RISKS = [0.001, 0.1, 0.1001, 0.2, 0.5]


@pytest.mark.parametrize("kind", ["risk", "card", "bedside"])
def test_each_row_is_in_the_first_grade_that_its_risk_does_not_exceed(kind):
    model, y = worlds.model(kind), ROWS["y"].to_numpy()
    found, risk = icpath.audit(model, ROWS, grades=RISKS).grades, model.predict_proba(ROWS)[:, 1]
    grade = np.searchsorted(RISKS, risk)
    assert found["upper_risk"].to_list() == [*RISKS, 1] and found["grade"].to_list() == [1, 2, 3, 4, 5, 6]
    assert found["rows"].to_list() == np.bincount(grade, minlength=6).tolist() and found["observed"][0] is None
    for row in found.filter(found["rows"] > 0).to_dicts():
        own = grade == row["grade"] - 1
        jeffreys = beta.cdf(risk[own].mean(), y[own].sum() + 0.5, (1 - y[own]).sum() + 0.5)
        assert_allclose([row["observed"], row["p_underestimated"]], [y[own].mean(), jeffreys])
        names = {"risk": risk} if kind == "risk" else {"points": model.points(ROWS)}
        ((name, values),) = names.items()
        assert [eval(row["range"].replace(" = ", " == "), {name: each}) for each in values] == own.tolist()
    assert icpath.audit(model, ROWS, grades=np.array([*RISKS, 1])).grades.equals(found)


@pytest.mark.parametrize(
    ("grades", "message"),
    [
        ([1, 5, 20], "Write 5% as 0.05"),
        ([0, 0.1], "above 0"),
        ([0.2, 0.1], "0.1 follows 0.2"),
        ([0.1, 0.1], "must rise"),
        ([0.1, float("nan")], "finite number"),
        ([], "must list"),
        (7, "must list"),
        ("0.1", "must list"),
    ],
)
def test_a_faulty_scale_is_refused(grades, message):
    with pytest.raises(icpath.InputError, match=message):
        icpath.audit(worlds.model(), ROWS, grades=grades)


@pytest.mark.parametrize("kind", ["hinge", "tariff"])
def test_grades_need_risks(kind):
    with pytest.raises(icpath.InputError, match="two classes that gives risks"):
        icpath.audit(samples.model(kind), samples.rows_for(kind), grades=[0.1])


def test_the_commands_take_a_scale(command, tmp_path):
    worlds.model("card").save("card.json")
    ROWS.write_csv("rows.csv")
    found = json.loads(command("audit", "card.json", "rows.csv", "--grades", "0.1,0.2", "--json").out)
    assert [row["upper_risk"] for row in found["grades"]] == [0.1, 0.2, 1]
    command("report", "card.json", "rows.csv", "--grades", "0.1,0.2345", "-o", "page.html")
    assert "23.4%" in (tmp_path / "page.html").read_text(encoding="utf-8")
    command("audit", "card.json", "rows.csv", "--grades", "5%", fails="is not a number")
