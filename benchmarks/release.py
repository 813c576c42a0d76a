"""The time of every job beside release 1.1's, which is built from this repository's history.

Each version runs in a process of its own, on two threads, and the two take turns. `wide` needs 16 GB and Linux.
"""

import functools
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from joblib.externals.loky import get_reusable_executor
from memory import in_a_fork
from scipy.stats import gmean
from simulated import MILLION, customers, planted
from suites import in_turn, load, print_table, run_parts, with_categories

RELEASE = "ed0f74a"
REPOSITORY = Path(__file__).resolve().parent.parent
THREADS = int(os.environ.setdefault("OMP_NUM_THREADS", "2"))
SIZES = 2000, 50_000, 500_000
SECONDS = 3  # spent on each job, or else three runs


@functools.cache
def built_release():
    folder = tempfile.TemporaryDirectory()
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", folder.name]
    subprocess.run([*pip, f"git+{REPOSITORY.as_uri()}@{RELEASE}"], check=True)
    return folder


def use(folder):
    """Import icpath from a folder, or else the installed one."""
    if folder:
        sys.path.insert(0, folder)
        os.environ["PYTHONPATH"] = folder  # for the command
    import icpath

    if folder and not Path(icpath.__file__).is_relative_to(folder):
        raise RuntimeError("An editable install hides the release. Install icpath without -e.")
    warnings.simplefilter("ignore", UserWarning)


def fit(X, y, **options):
    from icpath import ICPRuleClassifier

    return ICPRuleClassifier(**options).fit(X, y).model_


def fit_stumps(X, y):
    from lightgbm import LGBMClassifier

    X = X.set_axis([f"c{place}" for place in range(X.shape[1])], axis=1)
    return partial(LGBMClassifier(n_estimators=100, num_leaves=2, n_jobs=THREADS, verbose=-1).fit, X, y)


@functools.lru_cache(maxsize=1)
def frame_jobs(rows, columns=30, levels=700):
    """Each as a function that prepares it, and returns the call to time."""
    import icpath

    frame, score = customers(rows, columns, levels)
    rng, folder = np.random.default_rng(1), tempfile.TemporaryDirectory()
    y, years = score - 1.5 + rng.logistic(size=rows) > 0, rng.uniform(0.2, 1, rows)
    death, end = rng.exponential(1000 * np.exp(-score)).round() + 1, rng.uniform(1, 2000, rows).round()
    times, claims = np.c_[np.minimum(death, end), death < end], rng.poisson(years * np.exp(score / 2 - 2))
    X = with_categories(frame.to_pandas())
    tariff, policies = icpath.ICPRuleRegressor(loss="poisson", exposure="years"), X.assign(years=years)
    model, survival = functools.cache(partial(fit, X, y)), icpath.ICPRuleSurvival()

    def command(*words):
        if not Path(folder.name, "rows.csv").exists():
            frame.with_columns(y=y).write_csv(Path(folder.name, "rows.csv"))
            command("fit", "rows.csv", "--target", "y", "-o", "model.json")()
        line = [sys.executable, "-m", "icpath", *words]
        # With compiled bytecode, as after pip's install, whatever this environment has.
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": folder.name}
        return partial(subprocess.run, line, cwd=folder.name, env=environment, check=True, capture_output=True)

    return {
        "LightGBM": lambda: fit_stumps(X, y),
        "fit": lambda: partial(fit, X, y),
        "fit, on polars text": lambda: partial(fit, frame, y),
        "slopes with pairs": lambda: partial(fit, X, y, slopes=True, max_conditions=2),
        "max_features": lambda: partial(fit, X, y, max_features=5),
        "linear": lambda: partial(icpath.ICPLinearClassifier().fit, X, y),
        "tariff": lambda: partial(tariff.fit, policies, claims),
        "survival": lambda: partial(survival.fit, X, times),
        "five rules and bedside_score": lambda: lambda: icpath.bedside_score(fit(X, y, max_rules=5), X, y),
        "score": lambda: partial(model().score, X),
        "scorecard": lambda: partial(icpath.scorecard, model(), X, y),
        "refit": lambda: partial(icpath.refit, model(), X, y, changes=[icpath.DropFeature(model().features[0])]),
        "audit": lambda: partial(icpath.audit, model(), X, y),
        "audit of survival": lambda: partial(icpath.audit, survival.fit(X, times).model_, X, times),
        "validate": lambda: partial(icpath.validate, model(), X, y, n_resamples=200 if rows < 10**5 else 20),
        "write_report": lambda: partial(icpath.write_report, model(), X, y, path=Path(folder.name, "report.html")),
        "icpath fit": lambda: command("fit", "rows.csv", "--target", "y"),
        "icpath predict": lambda: command("predict", "model.json", "rows.csv", "-o", "scores.csv"),
        "icpath audit": lambda: command("audit", "model.json", "rows.csv"),
    }


