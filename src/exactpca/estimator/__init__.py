"""The scikit-learn face."""

from exactpca.estimator.pca import PCA

__all__ = ["PCA"]
