"""The fitted model that users hold."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from exactpca import archive
from exactpca.analysis import display
from exactpca.arrays import Floats
from exactpca.decomposition import Accuracy, Decomposition
from exactpca.engine import scoring
from exactpca.engine.settings import count_within
from exactpca.inputs import Opened, open_for_model, open_scores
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
        scales = self.decomposition.scales
        return np.ones(len(self.mean)) if scales is None else scales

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
        return open_for_model(data, self.labels, len(self.mean))

    def __repr__(self) -> str:
        return display.as_text(self.decomposition, self.labels)

    def _repr_html_(self) -> str:
        return display.as_html(self.decomposition, self.labels)
