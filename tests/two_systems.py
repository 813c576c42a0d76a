"""Whether a model that was fitted on one system scores the same on another.

Run ``fit OWN`` on each system, each with a folder of its own, and then ``check OWN OTHER`` on each.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl
import samples
import survival_samples
from numpy.testing import assert_allclose, assert_array_equal

import icpath
from icpath.rule_model import unwrap

KINDS = [*samples.KINDS, *survival_samples.KINDS]


def answers(model, rows):
    """Those that must be the very same, and those that go through the system's own exp, which may round otherwise."""
    exact, rounded = {"score": model.score(rows, on_unseen="ignore")}, {}
    if unwrap(model).points:
        exact["points"] = model.points(rows, on_unseen="ignore")
    if unwrap(model).baselines:
        rounded["survival"] = model.survival(rows, [30, 90], on_unseen="ignore")
    elif not model.classes:
        rounded["prediction"] = model.predict(rows, on_unseen="ignore")
    elif unwrap(model).target.link.gives_probabilities:
        rounded["probability"] = model.predict_proba(rows, on_unseen="ignore")
    return exact, rounded


def fit(own):
    own.mkdir(exist_ok=True)
    for kind in KINDS:
        if kind in samples.KINDS:
            model, rows = samples.model(kind), samples.hard_frame(kind)
        else:
            model, rows = survival_samples.model(kind), survival_samples.patients()
        model.save(own / f"{kind}.json")
        rows.write_parquet(own / f"{kind}.parquet")
        exact, rounded = answers(model, rows)
        np.savez(own / f"{kind}.npz", printed=str(model), **exact, **rounded)


def check(own, other):
    identical = printed_alike = 0
    for kind in KINDS:
        theirs, ours = icpath.load(other / f"{kind}.json"), icpath.load(own / f"{kind}.json")
        exact, rounded = answers(theirs, pl.read_parquet(other / f"{kind}.parquet"))
        with np.load(other / f"{kind}.npz") as expected:
            assert str(theirs) == expected["printed"], kind
            for name, values in exact.items():
                assert_array_equal(values, expected[name], err_msg=kind)
            for name, values in rounded.items():
                assert_allclose(values, expected[name], rtol=1e-14, err_msg=kind)
        identical += ours == theirs
        printed_alike += str(ours) == str(theirs)
    print(f"The {len(KINDS)} models of {other.name} score the same on {own.name}.")
    print(f"Of the fits themselves, {printed_alike} print the same table, and {identical} are identical.")


if __name__ == "__main__":
    {"fit": fit, "check": check}[sys.argv[1]](*map(Path, sys.argv[2:]))
