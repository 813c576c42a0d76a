"""A model as a workbook to sign."""
