"""Cao, Qiao, Guo & Zhu, "Optimize BP neural network based on improved dung beetle optimization algorithm".

The golden sine is from Tanyildizi & Demir (2017), Adv. Electr. Comput. Eng. 17(2), 71-78.
"""

import math

import numpy as np

from hybridopt import Choice, Floats, Problem, Variable, kernel, setting
from hybridopt_dbo.optimizer import DBO, Beetles

CHEBYSHEV_ORDER = 4
GOLDEN = (math.sqrt(5) - 1) / 2
C1 = -math.pi + 2 * math.pi * (1 - GOLDEN)
C2 = -math.pi + 2 * math.pi * GOLDEN


class IDBO(DBO):
    """DBO with three changes. The dynamic weights do harm unless the optimum is at the origin."""

    chebyshev: bool = setting(
        default=True, description="Start from a Chebyshev map instead of uniform points."
    )
    golden_sine: bool = setting(
        default=True, description="Replace the roll by the golden sine; light and deflection are then unused."
    )
    dynamic_weights: bool = setting(
        default=True,
        description="Shift the thieves' aim from the best point to the origin. Harmful on most problems.",
    )

    def tunable(self, budget: int) -> dict[str, Variable]:
        return super().tunable(budget) | {"dynamic_weights": Choice((False, True))}

    def start(self, problem: Problem, rng: np.random.Generator, size: int) -> Floats:
        if not self.chebyshev:
            return super().start(problem, rng, size)
        z = 2 * rng.random(size) - 1
        chaos = np.empty((size, problem.dimension))
        for j in range(problem.dimension):
            chaos[:, j] = z = np.cos(CHEBYSHEV_ORDER * np.arccos(z))
        # The article maps |z| to the box, which can leave it and cannot give negative weights.
        return problem.lower + (problem.upper - problem.lower) * (chaos + 1) / 2

    def roll(self, rollers: Beetles, worst: Floats, rng: np.random.Generator) -> Floats:
        if not self.golden_sine:
            return super().roll(rollers, worst, rng)
        x, p, _ = rollers
        return _golden_sine(x, p, rng.random((2, len(p), 1)))

    def thief_weights(self, progress: float) -> tuple[float, float]:
        if not self.dynamic_weights:
            return super().thief_weights(progress)
        return 1 - progress**3, progress**3


@kernel
def _golden_sine(x: Floats, p: Floats, draws: Floats) -> Floats:
    moves = np.empty_like(p)
    for i in range(len(p)):
        sin_r1, r2 = math.sin(2 * math.pi * draws[0, i, 0]), math.pi * draws[1, i, 0]
        for j in range(p.shape[1]):
            moves[i, j] = p[i, j] * abs(sin_r1) + r2 * sin_r1 * abs(C1 * p[i, j] - C2 * x[i, j])
    return moves
