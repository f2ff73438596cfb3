"""The fitted model that users hold."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from exactpca import archive
from exactpca.analysis import display, gaps, interpretation, monitoring, rotation, tables
from exactpca.analysis.limits import Limits, limits
from exactpca.arrays import Floats
from exactpca.decomposition import Accuracy, Decomposition
from exactpca.engine import scoring
from exactpca.engine.settings import count_within
from exactpca.inputs import Opened, open_scores
from exactpca.labels import Labels, component_names


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A fitted PCA. It is immutable, and holds no training data."""

    decomposition: Decomposition
    labels: Labels
    missing: str = "error"  # what was done about gaps, and so is done for new rows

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

    def transform(self, data: Any, whiten: bool = False) -> Any:
        """The scores of rows. With `whiten`, each component's have variance 1."""
        few = scoring.transform_few(self.decomposition, data, whiten)
        if few is not None and self.labels.preparation is None:
            return few
        with self._open(data) as opened:
            result = scoring.transform(self.decomposition, opened.source, whiten, self._keeps_gaps)
            return opened.wrap(result, component_names(self.n_components))

    def inverse_transform(self, scores: Any, whiten: bool = False) -> Any:
        """The rows that have these scores, in the data's own units."""
        with open_scores(scores, self.n_components) as opened:
            source = opened.source
            result = scoring.inverse_transform(self.decomposition, source, whiten, self._keeps_gaps)
            return opened.wrap(result, self.labels.columns(len(self.mean)))

    def reconstruct(self, data: Any) -> Any:
        """The nearest rows that the components can express, in the data's own units."""
        with self._open(data) as opened:
            result = scoring.reconstruct(self.decomposition, opened.source, self._keeps_gaps)
            return opened.wrap(result, self.labels.columns(len(self.mean)))

    def reconstruction_error(self, data: Any) -> Any:
        """Each row's squared distance from its reconstruction, in the fitted (scaled) units."""
        with self._open(data) as opened:
            result = scoring.reconstruction_error(
                self.decomposition, opened.source, self._keeps_gaps
            )
            return opened.wrap(result, "reconstruction_error")

    def impute(self, data: Any) -> Any:
        """The model's columns of `data`, with each gap estimated from the rest of its row."""
        return gaps.impute(data, self.decomposition, self.labels)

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
        return interpretation.row_contributions(*self._rows(data), weights)

    def rotate(self, method: str = "varimax", normalize: bool | None = None) -> rotation.Rotation:
        """Rotate by "varimax", "promax" or "oblimin"; the first two with Kaiser normalisation."""
        return rotation.rotate(self.decomposition, self.labels, self.missing, method, normalize)

    def limits(
        self,
        alpha: float = 0.01,
        *,
        t2_formula: str = "new",
        q_formula: str = "auto",
        calibration: Any = None,
    ) -> Limits:
        """The control limits. `calibration` rows, known to be normal, set Q's by their own Q."""
        seen = None if calibration is None else monitoring.observed_q(*self._rows(calibration))
        return limits(self.decomposition, alpha, t2_formula, q_formula, seen)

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
        return replace(self, decomposition=self.decomposition.truncated(count))

    def save(self, path: archive.Path) -> None:
        """Write the model for `exactpca.load`. An earlier file is replaced only by a whole one."""
        content = archive.model_content(self.decomposition, self.labels)
        archive.write(path, "model", content | {"missing": self.missing})

    @property
    def _keeps_gaps(self) -> bool:
        return self.missing != "error"

    def _open(self, data: Any) -> Opened:
        return gaps.open_rows(data, self.decomposition, self.labels, self.missing)

    def _rows(self, data: Any) -> tuple[Decomposition, Opened, bool]:
        """The arguments that every analysis of rows starts with."""
        return self.decomposition, self._open(data), self._keeps_gaps

    def __repr__(self) -> str:
        return display.as_text(self.decomposition, self.labels)

    def _repr_html_(self) -> str:
        return display.as_html(self.decomposition, self.labels)
