"""Optuna tunes each optimizer's own settings, with the same effort for each, before anything is scored."""

import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from hybridopt.errors import describe_exception
from hybridopt.i18n import tr
from hybridopt.search.seeds import stream
from hybridopt.settings import settings_of
from hybridopt.space import Choice, Integer, Variable
from hybridopt.studies.experiment import Arm, Job
from hybridopt.studies.session import Session
from hybridopt.studies.store import create_study

_RUNS_PER_TRIAL = 3  # at least; shared out over the blocks
_TRIALS_FOR_IMPORTANCE = 5


@dataclass
class Tuning:
    """What tuning found for one arm."""

    method: str
    settings: dict[str, Any] = field(default_factory=dict)  # empty if no trial beat the defaults
    importance: dict[str, float | None] = field(default_factory=dict)  # of each tuned setting; sums to 1


class _Tuner:
    """The sampler lives in memory and is told every result again, so a resumed tuning asks the same."""

    def __init__(self, arm: Arm, ranges: dict[str, BaseDistribution], session: Session) -> None:
        self.arm, self.ranges = arm, ranges
        tried = session.ledger.settings_tried(arm.label)
        self._stored = self._waiting = [settings for settings in tried if settings.keys() == ranges.keys()]
        trials, seed = session.experiment.options.tune, session.experiment.identity["seed"]
        sampler = optuna.samplers.TPESampler(
            n_startup_trials=min(10, max(3, trials // 3)), seed=int(stream(seed, "tuner").integers(2**31))
        )
        self._study = create_study(sampler=sampler)
        self._trial: optuna.Trial | None = None  # None stands for the defaults, which are tried first
        self._best: tuple[float, dict[str, Any]] = np.inf, {}

    @property
    def settings(self) -> dict[str, Any]:
        return self._trial.params if self._trial else {}

    def ask(self) -> None:
        """Another Optuna, or another processor, may ask otherwise. The stored settings then go first."""
        self._trial = self._study.ask(self.ranges)
        if self._waiting and self.settings not in self._stored:
            self._study.tell(self._trial, state=optuna.trial.TrialState.FAIL)
            self._study.enqueue_trial(self._waiting[0])
            self._trial = self._study.ask(self.ranges)
        self._waiting = [settings for settings in self._waiting if settings != self.settings]

    def tell(self, loss: float) -> None:
        if loss < self._best[0]:
            self._best = loss, self.settings
        if self._trial and np.isfinite(loss):
            self._study.tell(self._trial, loss)
        elif self._trial:
            self._study.tell(self._trial, state=optuna.trial.TrialState.FAIL)

    def result(self) -> Tuning:
        importance: dict[str, float | None] = dict.fromkeys(self.ranges)
        losses = [trial.value for trial in self._study.trials if trial.value is not None]
        if len(losses) >= _TRIALS_FOR_IMPORTANCE and len(set(losses)) > 1:
            with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
                evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.3)
            shares = optuna.importance.get_param_importances(self._study, evaluator=evaluator)
            importance = {name: float(share) for name, share in shares.items()}
        return Tuning(self.arm.label, self._best[1], importance)


def tune_optimizers(session: Session, notes: list[str]) -> list[Tuning]:
    """The result for each arm that has settings to tune; nothing, if the session was stopped."""
    experiment = session.experiment
    trials, blocks = experiment.options.tune, experiment.judged
    tuners = [
        _Tuner(arm, ranges, session)
        for arm in experiment.arms
        if not arm.is_control and (ranges := _ranges(arm, notes))
    ]
    runs = [(block, run + 1) for run in range(-(-_RUNS_PER_TRIAL // len(blocks))) for block in blocks]
    session.begin("tuning", len(tuners) * (trials + 1) * len(runs))
    for number in range(trials + 1):
        for tuner in tuners if number else ():
            tuner.ask()
        jobs = [[Job(block, one.arm, run, one.settings, True) for block, run in runs] for one in tuners]
        ranges_by_arm = {tuner.arm.label: tuner.ranges for tuner in tuners}
        if not session.complete([job for own in jobs for job in own], ranges_by_arm):
            return []
        for tuner, own in zip(tuners, jobs, strict=True):
            scores = np.array([(session.ledger.outcome(job) or {}).get("score", np.inf) for job in own])
            losses = scores if experiment.floor is None else np.log(np.maximum(scores, experiment.floor))
            tuner.tell(float(losses.mean()))
    return [tuner.result() for tuner in tuners]


def _ranges(arm: Arm, notes: list[str]) -> dict[str, BaseDistribution]:
    """What the optimizer offers through `tunable(budget)`, less the settings that the user has stated."""
    stated = settings_of(arm.optimizer, given_only=True)
    try:
        offered: dict[str, Variable] = getattr(arm.optimizer, "tunable", lambda budget: {})(arm.budget)
        ranges = {name: _distribution(variable) for name, variable in offered.items() if name not in stated}
    except Exception as error:
        notes.append(tr(t"{arm.label} is not tuned. {describe_exception(error)}"))
        return {}
    if not ranges:
        notes.append(tr(t"{arm.label} has no settings left to tune, and runs as it is."))
    return ranges


def _distribution(variable: Variable) -> BaseDistribution:
    if isinstance(variable, Choice):
        return CategoricalDistribution(variable.options)
    if isinstance(variable, Integer):
        return IntDistribution(int(variable.low), int(variable.high), log=variable.log)
    return FloatDistribution(variable.low, variable.high, log=variable.log)
