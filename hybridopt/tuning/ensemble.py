"""From a dataset's training rows and a plan to a trained model: the searches, then the final members."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hybridopt.defaults import TASK_SHARES
from hybridopt.errors import InputError, SearchError
from hybridopt.i18n import tr
from hybridopt.predictors.baselines import SimpleModel, model_name
from hybridopt.predictors.member import Member, blend
from hybridopt.protocols import Fitness, SurrogateModel
from hybridopt.registry import name_of
from hybridopt.settings import settings_of
from hybridopt.space import Floats
from hybridopt.tasks.base import OutOfFold, Preprocessing
from hybridopt.trained.domain import Domain
from hybridopt.trained.model import TrainedModel
from hybridopt.tuning.context import Fold, TrainingContext
from hybridopt.tuning.hyperparameters import Candidate, HyperSearch
from hybridopt.tuning.monitor import Monitor
from hybridopt.tuning.plan import FEW_ROWS, Plan, metric_of, portfolio_share
from hybridopt.tuning.weight_search import FoundStart, search_weights

_PICKS = 20
_FINAL = tr("final models")


@dataclass(frozen=True)
class Chosen:
    """A candidate that the final model is made of."""

    model: SurrogateModel
    weight: float
    cost: float | None  # the search's own score, which is optimistic
    preprocessing: Preprocessing | None = None  # None is the task's default

    def describe(self) -> dict[str, Any]:
        settings = {} if isinstance(self.model, SimpleModel) else settings_of(self.model, given_only=True)
        described = {
            "model": model_name(self.model),
            "weight": self.weight,
            "cost": self.cost,
            "settings": settings,
        }
        return described | ({"preprocessing": dict(self.preprocessing)} if self.preprocessing else {})


@dataclass(frozen=True, eq=False)
class Fitted:
    model: TrainedModel
    chosen: list[Chosen]
    out_of_fold: Floats  # predictions of `TrainingContext.cross_validated_rows`
    start: FoundStart | None = None


def fit_plan(context: TrainingContext, plan: Plan, monitor: Monitor, untuned: bool = False) -> Fitted:
    """Every fit goes through here. An `untuned` model skips the searches, but is blended all the same."""
    effort = context.effort
    monitor.total = effort.hyper_budget + effort.weight_budget
    chosen = [Chosen(plan.models[0].configure({}, context.shape), 1.0, None)]
    try:
        if effort.hyper_budget and not untuned:
            chosen = _choose(context, plan, monitor, size=1 if effort.weight_budget else effort.ensemble)
        if effort.weight_budget and not untuned and not monitor.should_skip_stage():
            return _from_searched_weights(context, plan, monitor, chosen[0])
    except SearchError as error:
        if isinstance(monitor.first_error, InputError):  # wrong settings, rather than bad luck
            raise monitor.first_error from error
        raise
    monitor.report(_FINAL)
    single = effort.ensemble == 1 or bool(effort.weight_budget)
    fitted = fit_chosen(context, chosen, plan.options.level, single)
    return _or_simpler(context, plan, fitted) if plan.portfolio and not untuned else fitted


def _or_simpler(context: TrainingContext, plan: Plan, fitted: Fitted) -> Fitted:
    """The search's folds flatter its choice, so the simple models meet it on the fresh ones."""
    simple, rows = list(context.task.baselines(context.schema).values()), context.cross_validated_rows
    predicted, counted = (
        np.array([fitted.out_of_fold, *(context.baseline(one)[1] for one in simple)]),
        context.counted(rows),
    )
    actual = context.samples.y[rows[counted]]
    errors = context.task.error(actual, predicted[:, counted], context.scale, metric_of(plan.fitness))
    if best := np.nan_to_num(errors, nan=np.inf).argmin():
        return fit_chosen(context, [Chosen(simple[best - 1], 1.0, None)], plan.options.level, single=True)
    return fitted


