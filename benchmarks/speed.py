"""Time and memory beside LightGBM's 100 two-leaf trees, on the same input and threads.

The large parts need 16 GB of memory and Linux.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from lightgbm import LGBMClassifier
from memory import in_a_fork
from simulated import MILLION, planted
from suites import in_turn, load, print_table, run_parts

from icpath import ICPLinearClassifier, ICPRuleClassifier, _kernels, read_table


def stumps():
    return LGBMClassifier(n_estimators=100, num_leaves=2, n_jobs=_kernels.thread_count(), verbose=-1)


def fit_rules(X, y, **options):
    return ICPRuleClassifier(**options).fit(X, y).model_


def fit_stumps(X, y):
    stumps().fit(X, y)


def large(given):
    rows = []
    for columns, order in ((100, "C"), (1500, "C"), (1500, "F")):
        X, y, features = planted(MILLION, columns, order)
        calls = [partial(fit_rules, X, y), partial(fit_rules, X, y, n_jobs=1)]
        runs = [[in_a_fork(call) for call in calls] for _ in range(5)]
        theirs = [in_a_fork(partial(fit_stumps, X, y)) for _ in range(3 if columns == 100 else 1)]
        (ours, alone), peer = (
            np.median([[each[0] for each in run] for run in runs], axis=0).tolist(),
            float(np.median([each[0] for each in theirs])),
        )
        assert runs[0][0][2] == runs[0][1][2], "the model depends on the thread count"
        row = {
            "1,000,000 rows by": f"{columns:,}, {order} order",
            "icpath s": ours,
            "LightGBM s": peer,
            "times faster": peer / ours,
            "gain from 2 threads": alone / ours,
        }
        rows.append(
            row
            | {
                "bytes a cell": runs[0][0][1] / X.size,
                "LightGBM's": theirs[0][1] / X.size,
                "planted found": len(features & set(runs[0][0][2].features)),
            }
        )
        del X, calls
    print_table(rows, dict.fromkeys(rows[0], ".3g"))


def linear(given):
    rng = np.random.default_rng(0)
    X = np.empty((MILLION, 1500), dtype=np.int8)
    shares = rng.integers(13, 128, 1500).astype(np.uint8)
    for start in range(0, MILLION, 10_000):
        X[start : start + 10_000] = rng.integers(0, 256, (10_000, 1500), dtype=np.uint8) < shares
    signal = X[:, :100] @ rng.normal(size=100).astype(np.float32) / 2
    y = signal - signal.mean() + rng.logistic(size=MILLION) > 0
    calls = {
        loss: lambda loss=loss: ICPLinearClassifier(loss=loss).fit(X, y).solution_.stop_reason
        for loss in ("log_loss", "hinge")
    }
    found = {name: in_a_fork(call) for name, call in (calls | {"LightGBM": partial(fit_stumps, X, y)}).items()}
    print_table(
        [
            {
                "fit": name,
                "seconds": seconds,
                "ratio": seconds / found["LightGBM"][0],
                "bytes a cell": added / X.size,
                "stopped": reason or "",
            }
            for name, (seconds, added, reason) in found.items()
        ],
        dict.fromkeys(["seconds", "ratio", "bytes a cell"], ".3g"),
    )


def growth(given):
    found = {}
    for shape in ((100_000, 100), (MILLION, 100), (100_000, 1000), (10 * MILLION, 100), (MILLION, 1000)):
        call = partial(fit_rules, *planted(*shape)[:2])
        found[shape] = np.median([in_a_fork(call)[:2] for _ in range(3)], axis=0)
    pairs = [
        (small, big)
        for small in found
        for big in found
        if big in ((10 * small[0], small[1]), (small[0], 10 * small[1]))
    ]
    print_table(
        [
            {"from": "{:,} x {:,}".format(*small), "to": "{:,} x {:,}".format(*big)}
            | dict(zip(("time", "memory"), (found[big] / found[small]).tolist(), strict=True))
            for small, big in pairs
        ],
        {"time": ".1f", "memory": ".1f"},
    )


def scoring(given):
    X, y, _ = planted(MILLION, 100)
    (adult,) = load(given.data, name="adult")
    many = np.arange(MILLION) % len(adult.y)
    rows = []
    for name, table, target in (
        ("100 float32 columns", X, y),
        (f"{adult.name}, as pandas", adult.X.iloc[many].reset_index(drop=True), adult.y[many]),
    ):
        model, peer = fit_rules(table[:50_000], target[:50_000]), stumps().fit(table[:50_000], target[:50_000])
        ours, theirs, reasons = in_turn(
            [partial(model.score, table), partial(peer.booster_.predict, table), partial(model.reasons, table)], 9
        )
        one, their_one = in_turn([partial(model.score, table[:1]), partial(peer.booster_.predict, table[:1])], 500)
        rows.append(
            {
                "1,000,000 rows of": name,
                "score ms": 1000 * ours,
                "LightGBM ms": 1000 * theirs,
                "times faster": theirs / ours,
                "3 reasons over score": reasons / ours,
                "one row µs": 1e6 * one,
                "LightGBM's µs": 1e6 * their_one,
            }
        )
    print_table(rows, dict.fromkeys(rows[0], ",.0f") | {"times faster": ".1f", "3 reasons over score": ".1f"})


def reading(given):
    rng, rows = np.random.default_rng(0), []
    numbers = pl.DataFrame(rng.normal(size=(MILLION, 15)).round(4))
    dated = numbers[:, :6].with_columns(
        id=pl.format("A{}", pl.int_range(MILLION)), day=pl.Series(rng.integers(15_000, 19_000, MILLION)).cast(pl.Date)
    )
    (data,) = load(given.data, name="adult")
    adult = pl.from_pandas(data.X.assign(y=data.y)).sample(MILLION, with_replacement=True, seed=0)
    with tempfile.TemporaryDirectory() as folder:
        for name, frame in {"15 numbers": numbers, data.name: adult, "6 numbers, an ID and a date": dated}.items():
            frame.write_csv(path := Path(folder) / "table.csv")
            ours, theirs = in_turn([partial(read_table, path), partial(pl.read_csv, path)], 9)
            rows.append(
                {
                    "1,000,000 rows of": name,
                    "read_table ms": 1000 * ours,
                    "polars ms": 1000 * theirs,
                    "ratio": ours / theirs,
                }
            )
    print_table(rows, {"read_table ms": ".0f", "polars ms": ".0f", "ratio": ".2f"})


if __name__ == "__main__":
    fit_rules(*planted(1000, 20)[:2])  # so that no part pays for imports
    # The parts that fork come first: LightGBM's threads do not survive a fork once it has run.
    run_parts(__doc__, [large, linear, growth, scoring, reading])
