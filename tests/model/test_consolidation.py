"""The article's two rule lists, and the table as it is printed."""

import numpy as np
import pytest
import samples
from numpy.testing import assert_array_equal
from reading import score_by_table

from icpath import Condition, InputError, Rule, RuleModel
from icpath.losses.compiled import Hinge
from icpath.model.additive import AdditiveModel
from icpath.model.features import Feature
from icpath.model.records import Target, Training
from icpath.model.summaries import Tally


def from_list(text):
    rules = [
        Rule((Condition(name, operator, float(cut)),), float(coef))
        for name, operator, cut, coef in map(str.split, text.split(";"))
    ]
    tally, features = Tally(1.0, 1.0, (0.5,)), []
    for name in dict.fromkeys(rule.features[0] for rule in rules):
        cuts = sorted({rule.conditions[0].threshold for rule in rules if rule.features == (name,)})
        features.append(Feature(name, "number", tuple(cuts), tallies=(tally,) * (len(cuts) + 2)))
    return RuleModel(
        AdditiveModel(tuple(rules), (0.0,), tuple(features), Target("y", Hinge(), (0, 1), 1), Training(1, 0.0, tally))
    )


@pytest.mark.parametrize(
    ("rules", "lines"),
    [
        (
            "Age <= 28.5 -0.619637; Age <= 33.5 -0.619637; WorkingHours <= 40.5 -0.619637; IsHusband <= 0.5 -1.38036;"
            "YearsEducation > 9.5 0.619637; YearsEducation > 10.5 0.760726; CapGain > 5119 2; CapGain > 7055.5 1.38036;"
            "CapLoss > 1820.5 1.38036; IsWife > 0.5 1.38036",
            {
                "IsHusband <= 0.5": -1.380363,
                "Age <= 28.5": -1.239274,
                "28.5 < Age <= 33.5": -0.619637,
                "WorkingHours <= 40.5": -0.619637,
                "9.5 < YearsEducation <= 10.5": 0.619637,
                "YearsEducation > 10.5": 1.380363,
                "CapLoss > 1820.5": 1.380363,
                "IsWife > 0.5": 1.380363,
                "5119 < CapGain <= 7055.5": 2,
                "CapGain > 7055.5": 3.380363,
            },
        ),
        (
            "Cylinders <= 3.5 -3.51117; Cylinders <= 5.5 2.75559; Displacement <= 120.5 0.755587; Weight <= 2278.5 "
            "1.51117;"
            "Year <= 73.5 -1.51117; Year <= 78.5 -0.755587; Displacement > 120.5 -0.755587; Displacement > 198.5 -2;"
            "Weight > 2764.5 -0.755587; Year > 78.5 1.51117; Year > 79.5 1.24441",
            {
                "Displacement > 198.5": -2.755587,
                "Year <= 73.5": -2.266760,
                "Cylinders <= 3.5": -0.755587,
                "120.5 < Displacement <= 198.5": -0.755587,
                "Weight > 2764.5": -0.755587,
                "73.5 < Year <= 78.5": -0.755587,
                "Displacement <= 120.5": 0.755587,
                "Weight <= 2278.5": 1.511173,
                "78.5 < Year <= 79.5": 1.511173,
                "3.5 < Cylinders <= 5.5": 2.755587,
                "Year > 79.5": 2.755587,
            },
        ),
    ],
    ids=["adult", "mpg"],
)
def test_the_articles_rules_consolidate_to_its_intervals(rules, lines):
    found = {line: score for line, score in from_list(rules).table().select("line", "score").rows() if score}
    assert found == pytest.approx(lines, abs=1e-5)


@pytest.mark.parametrize("kind", ["binary", "hinge", "scorecard", "overridden"])
def test_the_table_scores_every_kind_of_column_as_the_model_does(kind):
    model = samples.model(kind)
    by_hand = [
        score_by_table(model, row, samples.OPTIONS["special_values"], rare=("monk", "spy", "never met", "COOK"))
        for row in samples.hard_rows(kind)
    ]
    assert_array_equal(model.score(samples.hard_frame(kind), on_unseen="ignore"), by_hand)


def test_each_line_has_its_share_and_event_rate():
    frame, table = samples.rows_for(""), samples.model("binary").table()
    lines = {line["line"]: line for line in table.to_dicts()}
    for text, rows in [
        ("income is missing", frame["income"].is_null()),
        ("arrears in {0} (special)", frame["arrears"] == 0),
    ]:
        assert lines[text]["share"] == pytest.approx(rows.mean())
        assert lines[text]["rate"] == pytest.approx((frame["status"].filter(rows) == "bad").mean())
    assert np.allclose(table.drop_nulls("feature").select("feature", "share").group_by("feature").sum()["share"], 1)


def test_names_and_levels_cannot_forge_lines_or_markup():
    model = samples.model("awkward")
    assert all(line.isprintable() for line in str(model).split("\n")) and '"line\\nbreak"' in str(model)
    assert "<script" not in model._repr_html_() and "&lt;script&gt;" in model._repr_html_()


def test_one_row_scores_as_it_does_in_a_batch():
    model = samples.model("pairs")
    one_by_one = [model.score(row, on_unseen="ignore")[0] for row in samples.hard_rows("pairs")]
    assert_array_equal(one_by_one, model.score(samples.hard_frame("pairs"), on_unseen="ignore"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"age": "30"}, "'age' held numbers in training"),
        ({"job": 3}, "'job' held text"),
        ({"opened": 5.0}, "'opened' held dates"),
    ],
)
def test_a_column_of_another_type_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        samples.model("binary").score(samples.hard_rows("binary")[0] | change)
