"""Holds BLAS to one thread, since the thread count changes how it rounds."""

from functools import cache
from threading import Lock
from typing import Any

from threadpoolctl import LibController, ThreadpoolController

from hybridopt.protocols import Proposals


class _OneThread:
    """The thread count belongs to the process, so the first holder lowers it and the last restores it."""

    def __init__(self) -> None:
        self._lock, self._holders = Lock(), 0
        self._counts: dict[LibController, int] = {}

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:  # by hand: threadpoolctl's own limiter takes longer than many a search step
                self._counts = {library: library.get_num_threads() for library in _libraries()}
                for library in self._counts:
                    library.set_num_threads(1)
            self._holders += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                for library, count in self._counts.items():
                    library.set_num_threads(count)


ONE_BLAS_THREAD = _OneThread()


def single_threaded(proposals: Proposals) -> Proposals:
    """Hold BLAS to one thread while a search works out each batch. The objective keeps all the threads.

    Parameters
    ----------
    proposals : generator
        An optimizer's search.

    Returns
    -------
    generator
        The same search, whose points do not depend on the number of cores.
    """
    costs: Any = None
    while True:
        with ONE_BLAS_THREAD:
            try:
                points = proposals.send(costs)
            except StopIteration:
                return
        costs = yield points


@cache
def _libraries() -> list[LibController]:
    import scipy.linalg  # noqa: F401  SciPy has a BLAS of its own, which is found only once it is loaded

    return ThreadpoolController().select(user_api="blas").lib_controllers
