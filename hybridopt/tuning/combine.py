"""`combine`: an optimizer tunes a model on a table, and the result is scored beside its baselines."""

import platform
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
import pandas as pd

from hybridopt.errors import InputError, describe_exception
from hybridopt.i18n import tr
from hybridopt.metrics import LABELS, all_metrics
from hybridopt.options import ranges_in
from hybridopt.predictors.baselines import SimpleModel, model_name, simple_models
from hybridopt.protocols import Fitness, capabilities_of
from hybridopt.registry import name_of
from hybridopt.search.journal import JournalEmptied, open_journal
from hybridopt.search.workers import Workers
from hybridopt.space import Floats
from hybridopt.tasks.intervals import coverage
from hybridopt.trained.importance import permutation_importance
from hybridopt.trained.model import TrainedModel
from hybridopt.tuning.context import TrainingContext
from hybridopt.tuning.dataset import Dataset, prepare
from hybridopt.tuning.diagnostics import diagnostics
from hybridopt.tuning.ensemble import Fitted, fit_plan
from hybridopt.tuning.monitor import Monitor, Progress
from hybridopt.tuning.plan import Plan, effort_for, make_plan
from hybridopt.tuning.run import Metrics, Run
from hybridopt.tuning.versions import versions_in_use
from hybridopt.tuning.weight_search import compare_starts


def combine(
    data: Any = None,
    optimizer: Any = None,
    model: Any = None,
    *,
    fitness: Any = None,
    recipe: str | None = None,
    test: Any = None,
    settings: Mapping[str, Any] | None = None,
    progress: Callable[[Progress], None] | None = None,
    stop: Event | None = None,
    **options: Any,
) -> Run:
    """Tune `model` with `optimizer` on `data`: a path, DataFrame or array, or None for the bundled example.

    Each plugin is a name or an object. `settings` are the CLI's `--set` values, as in {"model.epochs": 200},
    and the other keywords are its options, such as `target`, `budget` and `seed`. Setting the `stop` event
    ends the search early, keeping the best so far. Nothing is written to disk.
    """
    plan = make_plan(optimizer, model, fitness, recipe, settings, **options)
    return run_plan(prepare(data, plan.options, test), plan, progress=progress, stop=stop)


@contextmanager
def open_context(dataset: Dataset, plan: Plan) -> Iterator[TrainingContext]:
    """The workers and the training rows of one run."""
    effort = effort_for(plan.options, len(dataset.train), plan.portfolio)
    limits = require_fitting(dataset, plan)
    with Workers(plan.options.jobs) as workers:
        yield TrainingContext(
            dataset.schema, dataset.train, dataset.rows, plan.options.seed, effort, workers, limits
        )


def require_fitting(dataset: Dataset, plan: Plan) -> Floats:
    """Refuse a plan that does not fit the dataset, before any work. Gives the targets' limits."""
    for model in plan.models if dataset.train.weights is not None else ():
        if not capabilities_of(model).sample_weight:
            raise InputError(tr(t"The model {model_name(model)} cannot use @weights. Choose another @model."))
    y, names = dataset.train.y, dataset.schema.target_names
    if plan.options.limits is None:
        return np.array([np.where(y.min(axis=0) >= 0, 0, -np.inf), np.full(len(names), np.inf)])
    ranges = ranges_in(plan.options.limits)
    if len(ranges) not in (1, len(names)):
        raise InputError(tr(t"@limits takes one range, or one for each of the {len(names)} targets."))
    limits = np.broadcast_to(ranges, (len(names), 2)).T.copy()
    if len(outside := np.argwhere((y < limits[0]) | (y > limits[1]))):
        row, target = outside[0]
        raise InputError(
            tr(
                t"'{names[target]}' is {y[row, target]:.10g} in row {dataset.train.row_numbers[row]}, which is "
                t"outside @limits. Widen them, or correct the cell."
            )
        )
    return limits


def run_plan(
    dataset: Dataset,
    plan: Plan,
    *,
    progress: Callable[[Progress], None] | None = None,
    stop: Event | None = None,
    journal: Path | None = None,
) -> Run:
    """With a `journal` file, a run that was killed goes on from where it was."""
    began, options, settings = time.perf_counter(), plan.options, plan.describe()
    require_fitting(dataset, plan)
    versions = _versions(plan)
    identity = {**settings, "data": dataset.digest}
    recording = open_journal(journal, identity, versions) if journal else nullcontext()
    with recording as record, open_context(dataset, plan) as context:
        new_monitor = partial(Monitor, options.time_limit, stop, stop_after=options.stop_after)
        try:
            fitted = fit_plan(context, plan, monitor := new_monitor(journal=record, on_progress=progress))
        except JournalEmptied:
            fitted = fit_plan(context, plan, monitor := new_monitor(journal=record, on_progress=progress))
        notes = [*dataset.notes, *(record.notes if record else ())]
        baselines = _baselines(context, dataset, plan, notes)
        comparison = (
            compare_starts(context, dataset, fitted.start, fitted.search_seconds) if fitted.start else {}
        )
        predictions = _predictions(dataset, fitted.model, options.jobs)
        importance = _importance(context, dataset, fitted.model)
    predicted = predictions[[f"{target}_pred" for target in dataset.schema.target_names]].to_numpy()
    history = monitor.history()
    if fitted.start:
        notes.append(
            tr(
                "The found start has seen every fold, so the cv scores and intervals "
                "are its own or a random start's, whichever errs more."
            )
        )
    if failures := int((history["status"] == "failed").sum()):
        cause = f" The first: {monitor.cause()}" if monitor.first_error else ""
        notes.append(
            tr(t"{failures} of {len(history)} evaluations failed, and were never counted as best.{cause}")
        )
    if monitor.stopped_by:
        notes.append(
            tr(
                t"The search ended early ({monitor.stopped_by}), after {len(history)} of {monitor.total} "
                t"evaluations. @stop_after {len(history)} repeats this result."
            )
        )
    chosen = [one.describe() for one in fitted.chosen]
    metrics, covered = (
        _metrics(context, dataset, predicted, fitted.out_of_fold),
        _coverage(predictions, dataset),
    )
    tested = {
        target: parts["test"] | {"coverage": covered[target]}
        for target, parts in metrics.items()
        if "test" in parts
    }
    about = {"settings": settings, "chosen": chosen, "versions": versions}
    run = Run(
        model=replace(fitted.model, about=about, test_scores=tested),
        label=plan.label,
        source=dataset.source,
        reading=dataset.reading,
        split=dataset.split,
        metrics=metrics,
        baselines=baselines,
        coverage=covered,
        predictions=predictions,
        importance=importance,
        history=history,
        cost_names={
            stage: _cost_name(plan.weight_fitness if stage == "weights" else plan.fitness)
            for stage in history["stage"].unique()
        },
        chosen=chosen,
        makeup=_makeup(fitted),
        stop_reason=monitor.stopped_by
        or ("budget" if len(history) == monitor.total else "nothing to search"),
        settings=settings,
        versions=versions,
        data_digest=dataset.digest,
        seconds=time.perf_counter() - began,
        start_comparison=comparison,
        starting_weights=fitted.start.parts() if fitted.start else {},
    )
    return replace(run, notes=[*notes, *diagnostics(run, dataset)])


