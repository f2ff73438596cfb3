"""A drop-in for scikit-learn's IncrementalPCA."""

from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, ClassVar, Self

from sklearn.exceptions import NotFittedError
from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions
from sklearn.utils.metadata_routing import UNUSED

from exactpca.api import Count, fit_opened
from exactpca.decomposition import Decomposition
from exactpca.errors import InputError
from exactpca.estimator.base import FittedPCA
from exactpca.inputs import open_data
from exactpca.moments import Moments, check_summary_rule

_SOLVED = frozenset(
    {
        "_fitted", "_library", "_rounded", "components_", "explained_variance_",
        "explained_variance_ratio_", "singular_values_", "mean_", "var_", "scale_",
        "n_components_", "noise_variance_",
    }
)  # fmt: skip


class IncrementalPCA(FittedPCA):
    """scikit-learn's IncrementalPCA, with the answer of one exact fit however the rows are split.

    `partial_fit` only adds to `moments_`; the fitted attributes are solved when one is next read.
    `center`, `scale`, `ddof` and `missing` are those of `exactpca.fit`. `copy` and `batch_size`
    are accepted and change nothing.
    """

    __metadata_request__partial_fit: ClassVar[dict[str, Any]] = {"check_input": UNUSED}
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "n_components": [
            Interval(Integral, 1, None, closed="left"),
            Interval(RealNotInt, 0, 1, closed="right"),
            str,
            None,
        ],
        "whiten": ["boolean"],
        "copy": ["boolean"],
        "batch_size": [Interval(Integral, 1, None, closed="left"), None],
        "center": ["boolean"],
        "scale": ["boolean", StrOptions({"pareto"}), "array-like"],
        "ddof": [Interval(Real, 0, None, closed="left")],
        "missing": [StrOptions({"error", "drop"})],
    }

    def __init__(
        self,
        n_components: Count = None,
        *,
        whiten: bool = False,
        copy: bool = True,
        batch_size: int | None = None,
        center: bool = True,
        scale: Any = False,
        ddof: float = 1,
        missing: str = "error",
    ) -> None:
        self.n_components = n_components
        self.whiten = whiten
        self.copy = copy
        self.batch_size = batch_size
        self.center = center
        self.scale = scale
        self.ddof = ddof
        self.missing = missing

    def fit(self, X: Any, y: Any = None) -> Self:
        """Forget earlier rows and fit those of X."""
        before = dict(vars(self))
        try:
            self._start(X, None)
            self._solve()
        except BaseException:
            self.__dict__ = before
            raise
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """`fit`, and the scores of the same rows."""
        if not hasattr(X, "iloc"):  # scikit-learn checks a pandas frame's own column labels
            X = open_data(X).for_two_passes("fit_transform")
        return self.fit(X).transform(X)

    def partial_fit(
        self, X: Any, y: Any = None, check_input: bool = True, sample_weight: Any = None
    ) -> Self:
        """Add the rows of X, each counted `sample_weight` times: numbers, or a column's name.

        A batch that is refused changes nothing. X is always checked.
        """
        state = vars(self)
        if isinstance(sample_weight, str):
            X = open_data(X, weights=sample_weight)
        if "moments_" in state:
            self.moments_.missing = self.missing
            self.moments_.update(self._open(X, reset=False), sample_weight)
            self.n_samples_seen_ = self.moments_.n_samples
            if "_fitted" in state:
                self._forget_solution()
            return self
        before = dict(state)
        try:
            self._start(X, sample_weight)
        except BaseException:
            self.__dict__ = before
            raise
        return self

    def _start(self, X: Any, sample_weight: Any) -> None:
        self._validate_params()
        if isinstance(self.n_components, str):
            check_summary_rule(self.n_components)
        opened = self._open(X, reset=True)
        columns = opened.source.n_columns
        if isinstance(self.n_components, Integral) and int(self.n_components) > columns:
            raise InputError(
                f"n_components={self.n_components} invalid for n_features={columns}: there cannot "
                "be more components than columns."
            )
        self.moments_: Moments = Moments(missing=self.missing).update(opened, sample_weight)
        self.n_samples_seen_ = self.moments_.n_samples
        self.batch_size_ = self.batch_size or 5 * columns
        self._forget_solution()

    def _forget_solution(self) -> None:
        for name in _SOLVED:
            self.__dict__.pop(name, None)

    def _solve(self) -> None:
        if not self.n_samples_seen_:
            raise InputError(
                "There are 0 sample(s) to fit: no rows were given, or all had gaps or a weight of "
                "zero."
            )
        opened = self.moments_.opened()
        options = {"center": self.center, "scale": self.scale, "ddof": self.ddof}
        fitted = fit_opened(opened, self.n_components, None, "error", None, True, options)
        # scikit-learn's has the divisor n, whatever that of the components.
        self.var_ = fitted.column_variances * (fitted.degrees / (fitted.degrees + fitted.ddof))
        self._adopt(fitted, opened.source.result_dtype, opened.labels.library)

    def _solve_if_due(self) -> None:
        if "_fitted" not in vars(self) and "moments_" in vars(self):
            try:
                self._solve()
            except InputError as error:
                raise NotFittedError(f"The batches so far cannot be fitted. {error}") from None

    def _current(self) -> Decomposition:
        self._solve_if_due()
        return super()._current()

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name in _SOLVED:
                self._solve_if_due()
            return object.__getattribute__(self, name)
