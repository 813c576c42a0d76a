"""Contributions, reasons and recourse, against brute force."""

import datetime as dt
import itertools
import re
from functools import partial

import numpy as np
import polars as pl
import pytest
import samples
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reading import around, cuts_of, line_holds

from icpath import ICPRuleClassifier, InputError
from icpath.rule_model import unwrap


def label_of(model):
    return model.classes[-1] if len(model.classes) > 2 else None


def by_feature(model, frame):
    """Each feature's contribution, from the rules that hold."""
    terms, holds = model.terms, model.term_matrix(frame, on_unseen="ignore")
    if terms == model.rules:  # then with a rule for each neutral line, which belongs to its own feature
        fired = model.fired(frame, on_unseen="ignore")
        terms = list(dict.fromkeys(itertools.chain(*fired)))
        holds = np.array([[rule in own for rule in terms] for own in map(set, fired)]).reshape(frame.height, len(terms))
    found = np.zeros((frame.height, len(model.features)))
    for rule, column in zip(terms, holds.T, strict=True):
        for name in rule.features if rule.label == label_of(model) else ():
            found[:, model.features.index(name)] += column * rule.coef / len(rule.features)
    return found


@pytest.mark.parametrize("kind", samples.KINDS)
def test_contributions_sum_exactly_to_the_score(kind):
    model, frame = samples.model(kind), samples.hard_frame(kind)
    found = model.contributions(frame, label=label_of(model), on_unseen="ignore")
    same = assert_array_equal if kind in samples.RULE_KINDS else partial(assert_allclose, rtol=1e-12, atol=1e-12)
    moved = found.to_numpy()[:, 1 : 1 + len(model.features)] - by_feature(model, frame)
    has_bases = kind in ("ramp_bases", "card_presented", "tariff", "ramp_pairs", "linear_tariff")
    same(moved, 0 * moved + (moved[0] if has_bases else 0))
    same(list(map(sum, found.rows())), model.score(frame, on_unseen="ignore").reshape(frame.height, -1)[:, -1])


def test_the_rules_that_fired_add_up_to_the_score():
    model, frame = samples.model("pairs"), samples.rows_for("").head(50)
    assert_array_equal(
        [model.intercept + sum(rule.coef for rule in rules) for rules in model.fired(frame)], model.score(frame)
    )


def test_importance_on_a_slope_is_near_the_mean_distance_from_the_mean():
    model = samples.model("ramps")
    shares = by_feature(model, samples.rows_for("ramps"))
    expected = dict(zip(model.features, np.abs(shares - shares.mean(axis=0)).mean(axis=0), strict=True))
    assert dict(model.importances().rows()) == pytest.approx(expected, rel=0.1)


def test_importance_is_the_mean_distance_from_the_mean():
    model = samples.model("binary")
    shares = by_feature(model, samples.rows_for(""))
    expected = dict(zip(model.features, np.abs(shares - shares.mean(axis=0)).mean(axis=0), strict=True))
    assert dict(model.importances().rows()) == pytest.approx(expected)
    assert model.importances()["importance"].is_sorted(descending=True)


@pytest.mark.parametrize("adverse", ["high", "low"])
@pytest.mark.parametrize("kind", samples.KINDS)
def test_reasons_are_the_costliest_features_against_the_average_row(kind, adverse):
    model, frame = samples.model(kind), samples.hard_frame(kind)
    costs = (by_feature(model, frame) - by_feature(model, samples.rows_for(kind)).mean(axis=0)) * (
        1 if (adverse == "high") != (kind in ("scorecard", "overridden", "card_presented")) else -1
    )
    found = model.reasons(frame, 3, adverse=adverse, label=label_of(model), on_unseen="ignore")
    precision = 1e-5 if kind in samples.RAMP_KINDS else 1e-9  # a fit knows each value to 1/255 of its bin
    for own, row in zip(costs, found.to_dicts(), strict=True):
        ranked = [place for place in np.argsort(-own, kind="stable") if own[place] > 100 * precision][:3]
        assert [row[f"reason_{rank}"] for rank in (1, 2, 3)] == [model.features[place] for place in ranked] + [None] * (
            3 - len(ranked)
        )
        assert_allclose(
            [row[f"reason_{rank + 1}_cost"] for rank in range(len(ranked))],
            own[ranked] / abs(unwrap(model).points.unit if unwrap(model).points else 1),
            atol=precision,
        )


def test_each_reason_has_the_rows_value_and_a_line_that_holds_it():
    model, frame = (
        samples.model("binary"),
        samples.rows_for("").filter(~pl.col("job").is_in(["monk", "spy"], nulls_equal=True)).head(200),
    )
    reasons = model.reasons(frame, 1)
    assert reasons["reason_1_value"].count() > 20 and reasons["reason_1_level"].count() > 20
    for row, found in zip(frame.to_dicts(), reasons.to_dicts(), strict=True):
        if name := found["reason_1"]:
            assert line_holds(found["reason_1_line"], name, row[name], samples.OPTIONS["special_values"].get(name, ()))
            assert found["reason_1_value"] == row[name] or found["reason_1_level"] == str(row[name]).lower()


