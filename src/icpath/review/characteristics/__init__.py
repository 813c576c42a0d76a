"""Each column by itself, before any fit."""
