"""Random edits, one after another. What must hold is tracked here, and checked on the models' own answers."""

import math
import random
import re
import warnings
from dataclasses import dataclass, field

import numpy as np
import polars as pl
import pytest
import samples
from numpy.testing import assert_allclose
from random_edits import GRIDS, SHAPES, own_figures, random_edit
from reading import cuts_of, follows, score_by_table

import icpath
from icpath import (
    AddCut,
    AddFeature,
    Collar,
    DropFeature,
    Favour,
    InputError,
    MaxStep,
    MinShare,
    MoveCut,
    Pin,
    Regroup,
    RemoveCut,
    SetCuts,
    SetDirection,
)
from icpath.rule_model import unwrap

NAMED = "|".join([*samples.FEATURES, "max_points", "three or more classes", "Slopes need", "linear column", "collar"])
KINDS = [kind for kind in samples.KINDS if not kind.startswith("awkward") and kind not in ("hinge", "quantile")]


def sweep(model, frame, name, values, count=12):
    """The first class's scores, by row and value."""
    column = pl.Series(name, values, dtype=pl.Float64 if name == "arrears" else None, strict=False)
    rows = frame.head(count).drop(name).join(column.to_frame(), how="cross", maintain_order="left_right")
    return model.score(rows, on_unseen="ignore").reshape(count, len(values), -1)[..., 0]


def own_lines(model, name):
    table = model.table().filter(pl.col("feature") == name)
    return table.filter(pl.col("class") == model.classes[0]) if "class" in table.columns else table


def is_paired(model, name):
    return any(len(term.features) > 1 and name in term.features for term in model.terms)


def shown(model, frame, name, at):
    """What the table's lines give at a value, in its own figures."""
    row = frame.head(1).to_dicts()[0] | {name: at}
    label = {"label": model.classes[0]} if len(model.classes) > 2 else {}
    value = model.contributions(row, on_unseen="ignore", **label)[name][0]
    if "points" in model.table().columns:
        return value / unwrap(model).points.unit
    return math.exp(value) if "multiplier" in model.table().columns else value


@dataclass
class Promises:
    """By feature, the edits that must still hold. A later edit of the same thing takes an earlier one's place."""

    pins: dict = field(default_factory=dict)
    directions: dict = field(default_factory=dict)
    groups: dict = field(default_factory=dict)
    cuts: dict = field(default_factory=dict)
    limits: dict = field(default_factory=dict)
    dropped: set = field(default_factory=set)
    collar: Collar = field(default_factory=Collar)

    def note(self, edit):
        name = edit.feature
        if isinstance(edit, Collar):
            self.collar = edit
            return
        if isinstance(edit, Favour | MaxStep | MinShare):
            self.limits[type(edit), name, getattr(edit, "lower", 0), getattr(edit, "upper", 0)] = edit
            return
        self.dropped.discard(name)
        if isinstance(edit, DropFeature | AddFeature):
            for each in (self.pins, self.groups, self.cuts):
                each.pop(name, None)
            self.dropped.update([name] * isinstance(edit, DropFeature))
        elif isinstance(edit, Pin):
            self.pins[name] = edit
            self.groups.update({name: []} if edit.at is None else {})
        elif isinstance(edit, SetDirection):
            self.directions[name] = edit.direction
            self.cuts.update({name: []} if edit.direction in ("convex", "concave") else {})
        elif isinstance(edit, Regroup):
            self.groups[name] = edit.groups
        else:
            self.groups.pop(name, None)
            asked = edit.cuts if isinstance(edit, SetCuts) else [edit.at] if isinstance(edit, AddCut) else []
            self.cuts[name] = asked if name in ("age", "income", "arrears") else []

    def check(self, model, frame):
        figures = own_figures(model, frame)
        assert self.collar.low is None or figures.min() >= self.collar.low - 1e-9
        assert self.collar.high is None or figures.max() <= self.collar.high + 1e-9
        assert not self.dropped.intersection(model.features)
        self.groups = {name: groups for name, groups in self.groups.items() if name in model.features}
        for name, cuts in self.cuts.items():
            assert set(cuts) <= set(cuts_of(model, name))
        for name, direction in self.directions.items():
            if direction in SHAPES:
                assert all(follows(direction, curve.round(9)) for curve in sweep(model, frame, name, GRIDS[name]))
        for name, groups in self.groups.items():
            assert all(np.ptp(sweep(model, frame, name, group), axis=1).max() < 1e-9 for group in groups)
        for name, pin in list(self.pins.items()):
            if name not in model.features:
                assert pin.value in (0, 1)
                del self.pins[name]
            elif not is_paired(model, name):
                assert shown(model, frame, name, pin.at) == pytest.approx(pin.value, abs=1e-8)
        for limit in self.limits.values():
            for name in set(model.features) & set([limit.feature] if limit.feature else model.features):
                check_limit(limit, model, frame, name)


