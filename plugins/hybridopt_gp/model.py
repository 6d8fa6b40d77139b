"""Rasmussen and Williams (2006), Gaussian Processes for Machine Learning, chapters 2, 5 and 8."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from hybridopt import (
    Arrays,
    Capabilities,
    Choice,
    Floats,
    InputError,
    Preparation,
    Real,
    Shape,
    TransformedTargetModel,
    Variable,
    setting,
    tr,
)
from hybridopt.graph import KernelName
from hybridopt.predictors import KernelSum, calibration, damped_factor, inverse, kernel_matrix, solve
from hybridopt_gp.likelihood import Posterior, Prior, Variances, ramps
from hybridopt_gp.predictor import Mean, MeanAndSpread, Warp

MAX_ROWS = 5000
_EXACT_ROWS = 1500  # up to these, the sparse form imitates the exact one
_CALIBRATING_ROWS = 800
_CLASS_STARTS = ("rbf", 0.6, 0.3, 0.0, 0.4), ("matern52", 1.0, 0.3, 0.5, 0.4)
_TASKS = "regression", "forecasting", "classification"
_FEWEST_IN_A_CLUSTER = 8
_TRUST_AT_ROWS, _TRUST_AT_CENTRES = 30, 3  # in the exact mean, as a number of measurements


def _factor(matrix: Floats) -> Floats:
    if (factor := damped_factor(matrix, 1e-13 * float(matrix.diagonal().mean()))) is None:
        raise np.linalg.LinAlgError(tr("The matrix of kernels is singular."))
    return factor


class GaussianProcess(TransformedTargetModel):
    """A kernel plus a linear term, on warped inputs. Each fit finds its length scales and its noise."""

    kernel: KernelName = setting(
        default="matern52", description="rbf is the smoothest, matern32 the roughest."
    )
    length_scale: float = setting(
        default=1.5, gt=0, description="The prior's length scale, in standard deviations times √inputs."
    )
    prior_width: float = setting(
        default=0.8,
        gt=0,
        le=3,
        description="How far the log of each length scale may stray from the prior's.",
    )
    size_width: float = setting(
        default=0.8, gt=0, le=3, description="How far the log of the kernel's amplitude may stray from 0."
    )
    warp: float = setting(
        default=0.7, ge=0, le=2, description="How much a length scale may change along its input; 0 for none."
    )
    noise: float = setting(default=0.25, gt=0, description="The prior's noise, on the standardised target.")
    tuning_rows: int = setting(
        default=500, ge=2, le=MAX_ROWS, description="Most rows that set the length scales."
    )

    def capabilities(self) -> Capabilities:
        return Capabilities(
            _TASKS, sample_weight=True, predictive_spread=True, holds_training_rows=True, display_name="GPR"
        )

    def preparation(self) -> Preparation:
        return replace(super().preparation(), clip=True)

    def space(self, shape: Shape) -> dict[str, Variable]:
        return {
            "kernel": Choice(("matern32", "matern52", "rbf")),
            "length_scale": Real(0.4, 4, log=True),
            "noise": Real(0.02, 1, log=True),
            "prior_width": Real(0.3, 2, log=True),
            "warp": Choice((0.0, 0.5, 1.0)),
            **({} if shape.classify else self.transform_space("log", "none", "none", "sqrt")),
        }

    def starts(self, shape: Shape) -> list[dict[str, Any]]:
        names = "kernel", "length_scale", "prior_width", "warp", "noise", "target_transform"
        starts = (
            ("matern32", 1.5, 0.8, 1.0, 0.25, "sqrt"),
            ("matern52", 1.5, 1.0, 0.0, 0.25, "none"),
            ("matern52", 0.5, 0.8, 0.5, 0.03, "none"),  # fine detail, which a long start takes for noise
            ("matern32", 1.5, 0.6, 0.5, 0.25, "none"),
            ("matern52", 1.5, 0.8, 0.5, 0.25, "log"),
            ("rbf", 1.5, 1.0, 0.5, 0.25, "sqrt"),
        )
        if shape.classify:
            return [dict(zip(names, start, strict=False)) for start in _CLASS_STARTS]
        return [dict(zip(names, start, strict=True)) for start in starts]

    def fit(
        self,
        X: Floats,
        y: Floats,
        rng: np.random.Generator,
        sample_weight: Floats | None = None,
        classify: bool = False,
    ) -> Mean:
        """Classes are fitted as numbers, and then scaled on leave-one-out values (section 6.5)."""
        if len(X) > MAX_ROWS and self.capabilities().holds_training_rows:
            raise InputError(tr(t"gp is limited to {MAX_ROWS:,} training rows. Use @model=sgp."))
        order = rng.permutation(len(X))
        X, y, weights = X[order], y[order], np.ones(len(X)) if sample_weight is None else sample_weight[order]
        values = (y - y.mean(axis=0)) / (y.var(axis=0).mean() ** 0.5 or 1) if classify else y
        prior, few = (
            Prior(self.length_scale, self.prior_width, self.warp, self.noise, self.size_width),
            self.tuning_rows,
        )
        knots = np.quantile(X, np.linspace(0, 1, prior.patterns().shape[1] + 1), axis=0)[1:-1]
        posterior = Posterior(self.kernel, prior, ramps(X[:few], knots), values[:few], weights[:few])
        slopes, variances = posterior.decode(posterior.mode())
        warp, noise = Warp(knots, slopes), variances.noise / weights
        mean = self._conditioned(warp, X, values, variances, noise, rng)
        if not classify:
            return mean
        few = _CALIBRATING_ROWS
        precision = inverse(self._factor_of(warp(X[:few]), variances, noise[:few]))
        held_out = values[:few] - precision @ values[:few] / precision.diagonal()[:, None]
        return mean.scaled(*calibration(held_out, y[:few], weights[:few]))

    def _factor_of(self, Z: Floats, variances: Variances, noise: Floats) -> Floats:
        covariance = variances.covariance(kernel_matrix(self.kernel, Z, Z), Z @ Z.T)
        covariance.flat[:: len(Z) + 1] += noise
        return _factor(covariance)

    def _conditioned(
        self, warp: Warp, X: Floats, y: Floats, variances: Variances, noise: Floats, rng: np.random.Generator
    ) -> Mean:
        solved = solve(self._factor_of(Z := warp(X), variances, noise), y)
        weights = np.vstack([variances.smooth * solved, variances.linear * Z.T @ solved])
        kernels = KernelSum(self.kernel, np.ones(Z.shape[1]), Z, weights, solved.sum(axis=0))
        return MeanAndSpread(warp, kernels, variances, noise)

    def restore(self, arrays: Arrays, version: int) -> Mean:
        return MeanAndSpread.from_arrays(arrays)


class SparseGaussianProcess(GaussianProcess):
    """`gp` with its kernels around made-up points (the subset of regressors), so that no row is kept."""

    portfolio_share: ClassVar[float] = 0.2

    tuning_rows: int = setting(
        default=400, ge=2, le=MAX_ROWS, description="Most rows that set the length scales."
    )
    centres: int = setting(
        default=1000, ge=1, le=MAX_ROWS, description="Most kernels; a short table gets fewer."
    )

    def capabilities(self) -> Capabilities:
        return Capabilities(_TASKS, sample_weight=True, display_name="Sparse GPR")

    def _conditioned(
        self, warp: Warp, X: Floats, y: Floats, variances: Variances, noise: Floats, rng: np.random.Generator
    ) -> Mean:
        Z, trust = warp(X), 1 / noise
        centres = made_up_like(Z, min(self.centres, max(2 * len(Z), 150)), rng)
        if len(Z) <= _EXACT_ROWS:  # the exact mean is known between the rows too, and has no noise to fit
            exact = super()._conditioned(warp, X, y, variances, noise, rng).kernels
            trust = np.repeat([_TRUST_AT_ROWS, _TRUST_AT_CENTRES], [len(Z), len(centres)]) / variances.noise
            y = exact.predict(Z := np.vstack([Z, centres]))
        count, inputs = centres.shape
        precision = np.diag([0.0] * count + [1 / variances.linear] * inputs + [1.0])
        precision[:count, :count] = kernel_matrix(self.kernel, centres, centres) / variances.smooth
        right = np.zeros((len(precision), y.shape[1]))
        for first in range(0, len(Z), 2000):
            rows = slice(first, first + 2000)
            roots = np.sqrt(trust[rows, None])
            design = np.hstack([kernel_matrix(self.kernel, Z[rows], centres), Z[rows], roots * 0 + 1]) * roots
            precision += design.T @ design
            right += design.T @ (y[rows] * roots)
        solved = solve(_factor(precision), right)
        return Mean(warp, KernelSum(self.kernel, np.ones(inputs), centres, solved[:-1], solved[-1]))

    def restore(self, arrays: Arrays, version: int) -> Mean:
        return Mean.from_arrays(arrays)


def made_up_like(Z: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Draws from the Gaussians of small clusters, made by halving the rows along their widest axis."""
    if len(Z) < 2 * _FEWEST_IN_A_CLUSTER or count == 1:
        centred = Z - Z.mean(axis=0)
        return Z.mean(axis=0) + rng.standard_normal((count, len(Z))) @ centred / len(Z) ** 0.5
    low, high = np.array_split(Z[Z[:, Z.var(axis=0).argmax()].argsort(kind="stable")], 2)
    return np.vstack([made_up_like(low, count - count // 2, rng), made_up_like(high, count // 2, rng)])
