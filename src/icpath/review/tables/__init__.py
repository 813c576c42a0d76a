"""Figures that several reviews show."""