def check_limit(limit, model, frame, name):
    lines = own_lines(model, name).filter(
        ~pl.col("line").str.contains(r"missing|special|per (unit|day)|\{\(other\)\}$")
    )
    is_sloped = any(name in term.features and not isinstance(term, icpath.Rule) for term in model.terms)
    if isinstance(limit, Favour):
        scores, place = sweep(model, frame, name, GRIDS[name]), GRIDS[name].index(limit.lower or limit.upper)
        outside, inside = np.split(scores, [place], 1) if limit.lower else np.split(scores, [place + 1], 1)[::-1]
        assert (inside.max(axis=1) <= outside.min(axis=1, initial=np.inf) + 1e-8).all()
    elif isinstance(limit, MaxStep) and name in GRIDS and not is_sloped:
        most = math.log(limit.value) if "multiplier" in lines.columns else limit.value
        values = lines["points" if "points" in lines.columns else "score"].to_numpy()
        assert np.abs(np.diff(values)).max(initial=0) <= most + 1e-8
    elif isinstance(limit, MinShare) and not is_sloped and lines.height > 1:
        assert lines["share"].min() >= limit.rows - 1e-8


def check_frozen(before, after, edits):
    """Lines of features that no edit names, and lines that an edit of cuts leaves, show what they did."""
    said = " ".join(change.description for change in after.changes[len(before.changes) :])
    if "too thin" in said or any(isinstance(edit, MaxStep) and edit.feature is None for edit in edits):
        return
    free = {edit.feature for edit in edits if not isinstance(edit, AddCut | RemoveCut | MoveCut | SetCuts)}
    keys = [name for name in ("class", "feature", "line") if name in before.table().columns]
    both = before.table().join(after.table(), on=keys)
    for line in both.to_dicts():
        if not free.intersection(line["feature"].split(" & ")):
            assert line["score"] == pytest.approx(line["score_right"], abs=1e-8), line["line"]


def check_agreement(model, frame, path):
    rows = frame.head(150)
    scores = model.score(rows, on_unseen="ignore")
    model.save(path)
    assert icpath.load(path) == model
    program = {}
    exec(icpath.export_model(model, "python"), program)
    exported = [program["score"](row) for row in rows.to_dicts()]
    assert_allclose([[*each.values()] if isinstance(each, dict) else each for each in exported], scores, atol=1e-8)
    is_plain = all(isinstance(term, icpath.Rule) and len(term.features) == 1 for term in model.terms)
    if is_plain and scores.ndim == 1 and "years" not in model.columns:
        special = samples.OPTIONS["special_values"]
        by_hand = [score_by_table(model, row, special, ["monk", "spy"]) for row in rows.head(20).to_dicts()]
        assert_allclose(by_hand, scores[:20], atol=1e-8)


def run_sequence(kind, seed, folder, steps=6):
    rng, start, promises = random.Random(f"{kind} {seed}"), samples.model(kind), Promises()
    frame = samples.rows_for(kind)
    frame = frame if seed % 2 else frame.sample(1500, seed=seed)
    model, made = start, 0
    for _ in range(steps):
        edits, freeze = [random_edit(rng, model) for _ in range(rng.choice([1, 1, 2]))], rng.random() < 0.5
        printed = str(model)
        try:
            edited = icpath.refit(model, frame, changes=edits, freeze=freeze, reason="why")
        except InputError as error:
            assert str(model) == printed and re.search(NAMED, str(error)), error
            continue
        for edit in edits:
            promises.note(edit)
        promises.check(edited, frame)
        if freeze:
            check_frozen(model, edited, edits)
        check_agreement(edited, frame, folder / "model.json")
        model, made = edited, made + 1

    if made and not start.changes:
        icpath.export_model(model, "edits", path=folder / "edits.json")
        assert icpath.refit(start, frame, changes=folder / "edits.json") == model
    later = samples.applicants(1500, seed=seed + 1)
    later = samples.with_smooth_targets(later) if kind.startswith("ramp") else later
    makers = [icpath.refit, *[icpath.scorecard] * (len(model.classes) == 2 and not kind.startswith("linear"))]
    for make in makers:
        try:
            again = make(model, later if make is icpath.refit else frame)
        except icpath.ConstraintError as error:  # only what an edit asked for can conflict with new rows or points
            assert re.search("[Tt]he pin of|at least .*% of the rows|a step of at most|collar", str(error)), error
            continue
        if make is icpath.scorecard:  # what was given in scores is now in points, and ramps are now bands
            promises = Promises(limits={key: each for key, each in promises.limits.items() if key[0] is not MaxStep})
        promises.check(again, later)
        check_agreement(again, later, folder / "model.json")
    return made


@pytest.mark.parametrize("kind", KINDS)
def test_after_any_edits_every_earlier_one_holds_or_the_last_is_refused(kind, tmp_path):
    with warnings.catch_warnings(action="ignore", category=icpath.DataWarning):
        assert run_sequence(kind, KINDS.index(kind), tmp_path, steps=10) >= 3
