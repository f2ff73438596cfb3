"""The definitions and identities of PCA, on every route and dtype."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import exactpca

ROUTES = ["auto", "covariance", "gram", "svd", "krylov"]
every_route = pytest.mark.parametrize("solver", ROUTES)


@every_route
def test_three_rows_by_hand(solver):
    rows = [(1, 1), (2, 0), (3, 2)]
    model = exactpca.fit(rows, solver=solver)
    assert_allclose(model.mean, [2, 1])
    assert_allclose(exactpca.covariance(rows), [[1, 0.5], [0.5, 1]])
    assert_allclose(model.variances, [1.5, 0.5])
    assert_allclose(model.singular_values, [3**0.5, 1])
    assert_allclose(model.components, np.array([[1, 1], [1, -1]]) / 2**0.5)


@every_route
def test_rows_on_a_line(solver):
    model = exactpca.fit([(0, 0), (1, 2), (2, 4)], solver=solver)
    assert_allclose(model.variances, [5, 0], atol=0)
    assert_allclose(model.singular_values, [10**0.5, 0], atol=0)
    assert_allclose(model.components, np.array([[1, 2], [2, -1]]) / 5**0.5)
    assert model.rank == 1


def test_centring_comes_first():
    rows = [(10, 0), (11, 1), (12, 2)]
    assert_allclose(exactpca.covariance(rows), [[1, 1], [1, 1]])
    assert_allclose(exactpca.covariance(rows, ddof=0), np.full((2, 2), 2 / 3))
    assert_allclose(exactpca.center(rows), (np.eye(3) - 1 / 3) @ rows, atol=1e-14)
    raw = exactpca.fit(rows, center=False)
    assert_allclose(
        raw.components.T * raw.singular_values**2 @ raw.components, [[365, 35], [35, 5]]
    )
    assert "NOT centred" in repr(raw)
    assert "NOT" not in repr(exactpca.fit(rows))


@every_route
@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", "g", "i8", "u1", "i2", "?", ">f8"])
@pytest.mark.parametrize(("n", "p", "ddof"), [(60, 9, 1), (8, 30, 0)])
def test_identities(solver, dtype, n, p, ddof):
    rng = np.random.default_rng(n)
    X = (rng.random((n, p)) * rng.uniform(20, 100, p) * (rng.random((n, p)) < 0.6)).astype(dtype)
    centred = X.astype(float) - X.astype(float).mean(axis=0)
    S = centred.T @ centred / (n - ddof)
    model = exactpca.fit(X, solver=solver, ddof=ddof)
    V, k, near = model.components, 3, {"atol": 1e-9 * np.trace(S)}
    assert model.rank == min(n - 1, p)
    assert_allclose(V @ S, model.variances[:, None] * V, **near)
    assert_allclose(model.singular_values, np.linalg.svd(centred)[1], atol=1e-8)
    assert_allclose(np.sum((centred @ V.T) ** 2, axis=0), (n - ddof) * model.variances, **near)
    assert_allclose(model.total_variance, np.trace(S))

    leading = exactpca.fit(X, k, solver=solver, ddof=ddof)
    error = leading.reconstruction_error(X).sum()
    assert_allclose(error, (n - ddof) * model.variances[k:].sum(), rtol=1e-5)
    assert_allclose(np.sum((X.astype(float) - leading.reconstruct(X)) ** 2), error, rtol=1e-5)
    for step in np.geomspace(1e-2, 10, 8):
        rival = np.linalg.qr((V[:k] + step * rng.standard_normal((k, p))).T)[0].T
        assert np.trace(rival @ S @ rival.T) < model.variances[:k].sum()
        assert np.sum((centred - centred @ rival.T @ rival) ** 2) > error
        later = rival[0] - rival[0] @ V[:k].T @ V[:k]
        assert later @ S @ later <= model.variances[k] * (later @ later)


def test_null_directions_read_as_relations():
    a, b, other = np.random.default_rng(0).normal(20, 5, (3, 50))
    frame = pd.DataFrame({"a": a, "b": b, "total": a + b, "other": other * 1e-9, "one": 1.0})
    frame["fahrenheit"], frame["change"] = 1.8 * a + 32, b - a
    found = exactpca.null_directions(frame)
    assert found.relations == (
        "total = a + b",
        "one = 1",
        "fahrenheit = 1.8*a + 32",
        "change = -a + b",
    )
    assert_allclose(found.directions @ found.directions.T, np.eye(4), atol=1e-12)
    assert_allclose(exactpca.center(frame) @ found.directions.T, 0, atol=1e-11)
    assert exactpca.null_directions(frame[["a", "b"]]).count == 0


def test_null_directions_of_wide_data_stop_at_the_limit():
    X = np.random.default_rng(0).random((5, 300))
    found = exactpca.null_directions(X, limit=3)
    assert (found.count, found.directions.shape) == (296, (3, 300))
    assert_allclose(exactpca.center(X) @ found.directions.T, 0, atol=1e-12)
    assert repr(found).endswith("... and 293 more")


@every_route
@pytest.mark.parametrize(("share", "kept"), [(0.3, 1), (0.5, 2), (0.75, 3), (0.99, 4), (1.0, 4)])
def test_a_share_keeps_the_fewest_that_pass_it(solver, share, kept):
    signs = np.array([[1, 1], [1, -1]])
    X = np.kron(signs, np.kron(signs, signs))[:, 1:7] * np.sqrt([4, 2, 1, 1, 0, 0])
    assert exactpca.fit(X, share, solver=solver).n_components == kept
    assert exactpca.fit(X).truncate(share).n_components == kept


def test_a_covariance_matrix_gives_the_model_of_its_data():
    X = np.random.default_rng(0).standard_normal((40, 3)) * [1e-4, 1, 1e4]
    X = np.c_[X, X[:, 1] * 2]
    for scale in False, True:
        given, fitted = (
            exactpca.fit_covariance(np.cov(X.T), 40, scale=scale),
            exactpca.fit(X, scale=scale),
        )
        assert_allclose(given.variances, fitted.variances, rtol=1e-6)
        assert_allclose(given.components[:3], fitted.components[:3], atol=1e-6)
        assert given.rank == 3
