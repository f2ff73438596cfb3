"""Hot loops and the thread pool. Nothing here knows of PCA."""