def _choose(context: TrainingContext, plan: Plan, monitor: Monitor, size: int) -> list[Chosen]:
    folds = context.folds_of(plan.fitness)
    found: list[tuple[Candidate, HyperSearch]] = []
    failure = None
    for model, budget in _shares(plan, context.effort.hyper_budget, TASK_SHARES.get(context.task.name, {})):
        if budget and not monitor.should_skip_stage():
            search = HyperSearch(context, model, plan.fitness, folds, monitor, plan.options.cut)
            try:
                shortlist = search.run(
                    name_of("model", model), plan.optimizer, budget, plan.options.warm_start
                )
                found += [(candidate, search) for candidate in shortlist]
            except SearchError as error:  # in a portfolio, the other models may still work
                failure = error
    if failure and not found:
        raise failure
    if plan.portfolio and context.task.blends_baselines:
        found += [
            (_simple(context, model, folds, plan.fitness), found[0][1])
            for model in context.task.baselines(context.schema).values()
        ]
    found.sort(key=lambda pair: pair[0].cost)
    if size == 1:
        return [Chosen(found[0][0].model, 1.0, found[0][0].cost, found[0][0].preprocessing)]
    predictions = [np.concatenate(search.predictions(candidate)) for candidate, search in found]
    weights = blend_weights(predictions, lambda blends: _cost(blends, folds, plan.fitness), size)
    costs, suggested = np.array([c.cost for c, _ in found]), np.array([c.suggested for c, _ in found])
    weights = hedged(weights, costs, suggested, len(context.samples), size)
    chosen = [
        Chosen(c.model, float(weight), c.cost, c.preprocessing)
        for (c, _), weight in zip(found, weights, strict=True)
        if weight
    ]
    return sorted(chosen, key=lambda one: -one.weight)


def _simple(
    context: TrainingContext, model: SurrogateModel, folds: list[Fold], fitness: Fitness
) -> Candidate:
    predictions = context.workers.map(
        lambda fold: fold.predict(fold.fit(model, context.rng("baseline"))), folds
    )
    return Candidate(
        model, float(_cost(np.concatenate(predictions)[None], folds, fitness)[0]), (), False, predictions
    )


def _shares(plan: Plan, budget: int, of_task: Mapping[str, float]) -> list[tuple[SurrogateModel, int]]:
    """The budget, shared out exactly. The largest shares go first, in case the run is stopped early."""

    def share(model: SurrogateModel) -> float:
        return of_task.get(name_of("model", model), portfolio_share(model))

    models = sorted(plan.models, key=lambda model: -share(model))
    ends = np.cumsum([share(model) or 1 for model in models])
    budgets = np.diff(np.ceil(ends / ends[-1] * budget - 1e-9), prepend=0).astype(int)
    return list(zip(models, budgets.tolist(), strict=True))


def _cost(blends: Floats, folds: list[Fold], fitness: Fitness) -> Floats:
    parts = np.split(blends, np.cumsum([len(fold.judged) for fold in folds])[:-1], axis=1)
    return np.mean([fold.costs(fitness, part) for fold, part in zip(folds, parts, strict=True)], axis=0)


def fit_chosen(context: TrainingContext, chosen: list[Chosen], level: float, single: bool) -> Fitted:
    """Train the chosen candidates on fresh folds, which calibrate the intervals and join the ensemble.

    A single model is trained on all the rows instead. So is a series', whose folds lack its latest rows.
    """
    fresh = context.fresh_folds
    refits = 1 if single else 3 if context.splitter.ordered else 0
    folds = [*fresh, *[context.whole] * refits]

    def fit(job: tuple[int, int]) -> tuple[Member, Floats] | Exception:
        place, number = job
        try:
            rng = context.rng("final fit", place, number)
            member = folds[number].fit(chosen[place].model, rng, chosen[place].preprocessing)
            return member, folds[number].predict(member)
        except Exception as error:  # as in the search, it costs only this candidate
            return error

    results = context.workers.map(fit, np.ndindex(len(chosen), len(folds)))
    rows = [results[first : first + len(folds)] for first in range(0, len(results), len(folds))]
    trained = [[result for result in row if not isinstance(result, Exception)] for row in rows]
    sound = [(one, row) for one, row in zip(chosen, trained, strict=True) if len(row) == len(folds)]
    if not sound:
        raise next(result for result in results if isinstance(result, Exception))
    chosen = [replace(one, weight=one.weight / sum(other.weight for other, _ in sound)) for one, _ in sound]
    predictions = [np.concatenate([judged for _, judged in row[: len(fresh)]]) for _, row in sound]
    features = [context.samples.X[fold.judged] for fold in fresh]
    spreads = [np.vstack([m.spread(X) for (m, _), X in zip(row, features, strict=False)]) for _, row in sound]
    predicted, disagreement = blend(predictions, spreads, [one.weight for one in chosen])
    kept = range(len(fresh), len(folds)) if refits else range(len(fresh))
    members = tuple(
        replace(row[number][0], weight=one.weight / len(kept), replicate=replicate)
        for replicate, number in enumerate(kept)
        for one, (_, row) in zip(chosen, sound, strict=True)
    )
    return _finish(context, chosen, members, predicted.clip(*context.limits), disagreement, level)


