"""Breiman (2001), Machine Learning 45, 5-32; Geurts, Ernst and Wehenkel (2006), Machine Learning 63, 3-42."""

from typing import Any, ClassVar, Literal

import numpy as np

from hybridopt import Capabilities, Choice, Floats, Integer, Real, Shape, Variable, setting
from hybridopt.predictors import Grid, TreeModel, TreeSum, calibration

_LEFT_OUT = 0.25  # of the rows, by each extremely randomised tree, so that its votes can be calibrated


class Forest(TreeModel):
    """scikit-learn's forests. Untuned, it is that library's random forest."""

    portfolio_share: ClassVar[float] = 0.06

    trees: int = setting(default=100, ge=1, le=5000, description="Number of trees.")
    splits: Literal["best", "random"] = setting(
        default="best", description="best: a random forest; random: extremely randomised trees."
    )
    leaf_rows: int | None = setting(
        default=None, ge=1, description="Fewest rows in a leaf. Default: 1, more past 20,000 rows."
    )
    input_share: float = setting(
        default=1.0, gt=0, le=1, description="Share of the inputs that a split sees."
    )

    def capabilities(self) -> Capabilities:
        return Capabilities(
            tasks=("regression", "forecasting", "classification"), sample_weight=True, display_name="RF"
        )

    def space(self, shape: Shape) -> dict[str, Variable]:
        work = shape.rows * max(1, shape.inputs / 16)
        trees = max(8, round(shape.effort * min(100, 100 * (1500 / work) ** 0.7)))
        fewest = _usual_leaf_rows(shape.rows)
        return {
            "trees": Integer(trees, trees),
            "splits": Choice(("best", "random")),
            "leaf_rows": Integer(fewest, fewest * min(10, 1 + shape.rows // 10), log=True),
            "input_share": Real(0.1 if shape.classify else 0.3, 1.0),
        }

    def starts(self, shape: Shape) -> list[dict[str, Any]]:
        if shape.classify:
            usual = max(0.1, shape.inputs**-0.5)
            return [
                {"splits": "random", "leaf_rows": 1, "input_share": min(1.0, 2 * usual)},
                {"splits": "best", "leaf_rows": 1, "input_share": usual},
            ]
        return [
            {"splits": "random", "leaf_rows": 1, "input_share": 0.8},
            {"splits": "best", "leaf_rows": 3, "input_share": 0.4},
        ]

    def fit(
        self,
        X: Floats,
        y: Floats,
        rng: np.random.Generator,
        sample_weight: Floats | None = None,
        classify: bool = False,
    ) -> TreeSum:
        from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor  # slow to import

        # scikit-learn reads single precision and ignores gaps under 1e-7. Ranks would not do: it cuts midway
        # between a node's values, or at a uniform draw between its extremes.
        grid = Grid.of(X, to_scale=True)
        options = {
            "min_samples_leaf": self.leaf_rows or _usual_leaf_rows(len(X)),
            "max_features": self.input_share,
        }
        seed = int(rng.integers(2**31))
        if classify:
            return self._fit_classes(
                grid, y, rng, sample_weight, options | {"random_state": np.random.RandomState(seed)}
            )
        kind = RandomForestRegressor if self.splits == "best" else ExtraTreesRegressor
        forest = kind(self.trees, random_state=seed, **options)
        forest.fit(grid.rows, y[:, 0] if y.shape[1] == 1 else y, sample_weight)
        trees = [grown.tree_ for grown in forest.estimators_]
        return _mean_of(trees, grid, np.concatenate([tree.value[:, :, 0] for tree in trees]))

    def _fit_classes(
        self,
        grid: Grid,
        y: Floats,
        rng: np.random.Generator,
        sample_weight: Floats | None,
        options: dict[str, Any],
    ) -> TreeSum:
        """The mean vote, calibrated on each row's votes from the trees that did not see it."""
        from sklearn import config_context
        from sklearn.tree import DecisionTreeClassifier

        count, (present, labels) = len(y), np.unique(y.argmax(axis=1), return_inverse=True)
        weight = np.ones(count) if sample_weight is None else sample_weight
        trees, votes = [], np.zeros((count, len(present)))
        for _ in range(self.trees):
            if self.splits == "best":
                drawn = np.bincount(rng.integers(count, size=count), minlength=count)
            else:
                drawn = (rng.permutation(count) >= int(_LEFT_OUT * count)).astype(np.intp)
            with config_context(skip_parameter_validation=True):
                grower = DecisionTreeClassifier(splitter=self.splits, **options)
                trees.append(grower.fit(grid.rows, labels, drawn * weight, check_input=False).tree_)
            votes[drawn == 0] += trees[-1].predict(grid.rows[drawn == 0])
        to_classes, judged = np.eye(y.shape[1])[present], votes.any(axis=1)
        shares = votes[judged] / votes[judged].sum(axis=1, keepdims=True) @ to_classes
        scale, offsets = calibration(shares, y[judged], weight[judged]) if judged.any() else (1.0, 0.0)
        leaves = np.concatenate([tree.value[:, 0] for tree in trees]) @ to_classes
        return _mean_of(trees, grid, scale * leaves + offsets)


def _mean_of(trees: list[Any], grid: Grid, values: Floats) -> TreeSum:
    feature = np.concatenate([tree.feature for tree in trees])
    return TreeSum.of(
        [tree.node_count for tree in trees],
        feature,
        grid.thresholds(feature, np.concatenate([tree.threshold for tree in trees])),
        np.concatenate([np.column_stack([tree.children_left, tree.children_right]) for tree in trees]),
        values / len(trees),
    )


def _usual_leaf_rows(rows: int) -> int:
    """Keeps a tree under about 40,000 nodes."""
    return 1 + rows // 20_000
