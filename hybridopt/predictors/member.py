"""A fitted candidate: its preprocessing and its predictor. An ensemble is a weighted list of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from hybridopt.errors import InputError, PluginError
from hybridopt.i18n import tr
from hybridopt.protocols import Arrays, HasSpread, Predictor, SurrogateModel, capabilities_of, preparation_of
from hybridopt.registry import resolve
from hybridopt.search.blas import ONE_BLAS_THREAD
from hybridopt.space import Floats
from hybridopt.tables.pipeline import Pipeline

_CELLS_AT_ONCE = 65_536  # keeps the prepared inputs in the cache, and memory bounded


def weighing(weights: Floats | None) -> dict[str, Any]:
    """The keyword for a model's `fit`. A model that takes no weights never sees it."""
    return {} if weights is None else {"sample_weight": weights / weights.mean()}


@dataclass(frozen=True, eq=False)
class Member:
    """One model of an ensemble. It takes raw features and gives targets in their own units."""

    model: SurrogateModel
    pipeline: Pipeline
    predictor: Predictor
    weight: float = 1.0
    replicate: int = 0  # members that share this were trained on the same rows
    settings: dict[str, Any] | None = None  # as a model file records them; `model` then has its defaults
    preprocessing: Mapping[str, Any] = field(default_factory=dict)  # the choices behind its pipeline

    @classmethod
    def fit(
        cls,
        model: SurrogateModel,
        pipeline: Pipeline,
        X: Floats,
        y: Floats,
        rng: np.random.Generator,
        **extra: Any,
    ) -> Member:
        return cls(model, pipeline, model.fit(pipeline.inputs(X), pipeline.targets(X, y), rng, **extra))

    def predict(self, X: ArrayLike) -> Floats:
        """(rows, targets)."""
        X = np.asarray(X, dtype=float)
        out = np.empty((len(X), len(self.pipeline.transform)))
        step = max(4096, _CELLS_AT_ONCE // len(self.pipeline.source))
        for first in range(0, len(X), step):
            block, answers = X[first : first + step], out[first : first + step]
            prepared = np.asarray(self.predictor.predict(self.pipeline.inputs(block)))
            if prepared.shape != answers.shape:
                name, got, wanted = type(self.predictor).__name__, str(prepared.shape), str(answers.shape)
                raise PluginError(
                    tr(t"{name}.predict gave shape {got}; it must be (rows, targets), here {wanted}.")
                )
            answers[:] = self.pipeline.original_targets(block, prepared)
        return out

    def spread(self, X: Floats) -> Floats:
        """The model's own doubt about its predictions, in the targets' units; 0 if it declares none."""
        if not capabilities_of(self.model).predictive_spread:
            return np.zeros((len(X), len(self.pipeline.transform)))
        inputs = self.pipeline.inputs(X)
        centre, spread = self.predictor.predict(inputs), cast(HasSpread, self.predictor).spread(inputs)
        return (
            np.ptp(self.pipeline.original_targets(X, np.array([centre - spread, centre + spread])), axis=0)
            / 2
        )

    def folders(self, name: str) -> dict[str, Arrays]:
        """Its arrays in a model file."""
        return {f"{name}/pipeline": self.pipeline.arrays(), f"{name}/model": self.predictor.arrays()}


def stored_pipeline(arrays: Arrays, features: int) -> Pipeline:
    if arrays["feature_count"] != features:
        raise ValueError("a pipeline does not match its columns")
    return Pipeline.from_arrays(arrays)


def blend(
    predictions: Sequence[Floats], spreads: Sequence[Floats], weights: Sequence[float]
) -> tuple[Floats, Floats]:
    """The weighted mean of some predictions, and the standard deviation of their mixture."""
    if len(predictions) == 1:
        return predictions[0], spreads[0]
    mean = np.average(predictions, axis=0, weights=weights)
    return mean, np.sqrt(np.average((predictions - mean) ** 2 + np.square(spreads), axis=0, weights=weights))


def blend_of(members: Sequence[Member], X: Floats, *, spread: bool = True) -> tuple[Floats, Floats]:
    """`spread` adds the members' own doubt to their disagreement, which can take longer than the rest."""
    predictions = [member.predict(X) for member in members]
    spreads = [member.spread(X) if spread else 0 * predictions[0] for member in members]
    return blend(predictions, spreads, [member.weight for member in members])


@dataclass(frozen=True)
class PlainModel:
    """A model plugin for use on its own: `fit` takes raw numbers of any scale. Settings read through."""

    plugin: SurrogateModel

    def fit(self, X: ArrayLike, y: ArrayLike, rng: np.random.Generator | int | None = 0) -> Member:
        """One fit, without a search. X is (rows, inputs) and y (rows, targets)."""
        X, y = np.asarray(X, dtype=float), np.asarray(y, dtype=float)
        y = y[:, None] if y.ndim == 1 else y
        if X.ndim != 2 or y.ndim != 2 or len(X) != len(y) or not X.size or not y.size:
            shapes = f"{X.shape}, {y.shape}"
            raise InputError(tr(t"X must be (rows, inputs) and y (rows, targets), not {shapes}."))
        if np.isinf(X).any() or not np.isfinite(y).all():
            raise InputError(tr("X must hold no infinite value, and y no infinite or missing one."))
        pipeline = Pipeline.fit(X, y, preparation_of(self.plugin))
        with ONE_BLAS_THREAD:  # as in a run; more threads round differently, and slow small products down
            return Member.fit(self.plugin, pipeline, X, y, np.random.default_rng(rng))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "plugin":
            raise AttributeError(name)
        return getattr(self.plugin, name)


def get_model(name: str, /, **settings: Any) -> PlainModel:
    """An installed model, for one fit without a search.

    Parameters
    ----------
    name : str
        Such as "bp".
    **settings
        The model's own, such as ``hidden=(16, 8)``.
    """
    return PlainModel(resolve("model", name, **settings))
