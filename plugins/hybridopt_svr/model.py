"""Drucker, Burges, Kaufman, Smola and Vapnik (1997), Support vector regression machines, NIPS 9, 155-161."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hybridopt import Arrays, Capabilities, Floats, InputError, Model, Real, Shape, Variable, setting, tr

MAX_ROWS = 20_000
_CELLS_AT_ONCE = 500_000


@dataclass(frozen=True, eq=False)
class KernelSum:
    """Σ weights · exp(-gamma |x - vector|²) + bias."""

    vectors: Floats
    weights: Floats  # (targets, vectors)
    bias: Floats
    gamma: Floats  # a 0-d array

    def predict(self, X: Floats) -> Floats:
        from scipy.spatial.distance import cdist

        out = np.empty((len(X), len(self.bias)))
        step = 1 + _CELLS_AT_ONCE // (1 + len(self.vectors))
        for first in range(0, len(X), step):
            nearness = np.exp(-self.gamma * cdist(X[first : first + step], self.vectors, "sqeuclidean"))
            out[first : first + step] = np.einsum("rv,tv->rt", nearness, self.weights) + self.bias
        return out

    def arrays(self) -> Arrays:
        return vars(self)


class SVR(Model):
    """scikit-learn's (LIBSVM's) epsilon-SVR on standardised data. Untuned, it has that library's defaults."""

    c: float = setting(default=1.0, gt=0, le=1e6, description="The cost of an error outside the tube.")
    gamma: float | None = setting(
        default=None, gt=0, description="The kernel's sharpness. Default: 1 / inputs."
    )
    epsilon: float = setting(
        default=0.1, ge=0, description="The tube's half-width, on the standardised target."
    )

    def capabilities(self) -> Capabilities:
        return Capabilities(sample_weight=True, holds_training_rows=True, display_name="SVR")

    def space(self, shape: Shape) -> dict[str, Variable]:
        return {
            "c": Real(0.1, 1000 if shape.rows < 500 else 100 if shape.rows < 3000 else 20, log=True),
            "gamma": Real(0.01 / shape.inputs, 10 / shape.inputs, log=True),
            "epsilon": Real(0.003 if shape.rows < 3000 else 0.05, 0.5, log=True),
        }

    def starts(self, shape: Shape) -> list[dict[str, Any]]:
        return [{"c": c, "gamma": 1 / shape.inputs, "epsilon": 0.1} for c in (1.0, 10.0)]

    def fit(
        self, X: Floats, y: Floats, rng: np.random.Generator, sample_weight: Floats | None = None
    ) -> KernelSum:
        from sklearn import svm  # slow to import

        if len(X) > MAX_ROWS:
            limit = tr(t"svr is limited to {MAX_ROWS:,} training rows, as its time grows with their square.")
            raise InputError(tr(t"{limit} Use @model=bp or @model=gbdt."))
        gamma = self.gamma or 1 / X.shape[1]
        weights, bias = np.zeros(y.T.shape), np.zeros(y.shape[1])
        for target, column in enumerate(y.T):
            fitted = svm.SVR(C=self.c, gamma=gamma, epsilon=self.epsilon).fit(X, column, sample_weight)
            weights[target, fitted.support_], bias[target] = fitted.dual_coef_[0], fitted.intercept_[0]
        used = weights.any(axis=0)
        return KernelSum(X[used], np.ascontiguousarray(weights[:, used]), bias, np.array(gamma))

    def restore(self, arrays: Arrays, version: int) -> KernelSum:
        return KernelSum(**arrays)
