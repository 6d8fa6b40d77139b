"""Sample weights, as the trainers use them. None means that all rows count alike."""

from typing import Any

import numpy as np

from hybridopt.space import Floats


def of_rows(sample_weight: Floats | None, rows: Any) -> Floats | None:
    """Some rows' weights, scaled to a mean of 1 so that rates, goals and penalties keep their meaning."""
    return None if sample_weight is None else sample_weight[rows] / sample_weight[rows].mean()


def for_kernel(sample_weight: Floats | None, dtype: Any) -> np.ndarray:
    """None becomes an empty array, so that one compiled kernel serves both cases."""
    return np.array(() if sample_weight is None else sample_weight, dtype)


def squared_error(errors: Floats, sample_weight: Floats | None) -> float:
    """Σwe² of (rows, targets) errors."""
    return float(np.vdot(errors, errors if sample_weight is None else sample_weight[:, None] * errors))
