"""Stored predictors that any model plugin may use."""

from hybridopt.predictors.grids import Grid
from hybridopt.predictors.linear import LinearPredictor
from hybridopt.predictors.trees import TreeModel, TreeSum

__all__ = ["Grid", "LinearPredictor", "TreeModel", "TreeSum"]
