import numpy as np
import pytest

from hybridopt import Problem, get_optimizer


class ScriptedDraws:
    """Stands in for a random generator: each call takes the next scripted value, stretched to its shape."""

    def __init__(self, values):
        self.values = list(values)

    def random(self, size=None):
        value = self.values.pop(0)
        return value if size is None else np.broadcast_to(value, size).astype(float)

    standard_normal = standard_exponential = random

    def integers(self, low, high, size):
        return self.random(size).astype(int)

    def binomial(self, trials, chance):
        return self.values.pop(0)

    def choice(self, among, size, replace):
        return self.random(size).astype(int)

    def permutation(self, values):
        return values


@pytest.fixture
def scripted_search():
    """An optimizer's generator, waiting for the costs of the population `first`, with scripted draws."""

    def begin(name, first, draws, *, budget, box=(-10, 10), **settings):
        first = np.array(first, dtype=float)
        lower, upper = (np.full(first.shape[1], float(end)) for end in box)
        optimizer = get_optimizer(name, population=len(first), **settings)
        search = optimizer.search(Problem(lower, upper, budget, first), ScriptedDraws([0.5, *draws]))
        np.testing.assert_array_equal(next(search), first)
        return lambda costs: search.send(np.array(costs, dtype=float)).copy()

    return begin
