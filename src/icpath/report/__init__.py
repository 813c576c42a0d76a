"""The audit, the plots and the HTML page."""
