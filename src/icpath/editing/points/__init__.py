"""Models in whole points."""
