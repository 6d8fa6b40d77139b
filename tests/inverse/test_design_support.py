import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hybridopt.trained.domain import Domain, fit_ellipsoids


def domain_of(X):
    return Domain.of(X, np.zeros((len(X), 1)))


def test_one_ellipsoid_measures_the_mahalanobis_distance():
    from scipy.spatial.distance import cdist

    X = np.random.default_rng(0).normal(size=(20, 2)) @ [[1, 5], [0, 3]]
    domain = domain_of(X)
    expected = cdist(X, X.mean(axis=0)[None], "mahalanobis")[:, 0]
    np.testing.assert_allclose(domain.remoteness(X), expected / np.quantile(expected, 0.98), rtol=1e-3)


def test_the_gap_between_two_groups_is_not_supported():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 3)) + 12 * rng.integers(2, size=(600, 1))
    domain = domain_of(X[:400])
    assert not domain.fills_ranges and domain.remoteness(np.full((1, 3), 6.0)) > 1.5
    assert (domain.remoteness(X[400:]) <= 1).mean() > 0.85
    assert (domain.remoteness(domain.sample(rng, 200)) <= 1).mean() > 0.8


def test_a_factorial_design_fills_its_ranges():
    assert domain_of(np.array(list(np.ndindex(3, 3, 3)), dtype=float)).fills_ranges


def test_a_repeated_outlier_gets_no_ellipsoid_of_its_own():
    X = np.vstack([np.random.default_rng(0).random((200, 2)) / 10, np.ones((100, 2))])
    assert abs(domain_of(X).centres - 1).max(axis=1).min() > 0.5


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(9, 300), st.integers(1, 12), st.integers(0, 99))
def test_no_centre_is_a_row(rows, features, seed):
    unit = np.random.default_rng(seed).random((rows, features)) ** 6
    centres, _, _ = fit_ellipsoids(unit, np.random.default_rng(0))
    assert len(centres) <= max(1, rows // 12)
    assert not (centres[:, None] == unit).all(axis=2).any()


@pytest.mark.filterwarnings("error")
def test_nine_rows_with_empty_and_constant_columns():
    X = np.random.default_rng(0).normal(size=(9, 14))
    X[:, 0], X[:, 1], X[3, 2] = 5, np.nan, np.nan
    assert np.median(domain_of(X).remoteness(X)) <= 1
