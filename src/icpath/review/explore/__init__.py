"""One column or one cut-off at a time, as the workbench and the plots show them."""
