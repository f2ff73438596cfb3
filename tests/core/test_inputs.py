"""Every container gives the same answer, and bad input names its cause and place."""

import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import exactpca
from exactpca import InputError
from exactpca.errors import TooLargeError

X = np.random.default_rng(0).integers(0, 9, (40, 4)) * np.array([8.0, 4, 2, 1])
NAMES = list("abcd")
MODEL = exactpca.fit(X)
COLUMNS = dict(zip(NAMES, X.T, strict=True))


def with_duplicates(X):
    rows = sparse.csr_array(X)
    order = np.concatenate(
        [np.r_[span[::-1], span] for span in np.split(np.arange(rows.nnz), rows.indptr[1:-1])]
    )
    return sparse.csr_array((rows.data[order] / 2, rows.indices[order], 2 * rows.indptr), X.shape)


def with_long_indices(X):
    rows = sparse.csr_array(X)
    rows.indices, rows.indptr = rows.indices.astype(np.int64), rows.indptr.astype(np.int64)
    return rows


CONTAINERS = {
    "list": np.ndarray.tolist,
    "objects": lambda X: np.array([[Decimal(cell) for cell in row] for row in X]),
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "masked": np.ma.array,
    "pandas": pd.DataFrame,
    "pandas, mixed": lambda X: pd.DataFrame(X).astype({0: "Int64", 1: "f4", 2: "u1"}),
    "polars": lambda X: pl.DataFrame(X, orient="row").cast({"column_0": pl.Int32}),
    "arrow": lambda X: pa.table(list(X.T), names=NAMES),
    "duplicates": with_duplicates,
    "long indices": with_long_indices,
    "sparse matrix": lambda X: sparse.csr_matrix(X.astype(np.uint8)),
    **{
        kind: getattr(sparse, f"{kind}_array")
        for kind in ["csc", "coo", "lil", "dok", "bsr", "dia"]
    },
}


@pytest.mark.parametrize("kind", CONTAINERS)
def test_containers(kind, size):
    data = CONTAINERS[kind](X)
    model, scores = exactpca.fit_transform(data)
    assert_allclose(model.variances, MODEL.variances)
    assert_allclose(np.asarray(scores), (X - X.mean(axis=0)) @ MODEL.components.T, atol=1e-10)
    assert_allclose(np.asarray(model.reconstruct(data)), X, atol=1e-10)


def test_sparse_input_is_not_tidied_in_place():
    data = with_duplicates(X)
    indices = data.indices.copy()
    exactpca.fit(data)
    assert np.array_equal(data.indices, indices)


def test_a_frame_of_many_chunks_with_gaps_and_clocks():
    rng = np.random.default_rng(0)
    values = rng.integers(0, 1000, (90_000, 3))
    frame = pl.DataFrame(
        {"clock": values[:, 0] + 17 * 10**17, "b": values[:, 1] / 1.0, "c": values[:, 2]}
    )
    frame[70_000, "b"] = None
    chunked = pl.concat(list(frame.iter_slices(7001)), rechunk=False)
    want = exactpca.fit(np.delete(values, 70_000, axis=0)).variances
    assert_allclose(exactpca.fit(chunked, missing="drop").variances, want, rtol=1e-12)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_frames_are_matched_by_name_and_answered_in_kind(make):
    model = exactpca.fit(make(COLUMNS), 2)
    scores = model.transform(make({"note": ["x"] * 40} | dict(reversed(COLUMNS.items()))))
    assert type(scores) is type(make(COLUMNS))
    assert_allclose(np.asarray(scores["PC2"]), MODEL.transform(X)[:, 1], atol=1e-12)
    assert_allclose(np.asarray(model.inverse_transform(scores)["c"]), model.reconstruct(X)[:, 2])
    with pytest.raises(InputError, match="lacks the column 'd'"):
        model.transform(make({name: COLUMNS[name] for name in "abc"}))


def test_pandas_keeps_its_index():
    frame = pd.DataFrame(COLUMNS, index=range(100, 140))
    assert exactpca.fit(frame).transform(frame).index.equals(frame.index)


