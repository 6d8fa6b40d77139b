"""`compare`: optimizers and models on the same splits, seeds and budget, and a verdict on them."""

import os
import time
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import Any, cast

import numpy as np

from hybridopt.errors import InputError
from hybridopt.files import PathLike, locked_folder
from hybridopt.i18n import tr
from hybridopt.options import DataOptions
from hybridopt.settings import settings_of
from hybridopt.studies.comparison import Comparison
from hybridopt.studies.conduct import conduct
from hybridopt.studies.datasets import DataBlock
from hybridopt.studies.experiment import Arm, Experiment, Job, runs_in_words
from hybridopt.studies.lineup import planned_contrasts
from hybridopt.studies.options import NOT_FOR_COMPARE, CompareOptions
from hybridopt.studies.pairing import Pairing, recipes_named
from hybridopt.studies.provenance import OtherSplitsError
from hybridopt.studies.session import StudyProgress
from hybridopt.studies.winner import add_winner_models, require_room_for_winners
from hybridopt.tables.roles import choose_roles
from hybridopt.tuning.combine import require_fitting
from hybridopt.tuning.dataset import Dataset, read_data, read_test, split_table
from hybridopt.tuning.versions import versions_in_use

_ONE_SPLIT = "All runs share one split: other training rows, or another period, could give another result."
_OTHER_SPLITS = (
    "These runs were stored by an earlier release, which read or split the data in another way. Their scores "
    "may be too good, and no run is added to them. Choose another --out to compare again."
)
_SEARCHED = {"hyper": "hyperparameters", "weights": "weights", "both": "hyperparameters and then weights"}


def compare(
    data: Any = None,
    optimizer: Any = None,
    model: Any = None,
    *,
    fitness: Any = None,
    recipe: Any = None,
    test: Any = None,
    settings: Mapping[str, Any] | None = None,
    out: PathLike | None = None,
    progress: Callable[[StudyProgress], None] | None = None,
    stop: Event | None = None,
    **options: Any,
) -> Comparison:
    """Run every optimizer with every model on `data`, beside each model untuned and under random search.

    `data` is what `combine` takes, or a list of such tables. `optimizer` and `model` hold names or objects:
    a list, or a dict by label. `settings` are the CLI's `--set` values, and the other keywords its options,
    such as `runs`, `budget` and `baseline`. With `out`, the study and the winner's model are kept in that
    folder, and a second call does only the runs that it lacks. Setting the `stop` event ends the comparison
    early, with the runs that every pair has finished.
    """
    experiment = plan_comparison(data, optimizer, model, fitness, recipe, test, settings, **options)
    with locked_folder(out) if out else nullcontext() as folder:
        return run_comparison(experiment, folder, progress, stop)


def run_comparison(
    experiment: Experiment,
    folder: Path | None = None,
    progress: Callable[[StudyProgress], None] | None = None,
    stop: Event | None = None,
) -> Comparison:
    """The caller holds the folder's lock."""
    with_models = getattr(experiment.options, "winner_model", False)
    if folder and with_models:
        require_room_for_winners(experiment, folder)
    try:
        comparison = conduct(experiment, folder, progress, stop)
    except OtherSplitsError as stored:
        experiment, stop = _as_stored(experiment, stored), Event()
        stop.set()  # so that no run on today's splits joins the stored ones
        comparison = conduct(experiment, folder, progress, stop)
    if comparison.winner and not comparison.stopped and with_models:
        began = time.perf_counter()
        add_winner_models(experiment, comparison, folder, progress, stop)
        comparison.seconds["total"] += time.perf_counter() - began
    return comparison


def _as_stored(experiment: Experiment, stored: OtherSplitsError) -> Experiment:
    """The experiment under the keys of its stored runs, if those were scored on these tables' targets."""
    if len(stored.outcomes) != len(experiment.blocks):
        raise stored
    blocks, fixed = [], False
    for block, (key, outcomes) in zip(
        cast(list[DataBlock], experiment.blocks), stored.outcomes.items(), strict=True
    ):
        known = (block.test or block.table).frame.select_dtypes("number").to_numpy()
        if not all(np.isin(one.get("actual", []), known).all() for one in outcomes):
            raise stored
        blocks.append(replace(block, key=key))
        fixed |= any("jackknife" in one for one in outcomes)
    return replace(
        experiment,
        blocks=blocks,
        identity=experiment.identity | {"data": list(stored.outcomes)},
        caveat=_ONE_SPLIT if fixed else "",
        reading=(),
        notes=[_OTHER_SPLITS],
    )


