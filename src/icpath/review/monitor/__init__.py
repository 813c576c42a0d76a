"""A model watched over time."""
