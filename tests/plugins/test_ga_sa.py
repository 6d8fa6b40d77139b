import numpy as np
import pytest
from numpy.testing import assert_allclose

from hybridopt import Problem
from hybridopt_ga_sa.optimizer import decode, encode, ranked_fitness, universal_sample


def generation(*, cut=None, flipped=()):
    """The draws for two parents under the pointers 1 and 3, up to the children's evaluation."""
    return [0.5, 0.5 if cut else 0.7, cut or 1, len(flipped), flipped]


def test_generations_worked_by_hand(scripted_search):
    draws = [*generation(cut=1, flipped=[11]), 1, *generation(flipped=[2]), 1, *generation()]
    first = [(1, 6), (5, 2), (7, 0), (3, 3)]
    tell = scripted_search("ga-sa", first, draws, budget=10, box=(0, 7), bits=3, generation_gap=0.5)
    # The parents 001 101 and 111 011 swap tails to 011 011 and 101 101, and the last bit flips.
    assert_allclose(tell([1, 2, 3, 4]), [(2, 2), (6, 7)])
    # At a temperature of 1.118 and -ln u = 1, a rise of 1 is accepted and a rise of 2 is not.
    # The population is now (1, 6), (5, 2), (2, 2), (5, 2), and the first and third are chosen.
    assert_allclose(tell([2, 4]), [(0, 6), (2, 2)])
    # It has cooled to 1.006, so a rise of 1.05 is refused, and the parent (1, 6) is there twice.
    assert_allclose(tell([2.05, 2]), [(1, 6), (1, 6)])


def test_ties_share_their_rank():
    assert_allclose(ranked_fitness(np.array([3, -1, np.inf, 3, np.inf])), [1.25, 2, 0.25, 1.25, 0.25])


@pytest.mark.parametrize("offset", [0, 0.3, 0.999])
def test_universal_sampling_gives_each_its_share(offset):
    assert universal_sample(np.array([1.0, 0, 2, 1]), 4, offset).tolist() == [0, 2, 2, 3]


@pytest.mark.parametrize("bits", [2, 20, 32])
def test_the_code_covers_the_box_to_its_resolution(bits):
    problem = Problem(np.array([-3.0, 10]), np.array([5.0, 11]), budget=1)
    points = np.vstack([problem.lower, problem.upper, problem.sample(np.random.default_rng(0), 200)])
    decoded = decode(encode(points, problem, bits), problem, bits)
    assert_allclose(decoded[:2], points[:2])
    assert (abs(decoded - points) <= (problem.upper - problem.lower) / 2**bits).all()
