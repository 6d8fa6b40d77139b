"""What a model file remembers about its training rows: ranges, never the rows themselves."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from hybridopt.space import Floats


@dataclass(frozen=True, eq=False)
class TrainingSummary:
    """Per feature and per target. Every field is an array, and is stored under its name."""

    low: Floats
    high: Floats
    median: Floats
    whole: np.ndarray  # the feature only ever holds whole numbers
    target_low: Floats
    target_high: Floats
    target_spread: Floats

    @classmethod
    def of(cls, X: Floats, y: Floats) -> Self:
        features = pd.DataFrame(X)
        return cls(
            low=features.min().to_numpy(),
            high=features.max().to_numpy(),
            median=features.median().to_numpy(),
            whole=np.asarray(~(X % 1 > 0).any(axis=0)),
            target_low=y.min(axis=0),
            target_high=y.max(axis=0),
            target_spread=y.std(axis=0),
        )

    def outside(self, X: Floats) -> np.ndarray:
        """(rows, features): which values lie outside the training range."""
        return (self.low > X) | (self.high < X)
