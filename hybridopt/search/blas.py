"""Keeps an optimizer's linear algebra on one thread, since the thread count changes how BLAS rounds."""

from functools import cache
from threading import RLock
from typing import Any

from threadpoolctl import ThreadpoolController

from hybridopt.protocols import Proposals

_TURN = RLock()  # the thread count belongs to the process, so searches in several threads take turns


def single_threaded(proposals: Proposals) -> Proposals:
    """The same search, with BLAS on one thread while it works out a batch. The objective keeps all."""
    costs: Any = None
    while True:
        with _TURN, blas_libraries().limit(limits=1):
            try:
                points = proposals.send(costs)
            except StopIteration:
                return
        costs = yield points


@cache
def blas_libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  SciPy has a BLAS of its own, which is found only once it is loaded

    return ThreadpoolController().select(user_api="blas")
