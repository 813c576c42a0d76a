"""Orders, which propose pathways to the descent."""
