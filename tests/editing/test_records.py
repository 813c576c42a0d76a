"""Random edits of steps, ramps, pairs, cards and imports, judged by the printed tables alone."""

import functools
import random
import re
import warnings

import numpy as np
import polars as pl
import pytest
import samples
from numpy.testing import assert_allclose
from random_edits import GRIDS, LEVELS, random_edit
from reading import cuts_of

import icpath
from icpath import AddCut, InputError, MaxStep, MinShare, MoveCut, Pin, Regroup, RemoveCut, SetCuts, SetDirection

KINDS = ["binary", "ramps", "pairs", "scorecard", "imported"]
pytestmark = pytest.mark.filterwarnings("ignore::icpath.DataWarning")


@functools.cache
def start(kind):
    if kind != "imported":
        return samples.model(kind), samples.rows_for(kind)
    card, rows = start("scorecard")
    table = card.table().filter(pl.col("evidence").fill_null("") != "no data").select("feature", "line", "points")
    table = table.with_columns(pl.col("feature").fill_null("base").replace("", "base"))
    with warnings.catch_warnings(action="ignore"):
        return icpath.import_table(table, rows, "status", pos_label=card.pos_label), rows


def lines_of(model):
    """By feature, or pair of features: each line's text and score."""
    found = {}
    for line in model.table().to_dicts()[1:]:
        found.setdefault(line["feature"], {})[re.sub(r"^(from .*? to \S+), [-+\d].*| \*$", r"\1", line["line"])] = line[
            "score"
        ]
    return found


def ordinary(lines):
    return {text for text in lines if not any(word in text for word in ("missing", "special", "{(other)}"))}


def edits_made(kind, seed, count=6):
    """Each as the models before and after, the edit, whether the rest was frozen, and the record's new words."""
    rng, (model, rows) = random.Random(f"{kind} {seed}"), start(kind)
    for _ in range(count):
        edit, freeze = random_edit(rng, model), rng.random() < 0.6
        try:
            edited = icpath.refit(model, rows, changes=[edit], freeze=freeze)
        except InputError:
            continue
        yield model, edited, edit, freeze, " ".join(each.description for each in edited.changes[len(model.changes) :])
        model = edited


@pytest.mark.parametrize("kind", KINDS)
def test_rows_off_the_edited_lines_keep_their_line_and_all_else_is_in_the_record(kind, seeds=range(4)):
    made = [each for seed in seeds for each in edits_made(kind, seed)]
    assert len(made) >= 8
    for before, after, edit, freeze, said in made:
        were, are = lines_of(before), lines_of(after)
        for name in set(before.features) - set(after.features):
            assert f"{name} has left" in said or f"Dropped {name}." in said
        for name in were.keys() & are.keys() & set(after.features):
            gone = ordinary(were[name]) - are[name].keys()
            if isinstance(edit, AddCut | MoveCut | RemoveCut) and name == edit.feature and name != "grade":
                places = [str(each)[:10].removesuffix(".0") for each in vars(edit).values()]
                is_beside = [any(each in text.split() for each in places) for text in gone]
                unnamed = [
                    text for text, is_named in zip(gone, is_beside, strict=True) if not is_named and text not in said
                ]
                assert len(unnamed) <= (not isinstance(edit, RemoveCut)), (edit, said)  # the line that a new cut splits
            elif name != edit.feature or isinstance(edit, Pin | MaxStep | MinShare):
                assert not [text for text in gone if text not in said and " more" not in said], (edit, said)
            if freeze and not (isinstance(edit, Pin | Regroup) and name == edit.feature):
                moved = (
                    text
                    for text in were[name].keys() & are[name].keys()
                    if abs(were[name][text] - are[name][text]) > 1e-8
                )
                assert not [text for text in moved if text not in said and " more" not in said], (edit, said)
        for pair in (name for name in were.keys() | are.keys() if " & " in name):
            assert not [text for text in were.get(pair, {}).keys() ^ are.get(pair, {}).keys() if text not in said], said
        if freeze and abs(before.table()["score"][0] - after.table()["score"][0]) > 1e-8:
            assert "The base moved" in said


def present_state(model):
    """Edits that ask for what is so already."""
    shown = "points" if "points" in model.table().columns else "score"
    for name in set(model.features) & GRIDS.keys() - {"grade", "opened"}:
        own = [term for term in model.terms if term.features == (name,)]
        cuts = sorted(cuts_of(model, name))
        if own and cuts:
            yield MoveCut(name, cuts[0], cuts[0])
        if own and cuts and all(len(term.features) == 1 for term in model.terms if name in term.features):
            yield SetCuts(name, cuts)
            first = model.table().filter(feature=name).row(0, named=True)
            yield Pin(name, -1e6, first[shown])
        yield SetDirection(name, icpath.rule_model.unwrap(model).feature(name).direction)
    for name in set(model.features) & LEVELS.keys() - {"branch"}:
        texts = ordinary(lines_of(model).get(name, {}))
        groups = [text.partition("{")[2].removesuffix("}").split(", ") for text in sorted(texts)]
        if groups := [group for group in groups if "(other)" not in group]:
            yield Regroup(name, groups)
    if all(each.feature for each in icpath.rule_model.unwrap(model).limits.steps):  # or it would replace one
        yield MaxStep(None, 1000)


@pytest.mark.parametrize("kind", KINDS)
def test_an_edit_to_the_present_state_changes_nothing(kind, seeds=range(2)):
    rows, tried = start(kind)[1], 0
    for model in (after for seed in seeds for _, after, *_ in edits_made(kind, seed, 2)):
        plain = icpath.refit(model, rows)
        for edit in present_state(model):
            frozen = icpath.refit(model, rows, changes=[edit], freeze=True)
            assert_allclose(frozen.score(rows), model.score(rows), atol=1e-7, err_msg=str(edit))
            if not isinstance(edit, Pin):  # which holds a value that a refit would move
                free = icpath.refit(model, rows, changes=[edit])
                assert_allclose(free.score(rows), plain.score(rows), atol=1e-5, err_msg=str(edit))
            tried += 1
    assert tried >= 10 and np.isfinite(plain.score(rows)).all()
