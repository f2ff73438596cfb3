"""scikit-learn's own installed tests of its PCA, run against ours."""

import re
import subprocess
import sys

RUN = """
import sys, pytest, exactpca, sklearn.decomposition
sklearn.decomposition.PCA = exactpca.PCA
sys.exit(pytest.main(["--pyargs", "sklearn.decomposition.tests.test_pca", "-q", "--tb=no", "-rfE"]))
"""

DO_NOT_APPLY = {
    "test_pca_svd_solver_auto": "reads the private _fit_svd_solver",
    "test_pca_validation": "expects refusals that only ARPACK and the randomized solver need",
    "test_sparse_pca_solver_error": "expects a refusal: every svd_solver takes sparse data here",
    "test_n_components_mle_error": "expects a refusal: every svd_solver takes 'mle' here",
    "test_fit_mle_too_few_samples": "expects a refusal: 'mle' works on wide data here",
    "test_n_components_none": "expects ARPACK's limit of one component fewer",
    "test_pca_score": "expects whitening to lower the likelihood, a fault that we correct",
    "test_pca_zero_noise_variance_edge_cases": "expects a likelihood from a singular covariance",
}


def test_only_the_listed_tests_fail(tmp_path):
    done = subprocess.run([sys.executable, "-c", RUN], cwd=tmp_path, capture_output=True, text=True)
    failed = set(re.findall(r"^(?:FAILED|ERROR) \S*?::(\w+)", done.stdout, re.MULTILINE))
    assert failed == DO_NOT_APPLY.keys(), done.stdout[-3000:]
    assert int(re.findall(r"(\d+) passed", done.stdout)[-1]) > 300
