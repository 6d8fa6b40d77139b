"""Sowmya, Premkumar & Jangir (2024), Eng. Appl. Artif. Intell. 128, 107532, as in the authors' code."""

from typing import Self

import numpy as np

from hybridopt import Floats, PopulationBased, Problem, Proposals, Real, Variable, kernel, setting


class NRBO(PopulationBased):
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
        return super().tunable(budget) | {"trap_avoidance": Real(0, 1)}

    def for_iterations(self, population: int, iterations: int) -> tuple[Self, int]:
        return self.replace(population=population), population * (1 + iterations)

    def search(self, problem: Problem, rng: np.random.Generator) -> Proposals:
        size = problem.population(self.population)
        iterations = problem.iterations(first=size, each=size)
        batch, trap_avoidance = size if self.synchronous else 1, self.trap_avoidance

        positions = problem.with_starts(problem.sample(rng, size))
        costs = yield positions
        best = int(costs.argmin())
        # The authors' update of the worst point can never fire, because only improvements are kept.
        worst = positions[costs.argmax()]
        # A kernel call per evaluation costs more than its arithmetic, so it gets few arrays and makes none.
        rows = np.array([problem.lower, problem.upper, worst, *np.zeros((3, len(worst)))])
        trials, heard = np.empty((batch, len(worst))), np.full(batch, np.inf)

        for t in range(1, iterations + 1):
            delta = (1 - 2 * t / iterations) ** 5
            scalars = np.concatenate([rng.random((size, 12)), rng.standard_normal((size, 2))], axis=1)
            vectors = rng.random((size, 3, len(worst)))
            for first in range(0, size, batch):
                best = _advance(
                    trials,
                    heard,
                    positions,
                    costs,
                    first,
                    best,
                    delta,
                    trap_avoidance,
                    rows,
                    scalars,
                    vectors,
                )
                heard = yield trials


@kernel
def _advance(
    trials: Floats,
    heard: Floats,
    positions: Floats,
    costs: Floats,
    first: int,
    best: int,
    delta: float,
    trap_avoidance: float,
    rows: Floats,
    scalars: Floats,
    vectors: Floats,
) -> int:
    """Keep those of the latest trials that were better, make the next ones, and return the best row."""
    for k in range(len(trials)):
        i = (first - len(trials) + k) % len(positions)
        if heard[k] < costs[i]:
            if heard[k] < costs[best]:
                best = i
            costs[i] = heard[k]
            for j in range(positions.shape[1]):
                positions[i, j] = trials[k, j]
    _propose(trials, positions, first, best, delta, trap_avoidance, rows, scalars, vectors)
    return best


@kernel
def _propose(
    trials: Floats,
    positions: Floats,
    first: int,
    best: int,
    delta: float,
    trap_avoidance: float,
    rows: Floats,
    scalars: Floats,
    vectors: Floats,
) -> None:
    """Fill `trials` for the points from `first` on. Denominators can be zero; the clip absorbs that.

    `rows` holds the lower and upper bounds, the worst point, and three rows to work in.
    """
    size, dimension = positions.shape
    g = positions[best]
    lower, upper, w, rho, step, total = rows[0], rows[1], rows[2], rows[3], rows[4], rows[5]
    for i in range(first, first + len(trials)):
        x, v, u, n = positions[i], trials[i - first], scalars[i, :12], scalars[i, 12:]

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
            value = v[j] if v[j] > lower[j] else lower[j]  # NaN too
            v[j] = value if value < upper[j] else upper[j]
