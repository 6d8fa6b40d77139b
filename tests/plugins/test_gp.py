import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, DotProduct, Matern

from hybridopt import InputError
from hybridopt_gp import model as gp_module
from hybridopt_gp.likelihood import Posterior, Prior, ramps
from hybridopt_gp.model import GaussianProcess, SparseGaussianProcess

KERNELS = {"rbf": RBF(), "matern32": Matern(nu=1.5), "matern52": Matern(nu=2.5)}


def rows(count, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1.7, 1.7, (count, 3))
    return X, (np.sin(2 * X[:, 0]) + X[:, 0] * X[:, 1] + rng.normal(0, 0.05, count))[:, None]


def peer(name, variances, noise):
    kernel = variances.smooth * KERNELS[name] + variances.linear * DotProduct(0, "fixed") + ConstantKernel(1)
    return GaussianProcessRegressor(kernel, alpha=noise, optimizer=None)


@pytest.mark.parametrize("name", KERNELS)
def test_the_likelihood_is_scikit_learns_and_its_gradient_is_right(name):
    (X, y), rng = rows(25), np.random.default_rng(1)
    y, weights = np.hstack([y, X[:, [2]]]), rng.uniform(0.5, 2, 25)
    parts = ramps(X, np.quantile(X, np.arange(1, 6) / 6, axis=0))
    posterior = Posterior(name, Prior(1.5, 1, 0.7, 0.25), parts, y, weights)
    point = rng.normal(0, 0.5, posterior.size)
    (slopes, variances), (misfit, gradient) = posterior.decode(point), posterior.misfit(point)
    fitted = peer(name, variances, variances.noise / weights).fit((parts * slopes[:, None]).sum(axis=0), y)
    assert_allclose(-misfit, fitted.log_marginal_likelihood_value_)
    assert_allclose(gradient, approx_fprime(point, lambda p: posterior.misfit(p)[0], 1e-6), 1e-3, 1e-3)


@pytest.mark.parametrize("name", KERNELS)
def test_the_mean_and_the_spread_are_scikit_learns(name):
    (X, y), new = rows(40), 1.5 * rows(300, seed=1)[0]
    ours = GaussianProcess(kernel=name).fit(X, y, np.random.default_rng(0))
    fitted = peer(name, ours.variances, ours.variances.noise).fit(ours.warp(X), y)
    mean, spread = fitted.predict(ours.warp(new), return_std=True)
    assert_allclose(ours.predict(new)[:, 0], mean, atol=1e-6)
    assert_allclose(ours.spread(new)[:, 0], spread, atol=1e-6)


def test_a_useless_input_gets_the_longest_length_scale():
    relevance = GaussianProcess().fit(*rows(60), np.random.default_rng(0)).relevance()
    assert relevance[2] < relevance[:2].min() / 5


def test_a_warp_learns_that_an_input_acts_through_its_logarithm():
    rng = np.random.default_rng(0)
    x = np.exp(rng.uniform(0, 5, (240, 1)))
    X, y = (x - x.mean()) / x.std(), np.sin(2 * np.log(x)) + rng.normal(0, 0.1, x.shape)
    warped, plain = (
        np.std(GaussianProcess(warp=warp).fit(X[:40], y[:40], rng).predict(X[40:]) - y[40:])
        for warp in (1, 0)
    )
    assert warped < 0.8 * plain


@pytest.mark.parametrize("count", [15, 80])
def test_the_sparse_form_follows_the_exact_one_and_keeps_no_row(count):
    (X, y), new = rows(count), rows(200, seed=1)[0]
    exact, sparse = (
        kind().fit(X, y, np.random.default_rng(0)) for kind in (GaussianProcess, SparseGaussianProcess)
    )
    assert np.std(exact.predict(new) - sparse.predict(new)) < 0.03 * y.std()
    assert cdist(sparse.kernels.centres, sparse.warp(X)).min() > 1e-4
    assert not np.isin(sparse.kernels.centres, sparse.warp(X)).any()


def test_only_the_sparse_form_takes_a_long_table():
    (X, y), (new, truth) = rows(gp_module.MAX_ROWS + 1), rows(200, seed=1)
    with pytest.raises(InputError, match="5,000 training rows"):
        GaussianProcess().fit(X, y, np.random.default_rng(0))
    sparse = SparseGaussianProcess(centres=100, tuning_rows=100).fit(X, y, np.random.default_rng(0))
    assert np.std(sparse.predict(new) - truth) < 0.06  # the noise is 0.05
