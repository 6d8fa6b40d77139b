"""How predictions move when inputs are changed in real rows."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from hybridopt.i18n import tr
from hybridopt.search.workers import Workers
from hybridopt.space import Floats
from hybridopt.tables.io.dates import dates_of
from hybridopt.tables.lags import CALENDAR
from hybridopt.trained.importance import features_by_input, is_derived
from hybridopt.trained.model import TrainedModel

IMPACT_STEP = 0.1
_CURVE_POINTS, _SURFACE_POINTS, _MOST_CATEGORIES = 15, 12, 20
_TAIL = 0.01  # the share of values at each end that a grid leaves out, so that an outlier cannot stretch it
_STRONG_CORRELATION = 0.9


class Effects:
    """The rows of the feature matrix X, to be varied. An input of a series changes at all its lags.

    The column `target` of each result holds the model's `output_names`.
    """

    def __init__(self, model: TrainedModel, X: Floats, workers: Workers) -> None:
        self.model, self.X, self.workers = model, X, workers
        self.places = features_by_input(model.schema)
        newest = {name: model.schema.features[places[0]] for name, places in self.places.items()}
        self.kinds = {name: one.part if is_derived(one) else one.column.kind for name, one in newest.items()}

    @cached_property
    def _by_prediction(self) -> np.ndarray:
        predicted = self.model.predict_features(self.X)
        first_target = np.split(predicted, len(self.model.targets), axis=1)[0]
        return np.lexsort([first_target.max(axis=1), first_target.argmax(axis=1)])  # class by class

    def typical_rows(self, most: int) -> Floats:
        """Rows spread evenly over the predictions: their mean is nearer the table's than a random draw's."""
        count = min(most, len(self.X))
        return self.X[self._by_prediction[((np.arange(count) + 0.5) * len(self.X) / count).astype(int)]]

    def mean_impact(self) -> pd.DataFrame:
        """The mean prediction with an input raised by 10%, less that with it lowered by 10%.

        The step is 10% of the value's size. That is the published x · 1.1 and x · 0.9 for positive values,
        and keeps the sign of the effect for negative ones, where those factors would reverse it.
        """
        names = [name for name, kind in self.kinds.items() if kind == "number"]

        def impact(name: str) -> Floats:
            step = np.zeros_like(self.X)
            step[:, self.places[name]] = IMPACT_STEP * np.abs(self.X[:, self.places[name]])
            up, down = np.split(self.model.predict_features(np.vstack([self.X + step, self.X - step])), 2)
            return (up - down).mean(axis=0)

        impacts = np.reshape(self.workers.map(impact, names), (len(names), len(self.model.output_names)))
        records = [
            (target, names[place], values[place], abs(values[place]) / (np.abs(values).sum() or 1))
            for target, values in zip(self.model.output_names, impacts.T, strict=True)
            for place in np.argsort(-np.abs(values), kind="stable")
        ]
        return pd.DataFrame(records, columns=["target", "input", "miv", "share"])

    def curves(self, rows: Floats) -> pd.DataFrame:
        """Partial dependence (Friedman, 2001): the mean prediction of `rows` at each value of an input.

        `low` and `high` enclose 80% of the rows' own curves, once each is shifted to the same mean. They
        part where the effect depends on other inputs.
        """

        def curve(name: str) -> list[tuple[Any, ...]]:
            grid = self._grid(name, _CURVE_POINTS)
            predicted = self._with_values(rows, [name], grid[:, None])
            shifted = predicted - predicted.mean(axis=0) + predicted.mean(axis=(0, 1))
            shifted = shifted if self.model.limits is None else shifted.clip(*self.model.limits)
            summary = np.stack([predicted.mean(axis=1), *np.quantile(shifted, [0.1, 0.9], axis=1)], axis=-1)
            return [
                (target, name, value, *summary[point, place])
                for place, target in enumerate(self.model.output_names)
                for point, value in enumerate(self.as_given(name, grid))
            ]

        names = [name for name in self.places if len(self._known(name))]
        records = [record for records in self.workers.map(curve, names) for record in records]
        return pd.DataFrame(records, columns=["target", "input", "value", "prediction", "low", "high"])

    def surfaces(self, rows: Floats, importance: pd.DataFrame) -> pd.DataFrame:
        """Partial dependence on each target's two most important number inputs."""
        records, outputs, targets = [], self.model.output_names, self.model.targets
        for target, places in zip(targets, np.split(np.arange(len(outputs)), len(targets)), strict=True):
            ranked = importance["input"][importance["target"] == target]
            pair = [name for name in ranked if self._varies(name)][:2]
            if len(pair) < 2:
                continue
            first, second = (self._grid(name, _SURFACE_POINTS) for name in pair)
            lines = [np.column_stack([np.full(len(second), value), second]) for value in first]
            means = np.vstack(self.workers.map(partial(self._with_values, rows, pair), lines)).mean(axis=1)
            records += [
                (outputs[place], pair[0], one, pair[1], other, mean[place])
                for place in places
                for (one, other), mean in zip(np.vstack(lines), means, strict=True)
            ]
        columns = ["target", "input_1", "value_1", "input_2", "value_2", "prediction"]
        return pd.DataFrame(records, columns=columns)

    def diagnostics(self) -> Iterator[str]:
        """Notes on what in these rows makes the results misleading."""
        if self.model.schema.is_series:
            yield tr("All the lags of a column change together. A target's name stands for its own past.")
        if columns := self.model.about.get("left_out"):
            yield tr(t"The model left out these inputs, so they have no effect: {columns:listed 12}.")
        if "weekday" in self.kinds.values():
            yield tr("Weekday 1 is Monday.")
        if columns := [name for name in self.places if len(np.unique(self._known(name))) < 2]:
            yield tr(t"These do not vary in the table, so their importance cannot show: {columns:listed 5}.")
        names = np.array([name for name in self.places if self._varies(name)], dtype=object)
        strength = pd.DataFrame(self.X[:, [self.places[name][0] for name in names]]).corr().abs().to_numpy()
        correlated = names[np.argwhere(np.triu(strength, 1) > _STRONG_CORRELATION)]
        if pairs := [tr(t"{first} and {second}") for first, second in correlated]:
            effect = tr("They share their importance, and changing one alone makes rows unlike any real one.")
            yield tr(t"Strongly correlated inputs (|r| > {_STRONG_CORRELATION}): {pairs:listed 5}. {effect}")

    def as_given(self, name: str, values: Floats) -> list[Any]:
        """An input's numbers as the user knows them: categories by name, and dates as dates."""
        if self.kinds[name] == "category":
            labels = self.model.schema.categories[name]
            return [None if np.isnan(value) else labels[int(value)] for value in values]
        if self.kinds[name] == "date":
            return list(dates_of(values))
        return (values + (self.kinds[name] in ("weekday", "month"))).tolist()  # Monday and January are 1

    def _known(self, name: str) -> Floats:
        values = self.X[:, self.places[name][0]]
        return values[~np.isnan(values)]

    def _varies(self, name: str) -> bool:
        return self.kinds[name] == "number" and len(np.unique(self._known(name))) > 1

    def _grid(self, name: str, points: int) -> Floats:
        """Values that occur, half of them evenly spaced and half where the rows are dense."""
        known = self._known(name)
        values, counts = np.unique(known, return_counts=True)
        if self.kinds[name] == "category":
            return np.sort(values[np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]])
        if len(values) <= points or self.kinds[name] in CALENDAR:
            return values
        low, high = np.quantile(known, [_TAIL, 1 - _TAIL], method="nearest")
        if low < high:
            values, counts = (part[(low <= values) & (values <= high)] for part in (values, counts))
        position = np.cumsum(counts) / counts.sum() + (values - values[0]) / np.ptp(values)
        wanted = np.linspace(position[0], position[-1], points)
        return np.unique(values[np.abs(position[:, None] - wanted).argmin(axis=0)])

    def _with_values(self, rows: Floats, names: Sequence[str], settings: Floats) -> Floats:
        """(settings, rows, outputs) predictions, with the inputs `names` set to each row of `settings`."""
        copies = np.tile(rows, (len(settings), 1, 1))
        for name, values in zip(names, settings.T, strict=True):
            copies[:, :, self.places[name]] = values[:, None, None]
        predicted = self.model.predict_features(copies.reshape(-1, rows.shape[1]))
        return predicted.reshape(len(settings), len(rows), -1)
