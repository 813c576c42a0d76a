"""Accuracy on public data must not slip. The full tables come from benchmarks/."""

import csv

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import log_loss, roc_auc_score

from icpath import ICP, ICPRuleClassifier, read_table

pytestmark = pytest.mark.filterwarnings("ignore::icpath.DataWarning")


def test_adult(data_folder):
    frame = read_table(data_folder / "adult.csv")
    train, test = frame[:32561], frame[32561:]
    fitted = ICPRuleClassifier(max_rules=10).fit(train, "income")
    assert fitted.score(test, test["income"]) >= 0.852
    assert roc_auc_score(test["income"], fitted.decision_function(test)) >= 0.903
    recipe = ICPRuleClassifier(
        loss="hinge", candidates="boosting", max_rules=None, solver=ICP(order="swap", max_step=0.1)
    )
    for seed in range(5):  # the order of the columns is random, and a single one may be lucky
        assert recipe.set_params(random_state=seed).fit(train, "income").score(test, test["income"]) >= 0.8475


@pytest.mark.parametrize(
    ("options", "least_auc", "most_loss"),
    [({"max_rules": 10}, 0.848, 0.389), ({}, 0.856, 0.38), ({"max_conditions": 2}, 0.86, 0.374)],
)
def test_mean_auc_and_log_loss_on_the_binary_suite(options, least_auc, most_loss, data_folder):
    areas, losses = [], []
    for entry in csv.DictReader(
        (data_folder / "MANIFEST.tsv").read_text(encoding="utf-8").splitlines(), delimiter="\t"
    ):
        if entry["suite"] == "binary":
            X = pl.read_csv(data_folder / f"{entry['name']}.csv", infer_schema_length=None)
            y = (X.drop_in_place(entry["target"]).cast(pl.String) == entry["positive_label"]).to_numpy()
            folds = np.random.RandomState(0).permutation(len(y)) % 5
            for test in folds == np.arange(5)[:, None]:
                model = ICPRuleClassifier(**options).fit(X.filter(~test), y[~test]).model_
                areas.append(roc_auc_score(y[test], model.score(X.filter(test))))
                losses.append(log_loss(y[test], model.predict_proba(X.filter(test))))
    assert len(areas) == 70 and np.mean(areas) >= least_auc and np.mean(losses) <= most_loss
