"""The winner's model, searched for and trained once more on all the rows."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import Any, cast

from hybridopt.errors import InputError, describe_exception
from hybridopt.files import not_ours, require_not_read_only
from hybridopt.i18n import tr
from hybridopt.search.resuming import changes
from hybridopt.studies.comparison import Comparison
from hybridopt.studies.datasets import DataBlock, plan_of, train
from hybridopt.studies.experiment import Experiment, Job
from hybridopt.studies.session import StudyProgress
from hybridopt.trained.archive import read_archive
from hybridopt.trained.model import TrainedModel, load
from hybridopt.tuning.monitor import Monitor
from hybridopt.tuning.versions import defaults_in_use


def require_room_for_winners(experiment: Experiment, folder: Path) -> None:
    """Before the runs. A study that goes on replaces its own winners, but no other file of their names."""
    for place in range(len(experiment.blocks)):
        _require_room(_path_of(experiment, place, folder))


def add_winner_models(
    experiment: Experiment,
    comparison: Comparison,
    folder: Path | None,
    progress: Callable[[StudyProgress], None] | None,
    stop: Event | None,
) -> None:
    """A failure here costs only the model, and leaves a note."""
    arm = next(arm for arm in experiment.arms if arm.label == comparison.winner)
    tuned = next((tuning.settings for tuning in comparison.tuning if tuning.method == arm.label), {})
    note = (
        f"The winner's model is {arm.label}, trained on all the rows. Its score was used to pick it, so that "
        "score is optimistic: check the model on new data."
    )
    for place, block in enumerate(cast(list[DataBlock], experiment.blocks)):
        if progress:
            progress(StudyProgress("winner", place, len(experiment.blocks), arm.label))
        job, monitor = Job(place, arm, 0, tuned), Monitor(stop=stop)
        plan = plan_of(job)
        settings = plan.describe() | {"optimizer": arm.opt, "test_size": 0}
        about = {"settings": settings, "data": block.key, "versions": experiment.versions, "note": note}
        path = _path_of(experiment, place, folder) if folder else None
        try:
            saved = _saved(path, about, defaults_in_use(plan))
            model = saved or replace(
                train(block.without_test(), job, monitor, jobs=experiment.options.jobs), about=about
            )
            if monitor.stopped_by:
                comparison.notes.append(tr("Stopped before the winner's model was ready."))
                return
            comparison.models[block.name] = model
            if path:
                _require_room(path)  # the folder may have changed during the runs
                comparison.model_files.append(path if saved else model.save(path))
        except Exception as error:
            comparison.notes.append(
                tr(t"The winner's model for {block.name} is not saved. {describe_exception(error)}")
            )
    if comparison.models:
        comparison.notes.append(note)


def _path_of(experiment: Experiment, place: int, folder: Path) -> Path:
    number = f"-{place + 1}" if len(experiment.blocks) > 1 else ""
    return folder / f"winner{number}.hybridopt"


def _require_room(path: Path) -> None:
    if path.exists(follow_symlinks=False) and not _is_a_winner(path):
        raise not_ours(path, "is not the winner of a comparison")
    require_not_read_only(path)


def _is_a_winner(path: Path) -> bool:
    with suppress(Exception):  # another kind of file can fail anywhere
        return {"data", "note"} <= read_archive(path)[0]["about"].keys()
    return False


def _saved(path: Path | None, about: dict[str, Any], defaults: set[str]) -> TrainedModel | None:
    """The model that an earlier call made for this winner, with whatever versions, if there is one."""
    with suppress(InputError):
        if path and not changes(_identity((model := load(path)).about), _identity(about), defaults):
            return model
    return None


def _identity(about: Mapping[str, Any]) -> dict[str, Any]:
    """The note names the method. `auto`'s models are the ledger's to check."""
    return {**about.get("settings", {}), "data": about.get("data"), "note": about.get("note"), "portfolio": 0}
