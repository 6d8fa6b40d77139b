"""The promises of a model, tried on small tables that are prepared as the model asks."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from hybridopt.graph import MORLET_FREQUENCY, ActivationName, Affine, Kernel, Operation, Recurrent, Trees
from hybridopt.i18n import tr
from hybridopt.protocols import (
    HasGraph,
    HasSpread,
    Predictor,
    SearchableWeights,
    Shape,
    SurrogateModel,
    capabilities_of,
    preparation_of,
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
_MIDDLE = 3  # of the made-up targets, where two classes part
_CLASSIFICATION = "classification"


@dataclass(frozen=True)
class _Trial:
    """A model, and whether it is to learn classes."""

    model: Any
    classify: bool

    def fit(self, *arguments: Any, **keywords: Any) -> Predictor:
        return self.model.fit(*arguments, **keywords, **self._task)

    def weight_space(self, *arguments: Any, **keywords: Any) -> Any:
        return self.model.weight_space(*arguments, **keywords, **self._task)

    @property
    def _task(self) -> dict[str, bool]:
        return {"classify": True} if self.classify else {}


def _evaluate(graph: Iterable[Operation], X: Floats) -> Floats:
    """What a graph computes, by the definitions in `hybridopt.graph`."""
    X = X.reshape(len(X), -1)
    for operation in graph:
        if isinstance(operation, Affine):
            X = X @ operation.weights + operation.bias
        elif isinstance(operation, Kernel):
            X = np.hstack([_kernels(operation, X), X])
        elif isinstance(operation, Trees):
            X = _sum_leaves(operation, X)
        elif isinstance(operation, Recurrent):
            X = _states(operation, X)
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


def _states(layer: Recurrent, X: Floats) -> Floats:
    sigmoid, blocks, found = _ACTIVATIONS["sigmoid"], np.split(X, layer.steps, axis=1), []
    for way, W, R in zip((1, -1), layer.input_weights, layer.state_weights, strict=False):
        h = c = np.zeros((len(X), len(R) - 1))
        states = []
        for block in blocks[::way]:
            a, b = block @ W[:-1] + W[-1], h @ R[:-1] + R[-1]
            if layer.name == "lstm":
                i, f, g, o = np.split(a + b, 4, axis=1)
                c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
                h = sigmoid(o) * np.tanh(c)
            else:
                r, z, _ = np.split(sigmoid(a + b), 3, axis=1)
                h = z * h + (1 - z) * np.tanh(a[:, -h.shape[1] :] + r * b[:, -h.shape[1] :])
            states.append(h)
        found.append(np.stack(states[::way], axis=1) if layer.every_step else h)
    return np.concatenate(found, axis=-1).reshape(len(X), -1)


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
    return X, _MIDDLE + np.sin(X @ rng.uniform(0.3, 1, (inputs, targets))) + rng.normal(
        0, 0.1, (rows, targets)
    )


def _prepared(trial: _Trial, X: Floats, y: Floats) -> tuple[Floats, Floats]:
    pipeline = Pipeline.fit(X, y, preparation_of(trial.model))
    targets = np.eye(_TARGETS)[1 * (y[:, 0] > _MIDDLE)] if trial.classify else pipeline.targets(X, y)
    return pipeline.inputs(X), targets


def _fitted(trial: _Trial, seed: int = 0) -> tuple[Predictor, Floats]:
    X, y = _prepared(trial, *_raw(seed=seed))
    return trial.fit(X.copy(), y, seeded(seed)), X


def _predictions(trial: _Trial, seed: int = 0) -> Floats:
    predictor, X = _fitted(trial, seed)
    return predictor.predict(X)


def _require_sound_fit(trial: _Trial, X: Floats, y: Floats, case: str) -> None:
    X, y = _prepared(trial, X, y)
    predictor = trial.fit(X, y, seeded())
    for rows in 1, len(X) - 1:
        predicted = predictor.predict(X[:rows])
        require_shape(predicted, (rows, y.shape[1]), "predict", tr("(rows, targets)"))
        require(np.isfinite(predicted).all(), tr(t"It predicted NaN or an infinite value. The case: {case}."))


def _shapes(trial: _Trial) -> None:
    _require_sound_fit(trial, *_raw(inputs=1, targets=1), tr("one input"))
    _require_sound_fit(trial, *_raw(), tr("two targets"))


def _small_tables(trial: _Trial) -> None:
    _require_sound_fit(trial, *_raw(rows=4, inputs=6, targets=1), tr("four rows"))


def _flat_data(trial: _Trial) -> None:
    X, y = _raw()
    X[:, 0], X[1::2] = 7, X[::2]
    _require_sound_fit(trial, X, y, tr("a constant input and repeated rows"))
    _require_sound_fit(trial, X, np.full_like(y, -5), tr("a constant target"))


def _repeatability(trial: _Trial) -> None:
    require(
        same(_predictions(trial), _predictions(trial)),
        tr("Two fits with one seed differed. Draw only from rng, and seed any library from it."),
    )


def _separate_fits(trial: _Trial) -> None:
    predictor, X = _fitted(trial)
    alone = [np.copy(predictor.predict(X.copy())), _predictions(trial, 1)]
    advice = tr("Keep nothing on the model: return a new predictor.")
    require(same(predictor.predict(X), alone[0]), tr(t"A later fit changed an earlier predictor. {advice}"))
    with ThreadPoolExecutor(2) as pool:
        together = list(pool.map(_predictions, [trial, trial], [0, 1]))
    require(
        all(map(same, alone, together, strict=True)),
        tr(t"Fits in two threads differed from fits in turn. {advice}"),
    )


def _data_unchanged(trial: _Trial) -> None:
    X, y = _prepared(trial, *_raw())
    with unchanged("fit", X, y):
        predictor = trial.fit(X, y, seeded())
    with unchanged("predict", X):
        predictor.predict(X)


def _separate_rows(trial: _Trial) -> None:
    predictor, X = _fitted(trial)
    together = predictor.predict(X.copy())
    for rows in [3], [9, 2, 2, 17]:
        require(
            close(predictor.predict(X[rows]), together[rows]),
            tr("A row was predicted differently in another batch. Take statistics in fit, not in predict."),
        )


def _candidates(trial: _Trial) -> list[tuple[dict[str, Any], _Trial]]:
    """The model at the two ends of its search space, and at its first suggested start."""
    shape = Shape(_ROWS, _INPUTS, _TARGETS, effort=0.02, classify=trial.classify)
    space = Space(trial.model.space(shape))
    points = np.array([space.lower, space.upper, *map(space.encode, trial.model.starts(shape)[:1])])
    return [
        (values, replace(trial, model=trial.model.configure(values, shape)))
        for values in space.records(points)
        if values
    ]


def _search_space(trial: _Trial) -> None:
    for values, candidate in _candidates(trial):
        require(candidate.model is not trial.model, tr("configure must return a copy."))
        _require_sound_fit(candidate, *_raw(), str(values))


def _save_and_load(trial: _Trial) -> None:
    """Other settings are tried too, because a predictor that leans on its model's passes on the defaults."""
    fits = [_fitted(trial)]
    with suppress(Exception):  # a fault of the space is another promise's to report
        fits += [_fitted(candidate) for _, candidate in _candidates(trial)[:2]]
    for predictor, X in fits:
        require(
            same(_restored(trial.model, predictor).predict(X.copy()), predictor.predict(X)),
            tr("The restored predictor differs. restore has default settings: store all that predict uses."),
        )


