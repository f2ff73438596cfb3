"""What the yardstick leaves out: other methods, layouts, spectra, the planner, and more rows.

python benchmarks/beyond.py [methods] [layouts] [spectra] [planner] [scaling]
"""

import sys
import tracemalloc
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from contenders import CONTENDERS
from scipy.fft import dct
from sklearn import decomposition
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from timing import report, seconds
from truth import allowed_error, covariance, true_variances, worst_error
from workloads import Matrix, cells, correlated, single

import exactpca

RNG = np.random.default_rng(11)
quick = partial(seconds, budget=0.4)


def libraries() -> dict[str, type]:
    from sklearnex.decomposition import PCA

    return {"sklearn": decomposition.PCA, "intelex": PCA}


def race(
    job: str, ours: Callable[[], object], peers: dict[str, Callable], target: float = 1
) -> None:
    times = {name: quick(call) for name, call in peers.items()}
    best = min(times, key=times.__getitem__)
    report(job, quick(ours), best, times[best], target)


def methods() -> None:
    for label, X, k in [
        ("600,000 x 120", correlated(RNG, 600_000, 120), 12),
        ("100,000 x 512 float32", single(RNG, 100_000, 512), 96),
        ("3,000 x 40", correlated(RNG, 3_000, 40), 5),
    ]:
        ours = exactpca.PCA(k).fit(X)
        peers = {
            name: PCA(k, svd_solver="covariance_eigh").fit(X) for name, PCA in libraries().items()
        }
        for method, data in (
            ("transform", X),
            ("fit_transform", X),
            ("inverse_transform", ours.transform(X)),
        ):
            calls = {name: partial(getattr(peer, method), data) for name, peer in peers.items()}
            race(f"{method}, {label}", partial(getattr(ours, method), data), calls)
        for method, row in ("transform", X[:1]), ("inverse_transform", ours.transform(X[:1])):
            call = {"sklearn": partial(getattr(peers["sklearn"], method), row)}
            race(
                f"{method}, one row of {label}",
                partial(getattr(ours, method), row),
                call,
                3 if method == "transform" else 1,
            )
    X = cells(RNG, 60_000, 3_000)
    ours, peer = exactpca.PCA(40).fit(X), decomposition.PCA(40).fit(X)
    race(
        "transform, 60,000 x 3,000 sparse",
        partial(ours.transform, X),
        {"sklearn": partial(peer.transform, X)},
    )


def layouts() -> None:
    for n, p in (600_000, 120), (3_000, 40):
        X = correlated(RNG, n, p)
        direct = {name: PCA(12, svd_solver="covariance_eigh") for name, PCA in libraries().items()}
        for label, data in [
            ("Fortran order", np.asfortranarray(X)),
            ("pandas", pd.DataFrame(X).add_prefix("x").copy()),
            ("Polars", pl.from_numpy(X)),
        ]:
            peers = {name: partial(peer.fit, data) for name, peer in direct.items()}
            race(f"{label}, {n:,} x {p}", partial(exactpca.PCA(12).fit, data), peers)
        scaled = {
            name: partial(make_pipeline(StandardScaler(), peer).fit, X)
            for name, peer in direct.items()
        }
        race(f"scale=True, {n:,} x {p}", partial(exactpca.PCA(12, scale=True).fit, X), scaled)
        weights = RNG.random(n)
        weighted = {
            "np.cov and eigh": lambda X=X, w=weights: np.linalg.eigh(np.cov(X.T, aweights=w))
        }
        race(f"weights, {n:,} x {p}", partial(exactpca.fit, X, 12, weights=weights), weighted)
    race_right(
        "CSC, 60,000 x 3,000", cells(RNG, 60_000, 3_000).tocsc(), 40, ["sklearn-arpack", "propack"]
    )


