"""The kinds of task. To add one, write a `Task` in a file of its own and list it here."""

from hybridopt.tables.schema import Schema
from hybridopt.tasks.base import Task
from hybridopt.tasks.classification import Classification, WindowClassification
from hybridopt.tasks.forecasting import Forecasting
from hybridopt.tasks.regression import Regression

TASKS: dict[str, Task] = {
    task.name: task for task in (WindowClassification(), Classification(), Forecasting(), Regression())
}


def task_for(schema: Schema) -> Task:
    """The first task that these columns suit."""
    return next(task for task in TASKS.values() if task.suits(schema))
