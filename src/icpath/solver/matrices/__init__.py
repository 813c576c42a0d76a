"""The rows of a problem, as the descent sees them."""
