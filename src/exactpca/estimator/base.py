"""What scikit-learn's PCA estimators offer once they are fitted."""

import copy
import math
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from exactpca.arrays import FLOAT32, Array, Floats
from exactpca.decomposition import Decomposition
from exactpca.engine import scoring
from exactpca.errors import InputError
from exactpca.inputs import Opened, open_data, open_for_model
from exactpca.inputs.kinds import is_a
from exactpca.labels import Labels
from exactpca.model import Model

# scikit-learn's users may change these attributes, to flip a sign say, and expect it to count.
_EDITABLE = {"components_": "components", "explained_variance_": "variances", "mean_": "mean"}


class FittedPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    whiten: bool
    missing: str

    def _adopt(self, fitted: Decomposition, dtype: np.dtype[Any], library: str = "pandas") -> None:
        """Set the fitted attributes. In float64 they share the decomposition's own arrays."""
        k, p = fitted.components.shape
        self._fitted, self._library = fitted, library
        noise = fitted.total_variance * fitted.residual_powers[0] / max(p - k, 1)
        arrays = {
            "components_": fitted.components,
            "explained_variance_": fitted.variances,
            "explained_variance_ratio_": fitted.variance_ratios,
            "singular_values_": fitted.singular_values,
            "mean_": fitted.mean,
        }
        self._rounded = None
        if dtype == FLOAT32:
            with np.errstate(over="ignore"):
                arrays = {name: array.astype(dtype) for name, array in arrays.items()}
                noise = np.float32(noise)
            self._rounded = {name: arrays[name].tobytes() for name in _EDITABLE}
        self.__dict__.update(arrays, n_components_=k, noise_variance_=noise, scale_=fitted.scales)

    def _current(self) -> Decomposition:
        """The decomposition, with whatever the user has since done to the attributes."""
        if "_fitted" not in vars(self):
            check_is_fitted(self, "components_")
        fitted = self._fitted
        edits: dict[str, Any] = {}
        for name, field in _EDITABLE.items():
            value = getattr(self, name)
            if value is getattr(fitted, field):
                continue
            if self._rounded is None or np.asarray(value).tobytes() != self._rounded[name]:
                edits[field] = np.asarray(value, np.float64)
        return replace(fitted, **edits) if edits else fitted

    @property
    def model_(self) -> Model:
        """The fit as an immutable `Model`."""
        fitted = self._current()
        names = getattr(self, "feature_names_in_", None)
        labels = Labels(None if names is None else tuple(names), self._library)
        return Model(copy.deepcopy(fitted), labels, self.missing)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _open(self, X: Any, reset: bool) -> Opened:
        """Open the data, and record or check its column count and names."""
        opened = open_data(X)
        columns = opened.source.n_columns
        if type(X) is not np.ndarray or "feature_names_in_" in vars(self):
            validate_data(self, _header(X, opened), reset=reset, skip_check_array=True)
        if reset:
            self.n_features_in_ = columns
        elif columns != self.n_features_in_:
            raise InputError(
                f"X has {columns} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return opened

    def transform(self, X: Any) -> Any:
        """The scores of the rows of X."""
        fitted = self._current()
        if "feature_names_in_" not in vars(self):
            few = scoring.transform_few(fitted, X, self.whiten)
            if few is not None:
                return few
        with self._open(X, reset=False) as opened:
            return scoring.transform(fitted, opened.source, self.whiten, self.missing != "error")

    def inverse_transform(self, X: Any) -> Any:
        """The rows that have the scores X."""
        fitted = self._current()
        with open_for_model(X, Labels(), len(fitted.components)) as opened:
            gaps = self.missing != "error"
            return scoring.inverse_transform(fitted, opened.source, self.whiten, gaps)

    def _density(self) -> tuple[Decomposition, Floats, float, Floats]:
        """Probabilistic PCA: the variances along the components and across them, and the scales."""
        fitted = self._current()
        noise = float(self.noise_variance_)
        scales = np.ones(len(fitted.mean)) if fitted.scales is None else fitted.scales
        return fitted, np.maximum(fitted.variances, noise), noise, scales

    def _invertible_density(self) -> tuple[Decomposition, Floats, float, Floats]:
        fitted, along, noise, scales = self._density()
        full = len(along) == len(scales)
        if not (along.all() and (noise or full)):
            raise np.linalg.LinAlgError(
                "The model's covariance is singular, so it has no precision and no likelihood. "
                f"Keep fewer components than the rank of the data ({np.count_nonzero(along)})."
            )
        return fitted, along, math.inf if full else noise, scales

    def _spectral(self, along: Floats, across: float, scales: Floats) -> Array:
        components = self._current().components
        matrix = components.T * (along - across) @ components + across * np.eye(len(scales))
        result: Array = (matrix * scales * scales[:, None]).astype(self.components_.dtype)
        return result

    def get_covariance(self) -> Array:
        """The covariance of the data under the probabilistic PCA model, in its own units."""
        _, along, noise, scales = self._density()
        return self._spectral(along, noise, scales)

    def get_precision(self) -> Array:
        """The inverse of `get_covariance`."""
        _, along, noise, scales = self._invertible_density()
        return self._spectral(1 / along, 1 / noise, 1 / scales)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.missing != "error"
        return tags


def _header(X: Any, opened: Opened) -> Any:
    """Something with the columns of X that scikit-learn can read, as it cannot a file."""
    names = opened.labels.feature_names
    if is_a(X, "pandas", "DataFrame") or is_a(X, "polars", "DataFrame"):
        return X
    if names is None:
        return np.empty((0, opened.source.n_columns))
    import pandas as pd

    return pd.DataFrame(np.empty((0, len(names))), columns=list(names))
