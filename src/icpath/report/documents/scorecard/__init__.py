"""A credit modeller's document."""
