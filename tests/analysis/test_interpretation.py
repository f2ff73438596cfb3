"""Tables, supplementary columns, and adequacy."""

import mpmath
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats

import exactpca
from exactpca import InputError
from exactpca.inputs import arrays

GROUPS = np.array(list("xyz"))[np.arange(120) % 3]


@pytest.mark.parametrize("scale", [False, True, "pareto"])
@pytest.mark.parametrize("weights", [None, np.arange(120.0)])
def test_tables_agree_with_their_definitions(frame, scale, weights):
    model, scores = exactpca.fit_transform(frame, scale=scale, weights=weights)
    both = np.cov(frame.T, scores.T, aweights=weights)
    deviations = np.sqrt(both.diagonal())
    assert_allclose(model.correlations(), (both / np.outer(deviations, deviations))[:6, 6:])
    assert_allclose(model.cos2().sum(axis=1), 1)
    assert_allclose(model.cos2(frame).sum(axis=1), 1)
    assert_allclose(model.contributions().sum(), 1)
    assert_allclose(model.contributions(frame, weights).sum(), 1)
    if scale != "pareto":
        again = model.supplementary_variables(frame, list(frame), weights)
        assert_allclose(again.loadings, model.loadings())


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_tables_come_in_the_library_of_the_fit(frame, convert):
    data, labelled = convert(frame), convert(frame.assign(g=GROUPS))
    model = exactpca.fit(data)
    intervals = model.bootstrap(data, 50)
    found = [
        *(model.summary(), model.loadings(), model.cos2(data), model.rotate().loadings()),
        *(model.monitor(data), model.alarms(data, 0.2), model.adequacy().kmo_by_variable),
        *model.supplementary_categories(labelled, "g"),
        *model.supplementary_variables(labelled, "a"),
        *(intervals.summary(), intervals.loadings(), exactpca.choose(data)),
    ]
    assert {type(table) for table in found} == {type(data)}


def test_a_constant_column_has_zeros_in_every_table(frame):
    model = exactpca.fit(frame.assign(flat=0.1), scale=True)
    for table in model.loadings(), model.correlations(), model.cos2(), model.contributions():
        assert not table.loc["flat"].any()


def test_a_supplementary_variable_is_tested_over_the_rows_where_it_is_known(frame):
    model, scores = exactpca.fit_transform(frame, 2)
    y = np.random.default_rng(1).standard_normal(120) + 1e9
    y[:20] = np.nan
    found = model.supplementary_variables(frame, {"y": y, "flat": np.full(120, 0.1)})
    want = stats.pearsonr(y[20:] - 1e9, scores["PC2"][20:])
    assert_allclose(found.correlations.loc["y", "PC2"], want.statistic)
    assert_allclose(found.p_values.loc["y", "PC2"], want.pvalue)
    assert not found.correlations.loc["flat"].any()


@pytest.mark.parametrize("weighted", [False, True])
def test_test_values_of_random_categories_are_standard_normal(planted, weighted):
    X, random = planted(200, 5, 1), np.random.default_rng(0)
    weights = random.exponential(1000, 200) if weighted else None
    model = exactpca.fit(X, weights=weights)
    found = model.supplementary_categories(X, random.integers(0, 3, (200, 150)), weights)
    assert found.test_values.to_numpy().std() == pytest.approx(1, abs=0.08)


@pytest.mark.parametrize("storage", ["sparse", "stream", "file", "dask"])
@pytest.mark.parametrize("missing", ["drop", "impute"])
def test_every_storage_gives_the_same_categories(frame, storage, missing, tmp_path, monkeypatch):
    monkeypatch.setattr(arrays, "_DENSE_ANYWAY", 0)
    frame.iloc[3, 1] = np.nan
    model, X = exactpca.fit(frame, 2, scale=True, missing=missing), frame.to_numpy()
    frame["g"] = pd.Series(GROUPS).mask(frame.index < 9)
    given = frame["g"]
    if storage == "file":
        frame.to_csv(data := tmp_path / "rows.csv", index=False, na_rep="NA")
        given = "g"
    elif storage == "dask":
        data = pytest.importorskip("dask.array").from_array(X, (50, 6))
    else:
        data = sparse.csr_array(X) if storage == "sparse" else iter(np.split(X, [7, 60]))
    want = model.supplementary_categories(frame, "g")
    assert_allclose(want.scores, model.transform(frame).groupby(frame["g"]).mean())
    for ours, theirs in zip(model.supplementary_categories(data, given), want, strict=True):
        assert_allclose(ours, theirs)


@pytest.mark.parametrize(
    ("method", "columns", "message"),
    [
        ("variables", "absent", "absent"),
        ("variables", {"g": GROUPS}, "supplementary_categories"),
        ("variables", np.full(120, np.inf), "infinite in row 0"),
        ("variables", np.full(120, np.nan), "known in 0"),
        ("variables", np.ones(7), "7 for 120 rows"),
        ("categories", GROUPS[:7], "7 for 120 rows"),
        ("categories", np.tile(GROUPS, 2), "240 for 120 rows"),
        ("categories", np.arange(20_000), "limit"),
        ("categories", {}, "No supplementary"),
        ("categories", 3, "one value a row"),
    ],
)
def test_bad_supplementary_columns_are_refused(frame, method, columns, message):
    with pytest.raises(InputError, match=message):
        getattr(exactpca.fit(frame), f"supplementary_{method}")(frame, columns)


@pytest.mark.parametrize("p", [2, 6, 7])
def test_bartlett_keeps_the_log_of_a_p_value_that_underflows(planted, p):
    found = exactpca.fit(planted(5000, p, 1)).adequacy()
    tail = mpmath.gammainc(found.df / 2, found.chi2 / 2, regularized=True)
    assert found.p_value == 0
    assert found.log_p_value == pytest.approx(float(mpmath.log(tail)), rel=1e-13)


def test_adequacy_says_what_it_lacks(frame):
    models = {
        "all 6 components": exactpca.fit(frame, 2),
        "'flat' is constant": exactpca.fit(frame.assign(flat=1.0)),
        "null_directions": exactpca.fit(frame.assign(copy=frame["a"])),
        "more rows": exactpca.fit(frame[:5]),
        "centred": exactpca.fit(frame, center=False),
    }
    for message, model in models.items():
        with pytest.raises(InputError, match=message):
            model.adequacy()
