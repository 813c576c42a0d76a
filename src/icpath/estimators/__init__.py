"""The scikit-learn faces, and what else refits a model: points and overrides."""
