"""8-bit, 16-bit and float32 products give the exact answer, or give way to float64."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import assert_planted, planted
from scipy.linalg import hadamard

import exactpca
from exactpca.engine import plan

pytestmark = pytest.mark.parametrize("size", ["large"], indirect=True)
RANKS = np.arange(1.0, 200)
SPECTRA = {
    "slow decay": RANKS**-0.5,
    "fast decay": 0.3 ** RANKS[:12],
    "one dominant": np.r_[300, RANKS[1:] ** -0.5],
    "near ties at the cut": np.r_[3, 2, 1 + 1e-8 * RANKS[:40][::-1], np.full(100, 0.5)],
    "low rank": np.array([3.0, 2.0]),
}


@pytest.fixture
def coarse(monkeypatch, size):
    """Start from 16-bit products, however small the data."""
    monkeypatch.setattr(plan, "_COARSE_GAIN", 1e9)


@pytest.mark.parametrize("spectrum", SPECTRA)
@pytest.mark.parametrize(("solver", "shape"), [("covariance", (9000, 250)), ("gram", (250, 9000))])
def test_a_coarse_product_keeps_the_promise(coarse, spectrum, solver, shape):
    deviations = SPECTRA[spectrum]
    X = planted(*shape, deviations) + (spectrum != "low rank")
    model = exactpca.fit(X, 5, solver=solver)
    assert_planted(model, X, deviations)
    want = deviations[:5] ** 2
    errors = abs(model.variances[: len(want)] / want - 1)
    assert (errors <= model.accuracy.variance_error[: len(want)]).all()


def test_a_coarse_product_needs_one_more_pass_on_ordinary_data(coarse):
    X = planted(9000, 250, SPECTRA["slow decay"])
    assert exactpca.fit(X, 5, solver="covariance").accuracy.passes == 2


@pytest.mark.parametrize("unit", [1e-30, 1e-19, 1e19, 1e30])
def test_values_beyond_float32(coarse, unit):
    X = planted(2000, 250, SPECTRA["slow decay"])
    model = exactpca.fit(X * unit, 3, solver="covariance")
    assert_allclose(model.variances, unit**2 / RANKS[:3], rtol=1e-9)


@pytest.mark.parametrize("first", [1, 100, 1000])
def test_float32(size, first):
    X = planted(3000, 250, np.r_[first, RANKS[1:] ** -0.5]).astype(np.float32)
    want = np.linalg.svd(X - X.mean(axis=0, dtype=float), compute_uv=False) / 2999**0.5
    assert_planted(exactpca.fit(X, 8, solver="covariance"), X, want)


@pytest.mark.parametrize("dtype", ["u1", "i1", "?"])
@pytest.mark.parametrize("solver", ["covariance", "gram"])
@pytest.mark.parametrize("center", [True, False])
def test_bytes_that_barely_vary_far_from_the_middle(size, dtype, solver, center):
    rare = np.random.default_rng(0).random((301, 203)) < 0.01
    X = (rare + {"u1": 254, "i1": -128, "?": 0}[dtype]).astype(dtype)
    want = exactpca.fit(X.astype(float), 4, solver="svd", center=center)
    for data in X, np.asfortranarray(X):
        model = exactpca.fit(data, 4, solver=solver, center=center)
        assert_allclose(model.variances, want.variances, rtol=1e-9)
        assert_allclose(model.mean, want.mean, rtol=1e-15)


def test_masked_bytes(size):
    X = np.random.default_rng(0).integers(0, 256, (300, 40), np.uint8)
    model = exactpca.fit(np.ma.masked_array(X, np.eye(300, 40)), missing="drop")
    assert_allclose(model.variances, exactpca.fit(X[40:] / 1).variances)


def test_a_component_whose_float32_products_underflow_is_found(size):
    H = hadamard(1024)[:, 1:]
    weak, strong = H[:, :150] + H[:, [150]] / 4, H[:, 200:300] / 8 + H[:, [300]]
    X = np.c_[weak, strong * 2.0**-80].astype(np.float32)
    model = exactpca.fit(X, 1, scale=True, solver="covariance")
    assert_allclose(model.variances, (100 * 64 + 1) / 65, rtol=1e-5)
