"""Optuna tunes an optimizer's own settings before anything is scored."""

import math
import warnings
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState, create_trial

from hybridopt.errors import describe_exception
from hybridopt.i18n import tr
from hybridopt.protocols import Tunable
from hybridopt.search.seeds import stream
from hybridopt.settings import settings_of
from hybridopt.space import Choice, Integer, Variable
from hybridopt.studies.experiment import Experiment, Method
from hybridopt.studies.results import Tuning
from hybridopt.studies.storage import create_study

_TRIALS_FOR_IMPORTANCE = 5


class Tuner:
    """The sampler lives in memory and is told every result again, so a resumed tuning asks the same."""

    def __init__(self, method: Method, ranges: dict[str, BaseDistribution], experiment: Experiment) -> None:
        self.method, self.ranges = method, ranges
        seed = int(stream(experiment.settings["seed"], "tuner").integers(2**31))
        startup = min(10, max(3, experiment.options.tune // 3))
        self._study = create_study(sampler=optuna.samplers.TPESampler(n_startup_trials=startup, seed=seed))
        self._trial: optuna.Trial | None = None
        self._best: tuple[float, dict[str, Any]] = math.inf, {}

    def ask(self) -> dict[str, Any]:
        self._trial = self._study.ask(self.ranges)
        return self._trial.params

    def tell(self, settings: dict[str, Any], loss: float) -> None:
        """Of the last `ask`, of a stored trial, or of the defaults, whose `settings` are empty."""
        if loss < self._best[0]:
            self._best = loss, settings
        value, state = (loss, TrialState.COMPLETE) if math.isfinite(loss) else (None, TrialState.FAIL)
        if self._trial:
            self._study.tell(self._trial, value, state)
        elif settings:
            ranges = {name: self.ranges[name] for name in settings}
            self._study.add_trial(
                create_trial(state=state, value=value, params=settings, distributions=ranges)
            )

    def result(self) -> Tuning:
        importance: dict[str, float | None] = dict.fromkeys(self.ranges)
        losses = [trial.value for trial in self._study.trials if trial.value is not None]
        if len(losses) >= _TRIALS_FOR_IMPORTANCE and len(set(losses)) > 1:
            with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
                evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.3)
            shares = optuna.importance.get_param_importances(self._study, evaluator=evaluator)
            importance = {name: float(share) for name, share in shares.items()}
        return Tuning(self.method.label, self._best[1], importance)


def tunable_ranges(method: Method, notes: list[str]) -> dict[str, BaseDistribution]:
    """What the optimizer offers through `tunable(budget)`, less the settings that the user has stated."""
    optimizer, stated = method.optimizer, settings_of(method.optimizer, given_only=True)
    try:
        offered: Any = optimizer.tunable(method.budget) if isinstance(optimizer, Tunable) else {}
        ranges = {name: _distribution(variable) for name, variable in offered.items() if name not in stated}
    except Exception as error:
        notes.append(tr(t"{method.label} is not tuned. {describe_exception(error)}"))
        return {}
    if not ranges:
        notes.append(tr(t"{method.label} has no settings left to tune, and runs as it is."))
    return ranges


def _distribution(variable: Variable) -> BaseDistribution:
    if isinstance(variable, Choice):
        return CategoricalDistribution(variable.options)
    if isinstance(variable, Integer):
        return IntDistribution(int(variable.low), int(variable.high), log=variable.log)
    return FloatDistribution(variable.low, variable.high, log=variable.log)
