"""FactoMineR, psych, GPArotation, missMDA and textbook control limits, on real data."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linear_sum_assignment

import exactpca

SEMICOLONS = {"sep": ";", "index_col": 0}
# The file, how to read it, and its active columns.
FILES = {
    "Harman74_cor": ("Harman74_cor.csv", {"index_col": 0}, slice(None)),
    "People": ("People.csv", {**SEMICOLONS, "decimal": ","}, slice(None)),
    "USArrests": ("USArrests.csv", {"index_col": 0}, slice(None)),
    "airquality": ("airquality.csv", {}, slice(4)),
    "decathlon": ("decathlon.csv", SEMICOLONS, slice(10)),
    "peach_spectra_brix": ("peach_spectra_brix.csv", {}, slice(1, None)),
    "penguins": ("penguins.csv", {}, slice(2, 6)),
    "state_x77": ("state_x77.csv", {"index_col": 0}, slice(1, None)),
    "temperature_france": (
        "temperature_france.csv",
        {**SEMICOLONS, "encoding": "latin1"},
        slice(12),
    ),
    "tep_fault1": ("tep/d00.dat", {"sep": r"\s+", "header": None}, slice(None)),
    "winequality-red": ("winequality-red.csv", {"sep": ";"}, slice(11)),
}
ROTATED = ["Harman74_cor", "USArrests", "decathlon", "winequality-red"]


@pytest.fixture
def case(shared_data):
    def load(dataset, analysis):
        file, options, active = FILES[dataset]
        table = pd.read_csv(shared_data / file, **options)
        table = table.T if dataset == "tep_fault1" else table
        found = json.loads((shared_data / "reference" / f"{dataset}.json").read_text("utf-8"))
        want = found["analyses"][analysis]

        def same(ours, theirs):
            theirs = values(theirs)
            ours = np.asarray(ours, float)
            assert ours.shape == theirs.shape
            assert np.abs(ours - theirs).max() <= want["tolerance"] * np.abs(theirs).max()

        return table, table.iloc[:, active], want, same

    return load


def values(entry):
    return np.array(entry["values"] if isinstance(entry, dict) else entry, float)


def scaled_fit(dataset, X, k=None):
    if dataset == "Harman74_cor":
        return exactpca.fit_covariance(X, 145, k)
    return exactpca.fit(X, k, scale=True)


def matching(ours, theirs):
    """The signed permutation that takes our columns to theirs."""
    distances = [
        ((theirs[:, None] - s * np.asarray(ours)[:, :, None]) ** 2).sum(0) for s in (1, -1)
    ]
    rows, columns = linear_sum_assignment(np.minimum(*distances))
    turn = np.zeros((len(rows), len(rows)))
    turn[rows, columns] = np.sign(distances[1] - distances[0])[rows, columns]
    return turn


@pytest.mark.parametrize(
    ("dataset", "analysis"),
    [
        *((name, "factominer") for name in [*ROTATED[1:], "penguins", "temperature_france"]),
        ("USArrests", "factominer_unscaled"),
        ("decathlon", "factominer_ind_sup"),
        ("decathlon", "factominer_row_w"),
        ("state_x77", "factominer_row_w"),
    ],
)
def test_factominer(case, dataset, analysis):
    whole, X, want, same = case(dataset, analysis)
    table = whole.loc[X.dropna().index][: 37 if "ind_sup" in want else None]
    weights = table.get("Points", table.get("Population")) if "row_w" in analysis else None
    k = len(want["var"]["coord"]["cols"])
    options = {"scale": "unscaled" not in analysis, "ddof": 0, "weights": weights}
    complete = exactpca.fit(table[X.columns], **options)
    same(complete.summary()[["variance", "ratio", "cumulative"]] * [1, 100, 100], want["eig"])
    model = complete.truncate(k)
    signs = np.sign((model.loadings().to_numpy() * values(want["var"]["coord"])).sum(axis=0))
    same(model.loadings() * signs, want["var"]["coord"])
    same(model.correlations() * signs, want["var"]["cor"])
    same(model.cos2(), want["var"]["cos2"])
    same(model.contributions() * 100, want["var"]["contrib"])
    same(model.contributions(table, weights)[:5] * 100, want["ind"]["contrib"])
    for name, rows in {"ind": table[:5], "ind_sup": whole[37:]}.items():
        if name in want:
            same(model.transform(rows) * signs, want[name]["coord"])
            same(model.cos2(rows), want[name]["cos2"])
            same(model.truncate(0).reconstruction_error(rows) ** 0.5, want[name]["dist"])
    if extra := want.get("quanti_sup"):
        ours = model.supplementary_variables(table, extra["cor"]["rows"], weights)
        same(ours.loadings * signs, extra["coord"])
        same(ours.correlations * signs, extra["cor"])
        same(ours.cos2, extra["cos2"])
    if extra := want.get("quali_sup"):
        names = extra["eta2"]["rows"]
        ours = model.supplementary_categories(table, names, weights)
        assert list(ours.scores.index.get_level_values("category")) == extra["coord"]["rows"]
        same(ours.scores * signs, extra["coord"])
        same(ours.cos2, extra["cos2"])
        same(ours.eta2, extra["eta2"])
        same(ours.summary["distance"], extra["dist"])
        factor = 1 if weights is None else as_repeats(weights, table[names[0]])
        same(ours.test_values * signs * factor, extra["v.test"])


def as_repeats(weights, groups):
    """FactoMineR's test values count each weight as that many rows. Ours count the rows."""
    w, total = weights.to_numpy(float), weights.sum()
    factors = []
    for level in sorted(set(groups)):
        inside = w * (groups == level).to_numpy()
        ours = ((inside / inside.sum() - w / total) ** 2).sum() / (1 - w @ w / total**2)
        factors.append([ours * inside.sum() * (total - 1) / (total - inside.sum())])
    return np.sqrt(factors)


