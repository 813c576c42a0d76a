"""Speed beside release 1.0, which is built from this repository's history. Both run with defaults, on two threads.

This process imports neither. Each measurement is made in a fork that imports one, and the two take turns.
It needs 16 GB of memory and Linux.
"""

import functools
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from memory import in_a_fork
from scipy.stats import gmean
from simulated import MILLION, correlated, planted
from suites import in_turn, load, print_table, run_parts

RELEASE = "276c59f"
REPOSITORY = Path(__file__).resolve().parent.parent
THREADS = 2
CHECKED_ROWS = 20_000  # scored after a large fit, to show that the two did equal work


@functools.cache
def built_release():
    folder = tempfile.TemporaryDirectory()
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", folder.name]
    subprocess.run([*pip, f"git+{REPOSITORY.as_uri()}@{RELEASE}"], check=True)
    return folder


def fit(X, y, **options):
    from icpath import ICPRuleClassifier

    return ICPRuleClassifier(n_jobs=THREADS, **options).fit(X, y).model_


def use(folder):
    """Import icpath from a folder, or else the installed one, and pay for what a first fit imports."""
    if folder:
        sys.path.insert(0, folder)
    import icpath

    if folder and not Path(icpath.__file__).is_relative_to(folder):
        raise RuntimeError("An editable install hides the release. Install icpath without -e.")
    fit(*planted(1000, 20)[:2])


def both(given, call, repeats):
    """What `in_a_fork` finds: for the release and then for this code, a list of repeats."""
    folders = given.built or built_release().name, None
    return zip(*([in_a_fork(call, partial(use, folder)) for folder in folders] for _ in range(repeats)), strict=True)


def suite(given):
    def time_all(sets):
        return [
            in_turn([partial(fit, data.X, data.y), partial(fit, data.X, data.y, max_conditions=2)], 7) for data in sets
        ]

    sets = list(load(given.data, suite="binary"))
    old, new = (np.median([run[2] for run in runs], axis=0) for runs in both(given, partial(time_all, sets), 5))
    names = [*(data.name for data in sets), "geometric mean", "mean"]
    old, new = (np.vstack([each, gmean(each), each.mean(axis=0)]).tolist() for each in (old, new))
    rows = [
        {"set": name, "1.0, ms": 1000 * then[0], "now, ms": 1000 * now[0], "times as fast": then[0] / now[0]}
        | {"pairs over single, 1.0": then[1] / then[0], "pairs over single, now": now[1] / now[0]}
        for name, then, now in zip(names, old, new, strict=True)
    ]
    print_table(rows, dict.fromkeys(rows[0], ".2f") | {"1.0, ms": ".1f", "now, ms": ".1f"})


def bare_read(X):
    """The seconds in which the threads pass once over an array's memory."""
    chunks = np.array_split(X.ravel(order="K").view(np.uint64), 16)
    with ThreadPoolExecutor(THREADS) as pool:
        return in_turn([lambda: list(pool.map(np.bitwise_or.reduce, chunks))], 7)[0]


def medians(runs, y):
    """The seconds, the bytes and the log loss."""
    signs = np.where(y[:CHECKED_ROWS], -1, 1)
    return np.median([(*run[:2], np.logaddexp(0, signs * run[2]).mean()) for run in runs], axis=0).tolist()


def large(given):
    tables = {
        "1,000,000 x 100": partial(planted, MILLION, 100),
        "500,000 x 100, correlated": partial(correlated, MILLION // 2, 100),
        "1,000,000 x 1,500": partial(planted, MILLION, 1500),
        "1,000,000 x 1,500, F order": partial(planted, MILLION, 1500, "F"),
    }
    rows = []
    for name, make in tables.items():
        X, y, *_ = make()
        runs = both(given, lambda X=X, y=y: fit(X, y).score(X[:CHECKED_ROWS]), 5 if X.shape[1] > 100 else 15)
        (then, bytes_then, loss_then), (now, bytes_now, loss_now) = (medians(each, y) for each in runs)
        rows.append(
            {"table": name, "1.0, s": then, "now, s": now, "times as fast": then / now}
            | {"bare reads": f"{now / bare_read(X):.0f}"}
            | {"bytes a cell, 1.0": f"{bytes_then / X.size:.3f}", "bytes a cell, now": f"{bytes_now / X.size:.3f}"}
            | {"log loss, 1.0": f"{loss_then:.4f}", "log loss, now": f"{loss_now:.4f}"}
        )
        del X
    print_table(rows, dict.fromkeys(rows[0], ".2f"))


def one_row(given):
    def time_one(X, y):
        return in_turn([partial(fit(X, y).score, X[:1])], 2000)[0]

    runs = both(given, partial(time_one, *planted(50_000, 100)[:2]), 5)
    then, now = (1e6 * float(np.median([run[2] for run in each])) for each in runs)
    print_table([{"one row, 1.0, µs": then, "now, µs": now, "times as fast": then / now}])


if __name__ == "__main__":
    run_parts(__doc__, [suite, large, one_row], built={"help": "a folder that already holds the release's package"})