def _metrics(context: TrainingContext, dataset: Dataset, predicted: Floats, out_of_fold: Floats) -> Metrics:
    """`predicted` covers the training rows and then the test rows."""
    parts = {
        "train": all_metrics(dataset.train.y, predicted[: len(dataset.train)]),
        "cv": all_metrics(dataset.train.y[context.cross_validated_rows], out_of_fold),
    }
    if len(dataset.test):
        parts["test"] = all_metrics(dataset.test.y, predicted[len(dataset.train) :])
    names = dataset.schema.target_names
    return {name: {part: values[place] for part, values in parts.items()} for place, name in enumerate(names)}


def _baselines(
    context: TrainingContext, dataset: Dataset, plan: Plan, notes: list[str]
) -> dict[str, Metrics]:
    X = np.vstack([dataset.train.X, dataset.test.X])
    untuned = plan.models[0].configure({}, context.shape)
    models = {f"untuned {name_of('model', untuned)}": untuned}
    models |= {one.name: one for one in simple_models(dataset.schema.is_series)}
    baselines = {}
    for name, model in models.items():
        try:
            member, out_of_fold = context.fit_everywhere(model, "baseline")
            baselines[name] = _metrics(context, dataset, member.predict(X).clip(*context.limits), out_of_fold)
        except Exception as error:  # a plugin's own error must not cost the finished search
            notes.append(tr(t"The baseline '{name}' is left out. {describe_exception(error)}"))
    return baselines


def _predictions(dataset: Dataset, model: TrainedModel, jobs: int | None) -> pd.DataFrame:
    train, test = dataset.train, dataset.test
    values = np.vstack([train.y, test.y]), *model.predict_interval(np.vstack([train.X, test.X]), jobs=jobs)
    columns = {
        f"{target}_{suffix}": matrix[:, place]
        for place, target in enumerate(model.targets)
        for suffix, matrix in zip(("actual", "pred", "low", "high"), values, strict=True)
    }
    part = np.repeat(["train", "test"], [len(train), len(test)])
    return pd.DataFrame(
        {"row": np.concatenate([train.row_numbers, test.row_numbers]), "part": part, **columns}
    )


def _importance(context: TrainingContext, dataset: Dataset, model: TrainedModel) -> pd.DataFrame:
    """A quick look, in about 5,000 predictions; `explain` takes a longer one."""
    rows = dataset.test if len(dataset.test) > 1 else dataset.train
    most, rng = max(30, 1700 // max(1, len(dataset.schema.inputs))), context.rng("importance")
    return permutation_importance(
        model, rows.X, rows.y, rng, repeats=3, max_rows=most, jobs=context.workers.jobs
    )


def _coverage(predictions: pd.DataFrame, dataset: Dataset) -> dict[str, float | None]:
    test = predictions[predictions["part"] == "test"]
    return {
        name: coverage(*(test[f"{name}_{part}"].to_numpy() for part in ("actual", "low", "high")))
        for name in dataset.schema.target_names
    }


def _cost_name(fitness: Fitness) -> str:
    metric = getattr(fitness, "metric", "")
    measure = {"r2": "1 - R²", "rpd": "1 / RPD", "mbe": "|MBE|"}.get(metric) or LABELS.get(metric, "cost")
    return f"{name_of('fitness', fitness)} {measure}"


def _makeup(fitted: Fitted) -> str:
    names = ", ".join(dict.fromkeys(model_name(one.model) for one in fitted.chosen))
    members, candidates = len(fitted.model.members), len(fitted.chosen)
    if isinstance(fitted.chosen[0].model, SimpleModel):
        return f"The baseline '{names}' is the model: no tuned one did better in cross-validation."
    if members == 1:
        return f"A single {names} model, trained on all the training rows."
    return (
        f"An ensemble of {members} models ({names}): {candidates} of the best candidates, "
        f"each trained {members // candidates} times. --ensemble 1 gives a single model."
    )


def _versions(plan: Plan) -> dict[str, str]:
    plugins = plan.optimizer, *plan.models, plan.fitness
    libraries = versions_in_use(plugins, "pandas", "scikit-learn", "xgboost", "xgboost-cpu")
    return {"python": platform.python_version(), "machine": platform.machine(), **libraries}
