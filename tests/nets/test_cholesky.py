import numpy as np
import pytest
from numpy.testing import assert_allclose

from hybridopt.search import cholesky
from hybridopt.search.cholesky import damped_factor, solve, trace_of_inverse


@pytest.mark.parametrize("size", [1, 2, 37, 100])
def test_the_factor_solves_and_inverts_as_numpy_does(size):
    J = np.random.default_rng(size).standard_normal((size // 2 + 1, size))
    lower = np.tril(J.T @ J) + np.triu(np.full((size, size), np.nan), 1)
    factor, inverse = damped_factor(lower, 0.1), np.linalg.inv(J.T @ J + 0.1 * np.eye(size))
    assert_allclose(solve(factor, J[0]), inverse @ J[0], atol=1e-10)
    assert_allclose(solve(factor, J.T), inverse @ J.T, atol=1e-10)
    assert_allclose(cholesky.inverse(factor), inverse, atol=1e-10)
    assert trace_of_inverse(factor) == pytest.approx(np.trace(inverse), rel=1e-10)


def test_an_indefinite_matrix_has_no_factor():
    assert damped_factor(np.array([[1.0, 0], [2, 1]]), 0.5) is None
