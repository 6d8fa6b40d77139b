import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from hybridopt import Problem, get_optimizer, minimize

FIRST, COSTS, BUDGET = [(1, -4), (2, -1), (4, 2), (-3, 6)], [3, 2, 1, 4], 12  # as in the tests of DBO
OTHERS = [[[0.5], [0.25]], 2, [1, -0.5]]


def test_the_start_follows_the_fourth_chebyshev_polynomial():
    problem = Problem(np.full(5, 2.0), np.full(5, 6.0), budget=100)
    z = (next(get_optimizer("idbo").search(problem, np.random.default_rng(0))) - 4) / 2
    assert_allclose(z[:, 1:], 8 * z[:, :-1] ** 4 - 8 * z[:, :-1] ** 2 + 1, atol=1e-12)
    assert len(np.unique(z[:, 0])) == len(z)


def test_golden_sine_steps_worked_by_hand(scripted_search):
    roll = [0.5, [[[7 / 12]], [[0.5]]]]  # sin R1 = -1/2, R2 = pi/2; c2 = -c1 = 0.741629
    tell = scripted_search("idbo", FIRST, roll + OTHERS + roll, budget=BUDGET)
    assert_allclose(tell(COSTS), [(0.5 - 1.164949, -2 - 4 * 1.164949)], atol=1e-5)
    tell([9])
    # That trial was no better, so p is still (1, -4), and |c1 p - c2 x| = c2 (0.335051, 10.659796).
    assert_allclose(tell([9, 9, 9]), [(0.5 - 0.582474 * 0.335051, -2 - 0.582474 * 10.659796)], atol=1e-5)


def test_dynamic_weights_worked_by_hand(scripted_search):
    tell = scripted_search("idbo", FIRST, [0.5, 0.5, *OTHERS], budget=BUDGET, golden_sine=False)
    tell(COSTS)
    assert_allclose(tell([0])[2], (7 / 8 * 4 + 6.15 / 8, 7 / 8 * 2 - 2.85 / 8))


def test_with_every_change_off_it_is_dbo():
    def history(name, **settings):
        return minimize(lambda x: abs(x - 1).sum(), [(-5, 5)] * 3, name, budget=400, **settings).history

    assert_array_equal(
        history("idbo", chebyshev=False, golden_sine=False, dynamic_weights=False), history("dbo")
    )
