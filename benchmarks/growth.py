"""How many times as long each job takes on ten times the rows, the columns, a category's levels or the terms.

The table starts at 20,000 rows of 200 numbers and one category of 50 levels, and the models at 10 terms.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from suites import arguments, in_turn, print_table

import icpath

START = {"rows": 20_000, "columns": 200, "levels": 50, "terms": 10}


def table(rows, columns, levels):
    """A hundred numbers and the category matter, so that a budget of 100 terms is spent."""
    rng = np.random.default_rng(0)
    numbers, level = rng.standard_normal((rows, columns), dtype=np.float32), rng.integers(0, levels, rows)
    score = numbers[:, :100] @ rng.uniform(0.15, 0.3, 100) + rng.normal(0, 0.5, levels)[level]
    X = pl.DataFrame(numbers).with_columns(level=pl.Series(level).cast(pl.String).str.pad_start(5, "L"))
    death, end = rng.exponential(np.exp(-score)), rng.exponential(2, rows)
    return X, score + rng.logistic(size=rows) > 0, np.c_[np.minimum(death, end), death < end]


def jobs(folder, rows, columns, levels, terms):
    X, y, times = table(rows, columns, levels)
    steps = icpath.ICPRuleClassifier(max_rules=terms).fit(X, y)
    print(f"{rows:,} rows, {columns:,} numbers and {levels} levels: {steps.n_rules_} of {terms} rules are used.")
    return {
        "steps": partial(steps.fit, X, y),
        "slopes": partial(icpath.ICPRuleClassifier(max_rules=terms, slopes=True).fit, X, y),
        "survival": partial(icpath.ICPRuleSurvival(max_rules=terms).fit, X, times),
        "validate": partial(icpath.validate, steps, X, y, n_resamples=20),
        "report": partial(icpath.write_report, steps.model_, X, y, path=Path(folder, "report.html")),
        "linear": partial(icpath.ICPLinearClassifier().fit, X, y),
        "linear, with a budget": partial(icpath.ICPLinearClassifier(max_features=terms).fit, X, y),
    }


def main(repeats):
    with tempfile.TemporaryDirectory() as folder:
        small = jobs(folder, **START)
        in_turn(list(small.values()), 1)  # pays for imports
        rows = {name: {"job": name} for name in small}
        for grown, size in START.items():
            for name, call in jobs(folder, **START | {grown: 10 * size}).items():
                if (name, grown) != ("linear", "terms"):
                    before, after = in_turn([small[name], call], repeats)
                    rows[name] |= {"seconds at the start": before, grown: after / before}
    print_table(list(rows.values()), dict.fromkeys(START, ".1f") | {"seconds at the start": ".2f"})


if __name__ == "__main__":
    main(arguments(__doc__, repeats={"type": int, "default": 3}).repeats)
