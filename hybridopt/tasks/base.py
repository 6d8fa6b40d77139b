"""What a task owns. No other code knows what a target means, or how a prediction of it is judged."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from hybridopt.errors import InputError
from hybridopt.i18n import tr
from hybridopt.metrics import cost
from hybridopt.options import DataOptions
from hybridopt.predictors.baselines import SimpleModel
from hybridopt.predictors.member import Member
from hybridopt.protocols import Arrays, Indices, Preparation, SurrogateModel
from hybridopt.search.workers import Workers
from hybridopt.space import Floats, Variable
from hybridopt.tables.pipeline import Pipeline
from hybridopt.tables.roles import Roles
from hybridopt.tables.schema import Schema
from hybridopt.tables.splits import RowSplitter, row_identities

type Scores = dict[str, float | None]  # of one target, by metric
type Preprocessing = Mapping[str, Any]  # one point of a `PreprocessingSpace`
type Outputs = dict[str, Floats]  # each shaped like `Samples.y`, by name; "pred" comes first


@dataclass(frozen=True, eq=False)
class Samples:
    X: Floats  # (rows, features), as `Schema.matrix` gives it
    y: Floats  # (rows, targets), as `Task.encode` gives it
    row_numbers: Indices  # in the user's file
    keys: Indices  # each row's group and its step in time; see `Timeline`
    times: Floats  # as `times_of` gives them; NaN without a time column
    weights: Floats | None = None  # all positive

    @classmethod
    def of(cls, task: Task, schema: Schema, frame: pd.DataFrame, row_numbers: Indices) -> Samples:
        """`frame` is oldest first."""
        line = schema.timeline(frame)
        return cls(schema.matrix(frame), task.encode(frame, schema), row_numbers, line.keys, line.times)

    def then(self, later: Samples) -> Samples:
        """Both, one after the other. Only weights that both have are kept."""
        pairs = zip(vars(self).values(), vars(later).values(), strict=True)
        return Samples(*(None if a is None or b is None else np.concatenate([a, b]) for a, b in pairs))  # type: ignore[arg-type]

    def reading(self, features: Indices) -> Samples:
        return self if len(features) == self.X.shape[1] else replace(self, X=self.X[:, features])

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Indices) -> Samples:
        weights = None if self.weights is None else self.weights[rows]
        return Samples(
            self.X[rows], self.y[rows], self.row_numbers[rows], self.keys[rows], self.times[rows], weights
        )


@dataclass(frozen=True)
class PreprocessingSpace:
    """What a search may vary in how the rows are read, whatever the model."""

    variables: Mapping[str, Variable] = field(default_factory=dict)
    starts: Sequence[Preprocessing] = ({},)  # the first is the default
    widest: Preprocessing = field(default_factory=dict)  # by which models size their own spaces

    @property
    def default(self) -> Preprocessing:
        return self.starts[0]


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """The rows that a model may learn from, with the random streams and the workers of its run."""

    schema: Schema
    samples: Samples
    splitter: RowSplitter
    rng: Callable[..., np.random.Generator]  # from a purpose and some numbers
    workers: Workers
    preprocessing: PreprocessingSpace


@dataclass(frozen=True, eq=False)
class OutOfFold:
    """Predictions of training rows, each by models that did not see it."""

    rows: Indices
    predicted: Floats
    disagreement: Floats


class CoverageWords(NamedTuple):
    label: str
    sentence: str
    warning: str  # in case it is too low


class Task(ABC):
    """It has no state: what it learns is its calibration, which a trained model keeps for it."""

    name: ClassVar[str]  # as a model file stores it
    main_metric: ClassVar[str]  # a cost in `hybridopt.metrics`
    main_metric_power: ClassVar[int] = 2  # which makes it a mean squared error
    metric_names: ClassVar[tuple[str, ...]]  # all that `metrics` gives
    headline: ClassVar[tuple[str, ...]]  # those in a report's tables
    key_metrics: ClassVar[tuple[str, ...]]  # and the few that it leads with
    costs: ClassVar[tuple[str, ...]]  # what a fitness may minimise
    about_metrics: ClassVar[str]  # a help to read them
    training_loss: ClassVar[str]  # what a network's `losses` measure
    fit_keywords: ClassVar[Mapping[str, Any]] = MappingProxyType({})  # for a model's `fit`, and for `Shape`
    has_replicates: ClassVar[bool] = True  # rows with equal inputs repeat one measurement
    blends_baselines: ClassVar[bool] = False  # they are candidates for `auto`'s ensemble too

    @property
    def capability(self) -> str:
        """What a model must list in `Capabilities.tasks`."""
        return self.name

    @abstractmethod
    def suits(self, schema: Schema) -> bool: ...

    def output_names(self, schema: Schema) -> list[str]:
        """What users call each output. Each target has an equal share of them."""
        return schema.target_names

    def with_labels(self, schema: Schema, frame: pd.DataFrame) -> Schema:
        """The schema with what `encode` needs to know of the targets."""
        return schema

    def scorable(self, frame: pd.DataFrame, schema: Schema, source: str, notes: list[str]) -> pd.DataFrame:
        """Another table's rows, without the target values that the model cannot know."""
        return frame

    def strata(self, frame: pd.DataFrame, schema: Schema) -> Indices | None:
        """A number per row, of which each side of a random split gets its share."""
        return None

    @abstractmethod
    def encode(self, frame: pd.DataFrame, schema: Schema) -> Floats:
        """The target columns as (rows, outputs) numbers; their width is that of every model's output."""

    @abstractmethod
    def pipeline(
        self, rows: Samples, how: Preparation, schema: Schema, preprocessing: Preprocessing
    ) -> Pipeline:
        """The scaling of the inputs and the transform of the targets, fitted on `rows`."""

    @abstractmethod
    def limits(self, rows: Samples, schema: Schema, stated: str | None) -> Floats:
        """(2, outputs): the lowest and the highest possible prediction."""

    def with_options(self, schema: Schema, frame: pd.DataFrame, options: DataOptions) -> Schema:
        """The schema as far as the options and the table's layout decide it."""
        if options.known:
            raise InputError(tr("@known needs a series: set @horizon too."))
        return schema

    def require_length(self, schema: Schema, rows: int, usable: int, test_size: float) -> None:
        """Refuse too few `rows` with a target, where the task can say more than that they are too few."""
        return None

    def learn_schema(self, schema: Schema, frame: pd.DataFrame, rows: Indices) -> Schema:
        """The schema with what the training `rows` of the frame show."""
        return schema

    def final_schema(self, schema: Schema, members: Sequence[Member], calibration: Any) -> Schema:
        return schema

    def preprocessing_space(
        self, schema: Schema, samples: Samples, splitter: RowSplitter
    ) -> PreprocessingSpace:
        return PreprocessingSpace()

    def blend(
        self, fitted: Floats, costs: Floats, kinds: Sequence[tuple[str, Preprocessing]], rows: int
    ) -> Floats | None:
        """The task's own weights for candidates that are listed best first, by model and preprocessing."""
        return None

    def time_column(self, roles: Roles) -> str | None:
        """The column by which all rows are sorted, and whose equal values stay on one side of a split."""
        return roles.time.name if roles.time else None

    def identities(self, frame: pd.DataFrame, schema: Schema) -> tuple[Indices, Indices]:
        """Two numbers per row: one that its replicates share, and one that its exact copies share."""
        if not self.has_replicates:
            return np.arange(len(frame)), np.arange(len(frame))
        inputs = [column.name for column in schema.inputs]
        return row_identities(frame[inputs]), row_identities(frame[[*inputs, *schema.target_names]])

    def notes_on_rows(self, frame: pd.DataFrame, schema: Schema) -> list[str]:
        return []

    def notes_on_split(self, rows: Samples, test: Samples, schema: Schema) -> Iterator[str]:
        """Refuses training rows from which nothing can be learnt."""
        return iter(())

    @abstractmethod
    def scale(self, y: Floats) -> Floats:
        """What each output is divided by, so that all count alike in one error."""

    def error(self, actual: Floats, predicted: Floats, scale: Floats, metric: str = "") -> Floats:
        """The one score, lower is better, of each leading entry of `predicted`. By default `main_metric`."""
        return cost(metric or self.main_metric, actual / scale, predicted / scale)

    @abstractmethod
    def metrics(self, actual: Floats, predicted: Floats, calibration: Any = None) -> list[Scores]:
        """Every metric, for each target. A `calibration` says how a prediction becomes an answer."""

    def details(self, schema: Schema, actual: Floats, outputs: Outputs) -> dict[str, pd.DataFrame]:
        """Tables that say more than the metrics, by name."""
        return {}

    @abstractmethod
    def baselines(self, schema: Schema) -> dict[str, SurrogateModel]:
        """The simple models, by name. The last one reads no input."""

    @abstractmethod
    def rule(self, model: SimpleModel, rows: Samples, schema: Schema) -> Member | None:
        """A baseline that is a fixed rule; None for one that is trained like any model."""

    @abstractmethod
    def calibrate(
        self, training: TrainingRows, members: Sequence[Member], found: OutOfFold, level: float
    ) -> Any:
        """Learn how sure the members are. The result has `folders()`, its arrays for the model file."""

    @abstractmethod
    def restore_calibration(self, folders: Mapping[str, Arrays], schema: Schema) -> Any: ...

    def calibrated(self, calibration: Any, blend: Floats) -> Floats:
        """The prediction, from the weighted mean of the members'."""
        return blend

    @abstractmethod
    def typical_error(self, calibration: Any, predicted: Floats) -> Floats:
        """About how far each output is off among the training rows. It broadcasts to `predicted`."""

    def notes_on_calibration(self, schema: Schema, calibration: Any) -> Iterator[str]:
        return iter(())

    def answers(self, schema: Schema, calibration: Any, predicted: Floats) -> np.ndarray:
        """Predictions as values of the targets: (rows,) for one, else (rows, targets)."""
        return predicted[:, 0] if len(schema.targets) == 1 else predicted

    def columns(self, schema: Schema, outputs: Outputs) -> dict[str, np.ndarray]:
        """As columns such as y_pred, target by target. The `outputs` may begin with the "actual" values."""
        names = enumerate(schema.target_names)
        return {f"{y}_{suffix}": values[:, i] for i, y in names for suffix, values in outputs.items()}

    @abstractmethod
    def outputs(
        self, calibration: Any, X: Floats, beyond: Floats, blend: tuple[Floats, Floats], level: float
    ) -> Outputs:
        """All that is said of some rows, from the `blend`: the prediction and the members' disagreement.

        `beyond` is how far each value of X lies past its training range, as a share of that range.
        """

    @abstractmethod
    def coverage(self, actual: Floats, outputs: Outputs) -> list[float | None]:
        """For each target, how often the `outputs` hold the actual value, where they say anything."""

    @abstractmethod
    def describe_coverage(self, target: str, rows: pd.DataFrame, level: float, share: float) -> CoverageWords:
        """`rows` hold the `columns` of the test rows, and `share` is their `coverage`."""

    def notes_on_scores(self, target: str, actual: Floats, limits: Floats) -> Iterator[str]:
        """About one target's values, in the training and the test rows."""
        return iter(())

    def follow(self, calibration: Any, outputs: Outputs, rows: Samples, level: float) -> Outputs:
        """The `outputs` of some rows, corrected by the errors on those of them that were known earlier."""
        return outputs

    def next_rows(self, columns: pd.DataFrame, schema: Schema) -> tuple[pd.Series, pd.DataFrame]:
        """Of a table that is oldest first: its rows' `steps_ahead`, and new rows for the other steps."""
        raise InputError(tr("@next_steps needs a model of a series, trained with @lags or @horizon."))

    def ahead(
        self, calibration: Any, outputs: Outputs, rows: Samples, last: Indices
    ) -> tuple[Indices, Outputs]:
        """For each of the `last` rows, every step up to it, from what was known when it was forecast.

        Gives the (last, steps) places among the rows, -1 for none, and the (last, steps, targets) outputs.
        """
        return last[:, None], {name: values[last, None] for name, values in outputs.items()}
