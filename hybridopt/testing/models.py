"""The promises of a model, tried on small tables that are prepared as the model asks."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from hybridopt.graph import MORLET_FREQUENCY, ActivationName, Affine, Kernel, Operation, Trees
from hybridopt.i18n import tr
from hybridopt.protocols import (
    HasGraph,
    HasSpread,
    Predictor,
    SearchableWeights,
    Shape,
    SurrogateModel,
)
from hybridopt.space import Floats, Space
from hybridopt.tables.pipeline import Pipeline
from hybridopt.testing.promises import Broken, Promise, close, require, require_shape, same, seeded, unchanged
from hybridopt.trained.file import read_archive, write_archive

_ACTIVATIONS: dict[ActivationName, Callable[[Floats], Floats]] = {
    "linear": lambda z: z,
    "tanh": np.tanh,
    "sigmoid": lambda z: (1 + np.tanh(z / 2)) / 2,
    "relu": lambda z: np.maximum(z, 0),
    "silu": lambda z: z * (1 + np.tanh(z / 2)) / 2,
    "morlet": lambda z: np.cos(MORLET_FREQUENCY * z) * np.exp(-(z**2) / 2),
}
_ROWS, _INPUTS, _TARGETS = 30, 3, 2


def _evaluate(graph: Iterable[Operation], X: Floats) -> Floats:
    """What a graph computes, by the definitions in `hybridopt.graph`."""
    for operation in graph:
        if isinstance(operation, Affine):
            X = X @ operation.weights + operation.bias
        elif isinstance(operation, Kernel):
            X = np.hstack([_kernels(operation, X), X])
        elif isinstance(operation, Trees):
            X = _sum_leaves(operation, X)
        else:
            X = _ACTIVATIONS[operation.name](X)
    return X


def _kernels(kernel: Kernel, X: Floats) -> Floats:
    r = np.linalg.norm((X[:, None] - kernel.centres) * kernel.scales, axis=2)
    if kernel.name == "rbf":
        return np.exp(-(r**2) / 2)
    if kernel.name == "matern32":
        return (1 + 3**0.5 * r) * np.exp(-(3**0.5) * r)
    return (1 + 5**0.5 * r + 5 * r**2 / 3) * np.exp(-(5**0.5) * r)


def _sum_leaves(trees: Trees, X: Floats) -> Floats:
    nodes = np.tile(trees.roots, (len(X), 1))
    for _ in trees.feature:  # no path is longer, unless it is a cycle
        features = trees.feature[nodes]
        if (features < 0).all():
            break
        left = np.take_along_axis(X, features, axis=1) <= trees.threshold[nodes]
        nodes = np.where(features < 0, nodes, np.where(left, trees.left[nodes], trees.right[nodes]))
    return trees.value[nodes].sum(axis=1)


def _raw(
    rows: int = _ROWS, inputs: int = _INPUTS, targets: int = _TARGETS, seed: int = 0
) -> tuple[Floats, Floats]:
    rng = seeded(seed)
    X = rng.uniform(-2, 2, (rows, inputs))
    return X, 3 + np.sin(X @ rng.uniform(0.3, 1, (inputs, targets))) + rng.normal(0, 0.1, (rows, targets))


def _prepared(model: SurrogateModel, X: Floats, y: Floats) -> tuple[Floats, Floats]:
    pipeline = Pipeline.fit(X, y, model.preparation())
    return pipeline.inputs(X), pipeline.targets(X, y)


def _fitted(model: SurrogateModel, seed: int = 0) -> tuple[Predictor, Floats]:
    X, y = _prepared(model, *_raw(seed=seed))
    return model.fit(X.copy(), y, seeded(seed)), X


def _predictions(model: SurrogateModel, seed: int = 0) -> Floats:
    predictor, X = _fitted(model, seed)
    return predictor.predict(X)


def _require_sound_fit(model: SurrogateModel, X: Floats, y: Floats, case: str) -> None:
    X, y = _prepared(model, X, y)
    predictor = model.fit(X, y, seeded())
    for rows in 1, len(X) - 1:
        predicted = predictor.predict(X[:rows])
        require_shape(predicted, (rows, y.shape[1]), "predict", tr("(rows, targets)"))
        require(np.isfinite(predicted).all(), tr(t"It predicted NaN or an infinite value. The case: {case}."))


def _shapes(model: SurrogateModel) -> None:
    _require_sound_fit(model, *_raw(inputs=1, targets=1), tr("one input"))
    _require_sound_fit(model, *_raw(), tr("two targets"))


def _small_tables(model: SurrogateModel) -> None:
    _require_sound_fit(model, *_raw(rows=4, inputs=6, targets=1), tr("four rows"))


def _flat_data(model: SurrogateModel) -> None:
    X, y = _raw()
    X[:, 0], X[1::2] = 7, X[::2]
    _require_sound_fit(model, X, y, tr("a constant input and repeated rows"))
    _require_sound_fit(model, X, np.full_like(y, -5), tr("a constant target"))


def _repeatability(model: SurrogateModel) -> None:
    require(
        same(_predictions(model), _predictions(model)),
        tr("Two fits with one seed differed. Draw only from rng, and seed any library from it."),
    )


def _separate_fits(model: SurrogateModel) -> None:
    predictor, X = _fitted(model)
    alone = [np.copy(predictor.predict(X.copy())), _predictions(model, 1)]
    advice = tr("Keep nothing on the model: return a new predictor.")
    require(same(predictor.predict(X), alone[0]), tr(t"A later fit changed an earlier predictor. {advice}"))
    with ThreadPoolExecutor(2) as pool:
        together = list(pool.map(_predictions, [model, model], [0, 1]))
    require(
        all(map(same, alone, together, strict=True)),
        tr(t"Fits in two threads differed from fits in turn. {advice}"),
    )


def _data_unchanged(model: SurrogateModel) -> None:
    X, y = _prepared(model, *_raw())
    with unchanged("fit", X, y):
        predictor = model.fit(X, y, seeded())
    with unchanged("predict", X):
        predictor.predict(X)


def _separate_rows(model: SurrogateModel) -> None:
    predictor, X = _fitted(model)
    together = predictor.predict(X.copy())
    for rows in [3], [9, 2, 2, 17]:
        require(
            close(predictor.predict(X[rows]), together[rows]),
            tr("A row was predicted differently in another batch. Take statistics in fit, not in predict."),
        )


def _candidates(model: SurrogateModel) -> list[tuple[dict[str, Any], SurrogateModel]]:
    """The model at the two ends of its search space, and at its first suggested start."""
    shape = Shape(_ROWS, _INPUTS, _TARGETS, effort=0.02)
    space = Space(model.space(shape))
    points = np.array([space.lower, space.upper, *map(space.encode, model.starts(shape)[:1])])
    return [(values, model.configure(values, shape)) for values in space.records(points) if values]


def _search_space(model: SurrogateModel) -> None:
    for values, candidate in _candidates(model):
        require(candidate is not model, tr("configure must return a copy."))
        _require_sound_fit(candidate, *_raw(), str(values))


def _save_and_load(model: SurrogateModel) -> None:
    """Other settings are tried too, because a predictor that leans on its model's passes on the defaults."""
    fits = [_fitted(model)]
    with suppress(Exception):  # a fault of the space is another promise's to report
        fits += [_fitted(candidate) for _, candidate in _candidates(model)[:2]]
    for predictor, X in fits:
        require(
            same(_restored(model, predictor).predict(X.copy()), predictor.predict(X)),
            tr("The restored predictor differs. restore has default settings: store all that predict uses."),
        )


