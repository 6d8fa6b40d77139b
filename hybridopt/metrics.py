"""Error metrics. Rows run along axis -2 and targets along -1, so a whole population is scored at once.

For classes the last axis holds one target: one-hot actual values, and predicted probabilities.
"""

from collections.abc import Callable
from typing import Literal

import numpy as np

from hybridopt.i18n import tr
from hybridopt.space import Floats

CostMetric = Literal[
    "rmse", "mse", "mae", "mape", "r2", "rpd", "mbe", "ee", "rr", "max_error",
    "balanced_accuracy", "accuracy", "f1", "auc", "log_loss", "brier",
]  # fmt: skip


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return top / np.where(bottom == 0, np.nan, bottom)


def _squares(values: Floats) -> Floats:
    return np.einsum("...rt,...rt->...t", values, values)


def _deviation(values: Floats) -> Floats:
    shifted = values - values[..., :1, :]  # makes a constant column exactly zero
    return _squares(shifted - shifted.mean(axis=-2, keepdims=True))


# Each takes the actual values y and the errors e = predicted - y.
_METRICS: dict[str, Callable[[Floats, Floats], Floats]] = {
    "r2": lambda y, e: 1 - _ratio(_squares(e), _deviation(y)),
    "rmse": lambda y, e: np.sqrt(_squares(e) / len(y)),
    "mae": lambda y, e: np.abs(e).mean(axis=-2),
    "mse": lambda y, e: _squares(e) / len(y),
    "mape": lambda y, e: np.abs(_ratio(e, y)).mean(axis=-2),
    "mbe": lambda y, e: e.mean(axis=-2),
    "rpd": lambda y, e: np.sqrt(_ratio(_deviation(y), _deviation(e))),
    "ee": lambda y, e: np.abs(e).sum(axis=-2),
    "rr": lambda y, e: 100 * _ratio(np.abs(e).sum(axis=-2), np.abs(y).sum(axis=-2)),
    "max_error": lambda y, e: np.abs(e).max(axis=-2),
}


def _class_auc(y: Floats, p: Floats) -> Floats:
    """Of each class against the rest: the chance that one of its rows ranks above one of theirs."""
    areas = np.full((*p.shape[:-2], y.shape[1]), np.nan)
    for *candidate, place in np.ndindex(areas.shape):
        scores, own = p[*candidate, :, place], y[:, place] == 1
        if own.any() and not own.all():
            rest = np.sort(scores[~own])
            below = rest.searchsorted(scores[own]) + rest.searchsorted(scores[own], "right")
            areas[*candidate, place] = below.mean() / (2 * len(rest))
    return areas


def _class_f1(y: Floats, chosen: Floats) -> Floats:
    return _ratio(2 * (y * chosen).sum(axis=-2), (y + chosen).sum(axis=-2))


def _class_recall(y: Floats, chosen: Floats) -> Floats:
    return _ratio((y * chosen).sum(axis=-2), y.sum(axis=-2))


def _known_mean(values: Floats) -> Floats:
    return _ratio(np.nansum(values, axis=-1), np.isfinite(values).sum(axis=-1))


# Each takes the one-hot actual classes y, the probabilities p and the one-hot chosen classes c.
_CLASS_METRICS: dict[str, Callable[[Floats, Floats, Floats], Floats]] = {
    "balanced_accuracy": lambda y, p, c: _known_mean(_class_recall(y, c)),
    "accuracy": lambda y, p, c: (y * c).sum(axis=-1).mean(axis=-1),
    "f1": lambda y, p, c: _known_mean(_class_f1(y, c)),
    "auc": lambda y, p, c: _known_mean(_class_auc(y, p)),
    "log_loss": lambda y, p, c: -np.log(np.maximum((y * p).sum(axis=-1), np.finfo(float).eps)).mean(axis=-1),
    "brier": lambda y, p, c: _squares(p - y).sum(axis=-1) / len(y),
}
OF_NUMBERS, OF_CLASSES = tuple(_METRICS), tuple(_CLASS_METRICS)
BEST_AT_ONE = ("r2", "balanced_accuracy", "accuracy", "f1", "auc")

LABELS = {
    "r2": "R²",
    "rmse": "RMSE",
    "mae": "MAE",
    "mse": "MSE",
    "mape": "MAPE",
    "mbe": "MBE",
    "rpd": "RPD",
    "ee": "EE",
    "rr": "RR",
    "max_error": tr("Max error"),
    "balanced_accuracy": tr("Balanced accuracy"),
    "accuracy": tr("Accuracy"),
    "f1": "F1",
    "auc": "AUC",
    "log_loss": tr("Log loss"),
    "brier": "Brier",
}
PERCENTAGES = {"mape": 100, "rr": 1}  # shown in percent, after this factor
HEADLINE = ("r2", "rmse", "mae", "mse", "mape", "mbe", "rpd")


def metric(name: str, actual: Floats, predicted: Floats) -> Floats:
    """One metric per target (and per candidate, if `predicted` has a leading axis). NaN if undefined."""
    with np.errstate(all="ignore"):
        if name in _CLASS_METRICS:
            return np.asarray(_CLASS_METRICS[name](actual, predicted, _chosen(predicted)))[..., None]
        return _METRICS[name](actual, predicted - actual)


def cost(name: str, actual: Floats, predicted: Floats) -> Floats:
    """A metric turned so that lower is better and 0 is perfect, averaged over the targets."""
    values = metric(name, actual, predicted)
    if name in BEST_AT_ONE:
        values = 1 - values
    elif name == "rpd":
        values = np.sqrt(_ratio(_deviation(predicted - actual), _deviation(actual)))
    return np.abs(values).mean(axis=-1)


def all_metrics(actual: Floats, predicted: Floats) -> list[dict[str, float | None]]:
    """Every metric for each target; None where a denominator is zero."""
    table = {name: metric(name, actual, predicted) for name in _METRICS}
    return [
        {
            name: float(values[target]) if np.isfinite(values[target]) else None
            for name, values in table.items()
        }
        for target in range(actual.shape[1])
    ]


def _chosen(probabilities: Floats, choices: np.ndarray | None = None) -> Floats:
    return np.eye(probabilities.shape[-1])[probabilities.argmax(axis=-1) if choices is None else choices]


def class_metrics(
    actual: Floats, predicted: Floats, choices: np.ndarray | None = None
) -> dict[str, float | None]:
    """Every metric of classes. `choices` numbers each row's predicted class; by default the likeliest."""
    chosen = _chosen(predicted, choices)
    values = {name: float(measure(actual, predicted, chosen)) for name, measure in _CLASS_METRICS.items()}
    return {name: value if np.isfinite(value) else None for name, value in values.items()}


def by_class(actual: Floats, predicted: Floats, choices: np.ndarray) -> dict[str, Floats]:
    """Each class's own scores; NaN where one is undefined."""
    chosen = _chosen(predicted, choices)
    return {
        "precision": _class_recall(chosen, actual),
        "recall": _class_recall(actual, chosen),
        "f1": _class_f1(actual, chosen),
        "auc": _class_auc(actual, predicted),
    }
