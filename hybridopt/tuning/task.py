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

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Indices) -> Samples:
        return Samples(self.X[rows], self.y[rows], self.row_numbers[rows])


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

    @cached_property
    def digest(self) -> str:
        """Changes if any number or name that the task holds does."""
        digest = hashlib.sha256(repr(self.schema).encode())
        for array in self.train.X, self.train.y, self.test.X, self.test.y, self.rows.units:
            digest.update(array.tobytes())
        return digest.hexdigest()[:16]
