"""Labelled rows as a model scores them, for each kind of outcome."""
