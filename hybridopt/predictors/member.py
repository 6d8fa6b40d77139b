"""A trained predictor together with the pipeline that feeds it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hybridopt.errors import InputError, PluginError
from hybridopt.i18n import tr
from hybridopt.protocols import Predictor, SurrogateModel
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

    @classmethod
    def fit(
        cls,
        model: SurrogateModel,
        pipeline: Pipeline,
        X: Floats,
        y: Floats,
        rng: np.random.Generator,
        weights: Floats | None = None,
    ) -> Member:
        return cls(
            model, pipeline, model.fit(pipeline.inputs(X), pipeline.targets(X, y), rng, **weighing(weights))
        )

    def predict(self, X: ArrayLike) -> Floats:
        """(rows, targets)."""
        X = np.asarray(X, dtype=float)
        out = np.empty((len(X), len(self.pipeline.transform)))
        step = max(4096, _CELLS_AT_ONCE // len(self.pipeline.source))
        for first in range(0, len(X), step):
            block, answers = X[first : first + step], out[first : first + step]
            prepared = np.asarray(self.predictor.predict(self.pipeline.inputs(block)))
            if prepared.shape != answers.shape:
                raise PluginError(
                    tr(
                        t"{type(self.predictor).__name__}.predict gave shape {prepared.shape}; "
                        t"it must be (rows, targets), here {answers.shape}."
                    )
                )
            answers[:] = self.pipeline.original_targets(block, prepared)
        return out


@dataclass(frozen=True)
class PlainModel:
    """A model plugin for use on its own: `fit` takes raw numbers of any scale. Settings read through."""

    plugin: SurrogateModel

    def fit(self, X: ArrayLike, y: ArrayLike, rng: np.random.Generator | int | None = 0) -> Member:
        """One fit, without a search. X is (rows, inputs) and y (rows, targets)."""
        X, y = np.asarray(X, dtype=float), np.asarray(y, dtype=float)
        y = y[:, None] if y.ndim == 1 else y
        if X.ndim != 2 or y.ndim != 2 or len(X) != len(y) or not X.size or not y.size:
            raise InputError(
                tr(t"X must be (rows, inputs) and y (rows, targets), not {X.shape} and {y.shape}.")
            )
        if np.isinf(X).any() or not np.isfinite(y).all():
            raise InputError(
                tr("X must hold no infinite value, and y neither an infinite nor a missing one.")
            )
        pipeline = Pipeline.fit(X, y, self.plugin.preparation())
        with ONE_BLAS_THREAD:  # as in a run; more threads round differently, and slow small products down
            return Member.fit(self.plugin, pipeline, X, y, np.random.default_rng(rng))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "plugin":
            raise AttributeError(name)
        return getattr(self.plugin, name)


def get_model(name: str, /, **settings: Any) -> PlainModel:
    """The registered model `name`, with the given settings."""
    return PlainModel(resolve("model", name, **settings))
