"""The search for one score's terms."""
