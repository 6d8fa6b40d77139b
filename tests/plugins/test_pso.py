import numpy as np
from numpy.testing import assert_allclose

from hybridopt import minimize


def test_two_steps_worked_by_hand(scripted_search):
    settings = {"inertia": 0.5, "cognitive": 1, "social": 2, "max_speed": 1}
    tell = scripted_search("pso", [(0, 0), (4, -2)], [0.5, 0.25, 0.5, 0.25], budget=6, **settings)
    assert_allclose(tell([1, 2]), [(0, 0), (2, -1)])
    # The move was worse, so the particle is pulled back by (1, -0.5), on by (-1, 0.5), and keeps (-1, 0.5).
    assert_allclose(tell([1, 3]), [(0, 0), (1, -0.5)])


def test_speed_is_limited_to_a_share_of_the_range(scripted_search):
    tell = scripted_search("pso", [(-9, 0), (9, 1)], [1, 1], budget=4, social=1)
    assert_allclose(tell([1, 2])[1], (5, 0))


def test_a_particle_stops_at_a_wall_and_rebounds_at_half_speed(scripted_search):
    tell = scripted_search("pso", [(9,), (8,)], [0, 1, 0, 0], budget=6, inertia=1, social=3)
    assert_allclose(tell([1, 2])[1], [10])
    assert_allclose(tell([1, 2])[1], [8.5])


def test_finds_a_shifted_minimum():
    result = minimize(
        lambda x: np.square(x - 3).sum(axis=1), [(-5, 5)] * 5, "pso", budget=5000, vectorized=True
    )
    assert result.fun < 1e-8
