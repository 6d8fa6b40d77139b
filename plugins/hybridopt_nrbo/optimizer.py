"""Sowmya, Premkumar & Jangir (2024), Eng. Appl. Artif. Intell. 128, 107532, as in the authors' code."""

import numpy as np

from hybridopt import Floats, Integer, Problem, Proposals, Real, Settings, Variable, kernel, setting


class NRBO(Settings):
    """Moves each point by a Newton-Raphson step between the best and the worst, and keeps improvements."""

    population: int | None = setting(default=None, ge=2, le=100_000, description="Number of points.")
    trap_avoidance: float = setting(
        default=0.6, ge=0, le=1, description="Chance that a move gets the trap avoidance step (DF)."
    )
    synchronous: bool = setting(
        default=False,
        description="Move all points at once, so that they can be evaluated in parallel. A little worse.",
    )

    def tunable(self, budget: int) -> dict[str, Variable]:
        """The settings worth tuning at this budget."""
        return {
            "population": Integer(4, min(100, max(8, budget // 4)), log=True),
            "trap_avoidance": Real(0, 1),
        }

    def search(self, problem: Problem, rng: np.random.Generator) -> Proposals:
        size = problem.population(self.population)
        iterations = problem.iterations(first=size, each=size)
        batch = size if self.synchronous else 1
        box = np.array([problem.lower, problem.upper], dtype=float)

        positions = problem.with_starts(problem.sample(rng, size))
        costs = (yield positions).tolist()
        best = int(np.argmin(costs))
        # The authors' update of the worst point can never fire, because only improvements are kept.
        worst = positions[np.argmax(costs)].copy()

        for t in range(1, iterations + 1):
            delta = (1 - 2 * t / iterations) ** 5
            draws = rng.random((size, 12)), rng.standard_normal((size, 2)), rng.random((size, 3, len(worst)))
            for first in range(0, size, batch):
                trials = _propose(
                    positions, first, batch, best, worst, delta, self.trap_avoidance, box, *draws
                )
                for i, cost in enumerate((yield trials).tolist(), first):
                    if cost < costs[i]:
                        if cost < costs[best]:
                            best = i
                        positions[i], costs[i] = trials[i - first], cost


@kernel
def _propose(
    positions: Floats,
    first: int,
    count: int,
    best: int,
    w: Floats,
    delta: float,
    trap_avoidance: float,
    box: Floats,
    uniforms: Floats,
    normals: Floats,
    vectors: Floats,
) -> Floats:
    """Trial points for `count` rows from `first`. Denominators can be zero; the clip absorbs that."""
    size, dimension = positions.shape
    g = positions[best]
    trials = np.empty((count, dimension))
    rho, step, total = np.empty(dimension), np.empty(dimension), np.empty(dimension)
    for i in range(first, first + count):
        x, v, u, n = positions[i], trials[i - first], uniforms[i], normals[i]

        a = int(u[0] * size)
        b = (a + 1 + int(u[1] * (size - 1))) % size  # any row but a
        m = 0.0  # one number: the authors average over the coordinates
        for j in range(dimension):
            rho[j] = u[2] * (g[j] - x[j]) + u[3] * (positions[a, j] - positions[b, j])
            step[j] = vectors[i, 0, j] * abs(g[j] - x[j])
            s0 = n[0] * (g[j] - w[j]) * step[j] / (2 * (g[j] + w[j] - 2 * x[j]))
            m += 2 * x[j] - s0 + rho[j]
        m /= dimension

        r1, r2 = u[4], u[5]
        for j in range(dimension):
            y_plus, y_minus = r1 * (m + r1 * step[j]), r2 * (m - r2 * step[j])
            s = n[1] * (y_plus - y_minus) * step[j] / (2 * (y_plus + y_minus - 2 * x[j]))
            x1 = x[j] - s + rho[j]
            x2 = g[j] - s + rho[j]
            x3 = x[j] - delta * (x2 - x1)
            alpha, beta = vectors[i, 1, j], vectors[i, 2, j]
            v[j] = alpha * (alpha * x1 + (1 - beta) * x2) + (1 - beta) * x3

        if u[6] < trap_avoidance:
            theta1, theta2 = 2 * u[7] - 1, u[8] - 0.5
            mu1, mu2 = (3 * u[10], u[11]) if u[9] < 0.5 else (1.0, 1.0)
            total[:] = 0.0
            for k in range(size):
                for j in range(dimension):
                    total[j] += positions[k, j]
            for j in range(dimension):
                z, mean = v[j] if mu1 < 0.5 else g[j], total[j] / size
                v[j] = z + theta1 * (mu1 * g[j] - mu2 * x[j]) + theta2 * delta * (mu1 * mean - mu2 * x[j])

        for j in range(dimension):
            v[j] = np.fmin(np.fmax(v[j], box[0, j]), box[1, j])
    return trials
