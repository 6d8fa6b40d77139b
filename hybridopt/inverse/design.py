"""`design`: the inputs for which a trained model predicts the best outputs."""

from collections.abc import Mapping
from threading import Event
from typing import Any

import numpy as np

from hybridopt.errors import InputError
from hybridopt.files import PathLike
from hybridopt.inverse.options import DesignOptions
from hybridopt.inverse.question import Question
from hybridopt.inverse.result import Design, describe
from hybridopt.inverse.search import INPUTS_BROKEN, Search
from hybridopt.inverse.strategies import best_candidates, experiments, pareto_candidates
from hybridopt.protocols import Optimizer
from hybridopt.registry import resolve
from hybridopt.search.minimize import DEFAULT_OPTIMIZER
from hybridopt.trained.model import TrainedModel, load

EXPLORING_REACH = 1.5  # in units of remoteness, which is 1 at the edge of the training data
_SURVEY_PART = 6  # a sixth of the budget
_FURTHER = 1, 1.25, 1.5, 2, 4, np.inf  # the reach grows by these while the constraints cannot be met


def design(
    model: TrainedModel | PathLike,
    *,
    optimizer: str | Optimizer = DEFAULT_OPTIMIZER,
    settings: Mapping[str, Any] | None = None,
    stop: Event | None = None,
    **options: Any,
) -> Design:
    """Search a model, or a model file, for the inputs that best meet one, two or three goals.

        design(model, maximize="strength", fix="age=28", where=["water/cement <= 0.6"]).table()

    The keywords are the fields of `DesignOptions`, and take the command's texts, singly or in a list.
    `match`, `fix` and `bound` also take a dict, as in ``bound={"cement": (150, 400)}``. `settings` are the
    optimizer's. Setting the `stop` event ends the search with the best found so far. Raises InputError if
    nothing meets the constraints.
    """
    asked = DesignOptions(**options)
    optimizer = resolve(
        "optimizer", optimizer, **{k.removeprefix("opt."): v for k, v in (settings or {}).items()}
    )
    question = Question(model if isinstance(model, TrainedModel) else load(model), asked)
    free, goals = len(question.region.space.free), len(question.goals)
    strategy = experiments if asked.explore else pareto_candidates if goals > 1 else best_candidates
    count = asked.explore or asked.candidates or (12 if goals > 1 else 5)
    budget = asked.budget or (750 + 250 * min(free, 50)) * (1 + goals)
    search = _surveyed(question, optimizer, budget, stop or Event())
    chosen = strategy(search, count, budget - budget // _SURVEY_PART)
    if not len(chosen):
        raise InputError(_why_infeasible(search))
    return describe(search, chosen, count)


def _surveyed(question: Question, optimizer: Optimizer, budget: int, stop: Event) -> Search:
    """A search that stays as near to the training data as the user's limits on the inputs allow."""
    options = question.options
    anywhere = options.extrapolate or question.model.domain.fills_ranges
    for factor in (np.inf,) if anywhere else _FURTHER:
        reach = factor * (EXPLORING_REACH if options.explore else 1)
        search = Search(question, optimizer, reach, budget, stop)
        search.survey(budget // _SURVEY_PART)
        if search.trials.violations.min() < INPUTS_BROKEN or stop.is_set():
            break
    return search


def _why_infeasible(search: Search) -> str:
    question, trials = search.question, search.trials
    if search.stop.is_set():
        return "The search was stopped before a candidate met the constraints."
    if np.isinf(trials.violations).all():
        return "A goal or constraint cannot be computed for any inputs: it divides by 0, or overflows."
    nearest = trials.rows[[trials.violations.argmin()]]
    gaps = [(each, each.difference(nearest)[0]) for each in question.conditions]
    misses = [
        f"'{each.text}' by {abs(gap):.4g}"
        for each, gap in gaps
        if (abs(gap) > 1e-9 if each.equal else gap > 0 or (each.strict and gap == 0))
    ]
    advice = (
        "Loosen a constraint, or widen a --bound with --extrapolate (bounds default to the training ranges)."
    )
    if search.reach < np.inf:
        advice = (
            "Loosen a constraint, or add --extrapolate to search where the training data gives no support."
        )
    nearest_miss = f" The nearest misses {' and '.join(misses)}." if misses else ""
    return f"No candidate was found that meets the constraints.{nearest_miss} {advice}"
