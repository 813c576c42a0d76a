"""From options and rows to a model. The estimators and the commands both fit through it."""
