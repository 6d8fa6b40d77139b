"""From blended probabilities to calibrated ones, a predicted class, and a conformal set of classes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hybridopt.i18n import tr
from hybridopt.protocols import Arrays, Indices
from hybridopt.space import Floats
from hybridopt.tables.pipeline import softmax
from hybridopt.tasks.intervals import conformal_rank, rows_needed

SMALLEST_PROBABILITY = 1e-12
_TEMPERATURES = 2.0 ** np.linspace(-4, 3, 57)
# As the commonest class grows over these shares, the rarer ones get their full favour. That stays below 1,
# so that a model which knows only the shares still answers with the commonest class.
_DOMINANT, _FULL_FAVOUR = (0.75, 0.9), 0.9
_RAREST = 3  # a class with fewer rows is favoured no more than one with this many


@dataclass(frozen=True, eq=False)
class ClassCalibration:
    """Probabilities are softmax(log(blend) / temperature), and the predicted class has the largest
    probability times `favour`. A set holds that class, and each whose probability is above `threshold`."""

    temperature: float
    favour: Floats  # per class
    scores: Floats  # sorted, on fresh folds: 1 - the actual class's probability, or 0 if it was predicted

    @classmethod
    def fit(cls, actual: Floats, blend: Floats, weights: Floats, shares: Floats, rows: int) -> Self:
        """From out-of-fold rows, and the classes' `shares` of all the training `rows`."""
        errors = [weights @ np.square(_tempered(blend, t) - actual).sum(axis=1) for t in _TEMPERATURES]
        # The penalty weighs as much as one mistake, which keeps a few rows from moving it far.
        temperature = _TEMPERATURES[np.argmin(np.array(errors) / weights.mean() + np.log(_TEMPERATURES) ** 2)]
        power = np.interp(shares.max(), _DOMINANT, (0, _FULL_FAVOUR))
        favour = np.maximum(shares.max() / np.maximum(shares, _RAREST / rows), 1) ** power
        draft = cls(float(temperature), favour, np.empty(0))
        probabilities = draft.probabilities(blend)
        missed = draft.choices(probabilities) != actual.argmax(axis=1)
        return replace(draft, scores=np.sort(missed * (1 - (probabilities * actual).sum(axis=1))))

    def folders(self) -> dict[str, Arrays]:
        arrays = {"temperature": np.array(self.temperature), "favour": self.favour, "scores": self.scores}
        return {"calibration": arrays}

    @classmethod
    def from_folders(cls, folders: Mapping[str, Arrays]) -> Self:
        arrays = folders["calibration"]
        return cls(float(arrays["temperature"]), arrays["favour"], arrays["scores"])

    def probabilities(self, blend: Floats) -> Floats:
        return _tempered(blend, self.temperature)

    def choices(self, probabilities: Floats) -> Indices:
        return (probabilities * self.favour).argmax(axis=-1)

    def threshold(self, level: float) -> float:
        """The least probability with which a class that is not the predicted one joins a set."""
        return float(1 - self.scores[self._rank(level) - 1]) - 1e-12 if self.supports(level) else 0.0

    def supports(self, level: float) -> bool:
        return self._rank(level) <= len(self.scores)

    def why_blank(self, level: float) -> str:
        percent, needed, rows = level * 100, rows_needed(level), len(self.scores)
        return tr(
            t"The {percent:g}% sets hold every class: smaller ones need {needed} cross-validated rows, "
            t"and there are {rows}. Add rows, or ask for a lower @level."
        )

    def blank_reasons(self, X: Floats, beyond: Floats) -> dict[str, np.ndarray]:
        return {}

    def _rank(self, level: float) -> int:
        return max(1, conformal_rank(len(self.scores), level))


def _tempered(blend: Floats, temperature: float) -> Floats:
    return softmax(np.log(np.maximum(blend, SMALLEST_PROBABILITY)) / temperature)
