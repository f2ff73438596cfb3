"""A running summary of rows, from which their exact PCA can be solved at any time."""

import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np

from exactpca import api, archive
from exactpca.analysis.choosing import check_rule
from exactpca.arrays import Floats
from exactpca.engine.settings import LEAST_TOL, MOST_TOL
from exactpca.errors import InputError
from exactpca.inputs import Opened, open_data, select_rows
from exactpca.inputs.streams import check_columns
from exactpca.inputs.weights import checked_weights
from exactpca.labels import Labels
from exactpca.model import Model
from exactpca.sources.partitioned import PartitionedSource
from exactpca.sources.running import DEFAULT_TOL, Precision, RunningSummary
from exactpca.sources.summarized import SummarizedSource
from exactpca.sources.summary import Detail, Summary, two_sum

_VECTORS = ("shift", "offset", "squares", "rounded")
_GAP_RULES = ("error", "drop")


class Moments:
    """The count, mean and scatter of all the rows given so far, in p x p memory.

    Args:
        missing: "error" refuses a batch that has a gap, and "drop" leaves out those rows.
        tol: The best relative accuracy that `fit` may be asked for.
    """

    def __init__(self, *, missing: str = "error", tol: float = DEFAULT_TOL) -> None:
        if missing not in _GAP_RULES:
            raise InputError(f"missing must be one of {_GAP_RULES} for batches, not {missing!r}.")
        if not (isinstance(tol, float) and LEAST_TOL <= tol <= MOST_TOL):
            raise InputError(f"tol must be from {LEAST_TOL} to {MOST_TOL}, not {tol!r}.")
        self.missing, self._tol, self._labels = missing, tol, Labels()
        self._running: RunningSummary | None = None

    @property
    def n_samples(self) -> int:
        """The rows counted so far."""
        return 0 if self._running is None else self._running.count

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        """The columns' names, if a batch had any."""
        return self._labels.feature_names

    @property
    def mean(self) -> Floats:
        """Each column's weighted mean."""
        summary = self._started().summary()
        return two_sum(summary.shift, summary.offset)[0]

    def update(self, data: Any, weights: Any = None) -> Self:
        """Add rows, of any kind that `exactpca.fit` takes. If this raises, none are added.

        Weights are on one scale across all the calls, and a row without one has the weight 1.
        """
        opened, names = open_data(data, weights=weights), self.feature_names
        if self._running is not None:
            check_columns("The batch", opened, names, self._running.columns)
            if names and opened.labels.feature_names not in (None, names):
                batch = Moments(missing=self.missing, tol=self._tol).update(opened, weights)
                self._running.absorb(batch._arranged_like(self))
                return self
        with opened:
            self._add(opened, weights)
        if names is None and opened.labels.feature_names:
            self._labels = opened.labels
        return self

    def _add(self, opened: Opened, weights: Any) -> None:
        source = opened.source
        running = self._running or RunningSummary(source.n_columns, guard_tol=self._tol)
        given = opened.weights if isinstance(weights, str) else weights
        if given is None or checked_weights(given, source.n_rows).any():
            source = select_rows(opened, weights, self.missing == "drop", relative=False)
            if isinstance(source, PartitionedSource):
                running.absorb(source.summarized(Detail.CROSS, self._tol))
            else:
                running.add(source)
        self._running = running

    def merge(self, other: "Moments") -> "Moments":
        """A new summary of the rows of both. Neither is changed."""
        if not isinstance(other, Moments):
            raise InputError(f"merge takes another Moments, not a {type(other).__name__}.")
        merged = Moments(missing=self.missing, tol=max(self._tol, other._tol))
        merged._labels = self._labels if self.feature_names else other._labels
        for part in self, other:
            if part._running is None:
                continue
            merged._running = merged._running or RunningSummary(
                part._running.columns, guard_tol=merged._tol
            )
            merged._running.absorb(part._arranged_like(merged))
        return merged

    def _arranged_like(self, whole: "Moments") -> RunningSummary:
        running, names, own = self._running, whole.feature_names, self.feature_names
        assert running is not None and whole._running is not None
        summary = running.summary()
        like = Opened(SummarizedSource(summary, np.dtype(float)), self._labels)
        check_columns("The other summary", like, names, whole._running.columns)
        if not (names and own and running.precision) or names == own:
            return running
        position = {name: index for index, name in enumerate(own)}
        order, (dtype, epsilon) = [position[name] for name in names], running.precision
        arranged = summary._replace(
            **{name: getattr(summary, name)[order] for name in _VECTORS},
            cross=None if summary.cross is None else summary.cross[np.ix_(order, order)],
            factor=None if summary.factor is None else summary.factor[:, order],
        )
        epsilon = np.broadcast_to(epsilon, len(order))[order]
        return RunningSummary.resumed(arranged, Precision(dtype, epsilon), self._tol)

    def fit(
        self,
        n_components: api.Count = None,
        *,
        center: bool = True,
        scale: Any = False,
        ddof: float = 1,
    ) -> Model:
        """What `exactpca.fit` gives for all the rows so far. More can be added afterwards."""
        if isinstance(n_components, str):
            check_summary_rule(n_components)
        opened = self.opened()
        tol = None if self._tol == DEFAULT_TOL else self._tol
        options: dict[str, Any] = {"center": center, "scale": scale, "ddof": ddof, "tol": tol}
        return replace(api.fit(opened, n_components, **options), missing=self.missing)

    def opened(self) -> Opened:
        """The rows so far, as the engine takes them."""
        running = self._started()
        assert running.precision is not None
        source = running.wide_rows() or SummarizedSource(running.summary(), *running.precision)
        return Opened(source, self._labels)

    def _started(self) -> RunningSummary:
        if self._running is None or not self._running.count:
            raise InputError("The summary has no rows yet. Call update with some first.")
        return self._running

    def save(self, path: archive.Path) -> None:
        """Write the summary for `Moments.load`. An earlier file is replaced only by a whole one."""
        content: dict[str, Any] = {"missing": self.missing, "tol": self._tol, "count": 0}
        if self._running is not None and self._running.precision is not None:
            dtype, epsilon = self._running.precision
            content |= self._running.summary()._asdict() | self._labels._asdict()
            content |= {"dtype": dtype.str, "epsilon": np.full(self._running.columns, epsilon)}
        archive.write(path, "moments", content)

    @classmethod
    def load(cls, path: archive.Path) -> Self:
        """Read what `save` wrote. Nothing in the file is ever run."""
        with archive.reading(path, "moments") as content:
            moments = cls(missing=content["missing"], tol=content["tol"])
            if content["count"]:
                summary, names = _saved_summary(content), content["feature_names"]
                columns, dtype = len(summary.shift), np.dtype(content["dtype"])
                if dtype.kind not in "fiub" or (names is not None and len(names) != columns):
                    raise ValueError("the type or the names do not match the columns")
                kind = Precision(dtype, archive.checked(content, "epsilon", (columns,)))
                moments._running = RunningSummary.resumed(summary, kind, moments._tol)
                moments._labels = Labels(names and tuple(map(str, names)), str(content["library"]))
            return moments

    def __getstate__(self) -> dict[str, Any]:
        """A pickle or a copy holds the summary, and none of the rows that were waiting for it."""
        running = copy.copy(self._running)
        if running is not None:
            running.summary()
        return vars(self) | {"_running": running}

    def __repr__(self) -> str:
        columns = "" if self._running is None else f" x {self._running.columns:,} columns"
        return f"<Moments of {self.n_samples:,} rows{columns}>"


def check_summary_rule(rule: str) -> None:
    """Refuse a rule for the number of components that a summary cannot serve."""
    check_rule(rule)
    if rule == "cv":
        raise InputError(
            "n_components='cv' needs the rows, and only their summary is kept. Use another rule, "
            "or exactpca.fit."
        )


def _saved_summary(content: dict[str, Any]) -> Summary:
    p, cross, factor = len(content["shift"]), content["cross"], content["factor"]
    shift, offset, squares, rounded = (archive.checked(content, name, (p,)) for name in _VECTORS)
    count, weights = int(content["count"]), (content["weight"], content["squared_weight"])
    positive = count > 0 and all(0 < weight < np.inf for weight in weights)
    if not positive or squares.min() < 0 or (cross is None and factor is None):
        raise ValueError("its counts or sums are impossible")
    return Summary(
        count,
        float(weights[0]),
        float(weights[1]),
        shift,
        offset,
        squares,
        rounded,
        None if cross is None else archive.checked(content, "cross", (p, p)),
        None if factor is None else archive.checked(content, "factor", (len(factor), p)),
    )
