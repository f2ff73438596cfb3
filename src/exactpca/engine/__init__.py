"""Choose a route, run it, and settle signs, zeros and accuracy."""
