"""Simulations with a known truth for validate, audit and monitor, and the cost of the bootstrap."""

import time

import numpy as np
import polars as pl
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from suites import load, print_table, run_parts

import icpath
from icpath.review.audit.auditing import audit_rows
from icpath.review.outcomes.inputs import labelled_rows
from icpath.review.tables.effects import effects_of
from icpath.rule_model import unwrap

# Each world's number of normal columns, and its true log-odds.
WORLDS = {
    "three slopes": (8, lambda x: -1 + x[0] + 0.7 * x[1] - 0.5 * x[2]),
    "three steps": (10, lambda x: -1.5 + 1.4 * (x[0] > 0) + (x[1] > 0.5) - 0.9 * (x[2] > -0.3)),
    "eight slopes": (20, lambda x: -1 + 0.45 * x[:8].sum(axis=0)),
    "weak": (10, lambda x: -1 + 0.4 * x[0] + 0.3 * x[1] + 0.3 * x[2]),
    "strong": (6, lambda x: 2 * x[0] + 1.5 * x[1]),
    "11% events": (6, lambda x: -2.6 + x[0] + 0.7 * x[1]),
    "noise": (10, lambda x: -1 + 0 * x[0]),
}


def draw(world, rows, rng, shift=0.0, kind="classes"):
    """Rows with the target y: an event, a count over an exposure, or an amount."""
    width, truth = WORLDS[world]
    x = rng.normal(size=(width, rows))
    frame, signal = pl.DataFrame({f"x{place}": column for place, column in enumerate(x)}), truth(x) + shift
    if kind == "tariff":
        years = rng.uniform(0.2, 1, rows)
        return frame.with_columns(years=years, y=rng.poisson(years * np.exp((signal - shift) / 2 - 1 + shift)))
    noisy = signal + rng.logistic(size=rows)
    return frame.with_columns(y=noisy if kind == "amount" else (noisy > 0).astype(int))


def estimator_for(kind):
    if kind == "tariff":
        return icpath.ICPRuleRegressor(loss="poisson", exposure="years")
    return {"classes": icpath.ICPRuleClassifier, "linear": icpath.ICPLinearClassifier}.get(
        kind, icpath.ICPRuleRegressor
    )()


def harrells_optimism(estimator, frame, rng, resamples=4):
    gaps = []
    for _ in range(resamples):
        drawn = frame[rng.integers(0, frame.height, frame.height)]
        model = estimator.fit(drawn, "y").model_
        gaps.append(np.subtract(*(roc_auc_score(each["y"], model.score(each)) for each in (drawn, frame))))
    return np.mean(gaps)


def free_coefficients(matrix, y):
    return LogisticRegression(C=1e9, solver="newton-cholesky").fit(matrix, y).coef_[0]


def true_effects(model, population):
    """Each line's odds ratio, had the model's terms been fitted to the whole population."""
    coef = free_coefficients(model.term_matrix(population), population["y"])
    (part,) = unwrap(model).parts
    is_fitted = [term in model.terms for term in part.terms]  # the others are neutral lines
    return np.exp([effect.contrast[is_fitted] @ coef for effect in effects_of(part)])


def one_validation(world, kind, population, rng, resamples):
    frame = draw(world, 400, rng)
    checked = icpath.validate(estimator_for(kind), frame, "y", n_resamples=resamples, n_jobs=1)
    scores, y = checked.model.score(population), population["y"].to_numpy()
    auc, rows = roc_auc_score(y, scores), {row["metric"]: row for row in checked.quality.to_dicts()}
    found = {
        "true AUC": auc,
        "apparent": checked.apparent["auc"] - auc,
        "Harrell's": checked.apparent["auc"] - harrells_optimism(estimator_for(kind), frame, rng) - auc,
        "corrected": checked.corrected["auc"] - auc,
    }
    truths = {"AUC": auc, "Brier score": np.mean((checked.model.predict_proba(population)[:, 1] - y) ** 2)}
    if checked.effects is not None:
        slope = free_coefficients(scores[:, None], y)[0]
        truths["calibration slope"], effects = slope, true_effects(checked.model, population)
        found["slope, corrected"] = checked.corrected["calibration_slope"] - slope
        for name in ("with_selection", "ignoring_selection"):
            low, high = (checked.effects[f"{end}_{name}"].to_numpy() for end in ("low", "high"))
            found[f"covers lines, {name.replace('_', ' ')}"] = np.mean((low <= effects) & (effects <= high))
    for name, truth in truths.items():
        if rows[name]["low"] is not None:
            found[f"covers {name}"] = float(rows[name]["low"] <= truth <= rows[name]["high"])
    return found


