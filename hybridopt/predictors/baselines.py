"""The simplest models. Every run is measured against them, and `auto` keeps one that does better."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np

from hybridopt.i18n import Message, tr
from hybridopt.model import Model
from hybridopt.predictors.linear import LinearPredictor
from hybridopt.protocols import Arrays, SurrogateModel
from hybridopt.registry import name_of
from hybridopt.space import Floats
from hybridopt.tables.pipeline import Pipeline

LINEAR_FIT, LAST_VALUE, MEAN = tr("linear fit"), tr("repeat the last value"), tr("mean")


class SimpleModel(Model):
    name: Literal["linear fit", "repeat the last value", "mean"] = "linear fit"

    def fit(
        self, X: Floats, y: Floats, rng: np.random.Generator, sample_weight: Floats | None = None
    ) -> LinearPredictor:
        if self.name != LINEAR_FIT:
            return LinearPredictor(np.zeros((X.shape[1], y.shape[1])), np.zeros(y.shape[1]))
        roots = 1.0 if sample_weight is None else np.sqrt(sample_weight)[:, None]
        solution = np.linalg.lstsq(np.column_stack([X, np.ones(len(X))]) * roots, y * roots, rcond=1e-10)[0]
        return LinearPredictor(solution[:-1], solution[-1])

    def restore(self, arrays: Arrays, version: int) -> LinearPredictor:
        return LinearPredictor(arrays["weights"], arrays["bias"])

    def adapted(self, pipeline: Pipeline, y: Floats, weights: Floats | None) -> Pipeline:
        """A predictor of zeros gives the pipeline's own centre, on top of a series' last value."""
        if self.name == MEAN:
            return replace(pipeline, anchors=pipeline.anchors[:0], target_centre=np.average(y, 0, weights))
        return pipeline if self.name == LINEAR_FIT else replace(pipeline, target_centre=np.zeros(y.shape[1]))


def baselines_named(*names: Any) -> dict[str, SurrogateModel]:
    return {name: SimpleModel(name=name) for name in names}


def model_name(model: object) -> str:
    return Message(model.name) if isinstance(model, SimpleModel) else name_of("model", model)
