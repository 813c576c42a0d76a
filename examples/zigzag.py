"""Two samples, two sign-constrained columns and a margin of 1: python examples/zigzag.py [PICTURE]"""

import sys

import matplotlib.pyplot as plt
import numpy as np

from icpath import ICP, Signs, solve

X, y = np.array([[-1.0, -0.6], [-0.7, -1.0]]), np.array([1, -1])


def path(order):
    found = solve(X, y, loss="hinge", constraints=[Signs([-1, +1])], fit_intercept=False, solver=ICP(order=order))
    print(f"{order}: loss {found.objective:.1e} after {found.n_iter} steps, at {found.coef.round(4)}")
    return np.array([step.coef for step in found.path])


if __name__ == "__main__":
    figure, axes = plt.subplots(figsize=(5.5, 4), layout="constrained")
    grid = np.stack(np.meshgrid(np.linspace(-3.6, 0, 200), np.linspace(0, 3.6, 200)), axis=-1)
    losses = np.maximum(0, 1 - y * (grid @ X.T)).mean(axis=-1)
    figure.colorbar(axes.contourf(grid[..., 0], grid[..., 1], losses, 14, cmap="Blues"), label="mean hinge loss")
    axes.plot(*path("cyclic").T, "o-", color="#b5482a", markersize=3, label="one column at a time")
    axes.plot(*path("newton").T, "o--", color="black", markersize=3, label="the default order")
    axes.set(xlabel="first coefficient, at most 0", ylabel="second coefficient, at least 0")
    axes.legend(loc="lower left")
    figure.savefig(sys.argv[1] if sys.argv[1:] else "zigzag.png", dpi=110)
