"""Any scikit-learn regressor as a model that an optimizer can tune."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real as Number
from typing import Any, Literal, NoReturn, Self

import numpy as np
from pydantic import model_serializer
from sklearn import config_context
from sklearn.base import clone, is_regressor
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import StackingRegressor, VotingRegressor
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from hybridopt.errors import InputError, unknown_name
from hybridopt.model import Model
from hybridopt.protocols import Arrays, Preparation, Shape
from hybridopt.settings import setting
from hybridopt.space import Choice, Floats, Real, Variable

_NOT_STORABLE = "A scikit-learn estimator does not fit in a model file. Keep it with joblib.dump, for one."


@dataclass(frozen=True, eq=False)
class FittedEstimator:
    """The Predictor of a `SklearnModel`. `estimator` works on prepared inputs and targets."""

    estimator: Any

    def predict(self, X: Floats) -> Floats:
        return np.asarray(self.estimator.predict(X), dtype=float).reshape(len(X), -1)

    def arrays(self) -> NoReturn:
        raise InputError(_NOT_STORABLE)


class SklearnModel(Model):
    """`SklearnModel(SVR(), {"C": Real(0.1, 100, log=True), "kernel": ["rbf", "poly"]})`.

    The space maps the estimator's parameter names, nested ones such as `svr__C` too, to a `Real`, `Integer`,
    `Choice` or list of options. Each `random_state` that is None is drawn from the run's seed.
    """

    estimator: Any
    variables: dict[str, Any] = setting(default={}, description="The search space.")
    params: dict[str, Any] = setting(default={}, description="One point of the space.")
    scaling: Literal["standard", "symmetric", "unit", "none"] = setting(
        default="standard", description="Of inputs and targets; with none, only targets are standardised."
    )

    def __init__(self, estimator: Any, space: Mapping[str, Any] | None = None, **settings: Any) -> None:
        if isinstance(estimator, type) or not (
            hasattr(estimator, "__sklearn_tags__") and is_regressor(estimator)
        ):
            raise InputError(f"SklearnModel needs a scikit-learn regressor such as SVR(), not {estimator!r}.")
        if space is not None:
            known = estimator.get_params()
            settings["variables"] = {name: _variable(name, bound, known) for name, bound in space.items()}
        super().__init__(**settings | {"estimator": estimator})

    @model_serializer
    def _as_settings(self) -> dict[str, Any]:
        """What a run reports: the estimator, and its tuned parameters under their own names."""
        return {"sklearn": " ".join(repr(self.estimator).split()), **self.params}

    def space(self, shape: Shape) -> Mapping[str, Variable]:
        return self.variables

    def starts(self, shape: Shape) -> list[dict[str, Any]]:
        """The estimator as it was given, as far as it lies in the space."""
        given = self.estimator.get_params()
        return [
            {
                name: given[name]
                for name, v in self.variables.items()
                if (given[name] in v.options if isinstance(v, Choice) else isinstance(given[name], Number))
            }
        ]

    def configure(self, values: Mapping[str, Any], shape: Shape) -> Self:
        return self.replace(params=dict(values))

    def preparation(self) -> Preparation:
        return Preparation(self.scaling)

    def fit(
        self, X: Floats, y: Floats, rng: np.random.Generator, sample_weight: Floats | None = None
    ) -> FittedEstimator:
        params = {name: clone(value, safe=False) for name, value in self.params.items()}
        estimator = clone(self.estimator).set_params(**params)
        unseeded = [
            name
            for name, value in estimator.get_params().items()
            if name.rpartition("__")[2] == "random_state" and value is None
        ]
        estimator.set_params(**{name: int(rng.integers(2**31)) for name in unseeded})
        weights = {} if sample_weight is None else {_weight_keyword(estimator): sample_weight.copy()}
        takes = get_tags(estimator).target_tags
        if y.shape[1] > 1 and not takes.multi_output:
            if weights:  # the wrapper refuses a bare sample_weight for a fit(**params), but not a step's
                estimator = Pipeline([("each", estimator)])
                weights = {f"each__{name}": values for name, values in weights.items()}
            estimator = MultiOutputRegressor(estimator)
        targets = y[:, 0] if y.shape[1] == 1 and takes.single_output else y
        # With routing on, each step would have to request the weights.
        with config_context(enable_metadata_routing=False if weights else None):
            fitted = estimator.fit(X.copy(), targets.copy(), **weights)  # some estimators work in place
        return FittedEstimator(fitted)

    def restore(self, arrays: Arrays, version: int) -> NoReturn:
        raise InputError(_NOT_STORABLE)


def _weight_keyword(estimator: Any) -> str:
    """The name under which `estimator.fit` takes sample weights. A pipeline's go to its last step."""
    match estimator:
        case Pipeline(steps=[*_, (name, last)]):
            return f"{name}__{_weight_keyword(last)}"
        case (
            TransformedTargetRegressor(regressor=inner)
            | GridSearchCV(estimator=inner)
            | RandomizedSearchCV(estimator=inner)
        ):
            return "sample_weight" if inner is None else _weight_keyword(inner)
        case VotingRegressor(estimators=named) | StackingRegressor(estimators=named):
            takes = all(_weight_keyword(one) == "sample_weight" for _, one in named if one != "drop")
        case _:
            takes = has_fit_parameter(estimator, "sample_weight")
    if not takes:
        raise InputError(
            f"{type(estimator).__name__} takes no sample weights. Use another estimator, or no weights."
        )
    return "sample_weight"


def _variable(name: str, bound: Any, known: Mapping[str, Any]) -> Variable:
    if name not in known:
        raise unknown_name("parameter of the estimator", name, known)
    variable = Choice(list(bound)) if isinstance(bound, list | range | np.ndarray) else bound
    if not isinstance(variable, Real | Choice):  # a bare pair could mean any of the three
        raise InputError(
            f"Give {name} as Real(low, high), Integer(low, high) or a list of options, not {bound!r}."
        )
    variable.check(name)
    return variable
