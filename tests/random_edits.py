"""Random edits of the sample models."""

import datetime as dt
import math

import numpy as np
import samples
from reading import cuts_of

from icpath import (
    AddCut,
    AddFeature,
    Collar,
    DropFeature,
    Favour,
    MaxStep,
    MinShare,
    MoveCut,
    Pin,
    Regroup,
    RemoveCut,
    SetCuts,
    SetDirection,
)

GRIDS = {
    "age": list(range(10, 91)),
    "income": [float(each) for each in range(2_000, 90_000, 500)],
    "opened": [dt.date(2019, 12, 1) + dt.timedelta(10 * each) for each in range(100)],
    "arrears": [0.01, 0.05, 0.5, 1, 1.5, 2, 4, 7.5, 9],
    "grade": ["low", "fair", "good", "top"],
}
LEVELS = {"job": ["clerk", "cook", "driver", "nurse", "pilot", "monk", None], "branch": [3, 7, 10]}
SHAPES = ["increasing", "decreasing", "monotone", "peak", "valley"]


def own_figures(model, rows):
    """What each row's base and lines come to, in the table's own figures."""
    if "points" in model.table().columns:
        return model.points(rows, on_unseen="ignore")
    scores = model.score(rows, on_unseen="ignore").reshape(rows.height, -1)[:, 0]
    if "multiplier" in model.table().columns:
        return np.exp(scores) / (rows["years"].to_numpy() if "years" in model.columns else 1)
    return scores


def random_collar(rng, model):
    figures = own_figures(model, samples.rows_for("").head(200))
    low, high = np.quantile(figures, [rng.uniform(0, 0.2), rng.uniform(0.85, 1)], method="nearest").tolist()
    return Collar(*rng.choice([(low, high), (low, high), (low, None), (None, high), (None, None)]))


def random_edit(rng, model):
    name = rng.choice(list(GRIDS))
    inner = GRIDS[name][len(GRIDS[name]) // 8 : -1 - len(GRIDS[name]) // 4]
    known = cuts_of(model, name) if name != "grade" else inner
    known = [dt.datetime(1970, 1, 1) + dt.timedelta(seconds=each) for each in known] if name == "opened" else known
    cut, at, category = rng.choice(known or inner), rng.choice(inner), rng.choice(list(LEVELS))
    levels, start = rng.sample(LEVELS[category], 3), rng.randrange(3)
    label = {"label": model.classes[0]} if len(model.classes) > 2 else {}
    size = float(np.abs(model.table()["score"].to_numpy()[1:]).max(initial=0.5))
    if "points" in model.table().columns:
        size = int(np.abs(model.table()["points"].to_numpy()[1:]).max(initial=2))
        value, step = rng.randint(-size, size) // 2, rng.randint(1, size + 1)
    else:
        value, step = rng.uniform(-size, size) / 2, rng.uniform(0.1, 1) * size
        value, step = map(math.exp, (value, step)) if "multiplier" in model.table().columns else (value, step)
    return rng.choice(
        [
            AddCut(name, at, **label, knot=rng.random() < 0.2),
            MoveCut(name, cut, at),
            RemoveCut(name, cut),
            SetCuts(name, rng.sample(inner, min(len(inner), rng.randint(1, 4))), slopes=rng.choice([None, None, True])),
            Regroup(category, rng.choice([[levels[:2]], [levels[:1], levels[1:]]])),
            Regroup("grade", [GRIDS["grade"][start : start + 2]]),
            DropFeature(rng.choice(samples.FEATURES)),
            AddFeature(rng.choice([each for each in samples.FEATURES if each not in model.features] or ["age"])),
            SetDirection(name, rng.choice([*SHAPES, "free", "auto", "convex", "concave"])),
            Pin(name, rng.choice([at, at, None]), value, **label),
            Pin(category, levels[0], value, **label),
            Favour(name, *rng.choice([(at, None), (None, at)])),
            MaxStep(rng.choice([name, None]), step),
            MinShare(rng.choice([name, category, None]), rows=rng.choice([0.02, 0.1, 0.2])),
            *([] if label else [random_collar(rng, model)]),
        ]
    )
