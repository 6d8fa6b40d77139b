"""An experiment from start to finish: tuning, the runs or the race, and the analysis."""

import time
from collections.abc import Callable
from pathlib import Path
from threading import Event
from typing import Any

from hybridopt.errors import InputError, SearchError
from hybridopt.i18n import tr
from hybridopt.studies.analysis import analyse
from hybridopt.studies.comparison import Comparison
from hybridopt.studies.experiment import Experiment, Job
from hybridopt.studies.provenance import as_computed, version_notes
from hybridopt.studies.scoreboard import Scoreboard
from hybridopt.studies.session import Session, StudyProgress, open_session

RUNS_BEFORE_RACING = 4


def conduct(
    experiment: Experiment,
    folder: Path | None = None,
    progress: Callable[[StudyProgress], None] | None = None,
    stop: Event | None = None,
) -> Comparison:
    """Do the runs that the study lacks, and judge them all. The caller holds the folder's lock."""
    began, notes = time.perf_counter(), list(experiment.notes)
    with open_session(experiment, folder, progress, stop) as session:
        tunings = []
        if experiment.options.tune:
            from hybridopt.studies.tuner import tune_optimizers

            tunings = tune_optimizers(session, notes)
        board = _run(session, {tuning.method: tuning.settings for tuning in tunings})
    _require_results(board)
    analysed, used = time.perf_counter(), session.ledger.used.values()
    comparison = analyse(board, [*notes, *version_notes(used, experiment.versions)])
    comparison.experiment = as_computed(experiment, session.ledger.methods, used)
    comparison.tuning, comparison.fresh_runs = tunings, session.fresh_runs
    now = time.perf_counter()
    comparison.seconds = {
        "total": now - began,
        "storage": session.ledger.seconds,
        "statistics": now - analysed,
    }
    return comparison


def _run(session: Session, tuned: dict[str, dict[str, Any]]) -> Scoreboard:
    """Run by run, so that whatever is finished at a stop is a smaller comparison that is just as fair."""
    experiment, board = session.experiment, Scoreboard(session.experiment)
    runs, blocks = experiment.options.runs, range(len(experiment.blocks))
    session.begin("runs", runs * len(blocks) * len(experiment.arms))
    for last in range(min(RUNS_BEFORE_RACING, runs) if experiment.options.race else runs, runs + 1):
        if board.runs:
            beaten = board.clearly_beaten()
            board.dropped |= beaten
            session.total -= len(beaten) * len(blocks) * (runs - board.runs)
        arms = [arm for arm in experiment.arms if arm.label not in board.dropped]
        rounds = [
            [Job(block, arm, run, tuned.get(arm.label, {})) for block in blocks for arm in arms]
            for run in range(board.runs + 1, last + 1)
        ]
        if not session.stop.is_set():
            session.complete([job for jobs in rounds for job in jobs])
        for jobs in rounds:
            outcomes = list(filter(None, map(session.ledger.outcome, jobs)))
            if len(outcomes) < len(jobs):
                return board
            for job, outcome in zip(jobs, outcomes, strict=True):
                board.outcomes.setdefault((job.block, job.arm.label), []).append(outcome)
            board.runs += 1
    return board


def _require_results(board: Scoreboard) -> None:
    if not board.runs:
        raise SearchError(tr("The comparison was stopped before every method had finished one run."))
    searched = {arm.label for arm in board.experiment.arms if arm.optimizer is not None}
    outcomes = [one for (_, label), own in board.outcomes.items() if label in searched for one in own]
    if all("error" in outcome for outcome in outcomes):
        kind = InputError if outcomes[0].get("wrong_input") else SearchError
        raise kind(f"Every search failed. The first: {outcomes[0]['error']}")
