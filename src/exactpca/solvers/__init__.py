"""One file a route, and the linear algebra that the routes share."""
