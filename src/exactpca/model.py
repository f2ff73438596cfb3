"""The fitted model that users hold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

import numpy as np

from exactpca import archive
from exactpca.analysis import (
    display,
    gaps,
    interpretation,
    monitoring,
    rotation,
    supplementary,
    tables,
)
from exactpca.analysis.adequacy import Adequacy, adequacy
from exactpca.analysis.applying import Out, applied
from exactpca.analysis.beside import weights_beside
from exactpca.analysis.bootstrap import Bootstrap, bootstrap
from exactpca.analysis.limits import Calibration, Limits, limits
from exactpca.arrays import Floats
from exactpca.decomposition import Accuracy, Decomposition
from exactpca.engine import scoring
from exactpca.engine.settings import count_within
from exactpca.inputs import Opened, open_for_model, open_scores
from exactpca.labels import Labels, component_names
from exactpca.sources.base import Source


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A fitted PCA. It is immutable, and holds no training data."""

    decomposition: Decomposition
    labels: Labels
    missing: str = "error"  # what was done about gaps, and so is done for new rows
    calibration: Calibration | None = None

    def __post_init__(self) -> None:
        for record in self.decomposition, self.accuracy:
            for value in vars(record).values():
                if isinstance(value, np.ndarray):
                    value.setflags(write=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, tuple(getattr(self, field.name) for field in fields(self))

    @property
    def components(self) -> Floats:
        """k x p unit eigenvectors, in rows."""
        return self.decomposition.components

    @property
    def n_components(self) -> int:
        """k, the number of components kept."""
        return len(self.variances)

    @property
    def variances(self) -> Floats:
        """The variance along each component, descending."""
        return self.decomposition.variances

    @property
    def variance_ratios(self) -> Floats:
        """Each component's share of the total variance."""
        return self.decomposition.variance_ratios

    @property
    def singular_values(self) -> Floats:
        """Those of the centred, scaled data: the square roots of (n - ddof) times the variances."""
        return self.decomposition.singular_values

    @property
    def total_variance(self) -> float:
        """The variance of all the columns together, in the fitted units."""
        return self.decomposition.total_variance

    @property
    def mean(self) -> Floats:
        """What is subtracted from each column: zeros with `center=False`."""
        return self.decomposition.mean

    @property
    def scales(self) -> Floats:
        """What each column is divided by: ones with `scale=False`."""
        return interpretation.scales_of(self.decomposition)

    @property
    def n_samples(self) -> int:
        """The number of rows that were fitted."""
        return self.decomposition.n_samples

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        """The columns' names, if the data had any."""
        return self.labels.feature_names

    @property
    def rank(self) -> int | None:
        """The number of directions that have variance; None where a truncated fit cannot tell."""
        return self.decomposition.rank

    @property
    def accuracy(self) -> Accuracy:
        """The route, its passes over the data, and each component's error estimates."""
        return self.decomposition.accuracy

    @property
    def imputation(self) -> gaps.Imputation | None:
        """What the fit did about gaps, if it filled any."""
        return gaps.imputation_of(self.decomposition)

    def transform(self, data: Any, whiten: bool = False, *, out: Out = None) -> Any:
        """The scores of rows. With `whiten`, each component's have variance 1.

        Here and below, `out` streams the result to that file, and returns its path.
        """
        if out is None and self.labels.preparation is None:
            few = scoring.transform_few(self.decomposition, data, whiten)
            if few is not None:
                return few
        compute = partial(scoring.transform, whiten=whiten)
        return self._apply(data, compute, component_names(self.n_components), out)

    def inverse_transform(self, scores: Any, whiten: bool = False, *, out: Out = None) -> Any:
        """The rows that have these scores, in the data's own units."""
        compute = partial(
            scoring.inverse_transform, self.decomposition, whiten=whiten, keep_gaps=self._keeps_gaps
        )
        return applied(open_scores(scores, self.n_components), compute, self._columns, out)

    def reconstruct(self, data: Any, *, out: Out = None) -> Any:
        """The nearest rows that the components can express, in the data's own units."""
        return self._apply(data, scoring.reconstruct, self._columns, out)

    def reconstruction_error(self, data: Any, *, out: Out = None) -> Any:
        """Each row's squared distance from its reconstruction, in the fitted (scaled) units."""
        return self._apply(data, scoring.reconstruction_error, "reconstruction_error", out)

    def impute(self, data: Any, *, out: Out = None) -> Any:
        """The model's columns of `data`, with each gap estimated from the rest of its row."""
        compute = partial(gaps.impute, self.decomposition)
        return applied(self._open(data), compute, self._columns, out)

    def summary(self) -> Any:
        """A table of each component's `variance`, `std`, `ratio` and `cumulative` ratio."""
        return tables.by_component(interpretation.summary(self.decomposition), self.labels)

    def loadings(self) -> Any:
        """A table of the components times their standard deviations, one row a variable."""
        return tables.by_variable(interpretation.loadings(self.decomposition), self.labels)

    def correlations(self) -> Any:
        """A table of each variable's correlation with each component's scores."""
        return tables.by_variable(interpretation.correlations(self.decomposition), self.labels)

    def cos2(self, data: Any = None) -> Any:
        """The share of each variable, or of each row of `data`, that each component shows."""
        if data is None:
            return tables.by_variable(interpretation.cos2(self.decomposition), self.labels)
        return interpretation.row_cos2(*self._rows(data))

    def contributions(self, data: Any = None, weights: Any = None) -> Any:
        """The share of each component that is due to each variable, or to each row of `data`."""
        if data is None:
            return tables.by_variable(interpretation.contributions(self.decomposition), self.labels)
        return interpretation.row_contributions(*self._rows(data), weights_beside(data, weights))

    def supplementary_variables(
        self, data: Any, columns: Any, weights: Any = None
    ) -> supplementary.SupplementaryVariables:
        """How other numeric columns, named in `data` or given beside it, follow its scores."""
        return supplementary.variables(*self._parts, data, columns, weights)

    def supplementary_categories(
        self, data: Any, columns: Any, weights: Any = None
    ) -> supplementary.SupplementaryCategories:
        """Where the categories of other columns, named in `data` or given beside it, lie."""
        return supplementary.categories(*self._parts, data, columns, weights)

    def adequacy(self) -> Adequacy:
        """KMO and Bartlett's test of sphericity, from a model with all its components."""
        return adequacy(self.decomposition, self.labels)

    def bootstrap(
        self,
        data: Any,
        rounds: int = 500,
        *,
        level: float = 0.95,
        seed: int = 0,
        weights: Any = None,
    ) -> Bootstrap:
        """Intervals for the variances and loadings, from the rows and weights that were fitted."""
        return bootstrap(*self._parts, data, weights, rounds, level, seed)

    def rotate(self, method: str = "varimax", normalize: bool | None = None) -> rotation.Rotation:
        """Rotate by "varimax", "promax" or "oblimin"; the first two with Kaiser normalisation."""
        return rotation.rotate(*self._parts, method, normalize)

    def limits(
        self, alpha: float = 0.01, *, t2_formula: str = "new", q_formula: str = "auto"
    ) -> Limits:
        """The control limits, which depend on nothing but the model."""
        return limits(self.decomposition, alpha, t2_formula, q_formula, self.calibration)

    def calibrated(self, data: Any) -> "Model":
        """This model with Q's limit set by the Q of rows that are known to be normal."""
        return replace(self, calibration=monitoring.calibration(*self._rows(data)))

    def monitor(self, data: Any, alpha: float = 0.01, **options: Any) -> Any:
        """A table of each row's `t2`, `q` and `alarm`. The options are those of `limits`."""
        return monitoring.monitor(*self._rows(data), self.labels, self.limits(alpha, **options))

    def alarms(self, data: Any, alpha: float = 0.01, top: int = 3, **options: Any) -> Any:
        """A table of the `top` variables that contribute most to each alarm."""
        return monitoring.alarms(*self._rows(data), self.labels, self.limits(alpha, **options), top)

    def monitor_contributions(self, data: Any, statistic: str = "q") -> Any:
        """Each variable's part of each row's "q" or "t2". A row's parts sum to its statistic."""
        return monitoring.contributions(*self._rows(data), self.labels, statistic)

    def truncate(self, k: int | float) -> "Model":
        """The model of the first `k` components, or of the fewest that pass a share `k`."""
        count = count_within(self.decomposition, k)
        if count == self.n_components:
            return self
        # A calibration describes the Q of the components that it was made with.
        return replace(self, decomposition=self.decomposition.truncated(count), calibration=None)

    def save(self, path: archive.Path) -> None:
        """Write the model for `exactpca.load`. An earlier file is replaced only by a whole one."""
        content = archive.model_content(self.decomposition, self.labels)
        content |= {"missing": self.missing, "calibration": self.calibration}
        archive.write(path, "model", content)

    @property
    def _keeps_gaps(self) -> bool:
        return self.missing != "error"

    @property
    def _parts(self) -> tuple[Decomposition, Labels, str]:
        return self.decomposition, self.labels, self.missing

    @property
    def _columns(self) -> tuple[str, ...]:
        return self.labels.columns(len(self.mean))

    def _open(self, data: Any) -> Opened:
        return open_for_model(data, self.labels, len(self.mean))

    def _apply(
        self, data: Any, compute: Callable[..., Any], names: Sequence[str] | str, out: Out
    ) -> Any:
        def on_part(source: Source) -> Any:
            rows = gaps.treated(source, self.decomposition, self.missing)
            return compute(self.decomposition, rows, keep_gaps=self._keeps_gaps)

        return applied(self._open(data), on_part, names, out)

    def _rows(self, data: Any) -> tuple[Decomposition, Opened, bool]:
        """The arguments that every analysis of rows starts with."""
        opened = gaps.open_rows(data, *self._parts)
        return self.decomposition, opened, self._keeps_gaps

    def __repr__(self) -> str:
        return display.as_text(self.decomposition, self.labels)

    def _repr_html_(self) -> str:
        return display.as_html(self.decomposition, self.labels)
