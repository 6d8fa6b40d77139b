"""Leaving out inputs that do not matter. Each fold screens its own training rows, so its score stays true."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import pandas as pd

from hybridopt.defaults import SCREENING_MODEL
from hybridopt.predictors.member import weighing
from hybridopt.protocols import HasRelevance, Indices, Preparation, SurrogateModel
from hybridopt.registry import resolve
from hybridopt.space import Floats
from hybridopt.tables.pipeline import Pipeline
from hybridopt.tuning.context import Fold, TrainingContext

_FEWEST_ROWS = 20  # fewer cannot tell a useless input from a weak one
_FALSE_SHARE = 0.15  # of the kept inputs that may be useless
_CLEAR_GAIN = 1.0
_FOLDS, _SHADOWS = 3, 4
_MOST_ROWS, _MOST_FITTED, _MOST_SHADOWED = 5000, 400, 300
_MOST_INPUTS, _SHADOWED_INPUTS = 150, 24


def association(X: Floats, y: Floats) -> Floats:
    """For each column of X, the p-value of a cubic in its ranks as a fit to the ranks of some column of y."""
    from scipy.special import fdtrc

    def ranks(values: Floats) -> Floats:
        return (2 * pd.DataFrame(values).rank().to_numpy().T - 1) / len(values) - 1

    powers, targets = ranks(X)[:, :, None] ** [1, 2, 3], ranks(y)
    basis, sizes, _ = np.linalg.svd(powers - powers.mean(axis=1, keepdims=True), full_matrices=False)
    used = sizes > 1e-8 * len(X)  # two values make one term, and three make two
    explained = (np.square(targets @ basis) * used[:, None]).sum(axis=2).T
    share = (explained / np.square(targets).sum(axis=1, keepdims=True).clip(1e-12)).max(axis=0)
    terms = used.sum(axis=1).clip(1)
    spare = (len(X) - terms - 1).clip(1)
    return fdtrc(terms, spare, share / terms / ((1 - share).clip(1e-12) / spare)) * y.shape[1]


def discoveries(p_values: Floats, false_share: float) -> np.ndarray:
    """Benjamini and Hochberg (1995). The bar is strict where few inputs matter, and mild where most do."""
    ordered = np.sort(p_values)
    passed = ordered <= false_share * np.arange(1, len(ordered) + 1) / len(ordered)
    return p_values <= ordered[passed].max(initial=-1)


class Screen:
    """Names the inputs in which some training rows show no use. Three kinds of evidence speak for an input:

    it goes with the target; held-out errors rise when a shuffled shadow takes its place in a model with a
    length scale per input, which shows interactions; or it goes with that model's errors.
    """

    def __init__(self, context: TrainingContext) -> None:
        self._context, self._model = context, resolve("model", SCREENING_MODEL[0], **SCREENING_MODEL[1])
        self._known: dict[bytes, tuple[str, ...]] = {}

    def __call__(self, rows: Indices) -> tuple[str, ...]:
        if (key := rows.tobytes()) not in self._known:
            self._known[key] = self._useless(rows)
        return self._known[key]

    def _useless(self, rows: Indices) -> tuple[str, ...]:
        schema, rng = self._context.schema, self._context.rng("screen")
        rows = rows[np.sort(rng.permutation(len(rows))[:_MOST_ROWS])]
        samples, splitter = self._context.samples[rows], self._context.splitter.subset(rows)
        if len(np.unique(splitter.units)) < _FOLDS:
            return ()
        pipeline = Pipeline.fit(
            samples.X, samples.y, Preparation(clip=True), schema.levels
        )  # classes as numbers
        X, y = pipeline.inputs(samples.X), pipeline.targets(samples.X, samples.y)
        direct = association(X, y)
        modelled = np.sort(direct.argsort(kind="stable")[:_MOST_INPUTS])
        errors, rises, splits = [], [], splitter.folds(_FOLDS, rng)
        for split in splits:
            train = rng.permutation(split.train)[:_MOST_FITTED]
            fitted = self._model.fit(X[train][:, modelled], y[train], rng, **weighing(samples[train].weights))
            judged = X[split.judged][:, modelled]
            errors.append(y[split.judged] - fitted.predict(judged))
            few = rng.permutation(len(judged))[:_MOST_SHADOWED]
            rises.append(np.zeros((len(few), X.shape[1])))
            for place in np.argsort(-cast(HasRelevance, fitted).relevance())[:_SHADOWED_INPUTS]:
                shadowed = np.tile(judged[few], (_SHADOWS, 1))
                shadowed[:, place] = rng.choice(X[:, modelled[place]], len(shadowed))
                missed = y[split.judged[few]] - fitted.predict(shadowed).reshape(_SHADOWS, len(few), -1)
                rises[-1][:, modelled[place]] = (abs(missed).mean(axis=0) - abs(errors[-1][few])).sum(axis=1)
        left = association(X[np.concatenate([split.judged for split in splits])], np.vstack(errors))
        evidence: Floats = 3.0 * np.min([direct, left, _chance_of_mean(np.vstack(rises))], axis=0)
        useful = pipeline.source[discoveries(evidence, _FALSE_SHARE)]
        return tuple(c.name for place, c in enumerate(schema.inputs) if len(useful) and place not in useful)


def _chance_of_mean(values: Floats) -> Floats:
    """For each column, the one-sided p-value of its mean against 0."""
    from scipy.special import ndtr

    return ndtr(-values.mean(axis=0) / (values.std(axis=0) + 1e-300) * len(values) ** 0.5)


@dataclass(frozen=True, eq=False)
class Selection:
    """Which inputs the final model reads."""

    judging: TrainingContext  # its folds give the scores
    final: TrainingContext  # holds the kept inputs alone
    shares: dict[str, float]  # how often each input was kept; empty if there was no choice to make

    @classmethod
    def of_all(cls, context: TrainingContext) -> Selection:
        return cls(context, context, {})


def shares_of(context: TrainingContext, left_out: Sequence[Sequence[str]]) -> dict[str, float]:
    names = (column.name for column in context.schema.inputs)
    return {name: sum(name not in one for one in left_out) / len(left_out) for name in names}


def screened(context: TrainingContext, models: Sequence[SurrogateModel]) -> Selection:
    """Screening, if the `models` validate better with it. The inputs that most folds keep then stay.

    A series keeps all its inputs, since its search of windows already weighs them.
    """
    schema, everything = context.schema, Selection.of_all(context)
    if schema.is_series or len(schema.inputs) < 2 or len(context.samples) < _FEWEST_ROWS:
        return everything
    judging = replace(context, screen=(screen := Screen(context)))
    if not screen(context.whole.train) or _gain(judging, context, models) < _CLEAR_GAIN:
        return everything
    left_out = context.workers.map(screen, [fold.train for fold in (context.whole, *context.fresh_folds)])
    shares = shares_of(context, left_out)
    rare = [name for name, share in shares.items() if share < min(0.5, max(shares.values()))]
    return Selection(judging, context.without(rare), shares) if rare else everything


def _gain(one: TrainingContext, other: TrainingContext, models: Sequence[SurrogateModel]) -> float:
    """By how many standard errors the first validates better. Each takes its best model's first start."""
    splits = one.splitter.folds(4, one.rng("search folds"))

    def squares(job: tuple[TrainingContext, int]) -> Floats:
        context, number = job
        fold, shape = Fold(context, splits[number]), context.shape
        probes = [model.configure(next(iter(model.starts(shape)), {}), shape) for model in models]
        predicted = [fold.predict(fold.fit(probe, context.rng("search fit", number))) for probe in probes]
        errors = (predicted - context.samples.y[fold.judged]) / context.scale
        return np.square(errors).sum(axis=2).T[context.counted(fold.judged)]

    try:
        jobs = [(context, number) for context in (one, other) for number in range(len(splits))]
        both = np.concatenate(one.workers.map(squares, jobs)).reshape(2, -1, len(models))
    except Exception:  # the search meets the same failure, and counts or reports it
        return 0.0
    first, second = (errors[:, errors.sum(axis=0).argmin()] for errors in both)
    rows = sum(len(split.judged) for split in splits)
    return float(np.mean(second - first) / (np.std(second - first) + 1e-300) * rows**0.5)
