"""Learning a model's intervals from its errors on the fresh folds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from hybridopt.predictors.member import Member, blend_of
from hybridopt.protocols import Indices
from hybridopt.space import Floats
from hybridopt.tables.pipeline import Differences, Pipeline
from hybridopt.tasks.base import OutOfFold, TrainingRows
from hybridopt.tasks.intervals import SHIFT_LEVELS, Calibration, NoiseLine, NoiseModel, spread_of

_ROWS_FOR_A_NOISE_NETWORK = 100
_ENOUGH_ROWS = 20  # to calibrate one kind of row on its own
_DEEPEST_DIP = 0.25  # of a noise line below the mean √|error|, in standard deviations of that
_MOST_SHIFTS, _SHIFT_PREDICTIONS = 500, 10_000  # features, and rows predicted in all


def calibrate(
    training: TrainingRows,
    members: Sequence[Member],
    found: OutOfFold,
    level: float,
    noise_inputs: Differences | None = None,
) -> Calibration:
    """Rows with an empty input err more, and would widen all the intervals, so they have their own part."""
    rows, predicted, disagreement = found.rows, found.predicted, found.disagreement
    X, errors = training.samples.X[rows], training.samples.y[rows] - predicted
    empty = np.isnan(X)
    used = ~empty.any(axis=1)
    used |= used.sum() < min(len(rows), max(_ENOUGH_ROWS, level / (1 - level)))

    roots = np.sqrt(np.abs(errors[used]))
    typical = roots.mean(axis=0)
    expected, noise = _noise(
        training, np.hstack([X, predicted])[used], roots, training.splitter.units[rows[used]], noise_inputs
    )
    spread = spread_of(expected, typical, disagreement[used])
    scaled = errors[used] / np.where(spread > 0, spread, 1)
    sides = _sides(scaled)
    scores = np.sort(np.maximum(-scaled / sides[0], scaled / sides[1]), axis=0)
    shifts = _shifts(training, members)
    calibration = Calibration(training.schema, scores, typical, sides, shifts, noise)

    # Values often go missing when they are unusual, and then hide more than those that we emptied.
    filled = ~used & ~(empty & np.isnan(shifts[:, 0, 0])).any(axis=1)
    if filled.sum() >= _ENOUGH_ROWS and calibration.supports(level):
        given = X[filled], np.zeros_like(X[filled]), predicted[filled], disagreement[filled]
        for factor in np.geomspace(1, 8, 22):
            calibration = replace(calibration, shifts=shifts * factor)
            down, up = calibration.reach(*given, level)
            if ((-down <= errors[filled]) & (errors[filled] <= up)).mean(axis=0).min() >= level:
                break
    return calibration


def _noise(
    training: TrainingRows, X: Floats, roots: Floats, units: Indices, values: Differences | None
) -> tuple[Floats, Member | None]:
    """Each row's expected √|error|, and the model of it. No row is scored by a network that saw it."""
    model = NoiseModel(hidden=(16,), epochs=min(60, 2 + 400_000 // len(X)), weight_decay=1.0)
    levels = (*training.schema.levels, *[0] * roots.shape[1])
    if values:  # and the predictions, which are the last columns
        more = np.arange(len(training.schema.levels), X.shape[1])
        values = Differences(
            np.r_[values.take, more], np.r_[values.minus, [-1] * len(more)], np.r_[values.offset, 0 * more]
        )
        levels = tuple(levels[place] for place in values.take)
    pipeline = Pipeline.fit(X, roots, model.preparation(), levels, differences=values)
    if (count := len(np.unique(units))) < _ROWS_FOR_A_NOISE_NETWORK:
        line = _noise_line(pipeline.inputs(X), pipeline.targets(X, roots), count)
        noise = Member(model, pipeline, line) if line.weights.any() else None
        return noise.predict(X) if noise else np.tile(roots.mean(axis=0), (len(X), 1)), noise
    half = training.rng("noise halves").permutation(units.max() + 1)[units] % 2
    if training.splitter.ordered:  # neighbours err alike, so each half is one stretch of time
        half = (units > np.median(np.unique(units))).astype(int)
    parts = [half == 0, half == 1, half >= 0]
    first, second, whole = training.workers.map(
        lambda i: Member.fit(model, pipeline, X[parts[i]], roots[parts[i]], training.rng("noise", i)),
        range(3),
    )
    return np.where(parts[0][:, None], second.predict(X), first.predict(X)), whole


def _noise_line(X: Floats, roots: Floats, count: int) -> NoiseLine:
    """Per target, a line in the one input that the errors follow best, as far as that is more than chance."""
    from scipy.special import stdtrit

    weights, centred = np.zeros((X.shape[1], roots.shape[1])), X - X.mean(axis=0)
    for target, values in enumerate(roots.T) if count >= _ENOUGH_ROWS else ():
        with np.errstate(all="ignore"):
            links = np.nan_to_num(pd.DataFrame(X).rank().corrwith(pd.Series(values).rank()).to_numpy())
        link = min(abs(links[best := np.abs(links).argmax()]), 0.999)
        evidence = link * ((count - 2) / (1 - link**2)) ** 0.5
        if evidence > (chance := -stdtrit(count - 2, 0.05 / X.shape[1])):
            slope = centred[:, best] @ values / (centred[:, best] @ centred[:, best])
            weights[best, target] = slope * (1 - (chance / evidence) ** 4)
    mean = roots.mean(axis=0)
    return NoiseLine(weights, mean - X.mean(axis=0) @ weights, mean - _DEEPEST_DIP * roots.std(axis=0))


def _sides(scaled: Floats) -> Floats:
    """Factors that put as many misses below as above, as far as the two tails differ by more than chance."""
    tails = np.quantile(scaled, [0.05, 0.95], axis=0) * [[-1], [1]]
    tails = np.maximum(tails, tails.max(axis=0) / 5).clip(1e-300)
    skew, chance = np.log(tails[1] / tails[0]), 9 / len(scaled)  # about its squared standard error
    skew *= np.maximum(0, 1 - chance / np.maximum(skew**2, 1e-300))
    return np.exp([-skew / 2, skew / 2])


def _shifts(training: TrainingRows, members: Sequence[Member]) -> Floats:
    """Each numeric input is emptied in turn, in some training rows. A series' own past is never empty."""
    X, schema = training.samples.X, training.schema
    members = [member for member in members if member.replicate == 0]
    shifts = np.full((X.shape[1], len(SHIFT_LEVELS), len(schema.targets)), np.nan)
    features = [
        place
        for place, feature in enumerate(schema.features)
        if feature.column.kind != "category"
        and feature.column not in schema.targets
        and not (schema.history.holds and feature.lag > schema.horizon)
    ]
    if not 0 < len(features) <= _MOST_SHIFTS:
        return shifts
    count = min(max(_SHIFT_PREDICTIONS // len(features), 40), 400)
    X = X[training.rng("shifts").permutation(len(X))[:count]]
    plain = blend_of(members, X, spread=False)[0]

    def measure(place: int) -> None:
        known = ~np.isnan(X[:, place])
        if known.any():
            rows = X[known]
            rows[:, place] = np.nan
            moved = np.abs(blend_of(members, rows, spread=False)[0] - plain[known])
            shifts[place] = np.quantile(moved, SHIFT_LEVELS, axis=0, method="higher")

    training.workers.map(measure, features)
    return shifts
