"""What is done with a decomposition after the fit, one job a file."""
