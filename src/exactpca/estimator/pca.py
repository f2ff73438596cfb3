"""A drop-in for scikit-learn's PCA."""

import math
from numbers import Integral, Real
from operator import attrgetter, is_
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions

from exactpca.analysis import gaps
from exactpca.analysis.choosing import RULES
from exactpca.api import MISSING, Count, fit_opened
from exactpca.arrays import Floats
from exactpca.engine import scoring
from exactpca.errors import InputError
from exactpca.estimator.base import FittedPCA
from exactpca.inputs import Opened, open_data

_SOLVERS = {"auto", "full", "covariance_eigh", "arpack", "randomized"}


class PCA(FittedPCA):
    """scikit-learn's PCA, exact for every `svd_solver`.

    `center`, `scale`, `ddof` and `missing` are those of `exactpca.fit`, and `model_` is its
    `Model`. `copy`, `svd_solver`, `tol`, `iterated_power`, `n_oversamples`,
    `power_iteration_normalizer` and `random_state` are accepted and change nothing.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "n_components": [
            Interval(Integral, 0, None, closed="left"),
            Interval(RealNotInt, 0, 1, closed="right"),
            StrOptions(set(RULES)),
            None,
        ],
        "copy": ["boolean"],
        "whiten": ["boolean"],
        "svd_solver": [StrOptions(_SOLVERS)],
        "tol": [Interval(Real, 0, None, closed="left")],
        "iterated_power": [StrOptions({"auto"}), Interval(Integral, 0, None, closed="left")],
        "n_oversamples": [Interval(Integral, 1, None, closed="left")],
        "power_iteration_normalizer": [StrOptions({"auto", "QR", "LU", "none"})],
        "random_state": ["random_state"],
        "center": ["boolean"],
        "scale": ["boolean", StrOptions({"pareto"}), "array-like"],
        "ddof": [Interval(Real, 0, None, closed="left")],
        "missing": [StrOptions(set(MISSING))],
    }

    def __init__(
        self,
        n_components: Count = None,
        *,
        copy: bool = True,
        whiten: bool = False,
        svd_solver: str = "auto",
        tol: float = 0.0,
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Any = None,
        center: bool = True,
        scale: Any = False,
        ddof: float = 1,
        missing: str = "error",
    ) -> None:
        self.n_components = n_components
        self.copy = copy
        self.whiten = whiten
        self.svd_solver = svd_solver
        self.tol = tol
        self.iterated_power = iterated_power
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state
        self.center = center
        self.scale = scale
        self.ddof = ddof
        self.missing = missing

    def _check_parameters(self) -> None:
        """scikit-learn's check costs as much as a small fit, so the usual arguments skip it.

        The engine checks those that it uses.
        """
        if not (
            type(self.whiten) is bool
            and (self.random_state is None or type(self.random_state) is int)
            and all(map(is_, _unused(self), _UNUSED_DEFAULTS))
        ):
            self._validate_params()

    def _open_to_fit(self, X: Any, sample_weight: Any) -> Opened:
        if not isinstance(sample_weight, str):
            return self._open(X, reset=True)
        opened = self._open(open_data(X, weights=sample_weight), reset=True)
        if hasattr(X, "shape") and opened.labels.feature_names:
            self.feature_names_in_ = np.array(opened.labels.feature_names, object)
        return opened

    def _fit(self, X: Any, sample_weight: Any, twice: bool = False) -> Opened:
        self._check_parameters()
        options = {"center": self.center, "scale": self.scale, "ddof": self.ddof}
        before = vars(self).copy()
        try:
            opened = self._open_to_fit(X, sample_weight)
            if twice:
                opened = opened.for_two_passes("fit_transform")
            fitted = fit_opened(
                opened, self.n_components, sample_weight, self.missing, None, True, options
            )
        except BaseException as error:
            self.__dict__ = before  # or the new columns' names would label the old components
            if isinstance(error, InputError):
                self._validate_params()  # a bad parameter gets scikit-learn's own error
            raise
        self._adopt(fitted, opened.source.result_dtype, opened.labels.library)
        self.n_samples_ = fitted.n_samples
        return gaps.filling(fitted, opened) if self.missing == "impute" else opened

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the rows of X, each counted `sample_weight` times: numbers, or a column's name.

        `y` is ignored.
        """
        self._fit(X, sample_weight)
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Fit X, and return its scores."""
        with self._fit(X, sample_weight, twice=True) as opened:
            few = scoring.transform_few(self._fitted, X, self.whiten)
            if few is not None:
                return few
            return scoring.transform(
                self._fitted, opened.source, self.whiten, self.missing != "error"
            )

    def score_samples(self, X: Any) -> Any:
        """Each row's log-likelihood under probabilistic PCA (Tipping and Bishop, 1999)."""
        fitted, along, noise, scales = self._invertible_density()
        across = len(scales) - len(along)
        log_determinant = np.log(along).sum() + 2 * np.log(scales).sum()
        log_determinant += across * math.log(noise) if across else 0
        constant = log_determinant + len(scales) * math.log(2 * math.pi)

        def log_density(centred: Floats) -> Floats:
            centred /= scales
            scores = centred @ fitted.components.T
            centred -= scores @ fitted.components
            distances = scores**2 @ (1 / along) + np.einsum("ij,ij->i", centred, centred) / noise
            column: Floats = -(distances + constant)[:, None] / 2
            return column

        with self._open(X, reset=False) as opened:
            centre, keep = scoring.centre_of(fitted), self.missing != "error"
            return opened.source.map_rows(log_density, centre, 1, keep_gaps=keep)[:, 0]

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log-likelihood of the rows. `y` is ignored."""
        return float(
            np.ma.average(np.ma.masked_invalid(self.score_samples(X)), weights=sample_weight)
        )


_unused = attrgetter(
    "copy", "svd_solver", "tol", "iterated_power", "n_oversamples", "power_iteration_normalizer"
)
_UNUSED_DEFAULTS = _unused(PCA())