@pytest.mark.parametrize("adverse", ["high", "low"])
def test_a_rare_unseen_or_missing_level_is_given_as_the_row_has_it(adverse):
    model, frame = samples.model("binary"), samples.hard_frame("binary")
    reasons, given = model.reasons(frame, 8, adverse=adverse, on_unseen="ignore"), set()
    for row, found in zip(frame.to_dicts(), reasons.to_dicts(), strict=True):
        for key in (key for key, name in found.items() if name in ("job", "grade")):
            assert found[f"{key}_level"] == row[found[key]]
            given.add(found[f"{key}_level"])
    assert len(given) > 3


def test_reasons_against_those_who_just_pass_a_cut_off():
    model, frame = samples.model("scorecard"), samples.rows_for("")
    points, shares = model.points(frame), by_feature(model, frame)
    passing = np.sort(points[points >= 510])
    near = (points >= 510) & (points <= passing[(len(passing) - 1) // 10])
    costs = (shares - shares[near].mean(axis=0))[points < 480]
    found = model.reasons(frame.filter(points < 480), 1, cutoff=510, reference=frame)
    assert found["reason_1"].to_list() == [model.features[place] for place in costs.argmax(axis=1)]
    with pytest.raises(InputError, match="need reference rows"):
        model.reasons(frame, cutoff=510)


@pytest.mark.filterwarnings("ignore:Values far outside")
@given(st.integers(0, 10**6), st.floats(-3, 3), st.sets(st.sampled_from("abcd"), max_size=2))
def test_recourse_makes_the_fewest_changes(seed, cutoff, fixed):
    X, signal, rng = samples.random_table(seed, rows=600)
    model = ICPRuleClassifier(max_rules=8, max_conditions=2).fit(X, signal + rng.logistic(size=600) > 0).model_
    row = X.row(seed % 600, named=True)
    options = {name: [*cuts_of(model, name), 1e9] for name in "abc"} | {"d": X["d"].drop_nulls().unique().to_list()}
    every = pl.DataFrame(
        list(itertools.product(*([row[name], *(options[name] if name not in fixed else ())] for name in X.columns))),
        schema=X.schema,
        orient="row",
    )
    crosses = (model.score(every) > cutoff) != (model.score(row)[0] > cutoff)
    changes = sum(every[name].ne_missing(row[name]).to_numpy().astype(int) for name in X.columns)
    found = model.recourse(row, cutoff=cutoff, fixed=fixed)
    if not crosses.any():
        assert found is None
        return
    assert found.height == changes[crosses].min() and not fixed & set(found["feature"])
    for name, line in found.select("feature", "to").rows():
        moved = {name: next(value for value in options[name] if line_holds(line, name, value, ()))}
        row |= moved
    assert model.score(row)[0] == found["score"][-1] and (found["score"][-1] > cutoff) != (
        model.score(every)[0] > cutoff
    )


@pytest.mark.filterwarnings("ignore:Values far outside")
@given(st.integers(0, 10**6), st.floats(-4, 4), st.sets(st.sampled_from("abcd"), max_size=2))
def test_recourse_on_ramps_makes_the_fewest_changes_and_any_value_in_its_ranges_will_do(seed, cutoff, fixed):
    model, X, _ = samples.random_ramps(seed)
    row = X.row(seed % 600, named=True)
    options = {name: [each for each in around([*cuts_of(model, name), 1e9]) if each != -1] for name in "abc"}
    options["d"] = X["d"].drop_nulls().unique().to_list()

    def crossing(values):
        rows = pl.DataFrame(list(itertools.product(*values)), schema=X.schema, orient="row")
        return rows, (model.score(rows) > cutoff) != (model.score(row)[0] > cutoff)

    every, crosses = crossing([row[name], *(options[name] if name not in fixed else ())] for name in X.columns)
    found = model.recourse(row, cutoff=cutoff, fixed=fixed)
    if not crosses.any():
        assert found is None
        return
    changes = sum(every[name].ne_missing(row[name]).to_numpy().astype(int) for name in X.columns)
    assert found.height == changes[crosses].min() and not fixed & set(found["feature"])
    reached = {name: [value] for name, value in row.items()}
    for name, line in found.select("feature", "to").rows():
        if ends := re.fullmatch(rf"(\S+) <= {name} <= (\S+)|{name} = (\S+)", line):
            reached[name] = [float(end) for end in ends.groups() if end]
        else:
            reached[name] = [next(value for value in options[name] if line_holds(line, name, value, ()))]
    corners, crosses = crossing(reached.values())
    assert crosses.all() and np.isclose(model.score(corners), found["score"][-1]).any()


@pytest.mark.parametrize(("name", "step"), [("age", 1), ("opened", dt.timedelta(1))])
def test_recourse_goes_no_further_along_a_ramp_than_it_must(name, step):
    model = samples.model("ramps")
    row = samples.hard_rows("ramps")[0] | {"age": 20, "opened": dt.date(2021, 9, 1)}
    here, short, enough = (model.score(row | {name: row[name] + count * step})[0] for count in (0, 6, 7))
    found = model.recourse(row, cutoff=(short + enough) / 2, fixed=set(model.features) - {name})
    assert found["to"][0].startswith(f"{row[name] + 7 * step} <= {name} <= ")
    assert found["score"][0] == pytest.approx(enough) != here
