"""Stored predictors that any model plugin may use."""

from hybridopt.predictors.kernel import KernelSum, kernel_and_slope, kernel_matrix
from hybridopt.predictors.linear import LinearPredictor
from hybridopt.predictors.logistic import calibration, fit_logistic
from hybridopt.predictors.trees import Grid, TreeModel, TreeSum

__all__ = [
    "Grid",
    "KernelSum",
    "LinearPredictor",
    "TreeModel",
    "TreeSum",
    "calibration",
    "fit_logistic",
    "kernel_and_slope",
    "kernel_matrix",
]
