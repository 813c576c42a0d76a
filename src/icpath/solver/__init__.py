"""Losses, constraints, orders and the descent. Knows nothing of frames or scikit-learn."""
