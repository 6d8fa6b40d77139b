"""Getting runs done: those that the study lacks go to a pool, and each is stored as it finishes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Any

from hybridopt.errors import InputError
from hybridopt.i18n import tr
from hybridopt.search.workers import usable_cores
from hybridopt.studies.experiment import Experiment, Job
from hybridopt.studies.ledger import Ledger, open_ledger
from hybridopt.studies.pools import Elsewhere, InProcess, Processes

RESULT_FILES = "comparison.*", "winner*.hybridopt"


@dataclass(frozen=True)
class StudyProgress:
    stage: str  # "tuning", "runs" or "winner"
    done: int  # of this stage's runs, counting those that were stored already
    total: int
    method: str = ""  # whose run has just finished


class Session:
    def __init__(
        self,
        experiment: Experiment,
        ledger: Ledger,
        pool: InProcess | Elsewhere,
        progress: Callable[[StudyProgress], None] | None,
        stop: Event,
    ) -> None:
        self.experiment, self.ledger, self.stop = experiment, ledger, stop
        self._pool, self._progress = pool, progress
        self._stage, self._done, self.total = "", 0, 0
        self.fresh_runs = 0

    def begin(self, stage: str, total: int) -> None:
        self._stage, self._done, self.total = stage, 0, total

    def complete(self, jobs: Sequence[Job], ranges: Mapping[str, dict[str, Any]] | None = None) -> bool:
        """Give every job an outcome in the ledger, unless stopped. `ranges` are each arm's tuning ranges."""
        pending = [job for job in jobs if self.ledger.outcome(job) is None]
        self._advance(len(jobs) - len(pending))
        for job, outcome in self._pool.run(pending, self.stop):
            self.ledger.record(job, outcome, (ranges or {}).get(job.arm.label, {}))
            self.fresh_runs += 1
            self._advance(1, job.arm.label)
        return all(self.ledger.outcome(job) is not None for job in pending)

    def _advance(self, count: int, method: str = "") -> None:
        self._done += count
        if self._progress:
            self._progress(StudyProgress(self._stage, self._done, self.total, method))


@contextmanager
def open_session(
    experiment: Experiment,
    folder: Path | None,
    progress: Callable[[StudyProgress], None] | None,
    stop: Event | None,
) -> Iterator[Session]:
    """The caller holds the folder's lock."""
    others = [path for pattern in RESULT_FILES for path in folder.glob(pattern)] if folder else []
    with open_ledger(experiment, folder) as ledger:
        if others and ledger.is_new:
            raise InputError(
                tr(t"{others[0]} is not from this study, and would be lost. Choose another @out.")
            )
        with closing(_pool_for(experiment)) as pool:
            yield Session(experiment, ledger, pool, progress, stop or Event())


def _pool_for(experiment: Experiment) -> InProcess | Elsewhere:
    options = experiment.options
    if options.scheduler:
        from hybridopt.studies.cluster import Cluster

        return Cluster(experiment.blocks, options.scheduler, experiment.versions)
    count = options.jobs or usable_cores()
    return Processes(experiment.blocks, count) if count > 1 else InProcess(experiment.blocks)
