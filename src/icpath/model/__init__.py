"""Conditions, the rule model, its table, its explanations and its file. Never fits anything."""
