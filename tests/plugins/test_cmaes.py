from itertools import groupby

import numpy as np

from hybridopt import minimize


def test_learns_a_rotated_narrow_valley():
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(4, 4)))[0]

    def valley(x):
        return ((x - 2) @ turn) ** 2 @ np.logspace(0, 6, 4)

    assert minimize(valley, [(-5, 5)] * 4, "cmaes", budget=2500, vectorized=True).fun < 1e-8


def test_each_restart_doubles_the_population():
    sizes = []
    minimize(
        lambda x: sizes.append(len(x)) or 0 * x[:, 0], [(0, 1)] * 2, "cmaes", budget=900, vectorized=True
    )
    assert [size for size, _ in groupby(sizes)][:3] == [6, 12, 24]


def test_reaches_a_minimum_in_a_corner():
    assert minimize(np.sum, [(1, 2), (-30, 5), (0, 1e-3)], "cmaes", budget=1500).fun < -29 + 1e-6


def test_samples_around_the_best_start():
    seen = []
    starts = [(-4, -4), (3, 3)]
    minimize(lambda x: seen.append(x) or -x.sum(), [(-5, 5)] * 2, "cmaes", budget=8, starts=starts, step=0.01)
    assert abs(np.array(seen[2:]) - 3).max() < 0.5


def test_thousands_of_variables_need_no_full_covariance():
    result = minimize(lambda x: x.sum(axis=1), [(0, 1)] * 5000, "cmaes", budget=300, vectorized=True)
    assert result.fun < result.history[28]
