import math

import pytest
from numpy.testing import assert_allclose

FIRST, COSTS = [(3, -1), (1, 2), (-2, 4)], [2, 1, 3]  # the best is (1, 2); a = 2 in the first iteration
SPIRAL = [0, 0, 0.25, 0.5]  # l = 0.5
ENCIRCLE = [0.625, 0.75, 0, 0.4]  # A = 0.5, C = 1.5
EXPLORE = [0.875, 0.5, 0, 0.4]  # A = 1.5, C = 1
EXPLORE_UPWARDS = [0.125, 0.5, 0, 0.4]  # A = -1.5, C = 1
SPIRALLED = (1 - 2 * math.exp(0.5), 2 - 3 * math.exp(0.5))


def test_a_step_worked_by_hand(scripted_search):
    tell = scripted_search("woa", FIRST, [[SPIRAL, ENCIRCLE, EXPLORE], [0.5, 0.9]], budget=6)
    # The explorer's first coordinate follows the second whale's new position, and its second follows itself.
    assert_allclose(tell(COSTS), [SPIRALLED, (0.75, 1.5), (0.75 - 1.5 * 2.75, 4)])


def test_a_worse_move_is_kept_but_the_best_point_is_remembered(scripted_search):
    tell = scripted_search("woa", FIRST, [ENCIRCLE, 0, [0, 0, 0.4, 0.5], 0], budget=6 + 3)
    assert_allclose(tell(COSTS), [(0.25, 0), (0.75, 1.5), (-0.75, 1.5)])
    curl = math.exp(1 / 15) * math.cos(2 * math.pi / 15)  # l = 1 - 0.4 * (2 + 1/3)
    assert_allclose(tell([9, 9, 9])[0], (1 + 0.75 * curl, 2 + 2 * curl))


def test_the_greedy_variant_keeps_only_improvements(scripted_search):
    draws = [[SPIRAL, ENCIRCLE, EXPLORE], 0.5, [0, 0, 0.5, 0.5], 0]
    tell = scripted_search("woa", FIRST, draws, budget=9, greedy=True)
    assert_allclose(tell(COSTS), [SPIRALLED, (0.75, 1.5), (-3.5, -1)])  # one partner, at its old position
    # Only the explorer improved. With l = 0 the next spiral is g + |g - x|.
    assert_allclose(tell([2, 5, 2.5]), [(3, 5), (1, 2), (5.5, 5)])


@pytest.mark.parametrize(
    ("bounds", "move", "expected"),
    [
        ("clip", EXPLORE, (-3, -1)),
        ("reflect", EXPLORE, (-2.5, -1)),
        ("clip", EXPLORE_UPWARDS, (5, 5)),
        ("reflect", EXPLORE_UPWARDS, (4.5, 5)),
    ],
)
def test_a_move_past_either_bound(scripted_search, bounds, move, expected):
    tell = scripted_search("woa", FIRST, [move, 0.5], budget=9, box=(-3, 5), greedy=True, bounds=bounds)
    assert_allclose(tell(COSTS)[2], expected)


def test_a_long_move_reflects_more_than_once(scripted_search):
    tell = scripted_search("woa", [(10.5,)], [[0.875, 0, 0, 0], 0], budget=2, box=(10, 11), bounds="reflect")
    assert_allclose(tell([1]), [(10.75,)])  # A = 1.5, C = 0: the move ends 15.25 widths below the box