def _restored(model: SurrogateModel, predictor: Predictor) -> Any:
    for name, array in (arrays := predictor.arrays()).items():
        require(not np.asarray(array).dtype.hasobject, tr(t"The array '{name}' holds Python objects."))
    with TemporaryDirectory() as folder:
        write_archive(path := Path(folder) / "model.hybridopt", {}, {"model": arrays})
        return type(model)().restore(read_archive(path)[1].get("model", {}), model.format_version)


def _spread(trial: _Trial) -> None:
    predictor, X = _fitted(trial)
    if not isinstance(predictor, HasSpread):
        raise Broken(tr("The model declares predictive_spread, but its predictor has no spread method."))
    spread = predictor.spread(X.copy())
    require_shape(spread, (_ROWS, _TARGETS), "spread", tr("(rows, targets)"))
    require(np.isfinite(spread).all() and spread.min() >= 0, tr("A spread was negative, NaN or infinite."))
    again = _restored(trial.model, predictor).spread(X[2:5])
    require(close(again, spread[2:5]), tr("The spread differs in another batch, or after restore."))


def _graph(trial: _Trial) -> None:
    predictor, X = _fitted(trial)
    if isinstance(predictor, HasGraph):
        require(
            close(_evaluate(predictor.graph(), X), predictor.predict(X)),
            tr("The graph and predict disagree, so exports would be wrong."),
        )