@functools.lru_cache(maxsize=1)
def suite_jobs(folder):
    jobs = {}
    for data in load(folder, suite="binary"):
        jobs[data.name] = partial(partial, fit, data.X, data.y)
        jobs[f"LightGBM on {data.name}"] = partial(fit_stumps, data.X, data.y)
    return jobs


def names_of(jobs, given):
    return list(jobs(given))


@functools.lru_cache(maxsize=1)
def prepared(jobs, given, name):
    return jobs(given)[name]()


def seconds_of(jobs, given, name):
    call, start = prepared(jobs, given, name), time.perf_counter()
    call()
    return time.perf_counter() - start


def end_workers():
    """Those that `validate` keeps, for which a process would wait minutes as it ends."""
    get_reusable_executor().shutdown(kill_workers=True)


def side_by_side(arguments, jobs, given):
    """By job: the median seconds of the release, and of this code."""
    spawn, folders = multiprocessing.get_context("spawn"), (arguments.built or built_release().name, None)
    old, new = (ProcessPoolExecutor(1, spawn, use, (folder,)) for folder in folders)
    with old, new:
        for name in new.submit(names_of, jobs, given).result():
            if arguments.only and not any(word in name for word in arguments.only.split(",")):
                continue
            runs = []
            while len(runs) < 3 or np.sum(runs) < SECONDS:
                runs.append([pool.submit(seconds_of, jobs, given, name).result() for pool in (old, new)])
            yield name, np.median(runs, axis=0).tolist()
        for pool in (old, new):
            pool.submit(end_workers).result()


def suite(given):
    seconds = dict(side_by_side(given, suite_jobs, given.data))
    names = [name for name in seconds if "LightGBM" not in name]
    table = np.array([[*seconds[name], min(seconds[f"LightGBM on {name}"])] for name in names])
    rows = [
        {"set": name, "ms": 1000 * now, "times as fast as 1.1": then / now, "over LightGBM's time": now / peer}
        for name, (then, now, peer) in zip([*names, "geometric mean"], [*table, gmean(table)], strict=True)
    ]
    print_table(rows, dict.fromkeys(rows[0], ".2f") | {"ms": ".1f"})


def frame(given):
    """By rows: this code's seconds, and how many times as fast as the release that is."""
    rows = {}
    for size in given.rows or SIZES:
        for name, (then, now) in side_by_side(given, frame_jobs, size):
            gain = "" if name == "LightGBM" else then / now
            rows.setdefault(name, {"job": name}).update({f"{size:,}: s": now, f"{size:,}: gain": gain})
    print_table(list(rows.values()), {key: ".3g" if key.endswith(": s") else ".1f" for key in rows[name]})


def bare_read(X):
    """The seconds in which the threads pass once over an array's memory."""
    chunks = np.array_split(X.ravel(order="K").view(np.uint64), 16)
    with ThreadPoolExecutor(THREADS) as pool:
        return in_turn([lambda: list(pool.map(np.bitwise_or.reduce, chunks))], 7)[0]


def wide(given):
    """Each fit is in a fork, which shares the table with this process."""

    def prepare(folder):
        use(folder)
        fit(*planted(1000, 20)[:2])

    def fit_only(X, y):
        fit(X, y)  # to send the model back would import one version here

    rows, folders = [], (given.built or built_release().name, None)
    for columns, order in ((100, "C"), (1500, "C"), (1500, "F")):
        X, y, _ = planted(MILLION, columns, order)
        runs = [[in_a_fork(partial(fit_only, X, y), partial(prepare, each))[:2] for each in folders] for _ in range(5)]
        (then, bytes_then), (now, bytes_now) = np.median(runs, axis=0).tolist()
        read = bare_read(X)
        rows.append({"1,000,000 rows by": f"{columns:,}, {order} order", "s": now})
        rows[-1] |= {"bare reads, 1.1": then / read, "bare reads": now / read}
        rows[-1] |= {"bytes a cell, 1.1": bytes_then / X.size, "bytes a cell": bytes_now / X.size}
        del X
    print_table(rows, dict.fromkeys(rows[0], ".3g"))


if __name__ == "__main__":
    run_parts(
        __doc__,
        [wide, suite, frame],
        built={"help": "a folder that already holds the release's package"},
        only={"help": "words, with commas, of which a job's name must have one"},
        rows={"type": int, "action": "append", "help": "of the frame; repeatable"},
    )