def plan_comparison(
    data: Any = None,
    optimizer: Any = None,
    model: Any = None,
    fitness: Any = None,
    recipe: Any = None,
    test: Any = None,
    settings: Mapping[str, Any] | None = None,
    **keywords: Any,
) -> Experiment:
    """Read the data and check every choice, before any run."""
    stated = {name: value for name, value in keywords.items() if value is not None}
    if misplaced := [name for name in NOT_FOR_COMPARE if name in stated]:
        raise InputError(
            tr(t"A comparison gives every pair the same budget, so it cannot take {misplaced[0]}.")
        )
    recipes, notes = recipes_named(recipe), list[str]()
    splits = {article.split for article in recipes.values()}
    options = CompareOptions(**{"split": splits.pop() if len(splits) == 1 else None, **stated})
    arms = Pairing(fitness, recipes, options, notes).arms(optimizer, model, settings or {})
    pairs = planned_contrasts(arms, options.baseline)
    data_options = DataOptions(**{name: getattr(options, name) for name in DataOptions.model_fields})
    blocks = _blocks(data, test, data_options, bool(options.tune))
    tasks = [block.dataset(Job(0, arms[0], 1)) for block in blocks]
    for block, dataset in zip(blocks, tasks, strict=True):
        notes += [note if len(blocks) == 1 else f"{block.name}: {note}" for note in dataset.notes]
        for arm in arms:
            require_fitting(dataset, arm.plan)
        if options.tune:
            block.dataset(Job(0, arms[0], 1, for_tuning=True))  # refuses a table that is too small
    if options.tune and not all(block.fixed_split for block in blocks):
        notes.append(
            tr("A third of the rows are kept for tuning. They can be trained on, but are never scored.")
        )
    if len({arm.budget for arm in arms if arm.budget}) > 1:
        notes.append(
            tr("These recipes search different things, so their budgets differ. @budget sets one for all.")
        )
    plugins = [one for arm in arms for one in (arm.optimizer, *arm.plan.models, arm.plan.fitness)]
    single_target = all(len(dataset.schema.targets) == 1 for dataset in tasks)
    return Experiment(
        blocks=blocks,
        arms=arms,
        pairs=pairs,
        options=options,
        identity={"data": [block.key for block in blocks], **settings_of(data_options), "tune": options.tune},
        measure="test RMSE" if single_target else "relative test RMSE",
        summary=_summary(arms, blocks, options.runs),
        versions=versions_in_use(plugins),
        overlap=max(_overlap(block, dataset) for block, dataset in zip(blocks, tasks, strict=True)),
        floor=float(np.finfo(float).tiny) ** 0.5,
        caveat=_ONE_SPLIT if any(block.fixed_split for block in blocks) else "",
        reading=[line for task in tasks for line in dataset.reading],
        notes=notes,
    )


def _blocks(data: Any, test: Any, options: DataOptions, tuned: bool) -> list[DataBlock]:
    several = isinstance(data, list | tuple) and all(
        isinstance(one, str | os.PathLike) or getattr(one, "ndim", 0) == 2 for one in data
    )
    given = data or [None] if several else [data]
    tables, test_table = [read_data(one, options) for one in given], read_test(test, given[0], options)
    if test_table and len(tables) > 1:
        raise InputError(tr("@test goes with one table, not with several."))
    if not test_table and not options.test_size:
        raise InputError(tr("A comparison is scored on test rows: use a @test_size above 0, or @test FILE."))
    sources, blocks = [table.source for table in tables], list[DataBlock]()
    for place, table in enumerate(tables, 1):
        name = f"{table.source} ({place})" if sources.count(table.source) > 1 else table.source
        roles = choose_roles(table, options)
        digest = split_table(table, roles, options.replace(test_size=0), test_table).digest
        if twin := next((block for block in blocks if block.key == digest), None):
            raise InputError(tr(t"{twin.name} and {name} hold the same data, which must not count twice."))
        blocks.append(DataBlock(name, digest, table, roles, test_table, options, tuned))
    return blocks


def _overlap(block: DataBlock, dataset: Dataset) -> float:
    """Groups and small tables can make a test larger than was asked for."""
    share = 0 if block.test is not None else block.options.test_size
    return max(share / (1 - share), len(dataset.test) / len(dataset.train))


def _summary(arms: list[Arm], blocks: list[DataBlock], runs: int) -> str:
    budgets = dict.fromkeys(
        f"{arm.budget:,} evaluations of {_SEARCHED[arm.plan.options.search]}" for arm in arms if arm.budget
    )
    where = blocks[0].name if len(blocks) == 1 else f"{len(blocks)} tables"
    return (
        f"{len(arms)} methods on {where}: {runs_in_words(runs)} each, with {' or '.join(budgets)} per search."
    )
