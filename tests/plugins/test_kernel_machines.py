"""lssvm against the paper's linear system, and svr's earlier files."""

import numpy as np
import pytest
from sklearn import svm
from sklearn.metrics.pairwise import rbf_kernel

import hybridopt
from hybridopt.testing import assert_contract

RNG = np.random.default_rng(0)
X, NEW = RNG.normal(size=(2, 70, 3))
Y = np.column_stack([np.sin(X[:, 0]) + X[:, 1] * X[:, 2], 3 + X[:, 2] ** 2])


@pytest.mark.parametrize("weights", [None, RNG.uniform(0.2, 2, len(X))])
def test_lssvm_solves_the_system_of_the_paper(weights):
    system = np.ones((71, 71))
    system[0, 0] = 0
    system[1:, 1:] = rbf_kernel(X, gamma=1 / 5) + np.eye(70) / (30 * (1 if weights is None else weights))
    solution = np.linalg.solve(system, np.vstack([[0, 0], Y]))
    fitted = hybridopt.get_model("lssvm", gamma=30, sigma2=2.5).plugin.fit(X, Y, RNG, weights)
    expected = rbf_kernel(NEW, X, gamma=1 / 5) @ solution[1:] + solution[0]
    np.testing.assert_allclose(fitted.predict(NEW), expected, atol=1e-9)


def test_lssvm_refuses_too_many_rows():
    with pytest.raises(hybridopt.InputError, match="limited to 5,000 training rows"):
        hybridopt.get_model("lssvm").plugin.fit(np.zeros((5001, 1)), np.zeros((5001, 1)), RNG)


def test_lssvm_keeps_the_contract_at_its_largest_cost():
    assert_contract(hybridopt.get_model("lssvm", gamma=1e8))


@pytest.mark.parametrize("epsilon", [0.1, 99], ids=["usual", "no support vector"])
def test_svr_reads_its_first_format(epsilon):
    peer = svm.SVR(gamma=0.3, epsilon=epsilon).fit(X, Y[:, 0])
    arrays = {"vectors": X[peer.support_], "weights": peer.dual_coef_, "bias": peer.intercept_}
    restored = hybridopt.get_model("svr").plugin.restore(arrays | {"gamma": np.array(0.3)}, 1)
    np.testing.assert_allclose(restored.predict(NEW)[:, 0], peer.predict(NEW), atol=1e-11)
