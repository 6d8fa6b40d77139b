"""Runs on a Dask cluster. The data goes there once, and only the client writes the study."""

import logging
from collections.abc import Sequence
from concurrent.futures import Future

from hybridopt.errors import HybridoptError, InputError, describe_exception
from hybridopt.i18n import tr
from hybridopt.studies.experiment import Block, Outcome
from hybridopt.studies.pools import DIED, Elsewhere, execute_packed, pack
from hybridopt.tuning.versions import installed_version

_SECONDS_TO_CONNECT = 15
_MOST_QUEUED = 2000


class Cluster(Elsewhere):
    def __init__(self, blocks: Sequence[Block], address: str, versions: dict[str, str]) -> None:
        try:
            import dask
            from distributed import Client
        except ImportError:
            raise InputError(tr('@scheduler needs Dask: run pip install ".[dask]" in a clone.')) from None
        packed = pack(blocks)
        try:
            self._client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(tr(t"No Dask scheduler answers at {address}: {error}")) from None
        if not self._client.nthreads():
            logging.getLogger("hybridopt").warning(tr("The cluster has no workers yet; waiting for one."))
        self._versions, self._executor = versions, self._client.get_executor(pure=False)
        # A task, not scattered data: the scheduler can then hand it out again if every worker is lost.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
            self._blocks = self._client.submit(bytes, packed, pure=False)

    def has_room(self, running: int) -> bool:
        return running < _MOST_QUEUED

    def start(self, job: bytes) -> Future[Outcome]:
        try:
            return self._executor.submit(_execute_if_alike, self._versions, self._blocks, job)
        except Exception as error:
            raise _lost(error) from None

    def finish(self, future: Future[Outcome]) -> Outcome:
        from distributed import KilledWorker

        try:
            return future.result()
        except KilledWorker:  # Dask has already tried the run on other workers
            return DIED
        except HybridoptError:
            raise
        except Exception as error:
            raise _lost(error) from None

    def close(self) -> None:
        self._client.close()


def _lost(error: Exception) -> HybridoptError:
    return HybridoptError(
        tr(
            t"The cluster failed ({describe_exception(error)}). Finished runs are kept. Check that the scheduler "
            t"is up, and that it and its workers have hybridopt-toolkit installed."
        )
    )


def _execute_if_alike(versions: dict[str, str], blocks: bytes, job: bytes) -> Outcome:
    """Checked before each run, since a worker can join at any time."""
    for name, wanted in versions.items():
        if (found := installed_version(name)) != wanted:
            raise InputError(
                tr(
                    t"A worker has another {name}: {found or 'none'} there, and {wanted} here. "
                    t"Install the same versions on every machine."
                )
            )
    return execute_packed(blocks, job)
