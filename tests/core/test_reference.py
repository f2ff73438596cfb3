"""R's prcomp and cov.wt on real data."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import assert_promise, exact_pca
from scipy import sparse, stats

import exactpca
from exactpca.readers import ReadOptions, open_table

HDI = "HDR21-22_Statistical_Annex_HDI_Table.xlsx"
FILES = {
    "People": ("People.csv", {}),
    "USArrests": ("USArrests.csv", {}),
    "airquality": ("airquality.csv", {"exclude": ["Month", "Day"]}),
    "airway": ("airway_scaledcounts.csv", {"transpose": True}),
    "decathlon": ("decathlon.csv", {"exclude": ["Rank", "Points"]}),
    "hdi": (HDI, {"range": "A9:K202", "columns": list("EGIK")}),
    "pbmc68k_reduced": ("10x_pbmc68k_reduced.h5ad", {}),
    "peach_spectra_brix": ("peach_spectra_brix.csv", {"exclude": ["Brix"]}),
    "penguins": ("penguins.csv", {"exclude": ["year"]}),
    "state_x77": ("state_x77.csv", {"exclude": ["Population"]}),
    "temperature_france": ("temperature_france.csv", {"exclude": ["Lati", "Long", "Moye", "Ampl"]}),
    "tenx_v3": ("tenx_v3", {}),
    "tep_fault1": ("tep/d00.dat", {"transpose": True}),
    "winequality-red": ("winequality-red.csv", {"exclude": ["quality"]}),
}


def read(path, **options):
    parts = [batch.values for batch in open_table(path, ReadOptions(**options)).batches()]
    X = np.vstack([part.toarray() if sparse.issparse(part) else part for part in parts]).astype(
        float
    )
    return X[~np.isnan(X).any(axis=1)]


def prepared(X, dataset, analysis):
    if dataset == "airway":
        X = np.log2(X + 1)
    if dataset == "tenx_v3" and analysis != "prcomp_unscaled":
        X = np.log1p(X)
    if analysis == "prcomp_top500":
        return X[:, np.argsort(-X.var(axis=0), kind="stable")[:500]]
    if analysis == "prcomp_snv":
        return stats.zscore(X, axis=1, ddof=1)
    return X[:, X.var(axis=0) > 0] if analysis == "prcomp_scaled" else X


def assert_matches(model, X, deviations, want):
    """The components for which `deviations` are given."""
    tolerance = want["tolerance"]
    rank = min(want.get("numerical_rank", len(deviations)), len(deviations))
    assert_allclose(model.variances[:rank] ** 0.5, deviations[:rank], rtol=tolerance)
    assert_allclose(model.mean[: len(want["center"])], want["center"], rtol=tolerance, atol=1e-12)
    rotation, scores = (np.array(want[name]["values"])[:, :rank] for name in ("rotation", "scores"))
    ours = model.transform(X[:5])[:, : scores.shape[1]]
    signs = np.sign(np.sum(ours * scores, axis=0))
    assert_allclose(ours * signs, scores, atol=tolerance * deviations[0])
    assert_allclose(
        model.components.T[: len(rotation), : len(signs)] * signs, rotation, atol=tolerance
    )


def analyses(shared_data, dataset, prefix):
    found = json.loads((shared_data / "reference" / f"{dataset}.json").read_text("utf-8"))
    chosen = {name: want for name, want in found["analyses"].items() if name.startswith(prefix)}
    assert chosen
    return chosen.items()


@pytest.mark.parametrize("dataset", FILES)
def test_prcomp(shared_data, dataset):
    file, options = FILES[dataset]
    for name, want in analyses(shared_data, dataset, "prcomp"):
        raw = {"dataset": "raw/X"} if name == "prcomp_raw_sparse" else {}
        X = prepared(read(shared_data / file, **options, **raw), dataset, name)
        data = sparse.csr_array(X) if raw or dataset == "tenx_v3" else X
        model = exactpca.fit(data, scale=name == "prcomp_scaled")
        assert model.rank == want.get("numerical_rank", len(want["sdev"]))
        assert_matches(model, X, want["sdev"], want)


def test_cov_wt(shared_data):
    table = read(shared_data / "state_x77.csv")
    weights, X = table[:, 0], table[:, 1:]
    for name, want in analyses(shared_data, "state_x77", "covwt"):
        options = {
            "weights": weights,
            "ddof": int(name != "covwt_ml"),
            "scale": name == "covwt_cor",
        }
        model, values = exactpca.fit(X, **options), np.array(want["eigenvalues"])
        assert_allclose(model.variances, values, rtol=0, atol=want["tolerance"] * values[0])
        # R's eigen() rounds at the size of the largest value: its "ML" and "unbiased" vectors,
        # which should be equal, differ by 2e-8 from the fourth on. The oracle judges those.
        assert_matches(model, X, np.sqrt(values[values > 1e-7 * values[0]]), want)
        assert_promise(model, exact_pca(X, **options))
