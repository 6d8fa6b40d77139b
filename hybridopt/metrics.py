"""Error metrics. Rows run along axis -2 and targets along -1, so a whole population is scored at once."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from hybridopt.i18n import tr
from hybridopt.space import Floats

CostMetric = Literal["rmse", "mse", "mae", "mape", "r2", "rpd", "mbe", "ee", "rr", "max_error"]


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
}
PERCENTAGES = {"mape": 100, "rr": 1}  # shown in percent, after this factor
HEADLINE = ("r2", "rmse", "mae", "mse", "mape", "mbe", "rpd")


def metric(name: str, actual: Floats, predicted: Floats) -> Floats:
    """One metric per target (and per candidate, if `predicted` has a leading axis). NaN if undefined."""
    with np.errstate(all="ignore"):
        return _METRICS[name](actual, predicted - actual)


def cost(name: str, actual: Floats, predicted: Floats) -> Floats:
    """A metric turned so that lower is better and 0 is perfect, averaged over the targets."""
    values = metric(name, actual, predicted)
    if name == "r2":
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
