"""Stored predictors that any model plugin may use."""

from hybridopt.predictors.linear import LinearPredictor
from hybridopt.predictors.trees import Grid, TreeModel, TreeSum

__all__ = ["Grid", "LinearPredictor", "TreeModel", "TreeSum"]
