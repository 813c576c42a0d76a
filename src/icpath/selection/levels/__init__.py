"""Columns with too many levels to name, turned into a few bands."""
