"""The genetic annealing of the GA-WNN article (Zhu, Yu, Li, Zhao & Wang).

The operators are the Sheffield toolbox's (Chipperfield, Fleming, Pohlheim & Fonseca 1994), and the
acceptance rule is from Kirkpatrick, Gelatt & Vecchi (1983), Science 220, 671-680.
"""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from hybridopt import Floats, Indices, PopulationBased, Problem, Proposals, Real, Variable, setting

Chromosomes = NDArray[np.int64]  # a row has one Gray code per variable; its bits, high to low, are the genes
MAX_BITS = 32


def encode(points: Floats, problem: Problem, bits: int) -> Chromosomes:
    """Every code owns an equal share of the box, so that uniform points give fair coin flips."""
    shares = (points - problem.lower) / (problem.upper - problem.lower)
    levels = np.minimum(shares * 2**bits, 2**bits - 1).astype(np.int64)
    return levels ^ (levels >> 1)


def decode(chromosomes: Chromosomes, problem: Problem, bits: int) -> Floats:
    levels = chromosomes.copy()
    for shift in (1, 2, 4, 8, 16):  # the running XOR from the highest of up to MAX_BITS bits
        levels ^= levels >> shift
    return problem.lower + (problem.upper - problem.lower) * (levels / (2**bits - 1))


def swap_tails(first: Chromosomes, second: Chromosomes, cuts: Indices, bits: int) -> None:
    """In each pair of rows, exchange all but the leading `cuts` genes."""
    ends = bits * np.arange(1, first.shape[1] + 1)
    tails = (1 << (ends - cuts[:, None]).clip(0, bits)) - 1
    differences = (first ^ second) & tails
    first ^= differences
    second ^= differences


def flip(chromosomes: Chromosomes, genes: Indices, bits: int) -> None:
    """Invert some genes, numbered through the whole population."""
    numbers, places = np.divmod(genes, bits)
    np.bitwise_xor.at(chromosomes, np.divmod(numbers, chromosomes.shape[1]), 1 << (bits - 1 - places))


class GASA(PopulationBased):
    """A binary GA in which a child worse than its parent survives by a chance that falls as it cools."""

    population: int | None = setting(default=None, ge=2, le=100_000, description="Number of individuals.")
    bits: int = setting(default=20, ge=2, le=MAX_BITS, description="Bits per variable (P).")
    generation_gap: float = setting(
        default=0.9, gt=0, le=1, description="Share of the population replaced in each generation (GGAP)."
    )
    crossover: float = setting(default=0.7, ge=0, le=1, description="Chance that a pair swaps tails.")
    flips: float = setting(
        default=0.7, ge=0, le=100, description="Mean number of bits that mutate in a child's chromosome."
    )
    temperature: float = setting(
        default=1.0,
        ge=0,
        le=1000,
        description="Starting temperature, in standard deviations of the first costs.",
    )
    cooling: float = setting(default=0.9, ge=0, le=1, description="Factor on the temperature per generation.")

    def tunable(self, budget: int) -> dict[str, Variable]:
        return super().tunable(budget) | {
            "crossover": Real(0.2, 1),
            "flips": Real(0.3, 10, log=True),
            "cooling": Real(0.5, 0.99),
        }

    def for_iterations(self, population: int, iterations: int) -> tuple[Self, int]:
        return self.replace(population=population), population + self._brood(population) * iterations

    def search(self, problem: Problem, rng: np.random.Generator) -> Proposals:
        size = problem.population(self.population)
        brood = self._brood(size)

        chromosomes = encode(problem.with_starts(problem.sample(rng, size)), problem, self.bits)
        # Starting points are evaluated as given, not at the nearest code.
        costs = yield problem.with_starts(decode(chromosomes, problem, self.bits))
        temperature = self.temperature * _spread(costs)

        for _ in range(problem.iterations(first=size, each=brood)):
            chosen = rng.permutation(universal_sample(ranked_fitness(costs), brood, rng.random()))
            parents, parent_costs = chromosomes[chosen], costs[chosen]
            children = self._breed(parents, rng)
            child_costs = yield decode(children, problem, self.bits)

            # Metropolis: u < exp(-rise / temperature) is rise < -ln(u) * temperature.
            with np.errstate(over="ignore"):
                kept = child_costs <= parent_costs + temperature * rng.standard_exponential(brood)
            worst = costs.argsort(kind="stable")[-brood:]
            chromosomes[worst] = np.where(kept[:, None], children, parents)
            costs[worst] = np.where(kept, child_costs, parent_costs)
            temperature *= self.cooling

    def _brood(self, size: int) -> int:
        return max(2, int(self.generation_gap * size + 0.5))

    def _breed(self, parents: Chromosomes, rng: np.random.Generator) -> Chromosomes:
        children = parents.copy()
        pairs, length = len(parents) // 2, parents.shape[1] * self.bits
        cuts = np.where(rng.random(pairs) < self.crossover, rng.integers(1, length, pairs), length)
        swap_tails(children[0 : 2 * pairs : 2], children[1::2], cuts, self.bits)
        # The same as a draw for every gene, at the cost of a draw for every flip.
        genes = len(children) * length
        count = rng.binomial(genes, min(1, self.flips / length))
        flip(children, rng.choice(genes, count, replace=False), self.bits)
        return children


def ranked_fitness(costs: Floats) -> Floats:
    """From 0 for the worst to 2 for the best; ties share their mean."""
    ordered = np.sort(costs)
    places = (ordered.searchsorted(costs, side="left") + ordered.searchsorted(costs, side="right") - 1) / 2
    return 2 - 2 * places / (len(costs) - 1)


def universal_sample(fitness: Floats, count: int, offset: float) -> Indices:
    """The rows under `count` evenly spaced pointers on the cumulative fitness."""
    wheel = fitness.cumsum()
    return wheel[:-1].searchsorted((offset + np.arange(count)) * wheel[-1] / count, side="right")


def _spread(costs: Floats) -> float:
    """The standard deviation of the finite costs, scaled first so that a huge penalty cannot overflow."""
    finite = costs[np.isfinite(costs)]
    scale = abs(finite).max(initial=0)
    return float(scale * (finite / scale).std()) if scale else 0.0