def _restored(model: SurrogateModel, predictor: Predictor) -> Any:
    for name, array in (arrays := predictor.arrays()).items():
        require(not np.asarray(array).dtype.hasobject, tr(t"The array '{name}' holds Python objects."))
    with TemporaryDirectory() as folder:
        write_archive(path := Path(folder) / "model.hybridopt", {}, {"model": arrays})
        return type(model)().restore(read_archive(path)[1].get("model", {}), model.format_version)


def _spread(model: SurrogateModel) -> None:
    predictor, X = _fitted(model)
    if not isinstance(predictor, HasSpread):
        raise Broken(tr("The model declares predictive_spread, but its predictor has no spread method."))
    spread = predictor.spread(X.copy())
    require_shape(spread, (_ROWS, _TARGETS), "spread", tr("(rows, targets)"))
    require(np.isfinite(spread).all() and spread.min() >= 0, tr("A spread was negative, NaN or infinite."))
    again = _restored(model, predictor).spread(X[2:5])
    require(close(again, spread[2:5]), tr("The spread differs in another batch, or after restore."))


def _graph(model: SurrogateModel) -> None:
    predictor, X = _fitted(model)
    if isinstance(predictor, HasGraph):
        require(
            close(_evaluate(predictor.graph(), X), predictor.predict(X)),
            tr("The graph and predict disagree, so exports would be wrong."),
        )


