"""Scores whose softmax is a probability: logistic regression, and the calibration of votes and margins."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hybridopt.predictors.linear import LinearPredictor
from hybridopt.space import Floats

_BIAS_PENALTY = 1e-3  # keeps the score of a class without rows finite
_OFFSET_PENALTY = 0.1
_MOST_STEPS = 200


def _log_loss(scores: Floats, y: Floats, sample_weight: Floats | None) -> tuple[float, Floats]:
    """The summed cross-entropy and its gradient. Arrays are (classes, rows), which is faster to reduce."""
    weight = 1.0 if sample_weight is None else sample_weight
    scores = scores - scores.max(axis=0)
    odds = np.exp(scores)
    total = odds.sum(axis=0)
    return (weight * (np.log(total) - (y * scores).sum(axis=0))).sum(), weight * (odds / total - y)


def _minimum(loss: Callable[[Floats], tuple[float, Floats]], size: int, bounds: Any = None) -> Floats:
    from scipy.optimize import minimize  # slow to import

    options: Any = {"maxiter": _MOST_STEPS, "ftol": 1e-7}
    return minimize(loss, np.zeros(size), jac=True, method="L-BFGS-B", bounds=bounds, options=options).x


def fit_logistic(
    X: Floats, y: Floats, penalty: float, sample_weight: Floats | None = None
) -> LinearPredictor:
    """The scores that minimise the summed cross-entropy plus penalty * |weights|² / 2.

    Parameters
    ----------
    X : ndarray
    y : ndarray
        One-hot, (rows, classes).
    penalty : float
    sample_weight : ndarray, optional
    """
    # On principal axes, each scaled by a rough curvature, correlated inputs take far fewer steps.
    middle, curvature = X.mean(axis=0), 0.02
    centred = X - middle
    if len(X) < X.shape[1]:
        _, lengths, axes = np.linalg.svd(centred, full_matrices=False)
        squares, axes = lengths**2, axes.T
    else:
        squares, axes = np.linalg.eigh(centred.T @ centred)
    penalties = np.append(np.full(len(squares), penalty), _BIAS_PENALTY)
    steps = (curvature * np.append(squares.clip(min=0), len(X)) + penalties) ** -0.5
    features, targets = np.column_stack([centred @ axes, np.ones(len(X))]) * steps, y.T.copy()

    def loss(vector: Floats) -> tuple[float, Floats]:
        weights = vector.reshape(len(targets), -1)
        value, slope = _log_loss(weights @ features.T, targets, sample_weight)
        pull = weights * (penalties * steps**2)
        return value + (pull * weights).sum() / 2, (slope @ features + pull).ravel()

    found = _minimum(loss, len(targets) * len(steps)).reshape(len(targets), -1) * steps
    weights = axes @ found[:, :-1].T
    return LinearPredictor(weights, found[:, -1] - middle @ weights)


def calibration(scores: Floats, y: Floats, sample_weight: Floats | None = None) -> tuple[float, Floats]:
    """The scale, not negative, and the offsets that make softmax(scale * scores + offsets) a probability.

    Parameters
    ----------
    scores : ndarray
        Votes or margins, (rows, classes). Each row's must come from a fit that did not see it.
    y : ndarray
        One-hot, (rows, classes).
    sample_weight : ndarray, optional
    """
    # As in Platt (1999), one row's worth of doubt keeps the scale finite when no row is wrong.
    targets = (y.T.copy() * len(y) + 1 / y.shape[1]) / (len(y) + 1)
    spread = max(float(scores.std(axis=1).mean()), 1e-6)
    votes = scores.T.copy() / spread

    def loss(vector: Floats) -> tuple[float, Floats]:
        scale, offsets = vector[0], vector[1:]
        value, slope = _log_loss(scale * votes + offsets[:, None], targets, sample_weight)
        pull = _OFFSET_PENALTY * offsets
        return value + float(pull @ offsets) / 2, np.append((slope * votes).sum(), slope.sum(axis=1) + pull)

    found = _minimum(loss, 1 + len(votes), [(0, None), *[(None, None)] * len(votes)])
    return float(found[0]) / spread, found[1:]
