"""A model checked against labelled rows."""
