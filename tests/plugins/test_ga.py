import numpy as np
import pytest
from numpy.testing import assert_allclose

from hybridopt_ga.optimizer import roulette_weights

SKIP = 0.99  # a draw at which nothing crosses or mutates


def test_a_generation_worked_by_hand(scripted_search):
    spins = [0.9, 0.5, 0.6]  # on a wheel of 4 : 2 : 1, the rows 2, 0, 1
    crossings = [[0.3, 0, 0.5, 0, 0.25], [0.4, 0, 0.5, 0.9, 0.5], [0.3, 0.5, 0.9, 0, 0.5]]
    mutations = [[0.1, 0.9, 0.8, 0.2], [0.2, 0, 0.8, 0], [0.1, 0, 0.4, 0.7]]
    draws = [spins, crossings, mutations, [0.1, 0.5, 0.9], SKIP, SKIP]
    tell = scripted_search("ga", [(0, 1), (4, 2), (8, 5)], draws, budget=9)
    # The first genes go from 8, 0, 4 to 6, 2, 4 and then to 6, 3, 3. Half the time is left: phi = 0.16, 0.04.
    assert_allclose(tell([1, 2, 4]), [(6, 5 + 0.16 * 5), (3, 1), (3 - 0.04 * 13, 2)])
    # The best point, at cost 1, replaces the worst child, which makes the wheel 1 : 2 : 1.
    assert_allclose(tell([2, 7, 2]), [(6, 5.8), (0, 1), (2.48, 2)])


@pytest.mark.parametrize(
    ("costs", "shares"),
    [
        ([1, 2, 4, np.inf], [4, 2, 1, 0]),
        ([-2, 0, 2, np.inf], [1, 1 / 3, 1 / 5, 0]),
        ([0, 0, np.inf], [1, 1, 0]),
        ([np.inf, np.inf], [1, 1]),
        ([5e-324, 1e-323], [2, 1]),
        ([-1.7e308, 1.7e308], [3, 1]),
    ],
)
def test_roulette_shares(costs, shares):
    weights = roulette_weights(np.array(costs, dtype=float))
    assert_allclose(weights / weights.sum(), np.divide(shares, sum(shares)))
