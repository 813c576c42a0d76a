"""Rows as bins, and the sums over them that a fit asks for."""