def optimism(given):
    """On 400 rows: the mean errors of the AUC, and how often each 95% interval holds the truth."""
    rows = []
    for world, kind in [*((world, "classes") for world in WORLDS), ("three slopes", "linear")]:
        rng = np.random.default_rng(given.seed)
        population = draw(world, 50_000, rng)
        runs = [one_validation(world, kind, population, rng, given.resamples) for _ in range(given.runs)]
        means = pl.DataFrame(runs, infer_schema_length=None).fill_nan(None).mean().row(0, named=True)
        rows.append({"world": world + ", linear model" * (kind == "linear")} | means)
        print(rows[-1], flush=True) if given.verbose else None
    print_table(rows, dict.fromkeys(rows[0], ".3f"))


def alarms(given):
    """The share of samples with any finding. Each run fits a new model, so that its own errors count too."""
    rows = []
    settings = [("three slopes", "classes", size) for size in (1000, 5000)]
    settings += [(world, "classes", 5000) for world in ("three steps", "eight slopes", "11% events")]
    settings += [("three slopes", kind, 5000) for kind in ("linear", "tariff", "amount")]
    for world, kind, training in settings:
        rng, runs = np.random.default_rng(given.seed), []
        for _ in range(given.runs):
            model = estimator_for(kind).fit(draw(world, training, rng, kind=kind), "y").model_
            found = {
                f"audit, {size:,}": icpath.audit(model, draw(world, size, rng, kind=kind)).findings
                for size in (500, 5000)
            }
            for size in (200, 2000):
                year = draw(world, 12 * size, rng, kind=kind).with_columns(month=np.arange(12 * size) // size)
                found[f"monitor, 12 x {size:,}"] = icpath.monitor(model, year, time="month").findings
            shifted = icpath.audit(model, draw(world, 5000, rng, rng.choice([-0.5, 0.5]), kind)).findings
            found["shift of 0.5 found"] = [each for each in shifted if "calibration is off in the large" in each]
            runs.append({name: float(bool(findings)) for name, findings in found.items()})
            print(
                *[(k, each) for k, own in list(found.items())[:4] for each in own], sep="\n"
            ) if given.verbose else None
        rows.append({"world": world, "model": kind, "fitted on": training} | pl.DataFrame(runs).mean().to_dicts()[0])
        print(rows[-1], flush=True) if given.verbose else None
    print_table(rows, dict.fromkeys(rows[0], ".1%"))


def draw_in_order(world, rows, rng, is_proportional=True):
    """Three steps and three idle columns, with a time and an event, or a stage.

    If effects are not proportional, that of x0 ends at about the middle event, or after the first threshold.
    """
    x = rng.normal(size=(6, rows))
    frame = pl.DataFrame({f"x{place}": column for place, column in enumerate(x)})
    first, others = 0.8 * (x[0] > 0), 0.6 * (x[1] > 0.5) - 0.5 * (x[2] > -0.3)
    later = first * is_proportional
    if "weights" in world:
        frame = frame.with_columns(weight=rng.lognormal(0, 0.6, rows))
    if "ordinal" in world:
        noisy = others + rng.logistic(size=rows)
        return frame.with_columns(stage=(noisy + first > -0.8) + np.digitize(noisy + later, [0.3, 1.4]))
    site, entry = rng.integers(0, 3, rows), rng.uniform(0, 0.5, rows) * (rng.random(rows) < 0.5)
    if "strata" in world:
        frame, others = frame.with_columns(site=site, entry=entry), others + 0.4 * (site - 1)
    else:
        entry = 0 * entry
    hazard, change = rng.exponential(size=rows) * np.exp(-others), np.maximum(0.35 - entry, 0)
    early = change * np.exp(first)
    event = entry + np.where(hazard < early, hazard * np.exp(-first), change + (hazard - early) * np.exp(-later))
    time = np.minimum(event, entry + rng.uniform(0, 2.5, rows))
    return frame.with_columns(time=np.ceil(4 * time) / 4 if "ties" in world else time, event=event == time)


def proportions(given):
    """The share of audits with a finding, each of a new model fitted on 3,000 rows."""
    rows = []
    for world in ("survival", "ties", "entry and strata", "weights", "ordinal", "ordinal, weights"):
        rng, runs, weight = np.random.default_rng(given.seed), [], "weight" if "weights" in world else None
        options = {"entry": "entry", "strata": "site"} if "strata" in world else {}
        kind = "sampling" if weight else "auto"
        estimator, y = icpath.ICPRuleSurvival(weight_kind=kind, **options), ("time", "event")
        if "ordinal" in world:
            estimator, y = icpath.ICPRuleClassifier(loss="ordinal", weight_kind=kind), "stage"
        for _ in range(given.runs):
            model, found = unwrap(estimator.fit(draw_in_order(world, 3000, rng), y, weight).model_), []
            for is_proportional in (True, False):
                data = labelled_rows(model, draw_in_order(world, 1000, rng, is_proportional), y, weight)
                found.append(audit_rows(data, None, (), None, priced=False))
            sound, faulty = ([each for each in own.findings if "not proportional" in each] for own in found)
            runs.append(
                {
                    "any finding": bool(found[0].findings),
                    "not proportional": bool(sound),
                    "tests with p < 0.05": (found[0].proportions["p_value"] < 0.05).mean(),
                    "fault found": any("x0" in each for each in faulty),
                    "other line blamed": any("x0" not in each for each in faulty),
                }
            )
            print(*found[0].findings, sep="\n") if given.verbose and found[0].findings else None
        rows.append({"world": world} | pl.DataFrame(runs).mean().to_dicts()[0])
        print(rows[-1], flush=True) if given.verbose else None
    print_table(rows, dict.fromkeys(rows[0], ".1%"))


def speed(given):
    """200 resamples of german_credit, in fits. Fits and validations take turns, to share the machine's moods."""
    (data,) = load(given.data, name="german_credit")
    estimator, rounds = icpath.ICPRuleClassifier(), []

    def seconds(call):
        starts = time.perf_counter(), time.process_time()
        call()
        return time.perf_counter() - starts[0], time.process_time() - starts[1]

    for _ in range(7):
        fit = np.median([seconds(lambda: estimator.fit(data.X, data.y)) for _ in range(50)], axis=0)
        whole = np.array(seconds(lambda: icpath.validate(estimator, data.X, data.y, n_resamples=200)))
        rounds.append([1000 * fit, whole, whole / fit])
    names = ["one fit, ms", "200 resamples, s", "ratio"]
    columns = np.median(rounds, axis=0).T.tolist()
    print_table(
        [
            {"time": name} | dict(zip(names, own, strict=True))
            for name, own in zip(("wall", "CPU"), columns, strict=True)
        ]
    )


if __name__ == "__main__":
    run_parts(
        __doc__,
        [optimism, alarms, proportions, speed],
        runs={"type": int, "default": 200, "help": "of each simulation"},
        resamples={"type": int, "default": 50, "help": "in each simulated validation"},
        seed={"type": int, "default": 0},
        verbose={"action": "store_true"},
    )
