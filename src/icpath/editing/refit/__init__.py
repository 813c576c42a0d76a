"""A refit: edits, then values, then the record of what changed."""
