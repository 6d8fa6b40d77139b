"""Shapley values (Lundberg and Lee, 2017), from the permutation explainer of the shap package."""

import threading
from importlib.util import find_spec

import numpy as np
import pandas as pd

from hybridopt.errors import InputError
from hybridopt.explanation.effects import Effects
from hybridopt.i18n import tr
from hybridopt.search.seeds import stream
from hybridopt.space import Floats

_BACKGROUND_ROWS = 25
_PERMUTATIONS = 2  # each is run in both directions, which is exact for interactions of two inputs
_lock = threading.Lock()


def require_shap() -> None:
    if not find_spec("shap"):
        advice = tr("Run `pip install shap`. Everything else works without @shapley=true.")
        raise InputError(tr(t"Shapley values need the shap package. {advice}"))


def shapley_values(effects: Effects, X: Floats, row_numbers: np.ndarray, seed: int) -> pd.DataFrame:
    """For each row of X and each output, `base` and the inputs' values add up to the prediction."""
    model, names = effects.model, list(effects.places)
    values, base = _attributions(effects, X, int(stream(seed, "shapley").integers(2**32)))
    shown = [effects.as_given(name, X[:, effects.places[name][0]]) for name in names]
    predicted = model.predict_features(X)
    records = [
        (target, number, name, shown[j][row], values[row, j, t], base[row, t], predicted[row, t])
        for t, target in enumerate(model.output_names)
        for row, number in enumerate(row_numbers)
        for j, name in enumerate(names)
    ]
    return pd.DataFrame(records, columns=["target", "row", "input", "value", "shapley", "base", "prediction"])


def _attributions(effects: Effects, X: Floats, seed: int) -> tuple[Floats, Floats]:
    """shap is shown, per input, which row supplies it. So an input's lags move as one, and NaN is no case."""
    import shap

    background = effects.typical_rows(_BACKGROUND_ROWS)
    pool = np.vstack([background, X])
    owner = np.empty(pool.shape[1], dtype=int)
    for j, places in enumerate(effects.places.values()):
        owner[places] = j
    count = len(effects.places)

    def predict(suppliers: Floats) -> Floats:
        rows = np.take_along_axis(pool, suppliers.astype(int)[:, owner], axis=0)
        blocks = np.array_split(rows, min(effects.workers.jobs, len(rows)))
        return np.vstack(effects.workers.map(effects.model.predict_features, blocks))

    suppliers = np.repeat(np.arange(len(pool), dtype=float)[:, None], count, axis=1)
    with _lock:
        state = np.random.get_state()  # noqa: NPY002 (shap seeds the global generator, which is the caller's)
        try:
            explainer = shap.PermutationExplainer(predict, suppliers[: len(background)], seed=seed)
            budget = _PERMUTATIONS * (2 * count + 1)
            found = explainer(suppliers[len(background) :], max_evals=budget, batch_size=200, silent=True)
        finally:
            np.random.set_state(state)  # noqa: NPY002
    return found.values.reshape(len(X), count, -1), found.base_values.reshape(len(X), -1)
