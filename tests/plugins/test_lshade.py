import numpy as np
import pytest
from scipy import stats

from hybridopt import minimize
from hybridopt_lshade.optimizer import SuccessHistory


def test_the_history_stores_weighted_lehmer_means():
    history = SuccessHistory(2)
    history.learn(np.array([0.2, 0.8]), np.array([0.5, 1.0]), gains=np.array([3.0, 1.0]))
    assert history.scales == pytest.approx([(0.12 + 0.64) / (0.6 + 0.8), 0.5])
    assert history.rates == pytest.approx([(0.75 + 1) / (1.5 + 1), 0.5])


def test_a_crossover_rate_of_zero_is_terminal():
    history = SuccessHistory(1)
    for rate in 0.0, 0.9:
        history.learn(np.array([0.5]), np.array([rate]), np.array([1.0]))
    assert not history.draw(100, np.random.default_rng(0))[1].any()


def test_scale_factors_are_cauchy_redrawn_until_positive_and_cut_at_one():
    scales, _ = SuccessHistory(1).draw(5000, np.random.default_rng(0))
    plain = stats.cauchy(0.5, 0.1).rvs(5000, random_state=1)
    assert stats.ks_2samp(scales, np.minimum(plain[plain > 0], 1)).pvalue > 0.01


def test_the_population_shrinks_in_line_with_the_evaluations():
    sizes = []
    minimize(lambda x: sizes.append(len(x)) or x[:, 0], [(0, 1)] * 3, "lshade", budget=6000, vectorized=True)
    assert sizes[0] == 18 * 3
    assert sizes[1:-1] == [round(54 - 50 * spent / 6000) for spent in np.cumsum(sizes)[:-2]]


def test_solves_a_shifted_rastrigin_function():
    def rastrigin(x):
        return ((x - 2) ** 2 + 10 - 10 * np.cos(2 * np.pi * (x - 2))).sum(axis=1)

    assert minimize(rastrigin, [(-5, 5)] * 5, "lshade", budget=25_000, vectorized=True).fun < 1e-8
