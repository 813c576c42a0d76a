"""How many times the time, and the memory, each job takes on ten times the rows, columns, levels, terms, cuts or edits.

Memory is the peak that a job adds to this process, as Linux counts it, and is taken to be at least 2 MB. So `validate`
runs in one process here, and a command has only its time.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import release
from memory import measured
from simulated import customers
from suites import print_table, run_parts

import icpath

LEAST_BYTES = 2 * 2**20  # less is lost in what the allocator keeps


def table(rows, columns, levels):
    """A hundred numbers and the category matter, so that a budget of 100 terms is spent."""
    rng = np.random.default_rng(0)
    numbers, level = rng.standard_normal((rows, columns), dtype=np.float32), rng.integers(0, levels, rows)
    score = numbers[:, :100] @ rng.uniform(0.15, 0.3, 100) + rng.normal(0, 0.5, levels)[level]
    X = pl.DataFrame(numbers).with_columns(level=pl.Series(level).cast(pl.String).str.pad_start(5, "L"))
    death, end = rng.exponential(np.exp(-score)), rng.exponential(2, rows)
    return X, score + rng.logistic(size=rows) > 0, np.c_[np.minimum(death, end), death < end]


def frame_jobs(rows, columns, levels):
    jobs = release.frame_jobs(rows, columns, levels).copy()
    del jobs["LightGBM"]
    validate = jobs["validate"]
    return jobs | {"validate": lambda: partial(validate(), n_resamples=10, n_jobs=1)}


def wide_jobs(rows, columns, levels, terms):
    X, y, times = table(rows, columns, levels)
    rules = partial(icpath.ICPRuleClassifier, max_rules=terms)

    def report(model):
        with tempfile.TemporaryDirectory() as folder:
            icpath.write_report(model, X, y, path=Path(folder, "report.html"))

    return {
        "steps": lambda: partial(rules().fit, X, y),
        "slopes": lambda: partial(rules(slopes=True).fit, X, y),
        "pairs": lambda: partial(rules(max_conditions=2).fit, X, y),
        "survival": lambda: partial(icpath.ICPRuleSurvival(max_rules=terms).fit, X, times),
        "validate": lambda: partial(icpath.validate, rules(), X, y, n_resamples=10, n_jobs=1),
        "write_report": lambda: partial(report, rules().fit(X, y).model_),
        "linear": lambda: partial(icpath.ICPLinearClassifier().fit, X, y),
        "linear, with a budget": lambda: partial(icpath.ICPLinearClassifier(max_features=terms).fit, X, y),
    }


def edit_jobs(cuts, edits):
    X, score = customers(20_000)
    y = score - 1.5 + np.random.default_rng(1).logistic(size=len(score)) > 0
    model, free = release.fit(X, y), release.fit(X, y, directions="free")  # so that no added cut is refused
    amounts = [name for name in X.columns if name.startswith("amount")]
    used = [name for name in amounts if name in model.features and name in free.features]

    def grid(name, count):
        return np.quantile(X[name].drop_nulls(), (np.arange(count) + 0.5) / count).round(1).tolist()

    def with_cuts(**options):
        return icpath.refit(model, X, y, changes=[icpath.SetCuts(used[0], grid(used[0], cuts), **options)])

    def edited(changes):
        return icpath.refit(free, X, y, changes=changes)

    def one_by_one(changes):
        found = free
        for change in changes:
            found = icpath.refit(found, X, y, changes=[change])

    candidates = {name: grid(name, cuts) for name in amounts}
    places = [(name, at + 0.01) for name in used[:5] for at in grid(name, edits // 5)]
    additions = [icpath.AddCut(name, at) for name, at in places]
    undone = [edit(name, at) for name, at in places[::2] for edit in (icpath.AddCut, icpath.RemoveCut)]
    return {
        "fit with candidates": lambda: partial(release.fit, X, y, candidates=candidates),
        "the same, with slopes": lambda: partial(release.fit, X, y, candidates=candidates, slopes=True),
        "SetCuts": lambda: with_cuts,
        "SetCuts of knots": lambda: partial(with_cuts, slopes=True),
        "scorecard after SetCuts": lambda: partial(icpath.scorecard, with_cuts(), X, y),
        "audit after SetCuts": lambda: partial(icpath.audit, with_cuts(), X, y),
        "edits: AddCut, in one refit": lambda: partial(edited, additions),
        "edits: AddCut and RemoveCut, one by one": lambda: partial(one_by_one, undone),
        "edits: audit after them": lambda: partial(icpath.audit, edited(additions), X, y),
    }


def costs(prepare, repeats):
    """The least seconds and bytes of some runs."""
    call = prepare()
    return np.min([measured(call)[:2] for _ in range(repeats)], axis=0).clip([0, LEAST_BYTES])


def print_growth(given, jobs, start, applies=lambda job, grown: True):
    small = jobs(**start)
    names = [name for name in small if not given.only or any(word in name for word in given.only.split(","))]
    before = {name: costs(small[name], given.repeats + 1) for name in names}  # one run pays for imports
    rows = {name: {"job": name, "seconds at the start": float(before[name][0])} for name in names}
    for grown, size in start.items():
        large = jobs(**start | {grown: 10 * size})
        for name in (name for name in names if applies(name, grown)):
            time, memory = costs(large[name], given.repeats) / before[name]
            rows[name][grown] = f"{time:.1f}" if name.startswith("icpath") else f"{time:.1f}, {memory:.1f}"
    print("From " + ", ".join(f"{size:,} {what}" for what, size in start.items()) + ". Each cell has time, and memory.")
    print_table(list(rows.values()), {"seconds at the start": ".2f"})


def frame(given):
    """The jobs of release.py, on its frame."""
    print_growth(given, frame_jobs, {"rows": 20_000, "columns": 30, "levels": 700})


def wide(given):
    start = {"rows": 20_000, "columns": 200, "levels": 50, "terms": 10}
    print_growth(given, wide_jobs, start, lambda job, grown: (job, grown) != ("linear", "terms"))


def edits(given):
    """On 20,000 rows of the frame."""
    start = {"cuts": 24, "edits": 20}
    print_growth(given, edit_jobs, start, lambda job, grown: job.startswith("edits") == (grown == "edits"))


if __name__ == "__main__":
    run_parts(
        __doc__,
        [frame, wide, edits],
        repeats={"type": int, "default": 3},
        only={"help": "words, with commas, of which a job's name must have one"},
    )
