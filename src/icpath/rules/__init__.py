"""Bins, candidate rules, directions, and the search under a budget."""
