"""Writes the files beside it, with optbinning 1.0.0 and pandas 3.1. The tests do not need optbinning."""

from pathlib import Path

import pandas as pd
from optbinning import BinningProcess, Scorecard
from sklearn.linear_model import LogisticRegression

HERE = Path(__file__).parent
X = pd.read_csv(HERE.parents[2] / "examples" / "loans.csv")
y = (X.pop("outcome") == "bad").astype(int)
scores = {}
for name, style, rounding, digits in [
    ("whole", "summary", True, 8),
    ("fractional", "detailed", False, 8),
    ("short_cuts", "detailed", True, 2),
]:
    card = Scorecard(
        BinningProcess(list(X), categorical_variables=["home", "region"], special_codes=[-1], max_n_bins=3),
        LogisticRegression(),
        scaling_method="pdo_odds",
        scaling_method_params={"pdo": 20, "odds": 50, "scorecard_points": 600},
        rounding=rounding,
    ).fit(X, y, metric_special="empirical", metric_missing="empirical", show_digits=digits)
    card.table(style).filter(["Variable", "Bin id", "Bin", "Count", "WoE", "Points"]).to_csv(HERE / f"{name}.csv")
    scores[name], scores[f"{name}_risk"] = card.score(X[:150]), card.predict_proba(X[:150])[:, 1]
pd.DataFrame(scores)[["whole", "fractional", "fractional_risk"]].to_csv(HERE / "scores.csv", index=False)
