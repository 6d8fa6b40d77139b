"""What there is to learn: training rows, and the test rows that were set aside."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

from hybridopt.protocols import Indices
from hybridopt.space import Floats
from hybridopt.tables.schema import Schema
from hybridopt.tables.splits import RowSplitter


@dataclass(frozen=True, eq=False)
class Samples:
    X: Floats  # (rows, features), as `Schema.matrix` gives it
    y: Floats  # (rows, targets)
    row_numbers: Indices  # in the user's file
    weights: Floats | None = None  # all positive

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Indices) -> Samples:
        weights = None if self.weights is None else self.weights[rows]
        return Samples(self.X[rows], self.y[rows], self.row_numbers[rows], weights)


@dataclass(frozen=True, eq=False)
class Task:
    """What there is to learn. Searching and training look at `train` alone."""

    schema: Schema
    train: Samples
    test: Samples
    rows: RowSplitter  # over the training rows
    source: str
    reading: tuple[str, ...] = ()  # how the table was read and split, in a few lines
    notes: tuple[str, ...] = ()
    separate_test: bool = False

    @property
    def split(self) -> str:
        return "separate" if self.separate_test else "ordered" if self.rows.ordered else "random"

    @cached_property
    def digest(self) -> str:
        """Changes if any number or name that the task holds does."""
        digest = hashlib.sha256(repr(self.schema).encode())
        for array in self.train.X, self.train.y, self.test.X, self.test.y, self.rows.units:
            digest.update(array.tobytes())
        for extra in self.rows.settings, self.train.weights:
            digest.update(b"" if extra is None else extra.tobytes())
        if self.rows.ordered and not (self.schema.time or self.schema.is_series):  # nothing above shows it
            digest.update(b"ordered")
        return digest.hexdigest()[:16]
