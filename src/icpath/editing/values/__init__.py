"""The best values of a model's own terms, within its constraints."""
