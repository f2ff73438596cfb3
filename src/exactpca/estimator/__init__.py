"""The scikit-learn face."""

from exactpca.estimator.incremental import IncrementalPCA
from exactpca.estimator.pca import PCA

__all__ = ["PCA", "IncrementalPCA"]
