"""How the budget is spent and the candidates are picked: for one goal, for several, and for experiments."""

import itertools
from dataclasses import replace

import numpy as np

from hybridopt.inverse.search import DISTINCT, Score, Search, Trials, ranked
from hybridopt.space import Floats

_SEARCHES = 6
_NARROWING = 0.7  # of the budget
_BOLDNESS = (1.0, 2.0, 0.5, 3.0)  # how many likely errors count as gain, for each experiment in turn
_INFLUENCE = 0.3  # an experiment removes doubt up to about this share of the bounds away
_MOST_SEARCHES = 16


def best_candidates(search: Search, count: int, budget: int) -> Trials:
    """The survey narrows in, and then searches set out from distinct good points."""
    score = _score(search.trials, np.ones(1))
    search.narrow([score], round(_NARROWING * budget))
    search.run([score] * _SEARCHES, round((1 - _NARROWING) * budget))
    best = search.trials[search.best(search.trials, [lambda each: each.costs[:, 0]] * count)]
    return best[best.feasible]


def pareto_candidates(search: Search, count: int, budget: int) -> Trials:
    """Each goal by itself gives the ends of the front; then searches aim at places between them."""
    goals = len(search.question.goals)
    search.narrow([_score(search.trials, weights) for weights in np.eye(goals)], budget // 3, batches=20)
    scores = [_score(search.trials, weights) for weights in _directions(goals, min(count, _MOST_SEARCHES))]
    search.narrow(scores, budget - budget // 3 - budget // 10, batches=20)
    search.run(scores, budget // 10, apart=0)
    feasible = np.flatnonzero(search.trials.feasible)
    front = search.trials[feasible[_undominated(search.trials.costs[feasible])]]
    if len(front):
        aimed = search.best(front, [_score(front, weights) for weights in _directions(goals, count)], apart=0)
        front = front[_spread_out(front.costs, list(dict.fromkeys(aimed)), count)]
    return front[front.costs[:, 0].argsort(kind="stable")]


def experiments(search: Search, count: int, budget: int) -> Trials:
    """Upper confidence bounds. Each pick removes the doubt around it, so that the next goes elsewhere."""
    directions = _directions(len(search.question.goals), _MOST_SEARCHES)
    aims = list(
        itertools.islice(zip(itertools.cycle(directions), itertools.cycle(_BOLDNESS)), max(count, _SEARCHES))
    )
    scores = [_score(search.trials, *aim) for aim in aims[:_MOST_SEARCHES]]
    search.narrow(scores, round(_NARROWING * budget))
    search.run(scores, round((1 - _NARROWING) * budget))
    trials, chosen = replace(search.trials, doubts=search.trials.doubts.copy()), []
    nearest = np.where(trials.feasible, 1.0, 0.0)
    for score in [_score(trials, *aim) for aim in aims[:count]]:
        if nearest.max() < DISTINCT:
            break
        chosen.append(np.where(nearest >= DISTINCT, ranked(trials, score), np.inf).argmin())
        apart = search.question.region.apart(trials.rows, trials.rows[chosen[-1]])
        nearest = np.minimum(nearest, apart)
        trials.doubts[:] *= 1 - np.exp(-((apart[:, None] / _INFLUENCE) ** 2))
    return trials[np.array(chosen, dtype=np.intp)]


def _score(known: Trials, weights: Floats, boldness: float = 0.0) -> Score:
    """The worst weighted goal (Chebyshev's method), which can reach any point of a front, convex or not.

    Each goal is scaled to the front of the trials that are `known`, so its units do not matter.
    """
    usable = known.feasible if known.feasible.any() else np.isfinite(known.violations)
    costs = (known.costs - boldness * known.doubts)[usable] if usable.any() else np.zeros((1, len(weights)))
    ideal, span = costs.min(axis=0), np.ptp(costs[costs.argmin(axis=0)], axis=0)
    span = np.where(span > 0, span, np.ptp(costs, axis=0))
    span[span == 0] = 1

    def score(trials: Trials) -> Floats:
        scaled = (trials.costs - boldness * trials.doubts - ideal) / span
        worst = (scaled * weights)[:, weights > 0].max(axis=1)
        return worst + 1e-3 * scaled.sum(axis=1)  # so that no goal is left worse than it need be

    return score


def _directions(goals: int, count: int) -> Floats:
    """Up to `count` weightings that aim at places spread over a front, its ends first."""
    steps = max(count - 1, 1) if goals == 2 else 12
    grid = (
        np.array([p for p in itertools.product(range(steps + 1), repeat=goals) if sum(p) == steps][::-1])
        / steps
    )
    shares = grid[_spread_out(grid, [0], count)]
    weights = np.where(shares.max(axis=1, keepdims=True) == 1, shares, 1 / np.maximum(1 - shares, 1e-9))
    return weights / weights.max(axis=1, keepdims=True)


def _spread_out(places: Floats, chosen: list[int], count: int) -> np.ndarray:
    """`chosen`, and up to `count` in all by adding the place that is farthest from those so far."""
    unit = places / np.where(np.ptp(places, axis=0) > 0, np.ptp(places, axis=0), 1)
    nearest = np.min([np.linalg.norm(unit - unit[one], axis=1) for one in chosen], axis=0)
    while len(chosen) < count and nearest.max() > 1e-3:
        chosen = [*chosen, int(nearest.argmax())]
        nearest = np.minimum(nearest, np.linalg.norm(unit - unit[chosen[-1]], axis=1))
    return np.array(chosen)


def _undominated(costs: Floats) -> np.ndarray:
    """The rows that no other equals or beats in every goal; of equal rows, one."""
    left, front = np.lexsort(costs.T[::-1]), []
    while len(left):
        front.append(left[0])
        left = left[(costs[left] < costs[left[0]]).any(axis=1)]
    return np.array(front, dtype=np.intp)