def _weights(model: Any) -> None:
    X, y = _prepared(model, *_raw())
    weights = model.weight_space(X, y, seeded())
    lower, upper = weights.lower, weights.upper
    require(
        lower.ndim == 1 and lower.shape == upper.shape and (lower < upper).all(),
        tr("lower and upper must be vectors of one length, with lower < upper."),
    )
    starts = weights.starts(3, seeded())
    require(
        len(starts) <= 3 and all(((lower <= start) & (start <= upper)).all() for start in starts),
        tr("starts must give at most `count` vectors, inside the box."),
    )
    vectors, train, judged = seeded().uniform(lower, upper, (3, len(lower))), np.arange(20), np.arange(20, 27)
    with unchanged("weight_space", vectors, X, y):
        together = weights.predict(vectors, train, judged)
        require_shape(together, (3, 7, _TARGETS), "predict", tr("(vectors, judged rows, targets)"))
        require(
            close(weights.predict(vectors[2:], train, judged), together[2:]),
            tr("A vector was scored differently in another population."),
        )
        trained = weights.train(vectors[0], train, seeded()).predict(X)
        require_shape(trained, y.shape, "train(...).predict", tr("(rows, targets)"))
        require(weights.parts(vectors[0]), tr("parts gave no arrays."))


def _sample_weights(model: Any) -> None:
    """Each row comes twice, with targets that disagree, so only the weights can say which to follow."""
    X, y = _raw()
    X, y = _prepared(model, np.vstack([X, X]), np.vstack([y + 1, y - 1]))
    gap = (y[:_ROWS] - y[_ROWS:]).mean(axis=0)

    def by_fit(sample_weight: Floats) -> Predictor:
        return model.fit(X.copy(), y.copy(), seeded(), sample_weight=sample_weight)

    def by_weight_space(sample_weight: Floats) -> Predictor:
        weights = model.weight_space(X.copy(), y.copy(), seeded(), sample_weight=sample_weight)
        return weights.train(seeded().uniform(weights.lower, weights.upper), np.arange(len(X)), seeded())

    def require_heeded(what: str, train: Callable[[Floats], Predictor]) -> None:
        upper, lower = np.repeat([[1.9, 0.1], [0.1, 1.9]], _ROWS, axis=1)
        with unchanged(what, upper, lower):
            shift = (train(upper).predict(X.copy()) - train(lower).predict(X.copy())).mean(axis=0)
        # Least squares moves by 0.9 of the gap. Short training may move far less, but not the other way.
        require(
            (shift > 0.001 * gap).all(),
            tr(t"With sample_weight, {what} did not move its predictions towards the heavier rows."),
        )

    require_heeded("fit", by_fit)
    if isinstance(model, SearchableWeights):
        require_heeded("weight_space", by_weight_space)


PROMISES = (
    Promise("shapes", tr("It predicts finite (rows, targets) arrays, for one target or more."), _shapes),
    Promise("small-tables", tr("It trains on four rows, and on more inputs than rows."), _small_tables),
    Promise("flat-data", tr("It trains on constant columns and repeated rows."), _flat_data),
    Promise("repeatability", tr("The same seed gives the same predictions."), _repeatability),
    Promise("separate-fits", tr("Fits do not affect each other, in turn or in threads."), _separate_fits),
    Promise("separate-rows", tr("A row's prediction does not depend on the other rows."), _separate_rows),
    Promise("data-unchanged", tr("fit and predict leave their arrays as they were."), _data_unchanged),
    Promise("save-and-load", tr("A model file gives the same predictions again."), _save_and_load),
    Promise("search-space", tr("The ends of its search space are settings that train."), _search_space),
    Promise("graph", tr("If its predictor offers a graph, that gives the same predictions."), _graph),
    Promise("weights", tr("Its weight space scores vectors and trains."), _weights, SearchableWeights),
    Promise("sample-weights", tr("It follows the heavier of two rows."), _sample_weights, "sample_weight"),
    Promise("spread", tr("It gives a spread for each prediction."), _spread, "predictive_spread"),
)
