"""A thread pool for fits. The kernels release the GIL, and results keep the order of their tasks."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, ClassVar, Self, TypeVar

from hybridopt.search.blas import blas_libraries

Result = TypeVar("Result")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Workers:
    """While any pool is open, BLAS has one thread: its sums would otherwise depend on the core count."""

    _lock: ClassVar = threading.Lock()
    _blas_limit: ClassVar = ExitStack()
    _open: ClassVar[set["Workers"]] = set()

    def __init__(self, jobs: int | None) -> None:
        self.jobs = jobs or usable_cores()
        self._pool = ThreadPoolExecutor(self.jobs, thread_name_prefix="hybridopt")

    def __enter__(self) -> Self:
        with self._lock:
            if not self._open:
                self._blas_limit.enter_context(blas_libraries().limit(limits=1))
            self._open.add(self)
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._pool.shutdown(cancel_futures=True)
        finally:
            with self._lock:
                self._open.remove(self)
                if not self._open:
                    self._blas_limit.close()

    def map(self, function: Callable[[Any], Result], tasks: Iterable[Any]) -> list[Result]:
        tasks = list(tasks)
        alone = self.jobs == 1 or len(tasks) == 1
        return list(map(function, tasks) if alone else self._pool.map(function, tasks))
