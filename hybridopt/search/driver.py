"""The one loop that runs every optimizer: budget, box, constraints, failures and history."""

import math
import time
from collections.abc import Callable, Generator
from dataclasses import dataclass, field, replace
from threading import Event

import numpy as np

from hybridopt.errors import InputError, PluginError, SearchError, describe_exception
from hybridopt.i18n import Message, tr
from hybridopt.protocols import Optimizer, Problem, Proposals, population_of
from hybridopt.search.constraints import INFEASIBLE, Constraints, feasible_first
from hybridopt.space import Floats

HOPELESS_AFTER = 30  # evaluations without one success
MAX_COORDINATES = 20_000_000  # population x variables; an optimizer holds about ten such arrays, 1.6 GB
# Results hold the plain word, which programs read. A sentence takes its `Message(word)`.
STOP_REASONS = tr("budget"), tr("time limit"), tr("stopped"), tr("nothing to search")


class Driver:
    """Ask and tell over an optimizer's generator, for exactly `problem.budget` evaluations."""

    def __init__(
        self,
        optimizer: Optimizer,
        problem: Problem,
        rng: np.random.Generator,
        constraints: Constraints | None = None,
    ) -> None:
        _check_size(optimizer, problem)
        self.constraints = constraints
        self.values: list[float] = []  # with constraints, what `tell` was given
        self.optimizer, self.problem, self.rng = optimizer, problem, rng
        self.costs: list[float] = []
        self.failures = 0
        self.best_cost = math.inf
        self.best_point = problem.lower
        self._proposals: Proposals | None = None
        self._asked: Floats = np.empty(0)
        self._told: Floats = np.empty(0)
        # Rows rather than vectors: NumPy is quicker when a batch of one needs no broadcasting.
        self._lower, self._upper = problem.lower[None], problem.upper[None]

    def ask(self) -> Floats:
        """The next batch, inside the box, repaired, and cut to the budget that is left."""
        try:
            points = self._begin() if self._proposals is None else self._proposals.send(self._told)
        except StopIteration:
            points = self._begin()
        points = np.asarray(points, dtype=float)
        if points.ndim != 2 or points.shape[1] != self._lower.size or not len(points):
            name, shape, size = type(self.optimizer).__name__, str(points.shape), self.problem.dimension
            raise PluginError(tr(t"{name} proposed an array of shape {shape}, not (1 or more, {size})."))
        if len(points) > (left := self.problem.budget - len(self.costs)):
            points = points[:left]
        self._asked = np.fmin(np.fmax(points, self._lower), self._upper)
        if self.constraints is not None:
            self._asked = self.constraints.repair(self._asked)
        return self._asked

    def tell(self, costs: Floats) -> None:
        """Record the batch's costs, taking the array over. Any that is not finite is a failure."""
        if self.constraints is not None and len(costs):
            self.values += costs.tolist()
            costs = feasible_first(costs, self.constraints.violations(self._asked[: len(costs)]))
        values = costs.tolist()  # Python floats beat NumPy calls on small batches
        if not math.isfinite(sum(values)):
            failed = ~np.isfinite(costs)
            self.failures += int(failed.sum())
            costs[failed] = np.inf
            values = costs.tolist()
        if values and (lowest := min(values)) < self.best_cost:
            self.best_cost, self.best_point = lowest, self._asked[values.index(lowest)]
        self.costs += values
        self._told = costs

    def close(self) -> None:
        if self._proposals is not None:
            self._proposals.close()

    def _begin(self) -> Floats:
        if not self.problem.dimension:
            return np.empty((1, 0))
        problem = replace(
            self.problem,
            lower=self.problem.lower.copy(),
            upper=self.problem.upper.copy(),
            budget=self.problem.budget - len(self.costs),
            starts=self.problem.starts[: 0 if self.costs else None].copy(),
        )
        name, proposals = type(self.optimizer).__name__, self.optimizer.search(problem, self.rng)
        if not isinstance(proposals, Generator):
            raise PluginError(tr(t"{name}.search must be a generator: write `costs = yield points`."))
        self._proposals = proposals
        for points in proposals:
            return points
        raise PluginError(tr(t"{name} ended without proposing a point."))


def _check_size(optimizer: Optimizer, problem: Problem) -> None:
    size, variables = problem.population(population_of(optimizer)), problem.dimension
    if size * variables > MAX_COORDINATES:
        cause = tr(t"A population of {size:,} with {variables:,} variables needs too much memory.")
        raise InputError(tr(t"{cause} The limit on population x variables is {MAX_COORDINATES:,}."))


@dataclass
class Control:
    """What a search shares with its evaluator: reasons to stop early, and why evaluations failed."""

    time_limit: float | None = None
    stop: Event | None = None
    first_error: Exception | None = None
    started: float = field(default_factory=time.monotonic)

    def stop_reason(self) -> str | None:
        if self.stop is not None and self.stop.is_set():
            return "stopped"
        if self.time_limit is not None and time.monotonic() - self.started >= self.time_limit:
            return "time limit"
        return None

    def record(self, error: Exception) -> None:
        self.first_error = self.first_error or error

    def cause(self) -> Message:
        error = self.first_error
        return describe_exception(error) if error else tr("the cost was NaN or infinite")


@dataclass(frozen=True)
class SearchResult:
    point: Floats
    cost: float
    costs: Floats  # of every evaluation, in order; inf where it failed or was infeasible
    failures: int
    stop_reason: str  # one of STOP_REASONS
    feasible: bool = True  # if not, `point` is the one that misses the constraints least

    @property
    def history(self) -> Floats:
        """The best cost so far, after each evaluation."""
        return np.minimum.accumulate(self.costs)


def run_search(
    optimizer: Optimizer,
    problem: Problem,
    evaluate: Callable[[Floats], Floats],
    rng: np.random.Generator,
    control: Control,
    constraints: Constraints | None = None,
) -> SearchResult:
    """Search until the budget is spent or `control` says to stop.

    `evaluate` returns a new array of costs and leaves the points unchanged. Once `control` says to
    stop, it may return the costs of only the leading points.
    """
    driver = Driver(optimizer, problem, rng, constraints)
    budget = problem.budget if problem.dimension else 1
    reason = ""
    try:
        while not reason and len(driver.costs) < budget:
            driver.tell(evaluate(driver.ask()))
            if driver.failures >= HOPELESS_AFTER and driver.best_cost == math.inf:
                break
            reason = control.stop_reason() or ""
    finally:
        driver.close()
    if not driver.costs:
        raise SearchError(tr(t"The search ended before its first evaluation ({Message(reason)})."))
    if driver.best_cost == math.inf or (
        driver.failures and constraints and not np.isfinite(driver.values).any()
    ):
        count, cause = len(driver.costs), control.cause()
        raise SearchError(tr(t"The first {count} evaluations all failed: {cause}")) from control.first_error
    if len(driver.costs) == budget or not reason:
        reason = "budget" if problem.dimension else "nothing to search"
    costs = np.array(driver.costs)
    if constraints is None:
        return SearchResult(driver.best_point, driver.best_cost, costs, driver.failures, reason)
    value, values = driver.values[costs.argmin()], np.where(costs < INFEASIBLE, driver.values, np.inf)
    feasible = driver.best_cost < INFEASIBLE
    return SearchResult(driver.best_point, value, values, driver.failures, reason, feasible)
