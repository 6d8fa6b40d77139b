"""Stored predictors that any model plugin may use."""

from hybridopt.predictors.kernel import KernelSum, kernel_and_slope, kernel_matrix
from hybridopt.predictors.linear import LinearPredictor
from hybridopt.predictors.logistic import calibration, fit_logistic
from hybridopt.predictors.trees import Grid, TreeModel, TreeSum
from hybridopt.search.cholesky import damped_factor, inverse, solve

__all__ = [
    "Grid",
    "KernelSum",
    "LinearPredictor",
    "TreeModel",
    "TreeSum",
    "calibration",
    "damped_factor",
    "fit_logistic",
    "inverse",
    "kernel_and_slope",
    "kernel_matrix",
    "solve",
]
