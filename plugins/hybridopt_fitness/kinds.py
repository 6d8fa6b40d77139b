import numpy as np
from numpy.typing import NDArray

from hybridopt import Floats, InputError, Rows, Settings, Split, setting, tr
from hybridopt.metrics import CostMetric, cost


class _ByMetric(Settings):
    metric: CostMetric = setting(
        default="rmse",
        description="The error to minimise; brier by default for classes. A score that is best at 1, such as "
        "r2 or accuracy, costs 1 minus itself; rpd costs 1 / RPD, and mbe |MBE|.",
    )

    def costs(self, actual: Floats, predicted: Floats, trained: NDArray[np.bool_]) -> Floats:
        if self.metric == "mape" and not actual.all():
            raise InputError(tr("The metric mape is undefined, because the target has zeros. Use mae or rr."))
        return cost(self.metric, actual, predicted)


class CrossValidation(_ByMetric):
    """K-fold cross-validation. The folds stay the same for a whole search."""

    folds: int = setting(default=4, ge=2, le=100, description="Number of folds.")
    repeats: int | None = setting(
        default=None,
        ge=1,
        le=100,
        description="Times the rows are dealt into folds. Default: 3 under 60 rows, else 1.",
    )

    def splits(self, rows: Rows, rng: np.random.Generator) -> list[Split]:
        repeats = self.repeats or (3 if rows.count < 60 else 1)
        deals = (split for _ in range(repeats) for split in rows.folds(self.folds, rng))
        return list({split.judged.tobytes(): split for split in deals}.values())  # a series has one deal


class Holdout(_ByMetric):
    """One validation split: quicker than cv, and noisier."""

    share: float = setting(default=0.2, gt=0, lt=1, description="Share of the training rows to hold out.")

    def splits(self, rows: Rows, rng: np.random.Generator) -> list[Split]:
        return [rows.holdout(self.share, rng)]


class TrainingError(_ByMetric):
    """The error on the rows that were trained on. In a hyperparameter search it rewards overfitting."""

    def splits(self, rows: Rows, rng: np.random.Generator) -> list[Split]:
        everything = np.arange(rows.count)
        return [Split(everything, everything)]


class Blend(Holdout):
    """train_weight x the training error + (1 - train_weight) x the validation error."""

    train_weight: float = setting(
        default=0.3, ge=0, le=1, description="The training error's share of the cost."
    )

    def splits(self, rows: Rows, rng: np.random.Generator) -> list[Split]:
        return [Split(part.train, np.union1d(part.train, part.judged)) for part in super().splits(rows, rng)]

    def costs(self, actual: Floats, predicted: Floats, trained: NDArray[np.bool_]) -> Floats:
        training = super().costs(actual[trained], predicted[:, trained], trained[trained])
        validation = super().costs(actual[~trained], predicted[:, ~trained], trained[~trained])
        return self.train_weight * training + (1 - self.train_weight) * validation
