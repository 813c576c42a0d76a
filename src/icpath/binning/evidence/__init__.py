"""How much each bin says against a model without terms."""
