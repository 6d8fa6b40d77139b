"""Running a trainer to its end: the schedule, and the goal, gradient and validation stops."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from hybridopt.errors import SearchError
from hybridopt.i18n import tr
from hybridopt.nets.architecture import Architecture
from hybridopt.nets.descent import Descent
from hybridopt.nets.levenberg import Levenberg, squared_error
from hybridopt.nets.network import Network
from hybridopt.space import Floats

Trainer = Literal["adam", "momentum", "lm", "bayes"]
Schedule = Literal["constant", "cosine"]
_WARM_UP = 0.03  # share of the epochs over which a cosine schedule rises to its peak
_WORK_PER_CALL = 2e9  # weights x rows x epochs in one compiled call, which Ctrl-C cannot interrupt


@dataclass(frozen=True)
class Training:
    """How to train. The descent trainers minimise Σwe² / (2 · batch rows), with w a row's weight."""

    trainer: Trainer
    epochs: int
    learning_rate: float = 0.01
    batch_size: int = 32
    momentum: float = 0.9
    weight_decay: float = 0.0
    schedule: Schedule = "constant"
    goal: float = 0.0
    min_gradient: float = 0.0
    validation_share: float = 0.0
    patience: int = 6

    def rates(self) -> Floats:
        progress = np.linspace(0, 1, self.epochs + 1)
        if self.schedule == "constant":
            return np.full_like(progress, self.learning_rate)
        return self.learning_rate * np.minimum(0.1 + progress / _WARM_UP, (1 + np.cos(np.pi * progress)) / 2)


def of_rows(sample_weight: Floats | None, rows: Any) -> Floats | None:
    """Some rows' weights, scaled to a mean of 1 so that rates, goals and penalties keep their meaning."""
    return None if sample_weight is None else sample_weight[rows] / sample_weight[rows].mean()


def train(
    architecture: Architecture,
    start: Floats,
    X: Floats,
    y: Floats,
    rng: np.random.Generator,
    how: Training,
    sample_weight: Floats | None = None,
) -> Network:
    """Train from the weights `start`. With validation rows, return the weights that suited them best.

    `sample_weight` weighs a row's squared error in the steps, losses, goal and validation stop.
    """
    if X.shape[1:] != architecture.sizes[:1] or y.shape != (len(X), architecture.sizes[-1]) or not len(X):
        raise ValueError(f"X {X.shape} and y {y.shape} do not fit a network of sizes {architecture.sizes}.")
    if sample_weight is not None and sample_weight.shape != (len(X),):
        raise ValueError(f"sample_weight {sample_weight.shape} does not fit {len(X)} rows.")
    held = _validation_rows(X, how.validation_share, rng)
    if held is not None:
        X, y, validation = X[~held], y[~held], (X[held], y[held], of_rows(sample_weight, held))
    sample_weight = of_rows(sample_weight, ... if held is None else ~held)
    run = _begin(architecture, start, X, y, rng, how, sample_weight)

    def error(X: Floats, y: Floats, sample_weight: Floats | None) -> float:
        return squared_error(Network(architecture, run.vector).predict(X) - y, sample_weight) / y.size

    watched = held is not None or how.goal > 0 or how.min_gradient > 0
    stride = 1 if watched else max(1, int(_WORK_PER_CALL / (architecture.weight_count * len(X))))
    best, best_error, misses = run.vector, np.inf, 0
    going = how.epochs > 0
    while going:
        going = run.advance(stride)
        if held is not None:
            misses += 1
            if (validation_error := error(*validation)) < best_error:
                best, best_error, misses = run.vector, validation_error, 0
        if misses >= how.patience or (how.goal > 0 and error(X, y, sample_weight) <= how.goal):
            break
        if how.min_gradient and isinstance(run, Descent) and np.linalg.norm(run.gradient) < how.min_gradient:
            break
    vector = run.vector if held is None else best
    if not (np.isfinite(vector).all() and np.isfinite(run.losses).all()):
        raise SearchError(tr("Training diverged. A lower learning rate usually helps."))
    return Network(architecture, vector, run.losses)


def _begin(
    architecture: Architecture,
    start: Floats,
    X: Floats,
    y: Floats,
    rng: np.random.Generator,
    how: Training,
    sample_weight: Floats | None,
) -> Descent | Levenberg:
    if how.trainer in ("lm", "bayes"):
        bayesian = how.trainer == "bayes"
        return Levenberg(
            architecture, start, X, y, epochs=how.epochs, bayesian=bayesian, sample_weight=sample_weight
        )
    return Descent(
        architecture,
        start,
        X,
        y,
        rng,
        rates=how.rates(),
        adam=how.trainer == "adam",
        batch_size=how.batch_size,
        momentum=how.momentum,
        weight_decay=how.weight_decay,
        sample_weight=sample_weight,
    )


def _validation_rows(X: Floats, share: float, rng: np.random.Generator) -> np.ndarray | None:
    """A mask of rows to hold out, with equal rows on one side; None if there are too few to spare one."""
    if not share:
        return None
    distinct, kinds = np.unique((X * rng.random(X.shape[1])).sum(axis=1), return_inverse=True)
    count = round(share * len(distinct))
    return (rng.permutation(len(distinct)) < count)[kinds] if 0 < count < len(distinct) else None
