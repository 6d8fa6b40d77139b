"""A linear output layer that is solved by ridge regression, for many sets of hidden weights at once."""

import numpy as np

from hybridopt.nets.architecture import Architecture
from hybridopt.nets.network import predict_population
from hybridopt.space import Floats

_UNITS_AT_ONCE = 60_000  # vectors x rows x units, so that they stay in the cache


def solve_output(
    architecture: Architecture,
    hidden: Floats,
    X: Floats,
    y: Floats,
    penalty: float,
    sample_weight: Floats | None = None,
) -> Floats:
    """Whole weight vectors: each row of `hidden`, then the output layer V of least Σwe² + penalty · ΣV².

    The biases are not penalised.
    """
    body, count = architecture.hidden_layers, architecture.sizes[-2]
    weights = np.ones(len(X)) if sample_weight is None else sample_weight
    shares, ridge = weights / weights.sum(), penalty * np.eye(count)
    mean, roots = shares @ y, np.sqrt(weights)[:, None]
    targets = roots * (y - mean)

    def solved(vectors: Floats) -> Floats:
        units = predict_population(body, vectors, X)
        centres = shares @ units
        units -= centres[:, None]
        if sample_weight is not None:
            units *= roots
        slopes = np.linalg.solve(units.mT @ units + ridge, units.mT @ targets)
        biases = mean - (centres[:, None] @ slopes)[:, 0]
        return np.hstack([vectors, slopes.reshape(len(vectors), -1), biases])

    step = max(1, _UNITS_AT_ONCE // (len(X) * count))
    return np.vstack([solved(hidden[first : first + step]) for first in range(0, len(hidden), step)])
