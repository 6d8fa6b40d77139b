"""Xue & Shen (2023), J. Supercomput. 79, 7305-7336, as in the authors' code."""

from typing import NamedTuple, Self

import numpy as np

from hybridopt import Choice, Floats, PopulationBased, Problem, Proposals, Real, Variable, kernel, setting

ROLL_CHANCE = 0.9  # otherwise the rollers dance
FORWARD_CHANCE = 0.9  # otherwise a roll's deflection is reversed


class Beetles(NamedTuple):
    """One row per beetle."""

    trial: Floats  # x, the latest point tried
    best: Floats  # p, the personal best
    previous: Floats  # q, the personal best before the latest update


class DBO(PopulationBased):
    """Beetles roll, breed, forage or steal, by their place in the population, and keep personal bests."""

    population: int | None = setting(default=None, ge=4, le=100_000, description="Number of beetles.")
    light: float = setting(default=0.3, ge=0, le=1, description="Weight of the worst point in a roll (b).")
    deflection: float = setting(default=0.1, ge=0, le=1, description="Deflection of a roll (k).")
    theft: float = setting(default=0.5, ge=0, le=10, description="Size of a thief's step (S).")
    sorted_regions: bool = setting(
        default=False,
        description="Sort the ends of the breeding and foraging regions, which cross below zero.",
    )
    synchronous: bool = setting(
        default=False, description="Evaluate all beetles in one batch, rather than the rollers first."
    )

    def tunable(self, budget: int) -> dict[str, Variable]:
        return super().tunable(budget) | {
            "theft": Real(0.1, 2, log=True),
            "sorted_regions": Choice((False, True)),
        }

    def for_iterations(self, population: int, iterations: int) -> tuple[Self, int]:
        return self.replace(population=population), population * (1 + iterations)

    def search(self, problem: Problem, rng: np.random.Generator) -> Proposals:
        size = problem.population(self.population)
        iterations = problem.iterations(first=size, each=size)
        box = np.array([problem.lower, problem.upper], dtype=float)
        # Where each role ends: 6, 12 and 19 of 30 in the authors' code, scaled here and rounded half up.
        rolling, breeding, foraging = ((end * size + 15) // 30 for end in (6, 12, 19))

        x = problem.with_starts(self.start(problem, rng, size))
        costs = yield x
        p, q, personal_costs = x.copy(), x.copy(), costs.copy()
        rollers = Beetles(x[:rolling], p[:rolling], q[:rolling])
        leader = int(costs.argmin())

        for t in range(1, iterations + 1):
            s = x[costs.argmin()].copy() if self.synchronous else None
            if rng.random() < ROLL_CHANCE:  # one draw for all rollers, where the paper has one each
                _place(x, self.roll(rollers, x[costs.argmax()], rng), box)
            else:
                _place(x, _dance(rollers, rng), box)
            if s is None:
                costs[:rolling] = yield rollers.trial
                s = x[costs.argmin()].copy()

            aim, step = self.thief_weights(t / iterations)
            uniforms = rng.random((foraging - rolling, 2, problem.dimension))
            normals = rng.standard_normal(foraging - breeding)
            vectors = rng.standard_normal((size - foraging, problem.dimension))
            regions = _regions(s, p[leader], 1 - t / iterations, box, self.sorted_regions)
            _breed_forage_steal(
                x, p, s, leader, regions, box, aim, step * self.theft, uniforms, normals, vectors
            )
            unevaluated = 0 if self.synchronous else rolling
            costs[unevaluated:] = yield x[unevaluated:]
            leader = _remember(x, p, q, costs, personal_costs, leader)

    def start(self, problem: Problem, rng: np.random.Generator, size: int) -> Floats:
        """The first population. Variants override this method and the next two."""
        return problem.sample(rng, size)

    def roll(self, rollers: Beetles, worst: Floats, rng: np.random.Generator) -> Floats:
        """The rollers' next trials."""
        _, p, q = rollers
        return _roll(p, q, worst, self.light, self.deflection, rng.random((len(p), 1)))

    def thief_weights(self, progress: float) -> tuple[float, float]:
        """The weights of the best point and of the random step in a thief's move."""
        return 1.0, 1.0


def _dance(rollers: Beetles, rng: np.random.Generator) -> Floats:
    _, p, q = rollers
    degrees = np.floor(1 + 180 * rng.random((len(p), 1)))
    degrees[degrees == 90] = 0  # stay put, as the paper says; the authors' code leaps to a bound
    return p + np.tan(np.radians(degrees)) * abs(p - q)


@kernel
def _roll(p: Floats, q: Floats, w: Floats, b: float, k: float, draws: Floats) -> Floats:
    moves = np.empty_like(p)
    for i in range(len(p)):
        signed_k = k if draws[i, 0] < FORWARD_CHANCE else -k
        for j in range(len(w)):
            moves[i, j] = p[i, j] + b * abs(p[i, j] - w[j]) + signed_k * q[i, j]
    return moves


@kernel
def _clip(value: float, A: float, B: float) -> float:
    """NaN gives A, and crossed ends give B."""
    value = value if value > A else A
    return value if value < B else B


@kernel
def _place(x: Floats, moves: Floats, box: Floats) -> None:
    """Overwrite the leading trials with `moves`, inside the box."""
    for i in range(len(moves)):
        for j in range(x.shape[1]):
            x[i, j] = _clip(moves[i, j], box[0, j], box[1, j])


@kernel
def _regions(s: Floats, g: Floats, R: float, box: Floats, ordered: bool) -> Floats:
    """The ends (A, B) of the breeding region around s, and of the foraging region around g."""
    regions = np.empty((2, 2, len(s)))
    for role, centre in enumerate((s, g)):
        for j in range(len(s)):
            A = _clip(centre[j] * (1 - R), box[0, j], box[1, j])
            B = _clip(centre[j] * (1 + R), box[0, j], box[1, j])
            regions[role, 0, j], regions[role, 1, j] = (B, A) if ordered and A > B else (A, B)
    return regions


@kernel
def _breed_forage_steal(
    x: Floats,
    p: Floats,
    s: Floats,
    leader: int,
    regions: Floats,
    box: Floats,
    aim: float,
    S: float,
    U: Floats,
    n: Floats,
    G: Floats,
) -> None:
    """Overwrite the trials of all but the rollers. The lengths of the draws give the roles' sizes."""
    size, dimension = x.shape
    first_thief = size - len(G)
    first_forager, first_brood = first_thief - len(n), first_thief - len(U)
    g = p[leader]
    for i in range(first_brood, first_forager):
        u, A, B = U[i - first_brood], regions[0, 0], regions[0, 1]
        for j in range(dimension):
            move = s[j] + u[0, j] * (p[i, j] - A[j]) + u[1, j] * (p[i, j] - B[j])
            x[i, j] = _clip(move, A[j], B[j])
    for i in range(first_forager, first_thief):
        u, A, B = U[i - first_brood], regions[1, 0], regions[1, 1]
        for j in range(dimension):
            move = p[i, j] + n[i - first_forager] * (p[i, j] - A[j]) + u[0, j] * (p[i, j] - B[j])
            x[i, j] = _clip(move, box[0, j], box[1, j])
    for i in range(first_thief, size):
        for j in range(dimension):
            move = aim * g[j] + S * G[i - first_thief, j] * (abs(p[i, j] - s[j]) + abs(p[i, j] - g[j]))
            x[i, j] = _clip(move, box[0, j], box[1, j])


@kernel
def _remember(x: Floats, p: Floats, q: Floats, costs: Floats, personal_costs: Floats, leader: int) -> int:
    """Update the personal bests, and return the row of the best of them."""
    for i in range(len(x)):
        improved = costs[i] < personal_costs[i]
        for j in range(x.shape[1]):
            q[i, j] = p[i, j]
            if improved:
                p[i, j] = x[i, j]
        if improved:
            personal_costs[i] = costs[i]
            if costs[i] < personal_costs[leader]:
                leader = i
    return leader
