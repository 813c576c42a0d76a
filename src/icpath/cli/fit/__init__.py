"""``icpath fit``."""
