"""What the solvers see of the data, whatever stores it."""
