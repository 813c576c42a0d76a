"""Rows that are not in memory: a stream, or a cluster."""
