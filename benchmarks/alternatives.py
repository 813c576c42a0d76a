"""The search for alternatives: what it gains on public data, how often it is right in a known world, and its time."""

import further
import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from suites import in_turn, load, print_table, run_parts, with_categories

import icpath

ACCEPT, TOLERANCE = 0.6, 0.005


def fitted(X, y, **options):
    return icpath.ICPRuleClassifier(pos_label=1, **options).fit(X, y).model_


def figures(model, X, y, groups):
    """AUC, and the acceptance ratio with ties at the cut-off settled by lot."""
    scores = model.score(X)
    drawn = scores + np.random.default_rng(99).uniform(0, 1e-9, len(y))
    shares = pd.Series(drawn <= np.quantile(drawn, ACCEPT)).groupby(np.asarray(groups)).mean()
    return np.array([roc_auc_score(y, scores), shares.min() / shares.max()])


def public_sets(folder):
    """Each one's name, its columns without the groups, the event that acceptance avoids, and the groups."""
    if folder:
        (adult,), (compas,), (taiwan,) = (load(folder, name=name) for name in ("adult", "compas", "taiwan_credit"))
        yield "adult, by sex", adult.X.drop(columns="sex"), 1 - adult.y, adult.X["sex"]
        yield "compas, by race", compas.X.drop(columns="race"), compas.y, compas.X["race"] == "African-American"
        yield "taiwan_credit, by sex", taiwan.X.drop(columns="SEX"), taiwan.y, taiwan.X["SEX"]
    for name, item, target, event, column, group in (
        ("boston_mortgages, by race", "AER::HMDA", "deny", "yes", "afam", "yes"),
        ("health_insurance, by race", "AER::HealthInsurance", "insurance", "no", "ethnicity", "afam"),
    ):
        frame = with_categories(further.read(item))
        yield name, frame.drop(columns=[target, column]), (frame[target] == event).to_numpy(int), frame[column] == group


def frontiers(given):
    """Over five folds, on rows that neither the fit nor the search has seen. Changes are from the given model."""
    summary = []
    for name, X, y, groups in public_sets(given.data):
        folds, found = np.random.RandomState(0).permutation(len(y)) % 5, []
        for fold in range(5):
            train, test = folds != fold, folds == fold
            model = fitted(X[train], y[train])
            search = icpath.alternatives(model, X[train], y[train], by=groups[train], accept=ACCEPT)
            drops = {each: fitted(X[train].drop(columns=each), y[train]) for each in model.features}
            # The rival drops one feature: that which is fairest within the tolerance on the training rows.
            own = {each: figures(each, X[train], y[train], groups[train]) for each in (model, *drops.values())}
            rival = max((each for each in own if own[model][0] - own[each][0] <= TOLERANCE), key=lambda m: own[m][1])
            chosen = (model, next(iter(search.models), model), rival)
            found.append([figures(each, X[test], y[test], groups[test]) for each in chosen])
            if not fold:
                before = figures(model, X[test], y[test], groups[test])
                changes = {each: figures(drops[each], X[test], y[test], groups[test]) - before for each in drops}
                print(name)
                print_table(search.frontier.select("without", "gap_share", "^.*_change$").to_dicts(), {})
                print_table([{"without": each, "AUC": auc, "ratio": ratio} for each, (auc, ratio) in changes.items()])
        before, *others = np.mean(found, axis=0)
        summary.append({"set": name, "AUC": before[0], "ratio": before[1]})
        for label, after in zip(("alternatives", "one dropped"), others, strict=True):
            summary[-1][label] = f"{after[1] - before[1]:+.3f} for {after[0] - before[0]:+.4f}"
    print_table(summary, {"AUC": ".3f", "ratio": ".3f"})


def world(rows, seed, proxy):
    """The postcode says little of the outcome and, by `proxy`, much of the group."""
    rng = np.random.default_rng(seed)
    groups = rng.random(rows) < 0.4
    X = pd.DataFrame(rng.normal(size=(rows, 5)), columns=["income", "debt", "tenure", "postcode", "noise"])
    X["postcode"] += proxy * groups
    return X, (X @ [-1, 0.8, -0.5, 0.3, 0] - 1.5 + rng.logistic(size=rows) > 0).to_numpy(int), groups


def truth(_):
    """In 100 worlds of each kind: how often a model is offered, and how often it gives the proxy less weight."""

    def weight(model, X):
        return model.contributions(X)["postcode"].std() if "postcode" in model.features else 0.0

    table = []
    for rows, proxy in ((5000, 1.5), (2000, 1.5), (5000, 0.0), (2000, 0.0)):
        offered = shrunk = 0
        for seed in range(100):
            X, y, groups = world(rows, seed, proxy)
            model = fitted(X, y)
            for best in icpath.alternatives(model, X, y, by=groups, accept=ACCEPT).models[:1]:
                offered += 1
                shrunk += weight(best, X) < weight(model, X)
        table.append({"rows": rows, "proxy": proxy, "offered": offered, "proxy shrunk": shrunk})
    print_table(table)


def time(given):
    """In plain fits of the same model."""
    table = []
    searches = [(name, X, y, {}, {"by": groups, "accept": ACCEPT}) for name, X, y, groups in public_sets(given.data)]
    for each in load(given.data, suite="binary"):
        searches.append((each.name, each.X, each.y, {"max_rules": 6} if each.name == "spambase" else {}, {}))
    for name, X, y, options, asked in searches:
        model, found = fitted(X, y, **options), []
        calls = [lambda: fitted(X, y, **options), lambda: found.append(icpath.alternatives(model, X, y, **asked))]  # noqa: B023
        fit, search = in_turn(calls, 3)
        table.append({"set": name, "models": len(found[0].models), "seconds": search, "fits": round(search / fit)})
    print_table(table)


if __name__ == "__main__":
    run_parts(__doc__, [frontiers, truth, time])
