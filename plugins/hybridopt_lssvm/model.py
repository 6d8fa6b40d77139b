"""Suykens and Vandewalle (1999), Neural Processing Letters 9, 293-300."""

from typing import Any

import numpy as np

from hybridopt import Arrays, Capabilities, Floats, InputError, Model, Real, Shape, Variable, setting, tr
from hybridopt.predictors import KernelSum, calibration, damped_factor, inverse, kernel_matrix, solve

MAX_ROWS = 5000


class LSSVM(Model):
    """Kernel ridge regression with a bias and a Gaussian kernel, on standardised data."""

    gamma: float = setting(
        default=10.0, gt=0, le=1e8, description="The cost of a squared error: gam, or C in KELM."
    )
    sigma2: float | None = setting(
        default=None,
        gt=0,
        description="The width in the kernel exp(-distance² / (2 sigma2)). Default: inputs / 2.",
    )

    def capabilities(self) -> Capabilities:
        return Capabilities(
            tasks=("regression", "forecasting", "classification"),
            sample_weight=True,
            holds_training_rows=True,
            display_name="LSSVM",
        )

    def space(self, shape: Shape) -> dict[str, Variable]:
        return {
            "gamma": Real(0.1, 1e4 if shape.classify else 1e6, log=True),
            "sigma2": Real(0.02 * shape.inputs, 100 * shape.inputs, log=True),
        }

    def starts(self, shape: Shape) -> list[dict[str, Any]]:
        starts = (10.0, 0.5), (1000.0, 2.0), (10.0, 5.0)
        if shape.classify:
            starts = (1.0, 0.5), (30.0, 0.25), (10.0, 4.0)
        return [{"gamma": gamma, "sigma2": width * shape.inputs} for gamma, width in starts]

    def fit(
        self,
        X: Floats,
        y: Floats,
        rng: np.random.Generator,
        sample_weight: Floats | None = None,
        classify: bool = False,
    ) -> KernelSum:
        if len(X) > MAX_ROWS:
            limit = tr(t"lssvm is limited to {MAX_ROWS:,} training rows, as its time grows with their cube.")
            raise InputError(tr(t"{limit} Use @model=bp or @model=gbdt."))
        scales = np.full(X.shape[1], (self.sigma2 or X.shape[1] / 2) ** -0.5)
        system = kernel_matrix("rbf", X * scales, X * scales)
        system[np.diag_indices(len(X))] += 1 / self.gamma / (1 if sample_weight is None else sample_weight)
        if (factor := damped_factor(system, 0)) is None:
            raise np.linalg.LinAlgError(tr("The matrix of kernels is singular."))
        # The bias is the one for which each target's weights sum to 0.
        solved = solve(factor, np.column_stack([np.ones(len(X)), y]))
        for_ones, for_targets = solved[:, :1], solved[:, 1:]
        bias = for_targets.sum(axis=0) / for_ones.sum()
        weights = for_targets - for_ones * bias
        if classify:
            # A row's leave-one-out error is its weight over its entry in the whole system's inverse.
            diagonal = inverse(factor).diagonal()[:, None] - for_ones**2 / for_ones.sum()
            scale, offsets = calibration(y - weights / diagonal.clip(min=1e-12), y, sample_weight)
            weights, bias = scale * weights, scale * bias + offsets
        return KernelSum.of("rbf", scales, X.copy(), weights, bias)

    def restore(self, arrays: Arrays, version: int) -> KernelSum:
        return KernelSum.from_arrays(arrays)
