"""The functions that users call: open the input, run the engine, wrap the result."""

from typing import Any

import numpy as np

from exactpca import archive, memory
from exactpca.analysis import relations
from exactpca.analysis.relations import NullDirections
from exactpca.arrays import Floats
from exactpca.decomposition import Decomposition
from exactpca.engine.given import decompose_covariance
from exactpca.engine.run import decompose
from exactpca.engine.settings import settings_for
from exactpca.errors import InputError
from exactpca.inputs import Opened, open_data, select_rows
from exactpca.model import Model
from exactpca.sources.base import Centre
from exactpca.sources.standardized import Scaling, Standardized
from exactpca.sources.summary import Detail

Count = int | float | str | None
MISSING = ("error", "drop")


def fit(
    data: Any,
    n_components: Count = None,
    *,
    center: bool = True,
    scale: Any = False,
    ddof: float = 1,
    weights: Any = None,
    missing: str = "error",
    tol: float | None = None,
    solver: str = "auto",
    memory: float | str | None = None,
) -> Model:
    """The exact sample PCA of `data`, whose rows are samples.

    Args:
        data: An array, a sparse matrix, a frame, a file or a stream. It is never written to.
        n_components: A count; a share of the variance to pass, where 1.0 keeps every component
            that has variance; the name of a rule; or None for min(rows, columns).
        center: False leaves the mean in, which gives a plain SVD rather than a PCA.
        scale: True divides each column by its standard deviation, "pareto" by that one's square
            root. Or give one divisor a column.
        ddof: Variances are divided by n - ddof.
        weights: One relative weight a row.
        missing: "error" refuses gaps, and "drop" leaves out the rows that have any.
        tol: The relative accuracy. The default is 1e-9, or 1e-5 for float32 data.
        solver: "covariance", "gram", "svd" or "krylov" forces a route. All give the same model.
        memory: What the fit's own arrays may take, in bytes or as text such as "2GB".
    """
    opened = open_data(data)
    options = {"center": center, "scale": scale, "ddof": ddof, "tol": tol, "solver": solver}
    fitted = fit_opened(opened, n_components, weights, missing, memory, False, options)
    return Model(fitted, opened.labels, missing)


def fit_opened(
    opened: Opened,
    n_components: Count,
    weights: Any,
    missing: str,
    budget: float | str | None,
    weights_count_rows: bool,
    options: dict[str, Any],
) -> Decomposition:
    """The work that `fit` and the estimator share."""
    if missing not in MISSING:
        raise InputError(f"missing must be one of {MISSING}, not {missing!r}.")
    settings = settings_for(
        opened.source,
        n_components,
        memory=memory.parse(budget),
        weights_count_rows=weights_count_rows,
        **options,
    )
    with opened:
        source = select_rows(opened, weights, missing == "drop", not weights_count_rows)
        return decompose(source, settings)


def fit_transform(data: Any, n_components: Count = None, **options: Any) -> tuple[Model, Any]:
    """`fit`, with the same arguments, and the scores of the same rows."""
    opened = open_data(data)
    if not opened.source.rereadable:
        raise InputError(
            "fit_transform reads the data twice, and this stream can be read once. Pass a file or "
            "a list of batches, or call fit and then transform on a fresh stream."
        )
    model = fit(opened, n_components, **options)
    return model, model.transform(opened)


def fit_covariance(
    S: Any, n_samples: int, n_components: Count = None, *, scale: Any = False, ddof: float = 1
) -> Model:
    """The PCA of `n_samples` rows whose covariance or correlation matrix is `S`.

    The mean is unknown, so the model transforms rows that are already centred.
    """
    with open_data(S) as opened:
        source, zeros = opened.source, np.zeros(opened.source.n_columns)
        matrix = source.map_rows(lambda rows: rows, Centre(zeros, zeros, zeros), len(zeros))
    return Model(decompose_covariance(matrix, n_samples, n_components, scale, ddof), opened.labels)


def center(data: Any) -> Any:
    """`data` less its column means: H·X with H = I - 11'/n, which is never formed."""
    with open_data(data) as opened:
        source = opened.source
        centre = Standardized(source, Scaling(ddof=0), Detail.COLUMNS).centre
        centred = source.map_rows(lambda rows: rows, centre, source.n_columns)
        return opened.wrap(centred, opened.labels.columns(source.n_columns))


def covariance(data: Any, ddof: float = 1) -> Floats:
    """The p x p matrix Xc'·Xc / (n - ddof) of the centred data Xc, in float64."""
    with open_data(data) as opened:
        source, p = opened.source, opened.source.n_columns
        memory.require(24 * p * p, f"The covariance of {p:,} columns", "fit does not need it.")
        centred = Standardized(source, settings_for(source, ddof=ddof).scaling, Detail.CROSS)
    return centred.summary.scatter() / centred.divisor


def null_directions(data: Any, limit: int = 20) -> NullDirections:
    """The directions in which `data` does not vary: at most `limit`, as relations of columns."""
    if not isinstance(limit, int | np.integer) or limit < 0:
        raise InputError(f"limit must be a whole number from 0 up, not {limit!r}.")
    model = fit(data, scale=True)
    return relations.null_directions(model.decomposition, model.labels, limit)


def load(path: archive.Path) -> Model:
    """Read a model that `Model.save` wrote. Nothing in the file is ever run."""
    with archive.reading(path, "model") as content:
        return Model(*archive.model_records(content), MISSING[MISSING.index(content["missing"])])
