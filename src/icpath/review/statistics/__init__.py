"""Estimates, tests and small regressions. Nothing here knows of a model."""