def spoiled(value):
    data = X.astype(float if isinstance(value, float) else object)
    data[31, 2] = value
    return data


@pytest.mark.parametrize("store", [np.asarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize(("value", "cause"), [(np.nan, "missing"), (-np.inf, "infinity")])
def test_bad_cells_are_placed(store, value, cause, size):
    data = store(spoiled(value))
    for call in (
        exactpca.fit,
        MODEL.transform,
        MODEL.reconstruct,
        exactpca.center,
        exactpca.covariance,
    ):
        with pytest.raises(InputError, match=f"{cause}.* row 31, column 2"):
            call(data)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (np.empty((0, 3)), {}, "0 samples"),
        (X[:1], {}, "1 sample"),
        (X[:, 0], {}, "2D"),
        (X[:, :0], {}, "0 feature"),
        ([[1, 2], [3]], {}, "Row 1 .* has 1 values"),
        (spoiled("n/a").tolist(), {}, "Row 31 .* column 2 holds 'n/a'"),
        (pd.DataFrame(spoiled("n/a"), columns=NAMES), {}, "Row 31 .* column 'c' holds"),
        (pd.DataFrame(spoiled(np.nan), columns=NAMES), {}, "row 31 .* column 'c'"),
        (pl.DataFrame({"a": [1, None, 3]}), {}, "missing .* row 1 .* column 'a'"),
        (np.ma.masked_equal(spoiled(-9.0), -9), {}, "missing .* row 31, column 2"),
        (pd.DataFrame(X, columns=list("abca")), {}, "named 'a'"),
        (X * 1j, {}, "Complex"),
        (X * 1e200, {}, "too large"),
        (X * 1e-200, {}, "too little"),
        (X * [1, 1, 1e-200, 1], {"scale": True}, "column 2 .* too little"),
        (spoiled(np.inf), {"missing": "drop"}, "infinity"),
        (X * np.nan, {"missing": "drop"}, "0 samples"),
        (X, {"n_components": 5}, "n_components=5"),
        (X, {"n_components": 1.5}, "n_components"),
        (X, {"weights": np.r_[np.ones(39), -1]}, "weight of row 39"),
        (X, {"weights": np.ones(3)}, "one weight a row"),
        (X, {"weights": np.zeros(40)}, "zero"),
        (X, {"scale": [1, 2, 0, 1]}, "column 2"),
        (X, {"solver": "fast"}, "solver"),
        (X, {"tol": 0}, "tol"),
        (X, {"ddof": 40}, "ddof=40"),
    ],
)
def test_bad_input(data, options, message):
    with pytest.raises(InputError, match=message):
        exactpca.fit(data, **options)


def test_a_wrong_column_count():
    with pytest.raises(InputError, match="3 columns, but the model expects 4"):
        MODEL.transform(X[:, :3])


def test_work_too_large_for_memory_is_refused_at_once():
    with pytest.raises(TooLargeError, match="fewer components"):
        exactpca.fit(sparse.eye_array(2_000_000, format="csr"))


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_dropped_rows_keep_their_place(store, size):
    model, scores = exactpca.fit_transform(store(spoiled(np.nan)), missing="drop")
    assert_allclose(model.variances, exactpca.fit(np.delete(X, 31, axis=0)).variances)
    assert model.n_samples == 39
    assert np.flatnonzero(np.isnan(scores).any(axis=1)).tolist() == [31]


def test_weights_are_relative_and_zero_leaves_a_row_out(size):
    weights = np.arange(40.0)
    model = exactpca.fit(X, weights=weights * 1e300)
    assert_allclose(model.variances, np.linalg.eigvalsh(np.cov(X.T, aweights=weights))[::-1])
    assert model.n_samples == 39


@pytest.mark.parametrize("store", [np.asarray, np.asfortranarray, pd.DataFrame, pl.DataFrame])
def test_large_input_is_not_copied(store):
    values = np.random.default_rng(0).random((600_000, 20))
    data = store(values)
    exactpca.fit(data, 2)
    tracemalloc.start()
    exactpca.fit(data, 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values.nbytes / 4
