"""The scikit-learn face."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import decomposition
from sklearn.linear_model import LinearRegression
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from exactpca import PCA

RNG = np.random.default_rng(0)
X = RNG.standard_normal((80, 6)) @ RNG.standard_normal((6, 6)) + 3
WEIGHTS = RNG.integers(0, 4, 80)


@estimator_checks.parametrize_with_checks([PCA()])
def test_scikit_learn_checks(estimator, check):
    if "sample_weight_equivalence" in check.func.__name__:
        estimator = PCA(5)  # directions of zero variance are arbitrary
    check(estimator)


@pytest.mark.parametrize(
    "check",
    [
        "check_dataframe_column_names_consistency",
        "check_param_validation",
        "check_set_output_transform_pandas",
        "check_set_output_transform_polars",
        "check_transformer_get_feature_names_out_pandas",
    ],
)
def test_scikit_learn_checks_of_its_own_estimators(check):
    getattr(estimator_checks, check)("PCA", PCA())


@pytest.mark.parametrize("k", [None, 3, 0.9, "mle"])
def test_agrees_with_scikit_learn(k):
    ours, theirs = PCA(k).fit(X), decomposition.PCA(k, svd_solver="full").fit(X)
    assert theirs.get_params().keys() <= ours.get_params().keys()
    for name in (name for name in vars(theirs) if name.endswith("_")):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-10, err_msg=name)
    for method in "transform", "score_samples", "score":
        assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-8)
    assert_allclose(ours.get_covariance(), theirs.get_covariance())
    assert_allclose(ours.get_precision(), theirs.get_precision())


@pytest.mark.parametrize("options", [{"whiten": True}, {"scale": True}])
def test_the_likelihood_is_that_of_the_model_covariance(options):
    pca = PCA(2, **options).fit(X)
    density = stats.multivariate_normal(pca.mean_, pca.get_covariance())
    assert_allclose(pca.score_samples(X), density.logpdf(X))
    assert_allclose(PCA(**options).fit(X).get_covariance(), np.cov(X.T))


def test_noise_averages_over_all_the_other_directions_of_wide_data():
    assert_allclose(np.trace(PCA(2).fit(X.T).get_covariance()), X.T.var(axis=0, ddof=1).sum())


def test_sample_weight_counts_repeats():
    weighted, repeated = PCA().fit(X, sample_weight=WEIGHTS), PCA().fit(X.repeat(WEIGHTS, axis=0))
    assert_allclose(weighted.explained_variance_, repeated.explained_variance_)
    assert_allclose(weighted.singular_values_, repeated.singular_values_)


def test_weights_are_routed_through_a_search():
    with sklearn.config_context(enable_metadata_routing=True):
        regression = LinearRegression().set_fit_request(sample_weight=False)
        pipeline = make_pipeline(PCA().set_fit_request(sample_weight=True), regression)
        scorer = get_scorer("r2").set_score_request(sample_weight=False)
        search = GridSearchCV(pipeline, {"pca__n_components": [1, 6]}, scoring=scorer)
        search.fit(X, X[:, 0], sample_weight=WEIGHTS)
    assert search.best_params_ == {"pca__n_components": 6}
    assert_allclose(search.best_estimator_[0].mean_, np.average(X, axis=0, weights=WEIGHTS))


@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_a_sign_flipped_by_hand_counts(dtype):
    pca = pickle.loads(pickle.dumps(PCA(2).fit(X.astype(dtype))))
    scores, model = pca.transform(X), pca.model_
    pca.components_[1] *= -1
    assert_allclose(pca.transform(X), scores * [1, -1], atol=1e-5)
    assert_allclose(model.transform(X), scores)


def test_the_model_has_the_names():
    frame = pd.DataFrame(X, columns=list("abcdef"))
    pca = PCA(2).fit(frame)
    assert pca.model_.feature_names == tuple("abcdef")
    assert not hasattr(pca.fit(X), "feature_names_in_")
