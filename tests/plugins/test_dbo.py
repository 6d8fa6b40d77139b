import numpy as np
import pytest
from numpy.testing import assert_allclose

from hybridopt import minimize

# A roller, a brood ball, a forager (the best) and a thief (the worst).
# R = 0.5 in the first of two iterations.
FIRST, COSTS, BUDGET = [(1, -4), (2, -1), (4, 2), (-3, 6)], [3, 2, 1, 4], 12
ROLL = [0.5, 0.5]
OTHERS = [[[0.5], [0.25]], 2, [1, -0.5]]  # the two U, the forager's n, the thief's G


@pytest.mark.parametrize(
    ("sorted_regions", "brood_ball"), [(False, (2.3625, -2.1)), (True, (2.3625, -0.925))]
)
def test_a_step_worked_by_hand(scripted_search, sorted_regions, brood_ball):
    tell = scripted_search("dbo", FIRST, ROLL + OTHERS, budget=BUDGET, sorted_regions=sorted_regions)
    assert_allclose(tell(COSTS), [(2.3, -1.4)])
    # The roller becomes s, while g is still (4, 2):
    # A = (1.15, -0.7), B = (3.45, -2.1), A' = (2, 1), B' = (6, 3).
    assert_allclose(tell([0]), [brood_ball, (7, 3.5), (10, -0.85)])


def test_the_synchronous_variant_takes_s_before_the_rollers_move(scripted_search):
    tell = scripted_search("dbo", FIRST, ROLL + OTHERS, budget=BUDGET, synchronous=True)
    assert_allclose(tell(COSTS), [(2.3, -1.4), (3, 1), (7, 3.5), (10, 0)], atol=1e-12)


def test_one_roll_in_ten_is_deflected_backwards(scripted_search):
    assert_allclose(scripted_search("dbo", FIRST, [0.5, 0.95], budget=BUDGET)(COSTS), [(2.1, -0.6)])


@pytest.mark.parametrize(("degrees", "expected"), [(45, (3.6, 1.2)), (90, (2.3, -1.4)), (135, (1, -4))])
def test_a_dance_spans_the_last_two_personal_bests(scripted_search, degrees, expected):
    tell = scripted_search("dbo", FIRST, [*ROLL, *OTHERS, 0.9, (degrees - 0.5) / 180], budget=BUDGET)
    tell(COSTS), tell([0])
    assert_allclose(tell([9, 9, 9]), [expected])


@pytest.mark.parametrize(("population", "rollers"), [(4, 1), (7, 1), (8, 2), (30, 6), (100, 20)])
def test_a_fifth_of_the_beetles_roll(population, rollers):
    batches = []

    def flat(points):
        batches.append(len(points))
        return np.zeros(len(points))

    minimize(flat, [(0, 1)], "dbo", budget=2 * population, population=population, vectorized=True)
    assert batches == [population, rollers, population - rollers]