def _weights(trial: _Trial) -> None:
    X, y = _prepared(trial, *_raw())
    weights = trial.weight_space(X, y, seeded())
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


def _sample_weights(trial: _Trial) -> None:
    """Each row comes twice, with targets that disagree, so only the weights can say which to follow."""
    X, y = _raw()
    X, y = _prepared(trial, np.vstack([X, X]), np.vstack([y + 1, y - 1]))
    gap = (y[:_ROWS] - y[_ROWS:]).mean(axis=0)

    def by_fit(sample_weight: Floats) -> Predictor:
        return trial.fit(X.copy(), y.copy(), seeded(), sample_weight=sample_weight)

    def by_weight_space(sample_weight: Floats) -> Predictor:
        weights = trial.weight_space(X.copy(), y.copy(), seeded(), sample_weight=sample_weight)
        return weights.train(seeded().uniform(weights.lower, weights.upper), np.arange(len(X)), seeded())

    def require_heeded(what: str, train: Callable[[Floats], Predictor]) -> None:
        upper, lower = np.repeat([[1.9, 0.1], [0.1, 1.9]], _ROWS, axis=1)
        with unchanged(what, upper, lower):
            shift = (train(upper).predict(X.copy()) - train(lower).predict(X.copy())).mean(axis=0)
        if trial.classify:  # only the differences between scores mean anything
            shift = shift - shift.mean()
        # Least squares moves by 0.9 of the gap. Short training may move far less, but not the other way.
        require(
            (shift / gap > 0.001).all(),
            tr(t"With sample_weight, {what} did not move its predictions towards the heavier rows."),
        )

    require_heeded("fit", by_fit)
    if isinstance(trial.model, SearchableWeights):
        require_heeded("weight_space", by_weight_space)


def _classes(model: Any) -> None:
    """Three classes lie apart along the first input. A fourth has no row."""
    labels, X = np.arange(3 * _ROWS) % 3, _raw(3 * _ROWS)[0]
    X[:, 0] += 8 * labels
    trial, y = _Trial(model, classify=True), np.eye(4)[[0, 2, 3]][labels]
    X = _prepared(trial, X, y)[0]
    scores = trial.fit(X, y, seeded()).predict(X)
    require_shape(scores, y.shape, "predict", tr("(rows, classes)"))
    require(
        np.isfinite(scores).all() and (scores.argmax(axis=1) == y.argmax(axis=1)).mean() > 0.5,
        tr("The scores must be finite, and highest for the right class in most rows."),
    )


def _in_each_task(
    name: str, meaning: str, check: Callable[[_Trial], None], needs: type | str = object
) -> Promise:
    def check_each(model: SurrogateModel) -> None:
        for classify in sorted({task == _CLASSIFICATION for task in capabilities_of(model).tasks}):
            try:
                check(_Trial(model, classify))
            except Broken as broken:
                if not classify:
                    raise
                raise Broken(tr(t"{broken.args[0]} This was with classify=True.")) from None

    return Promise(name, meaning, check_each, needs)


PROMISES = (
    _in_each_task(
        "shapes", tr("It predicts finite (rows, targets) arrays, for one target or more."), _shapes
    ),
    _in_each_task("small-tables", tr("It trains on four rows, and on more inputs than rows."), _small_tables),
    _in_each_task("flat-data", tr("It trains on constant columns and repeated rows."), _flat_data),
    _in_each_task("repeatability", tr("The same seed gives the same predictions."), _repeatability),
    _in_each_task(
        "separate-fits", tr("Fits do not affect each other, in turn or in threads."), _separate_fits
    ),
    _in_each_task(
        "separate-rows", tr("A row's prediction does not depend on the other rows."), _separate_rows
    ),
    _in_each_task("data-unchanged", tr("fit and predict leave their arrays as they were."), _data_unchanged),
    _in_each_task("save-and-load", tr("A model file gives the same predictions again."), _save_and_load),
    _in_each_task("search-space", tr("The ends of its search space are settings that train."), _search_space),
    _in_each_task("graph", tr("If its predictor offers a graph, that gives the same predictions."), _graph),
    _in_each_task("weights", tr("Its weight space scores vectors and trains."), _weights, SearchableWeights),
    _in_each_task(
        "sample-weights", tr("It follows the heavier of two rows."), _sample_weights, "sample_weight"
    ),
    _in_each_task("spread", tr("It gives a spread for each prediction."), _spread, "predictive_spread"),
    Promise("classes", tr("It scores each class, also one without rows."), _classes, _CLASSIFICATION),
)
