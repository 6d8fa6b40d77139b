import pytest
from numpy.testing import assert_allclose

FIRST, COSTS = [(2, 0), (4, 4), (-2, 4)], [2, 1, 3]  # x, the best g, the worst w
BUDGET = 15  # four iterations, so that delta is 1/32 in the first


def draws(trap=(0.9, 0, 0, 0, 0, 0)):
    """a = g, b = w; 0.5 and 0.25 for rho; r1 = 0.5, r2 = 0.25; then the normals; then U, alpha, beta."""
    return [[0.5, 0, 0.5, 0.25, 0.5, 0.25, *trap], [1, 0.44], [[0.5], [0.5], [0.75]]]


# rho = (2.5, 2), step = (1, 2), s0 = (-1.5, 0), m = 5, y+ = (2.75, 3), y- = (1.1875, 1.125),
# s = (-5.5, 0.2), X1 = (10, 1.8), X2 = (12, 5.8), X3 = (1.9375, -0.125); the mean point is (4/3, 8/3).
@pytest.mark.parametrize(
    ("trap", "expected"),
    [
        ((0.6, 0.75, 0.9, 0.75, 0.1, 0.5), (4.484375, 1.14375)),
        ((0.5, 0.75, 0.9, 0.75, 0.1, 0.5), (5 - 1 / 120, 6 + 1 / 30)),
        ((0.5, 0.75, 0.9, 0.25, 0.1, 0.5), (4.484375 + 0.0925, 1.14375 + 0.61)),
    ],
    ids=["no trap avoidance", "from the best", "from the trial"],
)
def test_a_step_worked_by_hand(scripted_search, trap, expected):
    tell = scripted_search("nrbo", FIRST, draws(trap), budget=BUDGET)
    assert_allclose(tell(COSTS), [expected])


def test_the_next_point_sees_an_improvement_at_once_unless_synchronous(scripted_search):
    together = scripted_search("nrbo", FIRST, draws(), budget=BUDGET, synchronous=True)(COSTS)

    def second_trial(first_cost):
        tell = scripted_search("nrbo", FIRST, draws(), budget=BUDGET)
        assert_allclose(tell(COSTS), together[:1])
        return tell([first_cost])

    assert_allclose(second_trial(2), together[1:2])
    assert abs(second_trial(0) - together[1]).min() > 0.01


def test_zero_over_zero_goes_to_the_lower_bound(scripted_search):
    tell = scripted_search("nrbo", [(1, 1)] * 3, draws(), budget=BUDGET)
    assert tell(COSTS).tolist() == [[-10, -10]]
