"""Where terms may be cut: at the bins, or as boosted stumps or the user's own ensemble propose."""