@pytest.mark.parametrize("dataset", ROTATED)
@pytest.mark.parametrize("analysis", ["varimax", "varimax_raw", "promax", "oblimin"])
def test_rotations(case, dataset, analysis):
    _, X, want, same = case(dataset, analysis)
    model = scaled_fit(dataset, X, len(want["loadings"]["cols"]))
    rotation = model.rotate("varimax", False) if "raw" in analysis else model.rotate(analysis)
    turn = matching(rotation.pattern, values(want["loadings"]))
    same(rotation.loadings() @ turn, want["loadings"])
    found = {
        "phi": turn.T @ rotation.factor_correlations().to_numpy() @ turn,
        "structure": rotation.structure() @ turn,
        "ss_loadings": rotation.variances @ turn**2,
    }
    for name in found.keys() & want.keys():
        same(found[name], want[name])


@pytest.mark.parametrize("dataset", ROTATED)
@pytest.mark.parametrize("method", ["none", "varimax"])
def test_psych_principal(case, dataset, method):
    _, X, want, same = case(dataset, f"psych_principal_{method}")
    same(scaled_fit(dataset, X).variances, want["eigenvalues"])
    model = scaled_fit(dataset, X, len(want["loadings"]["cols"]))
    result = model if method == "none" else model.rotate()
    turn = matching(result.loadings(), values(want["loadings"]))
    same(result.loadings() @ turn, want["loadings"])
    same(result.variances @ turn**2, want["ss_loadings"])
    same(model.cos2().sum(axis=1), want["communality"])

    def scores(rows):
        return (model.transform(rows, True) if method == "none" else result.transform(rows)) @ turn

    same(scores(np.diag(model.scales) + model.mean), want["weights"])
    if "scores" in want:
        same(scores(X[:5]), want["scores"])


@pytest.mark.parametrize("dataset", ROTATED)
def test_kmo_and_bartlett(case, dataset):
    _, X, want, same = case(dataset, "kmo_bartlett")
    models = [scaled_fit(dataset, X)] + ([] if dataset == "Harman74_cor" else [exactpca.fit(X)])
    for model in models:
        ours = model.adequacy()
        same(ours.kmo_by_variable["kmo"], want["kmo_per_variable"])
        same(ours.chi2, want["chisq"])
        for name in "kmo", "df", "p_value", "log_p_value":
            same(getattr(ours, name), want[name])


@pytest.mark.parametrize(
    ("dataset", "analysis"),
    [
        ("airquality", "impute_regularized"),
        ("airquality", "impute_regularized_k2"),
        ("penguins", "impute_regularized"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*no values")
def test_missmda(case, dataset, analysis):
    _, X, want, same = case(dataset, analysis)
    k = len(want["rotation"]["cols"])
    model = exactpca.fit(X, k, scale=True, missing="impute")
    assert model.imputation.n_filled == want["n_missing"]
    rows, columns = (np.array(want["imputed"][name]) - 1 for name in ("row", "col"))
    same(model.impute(X).to_numpy()[rows, columns], want["imputed"]["value"])
    same(model.variances**0.5, want["sdev"][:k])
    turn = matching(model.components.T, values(want["rotation"]))
    same(model.components.T @ turn, want["rotation"])
    same(model.transform(X[:5]) @ turn, want["scores"])
    same(exactpca.PCA(k, scale=True, missing="impute").fit_transform(X)[:5] @ turn, want["scores"])


@pytest.mark.parametrize(
    "dataset", ["People", "peach_spectra_brix", "tep_fault1", "winequality-red"]
)
def test_monitor(case, dataset):
    _, X, want, same = case(dataset, "monitor")
    model = exactpca.fit(X, want["k"], scale=dataset != "peach_spectra_brix")
    found = model.monitor(X)[:200]
    same(found["t2"], want["train"]["T2"])
    same(found["q"], want["train"]["Q"])
    for alpha, limits in want["limits"].items():
        for ours, theirs in {"f": "f", "new": "new", "beta": "beta", "chi2": "chisq"}.items():
            same(model.limits(float(alpha), t2_formula=ours).t2, limits[f"t2_{theirs}"])
        q = model.limits(float(alpha), q_formula="jackson-mudholkar").q
        same(q, limits["q_jackson_mudholkar"])
        same(model.calibrated(X).limits(float(alpha)).q, limits["q_box_moments"])


def test_a_fault_in_the_tennessee_eastman_process(case, shared_data):
    _, X, want, same = case("tep_fault1", "monitor")
    model, want = exactpca.fit(X, want["k"], scale=True), want["new"]
    new = shared_data / "tep" / "d01_te.dat"
    found, limits = model.monitor(new), model.limits()
    same(found["t2"], want["T2"])
    same(found["q"], want["Q"])
    assert (limits.t2_formula, limits.q_formula) == ("new", "jackson-mudholkar")
    for name, rows in {"before_fault": found[:160], "after_fault": found[160:]}.items():
        counts = want["alarms_at_0.01"][name]
        assert (rows["t2"] > limits.t2).sum() == counts["t2_over_t2_new"]
        assert (rows["q"] > limits.q).sum() == counts["q_over_jackson_mudholkar"]
    same(model.monitor_contributions(new)[want["q_contribution_row"] - 1], want["q_contribution"])
