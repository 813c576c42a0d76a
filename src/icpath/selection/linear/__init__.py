"""The fit of a linear model."""
