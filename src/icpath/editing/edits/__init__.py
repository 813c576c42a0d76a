"""The edits. Each rewrites terms or limits, and fits nothing."""
