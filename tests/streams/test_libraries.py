"""Where Polars, Arrow and scikit-learn have ways of their own."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

import exactpca
from exactpca import PCA, IncrementalPCA, InputError
from exactpca.writers import table_writer

X = np.random.default_rng(0).integers(0, 50, (40, 3))
VARIANCES = np.linalg.eigvalsh(np.cov(X.T))[::-1]


@pytest.mark.parametrize(("offset", "unit"), [(2**60, 1), (0, 2**70)])
def test_128_bit_integers(offset, unit):
    columns = [[offset + unit * cell for cell in column] for column in X.T.tolist()]
    frame = pl.DataFrame(columns, dict.fromkeys("abc", pl.Int128), orient="col")
    for data in frame, frame.lazy():
        assert_allclose(exactpca.fit(data).variances / float(unit) ** 2, VARIANCES, rtol=1e-12)


def test_a_querys_names_are_taken_as_they_are():
    columns = dict(zip(["^a.*$", "*", ""], X.T, strict=True))
    query = pl.LazyFrame(columns)
    model = exactpca.fit(query)
    assert_allclose(model.variances, VARIANCES, rtol=1e-12)
    turned = pl.LazyFrame(dict(reversed(columns.items())))
    assert_allclose(model.transform(turned), model.transform(X), atol=1e-12)


def test_written_names_are_not_patterns(tmp_path):
    with table_writer(tmp_path / "out.csv", ["^a.*$", "*", "c"]) as write:
        write(np.array([[1, 2, 3]]), {"^id$": np.array(["=u"])})
    assert (tmp_path / "out.csv").read_text() == "^id$,^a.*$,*,c\n'=u,1,2,3\n"


@pytest.mark.parametrize("weights", [None, "b"])
def test_repeated_names_are_refused(weights):
    table = pa.table(list(X.T), names=list("baa"))
    for data in table, table.to_reader(), pd.DataFrame(X, columns=list("baa")):
        with pytest.raises(InputError, match="Two columns are named 'a'"):
            exactpca.fit(data, weights=weights)


@pytest.mark.parametrize("kind", [PCA, IncrementalPCA])
def test_a_refused_fit_leaves_the_estimator_as_it_was(kind):
    frame, estimator = pd.DataFrame(X, columns=list("abc")), kind()
    refused = frame[list("cba")] * np.nan
    with pytest.raises(InputError):
        estimator.fit(refused)
    with pytest.raises(NotFittedError):
        check_is_fitted(estimator)
    scores = estimator.fit(frame).transform(frame)
    with pytest.raises(InputError):
        estimator.fit(refused)
    assert estimator.model_.feature_names == ("a", "b", "c")
    assert_array_equal(estimator.transform(frame), scores)
