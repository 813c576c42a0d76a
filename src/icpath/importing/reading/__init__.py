"""From a file's cells to ranges, levels and amounts."""