def race_right(job: str, X: Matrix, k: int, names: list[str]) -> None:
    """Only peers whose answer is right take part. Ours must be."""
    S, truth = covariance(X), true_variances(X, k)
    truth[truth < 1e-13 * truth[0]] = 0
    ours, peers = CONTENDERS["exactpca"](), {}
    # The reference is itself a float64 cross-product, so it blurs at the size of the largest.
    allowed = allowed_error(X) + 1e-14 * truth[0] / truth[truth > 0][-1]
    assert worst_error(S, truth, *ours(X, k)) <= allowed, job
    for name in names:
        fit = CONTENDERS[name]()
        with suppress(np.linalg.LinAlgError):
            if worst_error(S, truth, *fit(X, k)) <= 10 * allowed:
                peers[name] = partial(fit, X, k)
    race(job, partial(ours, X, k), peers)


def with_deviations(n: int, deviations: np.ndarray, mixed: bool = True) -> np.ndarray:
    X = RNG.standard_normal((n, len(deviations))) * deviations
    return dct(X, axis=1, norm="ortho") if mixed else X


def spectra() -> None:
    for n, p in (30_000, 1_200), (5_000, 3_000):
        ranks = np.arange(1.0, p + 1)
        whitened = np.linalg.qr((noise := RNG.standard_normal((n, 60))) - noise.mean(axis=0))[0]
        kinds = {
            "flat noise": with_deviations(n, np.where(ranks <= 5, 6.0, 1.0)),
            "fast decay": with_deviations(n, 0.85**ranks),
            "rank 12": with_deviations(n, 1.0 * (ranks <= 12)),
            "repeated variances": dct(whitened * np.repeat([3, 1], [20, 40]), n=p, norm="ortho"),
            "mixed units": correlated(RNG, n, p) * RNG.lognormal(0, 3, p),
        }
        for kind, X in kinds.items():
            names = ["intelex", "sklearn-cov", *(["propack", "sklearn"] if n < 10 * p else [])]
            race_right(f"{kind}, {n:,} x {p:,}, k=25", X, 25, names)


def planner() -> None:
    """The planned route beside the best forced one, across the switches."""
    dense = [(20_000, 150, 5), (20_000, 170, 5), (500, 480, 10), (480, 500, None), (30_000, 700, 3)]
    dense += [(30_000, 1_000, 30), (20_000, 1_500, 2), (20_000, 1_500, 100), (8_000, 3_000, 10)]
    dense += [(8_000, 3_000, 80), (3_000, 3_000, 250), (1_200, 25_000, 5), (2_500, 12_000, 40)]
    cases = [(correlated(RNG, n, p), k) for n, p, k in dense]
    cases += [(single(RNG, 40_000, 1_800), 20), (correlated(RNG, 4_000, 1_200), 0.5)]
    cases += [
        (cells(RNG, n, p), k)
        for n, p, k in [
            (50_000, 600, 20),
            (50_000, 2_500, 10),
            (50_000, 2_500, 150),
            (2_000, 20_000, 30),
        ]
    ]
    for X, k in cases:
        routes = ["covariance"] * (X.shape[1] <= 4_000) + ["gram"] * (X.shape[0] <= 4_000)
        forced = {
            route: partial(exactpca.fit, X, k, solver=route)
            for route in [*routes, *["krylov"] * bool(k)]
        }
        job = (
            f"{exactpca.fit(X, k).accuracy.route}, {X.shape[0]:,} x {X.shape[1]:,} {X.dtype}, k={k}"
        )
        race(job, partial(exactpca.fit, X, k), forced, 1 / 1.3)


def scaling() -> None:
    for label, make, n, p in ("dense", correlated, 300_000, 64), ("sparse", cells, 30_000, 1_000):
        for X in make(RNG, n, p), make(RNG, 10 * n, p):
            time = quick(partial(exactpca.fit, X, 10))
            tracemalloc.start()
            exactpca.fit(X, 10)
            peak = tracemalloc.get_traced_memory()[1] / 2**20
            tracemalloc.stop()
            print(f"{label} {X.shape[0]:,} x {p:,}: {time:.3g} s, {peak:.1f} MB beyond the input")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {part.__name__: part for part in (methods, layouts, spectra, planner, scaling)}
    for name in sys.argv[1:] or parts:
        parts[name]()
