"""``icpath fit``."""

from icpath.cli.fit.fit_flags import FitFlags
from icpath.cli.help_pages import headings
from icpath.tables.files.options import ReadOptions


@headings(
    directions="Features",
    max_rules="The model's size",
    groups="Groups, weights and exposure",
    event="Survival",
    linear="Linear models, with --linear",
    quantile="Options of one loss",
    holdout="Held-out rows",
    n_jobs="Large data",
)
def fit(given: FitFlags, reading: ReadOptions) -> None:
    """Fit a model to a table, and print it with its quality on held-out rows."""
    from icpath.cli.fit.training import fit_file

    fit_file(given, reading)
