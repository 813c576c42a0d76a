"""Simulated tables. Each is the same at every call."""

import numpy as np
import polars as pl

MILLION = 1_000_000


def planted(rows, columns, order="C"):
    """float32 columns, of which 20 each have one threshold rule; the target; and the names of those 20."""
    rng = np.random.default_rng(0)
    X = rng.random((rows, columns) if order == "C" else (columns, rows), dtype=np.float32)
    X = X if order == "C" else X.T
    features, signal = np.sort(rng.choice(columns, 20, replace=False)), np.zeros(rows)
    for feature in features:
        signal += rng.choice([-1, 1]) * rng.uniform(0.4, 1) * (X[:, feature] > rng.uniform(0.2, 0.8))
    return X, signal - signal.mean() + rng.logistic(size=rows) > 0, {f"x{feature}" for feature in features}


def correlated(rows, columns):
    """float32 columns that share ten factors and all matter a little, so that a search can skip none."""
    rng = np.random.default_rng(0)
    factors, loadings = rng.normal(size=(rows, 10)), rng.normal(size=(10, columns)) / np.sqrt(10)
    X = (factors @ loadings + rng.normal(size=(rows, columns))).astype(np.float32)
    return X, X @ rng.normal(0, 0.1, columns) + rng.logistic(size=rows) > 0


def mixed(rows, numbers, categories):
    """A frame of whole numbers x0, x1, ..., of categories c0, c1, ... and of a 0/1 target y."""
    rng = np.random.default_rng(0)
    columns = {f"x{place}": rng.integers(0, 1000, rows) for place in range(numbers)}
    codes = [rng.integers(0, 8, rows) for _ in range(categories)]
    signal = sum(each / 1000 - 0.5 for each in list(columns.values())[:8]) + sum(each / 8 - 0.5 for each in codes[:4])
    columns |= {f"c{place}": pl.Series(list("abcdefgh")).gather(each) for place, each in enumerate(codes)}
    return pl.DataFrame(columns | {"y": (1.5 * signal + rng.logistic(size=rows) > 1).astype(int)})


def customers(rows, columns=30, most_levels=700):
    """A frame like a user's, and a score that about half of its columns make.

    Of each six columns three are skewed numbers, one is a count, one a flag and one a category, whose levels run from
    3 to `most_levels` and are far from equally common. Every fourth column has missing values.
    """
    rng, frame, score = np.random.default_rng(0), {}, np.zeros(rows)
    levels = iter(np.geomspace(3, most_levels, max(columns // 6, 2)).round().astype(int))
    common = rng.normal(size=rows)
    for place in range(columns):
        hidden = 0.5 * common + rng.normal(size=rows)
        if place % 6 < 3:
            name, values = f"amount{place}", pl.Series((1000 * np.exp(hidden)).round(2))
        elif place % 6 == 3:
            name, values = f"count{place}", pl.Series(rng.poisson(np.exp(hidden / 2)))
        elif place % 6 == 4:
            name, values = f"flag{place}", pl.Series(hidden > 1)
        else:
            count = next(levels)
            shares = 1 / np.arange(1, count + 1)
            codes = rng.choice(count, rows, p=shares / shares.sum())
            name, values = f"category{place}", pl.Series([f"level {each}" for each in range(count)]).gather(codes)
            hidden = rng.normal(size=count)[codes]
        if place < 30 and place % 5 in (0, 2, 4):
            score += (-1) ** place * rng.uniform(0.15, 0.5) * hidden.clip(-1.5, 2)
        frame[name] = values.scatter(np.flatnonzero(rng.random(rows) < 0.08), None) if place % 4 == 1 else values
    return pl.DataFrame(frame), score - score.mean()
