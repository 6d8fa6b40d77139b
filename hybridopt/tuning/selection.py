"""Leaving out inputs that do not matter. Each fold screens its own training rows, so its score stays true."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import pandas as pd

from hybridopt.defaults import SCREENING_MODEL
from hybridopt.protocols import HasRelevance, Indices, Predictor, Preparation, Split, SurrogateModel
from hybridopt.registry import resolve
from hybridopt.space import Floats
from hybridopt.tables.pipeline import Pipeline
from hybridopt.tuning.context import Fold, TrainingContext

_FEWEST_ROWS = 20  # fewer cannot tell a useless input from a weak one
_FALSE_SHARE = 0.15  # of the kept inputs that may be useless
_FALSE_PAIR = 0.01  # its normal tail is too thin, so the true chance is some ten times this
_NEIGHBOURS, _ALIKE = 20, 0.3
_CLEAR_GAIN = 1.0  # standard errors
_FOLDS, _SHADOWS = 3, 4
_MOST_ROWS, _MOST_FITTED, _MOST_SHADOWED = 5000, 400, 300
_MOST_INPUTS, _SHADOWED_INPUTS = 150, 24


def _ranks(values: Floats) -> Floats:
    """Of each column, between -1 and 1."""
    return (2 * pd.DataFrame(values).rank().to_numpy() - 1) / len(values) - 1


def association(X: Floats, y: Floats) -> Floats:
    """For each column of X, the p-value of a cubic in its ranks as a fit to the ranks of some column of y."""
    from scipy.special import fdtrc

    powers, targets = _ranks(X).T[:, :, None] ** [1, 2, 3], _ranks(y).T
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


def shared_errors(X: Floats, position: Floats, errors: Floats) -> Floats:
    """For each two columns of X: how clearly (as a z-score) neighbours that are alike in both err alike.

    Rows are neighbours by their `position`. The diagonal is for each column alone.
    """
    squares = np.square(position).sum(axis=1)
    nearest = np.argsort(squares - 2 * position @ position.T, axis=1, kind="stable")[:, : _NEIGHBOURS + 1]
    near = np.zeros((len(X), len(X)), bool)
    np.put_along_axis(near, nearest, True, axis=1)
    one, other = np.nonzero(np.triu(near | near.T, 1))
    X, errors = _ranks(X), _ranks(errors)
    alike, agree = np.exp(-abs(X[one] - X[other]) / _ALIKE), (errors[one] * errors[other]).sum(axis=1)
    alike -= alike.mean(axis=0)
    weighted = alike.T * (agree - agree.mean())
    scores = weighted @ alike / np.sqrt(weighted**2 @ alike**2 + 1e-12)
    np.fill_diagonal(scores, weighted.sum(axis=1) / np.sqrt(np.square(weighted).sum(axis=1) + 1e-12))
    return scores


class Screen:
    """Names the inputs in which some training rows show no use. A series has its search of windows."""

    def __init__(self, context: TrainingContext) -> None:
        self._context = context
        self._known: dict[bytes, tuple[str, ...]] = {}

    def __call__(self, rows: Indices) -> tuple[str, ...]:
        if (key := rows.tobytes()) not in self._known:
            self._known[key] = self._useless(rows)
        return self._known[key]

    def _useless(self, rows: Indices) -> tuple[str, ...]:
        schema, rng = self._context.schema, self._context.rng("screen")
        if schema.is_series or len(schema.inputs) < 2 or len(self._context.samples) < _FEWEST_ROWS:
            return ()
        rows = rows[np.sort(rng.permutation(len(rows))[:_MOST_ROWS])]
        samples, splitter = self._context.samples[rows], self._context.splitter.subset(rows)
        if len(np.unique(splitter.units)) < _FOLDS:
            return ()
        pipeline = Pipeline.fit(samples.X, samples.y, Preparation(clip=True), schema.levels)  # classes too
        X, y = pipeline.inputs(samples.X), pipeline.targets(samples.X, samples.y)
        useful = pipeline.source[_Evidence(X, y, splitter.folds(_FOLDS, rng), rng).useful()]
        return tuple(c.name for place, c in enumerate(schema.inputs) if len(useful) and place not in useful)


class _Evidence:
    """What speaks for each column of X, from a model with a length scale per input, on held-out rows."""

    def __init__(self, X: Floats, y: Floats, splits: list[Split], rng: np.random.Generator) -> None:
        self._X, self._y, self._splits, self._rng = X, y, splits, rng
        self._judged = np.concatenate([split.judged for split in splits])

    def useful(self) -> Indices:
        """A column goes with the target, or with the model's errors, or does better than its shadows."""
        direct = association(self._X, self._y)
        modelled = np.sort(direct.argsort(kind="stable")[:_MOST_INPUTS])
        predictors, errors = self._fit(modelled)
        shadows = np.ones(len(direct))
        rises = [self._rises(*pair, modelled) for pair in zip(predictors, self._splits, strict=True)]
        shadows[modelled] = _chance_of_mean(np.vstack(rises))
        p_values: Floats = 3.0 * np.min([direct, association(self._X[self._judged], errors), shadows], axis=0)
        kept = np.flatnonzero(discoveries(p_values, _FALSE_SHARE))
        return np.union1d(kept, self._hidden_pair(kept, modelled)) if 0 < len(kept) < len(modelled) else kept

    def _fit(self, columns: Indices) -> tuple[list[Predictor], Floats]:
        """A predictor for each split, and their errors on the judged rows."""
        X, y, model = self._X[:, columns], self._y, resolve("model", SCREENING_MODEL[0], **SCREENING_MODEL[1])
        trains = [self._rng.permutation(split.train)[:_MOST_FITTED] for split in self._splits]
        predictors = [model.fit(X[rows], y[rows], self._rng) for rows in trains]
        predicted = [
            one.predict(X[split.judged]) for one, split in zip(predictors, self._splits, strict=True)
        ]
        return predictors, y[self._judged] - np.vstack(predicted)

    def _rises(self, predictor: Predictor, split: Split, columns: Indices) -> Floats:
        """(rows, columns): the rise in error when a shuffled shadow takes a column's place."""
        rows = self._rng.permutation(split.judged)[:_MOST_SHADOWED]
        X, y, rises = self._X[rows][:, columns], self._y[rows], np.zeros((len(rows), len(columns)))
        plain = abs(y - predictor.predict(X))
        for place in np.argsort(-cast(HasRelevance, predictor).relevance())[:_SHADOWED_INPUTS]:
            shadowed = np.tile(X, (_SHADOWS, 1))
            shadowed[:, place] = self._rng.choice(self._X[:, columns[place]], len(shadowed))
            errors = abs(y - predictor.predict(shadowed).reshape(_SHADOWS, *y.shape))
            rises[:, place] = (errors.mean(axis=0) - plain).sum(axis=1)
        return rises

    def _hidden_pair(self, kept: Indices, columns: Indices) -> Indices:
        """Two columns that act only together, which no length scale finds, if the errors show any."""
        from scipy.special import ndtr

        predictors, errors = self._fit(kept)
        few = self._rng.permutation(len(errors))[:_MOST_FITTED]
        X, scales = self._X[self._judged[few]], sum(cast(HasRelevance, one).relevance() for one in predictors)
        scores, known = shared_errors(X[:, columns], X[:, kept] * scales, errors[few]), np.isin(columns, kept)
        scores[np.ix_(known, known)] = 0
        clear = ndtr(-scores) * scores.size < _FALSE_PAIR
        pair = np.unravel_index(np.triu(scores, 1).argmax(), scores.shape)
        return np.union1d(columns[clear.diagonal()], columns[list(pair)] if clear[pair] else kept)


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
    """Screening, if the `models` validate better with it. The inputs that most folds keep then stay."""
    everything = Selection.of_all(context)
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
