"""The promises of a fitness kind."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from hybridopt.i18n import tr
from hybridopt.protocols import Fitness
from hybridopt.space import Floats
from hybridopt.tables.splits import RowSplitter
from hybridopt.testing.promises import Promise, close, require, require_shape, same, seeded, unchanged

_ROWS = RowSplitter(np.arange(60))
_ERRORS = np.array([0.0, 0.1, 1.0])  # of three candidates, best first


def _cases(
    fitness: Fitness, targets: int = 2, level: float = 10
) -> Iterator[tuple[Floats, Floats, NDArray[np.bool_]]]:
    """The arguments of `costs` on each of the fitness's own splits."""
    rng = seeded()
    y, noise = level + rng.random((_ROWS.count, targets)), rng.standard_normal((_ROWS.count, targets))
    for split in fitness.splits(_ROWS, seeded()):
        actual = y[split.judged]
        yield (
            actual,
            actual + _ERRORS[:, None, None] * noise[split.judged],
            np.isin(split.judged, split.train),
        )


def _splits(fitness: Fitness) -> None:
    for rows in RowSplitter(np.arange(9)), _ROWS:
        splits = list(fitness.splits(rows, seeded()))
        require(splits, tr(t"It gave no split of {rows.count} rows."))
        for part in (np.asarray(part) for split in splits for part in (split.train, split.judged)):
            require(part.size, tr(t"A split of {rows.count} rows has no training rows, or no judged ones."))
            require(
                part.ndim == 1 and part.dtype.kind in "iu" and 0 <= part.min() <= part.max() < rows.count,
                tr(t"train and judged must hold row numbers from 0 up, below {rows.count}."),
            )


def _no_leak(fitness: Fitness) -> None:
    advice = tr("Build the splits from rows.folds or rows.holdout.")
    grouped = RowSplitter(np.arange(60) % 20)
    for split in fitness.splits(grouped, seeded()):
        held_out = np.setdiff1d(split.judged, split.train)
        parted = np.isin(grouped.units[held_out], grouped.units[split.train])
        require(not parted.any(), tr(t"A held-out row has a duplicate among the training rows. {advice}"))
    for split in fitness.splits(RowSplitter(np.arange(60), ordered=True, gap=2), seeded()):
        held_out = np.setdiff1d(split.judged, split.train)
        require(
            (held_out > np.max(split.train) + 2).all(), tr(t"A series is trained on its future. {advice}")
        )


def _repeatability(fitness: Fitness) -> None:
    def everything() -> np.ndarray:
        rows = [part for split in fitness.splits(_ROWS, seeded()) for part in (split.train, split.judged)]
        return np.concatenate([*rows, *(np.ravel(fitness.costs(*case)) for case in _cases(fitness))])

    require(same(everything(), everything()), tr("Two calls with one seed differed. Draw only from rng."))


def _shapes(fitness: Fitness) -> None:
    for targets in 1, 2:
        for actual, predicted, trained in _cases(fitness, targets):
            for batch in predicted[1:2], predicted[1:]:
                costs = np.asarray(fitness.costs(actual, batch.copy(), trained))
                require_shape(costs, (len(batch),), "costs", tr("(candidates,)"))
                require(np.isfinite(costs).all(), tr("A cost was NaN or infinite."))


def _lower_is_better(fitness: Fitness, level: float = 10) -> None:
    _, near, far = np.mean([fitness.costs(*case) for case in _cases(fitness, level=level)], axis=0)
    require(near < far, tr(t"Small errors cost {near:.3g}, and errors ten times as large {far:.3g}."))


def _separate_candidates(fitness: Fitness) -> None:
    for actual, predicted, trained in _cases(fitness):
        together = fitness.costs(actual, predicted.copy(), trained)
        alone = fitness.costs(actual, predicted[1:2], trained)
        require(close(alone, together[1:2]), tr("A candidate cost something else in another batch."))


def _nan_predictions(fitness: Fitness) -> None:
    for actual, predicted, trained in _cases(fitness):
        before = fitness.costs(actual, predicted.copy(), trained)
        predicted[0, ::2] = np.nan
        with np.errstate(all="ignore"):
            after = fitness.costs(actual, predicted.copy(), trained)
        require(close(after[1:], before[1:]), tr("One candidate's NaN changed the costs of the others."))
        require(not after[0] < after[2], tr("A candidate that predicts NaN beat one that does not."))


def _data_unchanged(fitness: Fitness) -> None:
    for case in _cases(fitness):
        with unchanged("costs", *case):
            fitness.costs(*case)


PROMISES = (
    Promise("splits", tr("It gives splits with training and judged rows, from nine rows on."), _splits),
    Promise("no-leak", tr("Held-out rows have no duplicate or later row in training."), _no_leak),
    Promise("repeatability", tr("The same seed gives the same splits and costs."), _repeatability),
    Promise("shapes", tr("It gives one finite cost per candidate, for one target or several."), _shapes),
    Promise("lower-is-better", tr("Smaller errors cost less."), _lower_is_better),
    Promise(
        "negative-targets",
        tr("Smaller errors cost less for negative targets, too."),
        lambda fitness: _lower_is_better(fitness, level=-10),
    ),
    Promise("separate-candidates", tr("A cost does not depend on other candidates."), _separate_candidates),
    Promise("nan-predictions", tr("A candidate with NaN loses, and harms no other."), _nan_predictions),
    Promise("data-unchanged", tr("costs leaves its arrays as they were."), _data_unchanged),
)
