"""A PMML Scorecard, as the Data Mining Group specifies it, as the rows of a plain table."""
