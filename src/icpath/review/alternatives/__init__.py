"""Other models that are about as accurate: with other features, or with less disparity between groups."""