def _finish(
    context: TrainingContext,
    chosen: list[Chosen],
    members: tuple[Member, ...],
    predicted: Floats,
    disagreement: Floats,
    level: float,
) -> Fitted:
    found = OutOfFold(context.cross_validated_rows, predicted, disagreement)
    calibration, domain = (
        context.task.calibrate(context, members, found, level),
        Domain.of(context.samples.X, context.samples.y, context.schema.full_ranges),
    )
    schema = context.task.final_schema(context.schema, members, calibration)
    model = TrainedModel(context.task, schema, members, calibration, domain, level, limits=context.limits)
    return Fitted(model, chosen, predicted)


def _from_searched_weights(context: TrainingContext, plan: Plan, monitor: Monitor, chosen: Chosen) -> Fitted:
    start = search_weights(
        context, chosen.model, chosen.preprocessing, plan.optimizer, plan.weight_fitness, monitor
    )
    monitor.report(_FINAL)
    whole, predicted = context.cross_validate(start.train, "from the found start")
    # The found start has seen every fold, so its errors there may be too small. A random start has not,
    # but says nothing of a found one that trains badly. The larger of the two errors is believed.
    fitted = fit_chosen(context, [chosen], plan.options.level, single=True)
    actual, both = context.samples.y[context.cross_validated_rows], np.array([predicted, fitted.out_of_fold])
    if not context.task.error(actual, both, context.scale, "mse").argmax():
        fitted = _finish(context, [chosen], (whole,), predicted, np.zeros_like(predicted), plan.options.level)
    return replace(fitted, model=replace(fitted.model, members=(whole,)), start=start)


def blend_weights(predictions: Sequence[Floats], cost: Callable[[Floats], Floats], size: int) -> Floats:
    """Weights for candidates that are listed best first; at most `size` are above zero.

    Forward selection with replacement, begun from the best few (Caruana et al., 2004). It overfits the
    folds far less than freely fitted weights do. `cost` scores a stack of blended predictions.
    """
    stack = np.array(predictions)
    counts = np.zeros(len(stack))
    counts[: min(2, size)] = 1
    total = np.tensordot(counts, stack, 1)
    while size > 1 and counts.sum() < _PICKS:
        open_to = np.arange(len(stack)) if np.count_nonzero(counts) < size else np.flatnonzero(counts)
        pick = open_to[np.argmin(cost((total + stack[open_to]) / (counts.sum() + 1)))]
        counts[pick] += 1
        total += stack[pick]
    return counts / counts.sum()


def hedged(weights: Floats, costs: Floats, suggested: np.ndarray, rows: int, size: int) -> Floats:
    """With few rows, move up to half of the weight to the suggested candidates, the better ones first."""
    if rows >= FEW_ROWS or not suggested.any() or costs.min() <= 0:
        return weights
    general = suggested * (costs.min() / costs) ** 4
    share = min(0.5, 15 / rows) * general.max()  # next to nothing if the search found far better
    mixed = (1 - share) * weights + share * general / (general.sum() or 1)
    mixed[np.argsort(-mixed, kind="stable")[size:]] = 0
    return mixed / mixed.sum()
