"""Tables of points, from a workbook or from elsewhere, as models."""
