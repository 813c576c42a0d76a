"""The lines that a feature's terms add up to."""
