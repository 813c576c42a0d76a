"""From what was read to a model."""
