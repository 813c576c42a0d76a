"""Checks that several reviews make, and the words of every verdict."""
