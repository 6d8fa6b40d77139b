"""Hoerl and Kennard (1970), Technometrics 12, 55-67."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from hybridopt import (
    Arrays,
    Capabilities,
    Choice,
    Floats,
    Preparation,
    Real,
    Shape,
    TransformedTargetModel,
    Variable,
    setting,
)
from hybridopt.nets import piece_options
from hybridopt.predictors import LinearPredictor, fit_logistic


class Ridge(TransformedTargetModel):
    """Ridge regression on standardised inputs, logistic for classes. With pieces, it is an additive model."""

    portfolio_share: ClassVar[float] = 0.15

    penalty: float = setting(default=1.0, gt=0, description="The L2 penalty on the weights (alpha).")
    pieces: int = setting(default=0, ge=0, le=128, description="Piecewise-linear pieces added per input.")

    def capabilities(self) -> Capabilities:
        return Capabilities(
            tasks=("regression", "forecasting", "classification"), sample_weight=True, display_name="Ridge"
        )

    def preparation(self) -> Preparation:
        return replace(super().preparation(), pieces=self.pieces)

    def space(self, shape: Shape) -> dict[str, Variable]:
        if shape.classify:
            return {"penalty": Real(0.01, 100, log=True), "pieces": Choice(piece_options(shape))}
        return {
            "penalty": Real(1e-4, 300, log=True),
            "pieces": Choice(piece_options(shape)),
            **self.transform_space("sqrt", "none", "none", "log"),
        }

    def starts(self, shape: Shape) -> list[dict[str, Any]]:
        additive = min(4, max(piece_options(shape)))
        if shape.classify:
            starts = (0.3, 0), (10.0, 0), (1.0, additive)
            return [{"penalty": penalty, "pieces": pieces} for penalty, pieces in starts]
        return [
            {"penalty": penalty, "pieces": pieces, "target_transform": "none"}
            for penalty, pieces in ((0.01, 0), (10.0, 0), (10.0, additive))
        ]

    def fit(
        self,
        X: Floats,
        y: Floats,
        rng: np.random.Generator,
        sample_weight: Floats | None = None,
        classify: bool = False,
    ) -> LinearPredictor:
        if classify:
            return fit_logistic(X, y, self.penalty, sample_weight)

        weight = np.ones(len(X)) if sample_weight is None else sample_weight
        centre, mean, roots = np.average(X, 0, weight), np.average(y, 0, weight), np.sqrt(weight)[:, None]
        centred, ridge = (X - centre) * roots, self.penalty * np.eye(X.shape[1])
        weights = np.linalg.solve(centred.T @ centred + ridge, centred.T @ ((y - mean) * roots))
        return LinearPredictor(weights, mean - centre @ weights)

    def restore(self, arrays: Arrays, version: int) -> LinearPredictor:
        return LinearPredictor(**arrays)
