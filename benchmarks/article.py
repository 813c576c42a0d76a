"""The article's three tables and its ROC figure, and its trade-off between order and step limit."""

from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.model_selection import StratifiedShuffleSplit
from suites import adult_split, in_turn, load, one_hot, print_table, run_parts, with_categories

from icpath import ICP, ICPRuleClassifier


def fetch(given, name):
    if name == "auto_mpg" and not given.data:
        print("There is no data folder, so Auto MPG is the copy among the examples.")
        frame = pd.read_csv(Path(__file__).resolve().parent.parent / "examples" / "auto_mpg.csv")
        X, y = with_categories(frame.drop(columns="mpg")), frame["mpg"].to_numpy()
    else:
        (data,) = load(given.data, name=name)
        X, y = data.X, data.y
    return X, (y if name == "adult" else y >= 23).astype(int)


def recipe(order="swap", max_step=0.1, **options):
    return ICPRuleClassifier(
        loss="hinge", candidates="boosting", max_rules=None, solver=ICP(order=order, max_step=max_step), **options
    )


def scores(model, X):
    return model.decision_function(X) if hasattr(model, "decision_function") else model.predict_proba(X)[:, 1]


def measure(model, X, y, X_test, y_test, repeats):
    (seconds,) = in_turn([partial(model.fit, X, y)], repeats)
    size = (
        model.n_rules_
        if hasattr(model, "n_rules_")
        else float(sum(tree.tree_.node_count for tree in model.estimators_))
    )
    accuracy = {"train %": 100 * model.score(X, y), "test %": 100 * model.score(X_test, y_test)}
    return accuracy | {
        "test AUC": roc_auc_score(y_test, scores(model, X_test)),
        "rules or nodes": size,
        "fit ms": 1000 * seconds,
    }


FORMATS = {"train %": ".2f", "test %": ".2f", "test AUC": ".4f", "rules or nodes": ",.0f", "fit ms": ",.0f"}


def models(rules):
    return {
        f"icpath, {rules} rules": ICPRuleClassifier(max_rules=rules),
        "icpath, default": ICPRuleClassifier(),
        "the article's recipe": recipe(),
        "random forest": RandomForestClassifier(n_jobs=-1, random_state=0),
    }


def adult(given):
    X, y = fetch(given, "adult")
    rows, axes = [], plt.subplots(figsize=(4.8, 4.2), layout="constrained")[1]
    for name, model in models(10).items():
        split = adult_split(one_hot(X) if "forest" in name else X, y)
        rows.append({"Adult": name} | measure(model, *split, repeats=5))
        axes.plot(
            *roc_curve(split[3], scores(model, split[2]))[:2],
            label=f"{name}: {rows[-1]['test AUC']:.3f}",
            linewidth=1.2,
        )
    axes.set(xlabel="false positive rate", ylabel="true positive rate", title="Adult, test rows")
    axes.legend(title="AUC", frameon=False)
    axes.figure.savefig(given.figure, dpi=110)
    print_table(rows, FORMATS)


def mpg(given):
    X, y = fetch(given, "auto_mpg")
    splits, rows = list(StratifiedShuffleSplit(20, test_size=0.2, random_state=0).split(X, y)), []
    for name, model in models(11).items():
        own = one_hot(X) if "forest" in name else X
        found = [
            measure(model, own.iloc[train], y[train], own.iloc[test], y[test], repeats=1) for train, test in splits
        ]
        rows.append({"Auto MPG": name} | {key: float(np.mean([each[key] for each in found])) for key in found[0]})
    print_table(rows, FORMATS)


def orders(given):
    split, rows = adult_split(*fetch(given, "adult")), []
    best = recipe("newton", None, ridge=0, rule_cost=0)
    for order, max_step in [
        (order, step) for order in ("steepest", "cyclic", "random", "swap") for step in (None, 0.5, 0.1)
    ]:
        model = recipe(order, max_step)
        found = measure(model, *split, repeats=1)
        rows.append(
            {
                "order": order,
                "max_step": str(max_step),
                "steps": model.solution_.n_iter,
                "hinge loss": model.solution_.objective,
            }
            | found
        )
    found = measure(best, *split, repeats=1)
    rows.append(
        {"order": "newton", "max_step": "None", "steps": best.solution_.n_iter, "hinge loss": best.solution_.objective}
        | found
    )
    print_table(rows, FORMATS)


if __name__ == "__main__":
    run_parts(__doc__, [adult, mpg, orders], figure={"default": "roc.png", "help": "where to save the ROC curves"})
