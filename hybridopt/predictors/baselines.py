"""The simplest models. Every run is measured against them, and `auto` keeps one that does better."""

from itertools import pairwise

import numpy as np

from hybridopt.i18n import Message, tr
from hybridopt.model import Model
from hybridopt.predictors.linear import LinearPredictor
from hybridopt.predictors.logistic import fit_logistic
from hybridopt.predictors.member import Member
from hybridopt.protocols import Arrays, Capabilities, SurrogateModel
from hybridopt.registry import name_of
from hybridopt.space import Floats
from hybridopt.tables.pipeline import Differences, Pipeline

LINEAR_FIT, RIDGE, MEAN = tr("linear fit"), tr("ridge on the lags"), tr("mean")
LAST_VALUE, LAST_SEASON = tr("repeat the last value"), tr("repeat the last season")
SMOOTHING = tr("exponential smoothing")
LOGISTIC, COMMONEST = tr("logistic regression"), tr("commonest class")
_PENALTIES = 10.0 ** np.arange(-7, 1.1, 0.5)  # per row
_MILD = 6  # the place of the penalty whose errors give the robust weights
_ROBUST_ROUNDS, _USUAL_ERRORS = 3, 2.5  # errors within so many medians count in full


def ridge_path(X: Floats, y: Floats, weights: Floats | None = None) -> tuple[Floats, Floats]:
    """From a weak penalty to a strong one: the (penalties, inputs, targets) weights, and the biases."""
    roots, centre, mean = (
        1.0 if weights is None else np.sqrt(weights)[:, None],
        np.average(X, 0, weights),
        np.average(y, 0, weights),
    )
    centred = (X - centre) * roots
    values, vectors = np.linalg.eigh(centred.T @ centred)
    turned = vectors.T @ (centred.T @ ((y - mean) * roots))
    slopes = vectors @ (turned / (np.abs(values)[:, None] + len(X) * _PENALTIES[:, None, None]))
    return slopes, (mean - centre @ slopes)[:, None]


def _with_robust_path(X: Floats, y: Floats, weights: Floats | None = None) -> tuple[Floats, Floats]:
    """`ridge_path`, and after it the same with Huber's weights, under which a few upsets count for less."""
    plain = robust = ridge_path(X, y, weights)
    for _ in range(_ROBUST_ROUNDS):
        errors = np.linalg.norm(X @ robust[0][_MILD] + robust[1][_MILD] - y, axis=1) + 1e-12
        huber = np.minimum(1, _USUAL_ERRORS * np.median(errors) / errors) * (
            1 if weights is None else weights
        )
        robust = ridge_path(X, y, huber / huber.mean())
    return np.vstack([plain[0], robust[0]]), np.vstack([plain[1], robust[1]])


class SimpleModel(Model):
    """A linear, ridge or logistic regression. The other names are rules, which a task turns into members."""

    name: str = "linear fit"

    def capabilities(self) -> Capabilities:
        return Capabilities(("regression", "forecasting", "classification"), sample_weight=True)

    def fit(
        self,
        X: Floats,
        y: Floats,
        rng: np.random.Generator,
        sample_weight: Floats | None = None,
        classify: bool = False,
    ) -> LinearPredictor:
        if classify:
            return fit_logistic(X, y, 1.0, sample_weight)
        if self.name == RIDGE:  # of the path, the one that would have done best on the later rows
            errors = np.zeros(2 * len(_PENALTIES))
            for first, stop in pairwise(np.unique(np.linspace(max(len(X) // 2, 1), len(X), 4, dtype=int))):
                weights, bias = _with_robust_path(X[:first], y[:first])
                errors += np.square(X[first:stop] @ weights + bias - y[first:stop]).sum(axis=(1, 2))
            weights, bias = (path[errors.argmin()] for path in _with_robust_path(X, y, sample_weight))
            return LinearPredictor(weights, bias[0])
        roots = 1.0 if sample_weight is None else np.sqrt(sample_weight)[:, None]
        solution = np.linalg.lstsq(np.column_stack([X, np.ones(len(X))]) * roots, y * roots, rcond=1e-10)[0]
        return LinearPredictor(solution[:-1], solution[-1])

    def restore(self, arrays: Arrays, version: int) -> LinearPredictor:
        return LinearPredictor(arrays["weights"], arrays["bias"])


def unscaled(
    model: SimpleModel, X: Floats, predictor: LinearPredictor, values: Differences | None = None
) -> Member:
    """A rule as a member: the predictor reads these `values` as they are, or else just the first feature."""
    count, blank = len(predictor.weights), np.zeros(len(predictor.bias))
    numbers = np.tile([0, 0, 1, -np.inf, np.inf], (count, 1))
    inputs = np.array(X.shape[1]), np.arange(count), np.full(count, -1), numbers, np.arange(0)
    return Member(
        model, Pipeline(*inputs, blank.astype(np.intp), blank, blank, blank + 1, blank, values), predictor
    )


def baselines_named(*names: str) -> dict[str, SurrogateModel]:
    return {name: SimpleModel(name=name) for name in names}


def model_name(model: object) -> str:
    return Message(model.name) if isinstance(model, SimpleModel) else name_of("model", model)
