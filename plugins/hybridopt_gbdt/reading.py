"""From XGBoost's JSON model to plain arrays."""

from itertools import chain
from typing import Any

import numpy as np
from pydantic import BaseModel

from hybridopt import Floats
from hybridopt.predictors.grids import Grid
from hybridopt.predictors.trees import TreeSum


# Declaring the few fields that are needed makes parsing, which holds the GIL, four times as fast.
class _Tree(BaseModel):
    left_children: list[int]
    right_children: list[int]
    split_indices: list[int]
    split_conditions: list[float]  # a split's is rank < condition; a leaf keeps its value here


class _Trees(BaseModel):
    trees: list[_Tree]
    tree_info: list[int]  # each tree's target


class _Booster(BaseModel):
    model: _Trees


class _Learner(BaseModel):
    gradient_booster: _Booster


class _Saved(BaseModel):
    learner: _Learner


def as_tree_sum(saved: bytearray, grid: Grid, centre: Floats) -> TreeSum:
    """Trees that were grown on a `grid` of ranks, and on targets less `centre`."""
    grown = _Saved.model_validate_json(saved).learner.gradient_booster.model

    def joined(field: str, dtype: type) -> Any:
        return np.fromiter(chain.from_iterable(getattr(tree, field) for tree in grown.trees), dtype)

    sizes = [len(tree.left_children) for tree in grown.trees]
    children = np.column_stack([joined("left_children", int), joined("right_children", int)])
    feature, condition = joined("split_indices", int), joined("split_conditions", float)
    threshold = grid.thresholds(np.where(children[:, 0] < 0, -1, feature), np.ceil(condition) - 0.5)
    first_round = np.repeat(centre, sizes[: len(centre)])  # a round grows one tree per target
    condition[: len(first_round)] += first_round
    return TreeSum.of(sizes, feature, threshold, children, condition[:, None], grown.tree_info)
