"""Rows in parts, and what each stands for: its weight, its group and its times."""
