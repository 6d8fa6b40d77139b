"""Where runs are done: in this process, or spread over others. `cluster` adds Dask."""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import suppress
from functools import lru_cache
from typing import Any

import cloudpickle

from hybridopt.errors import InputError, describe_exception
from hybridopt.i18n import tr
from hybridopt.studies.experiment import Block, Job, Outcome, execute

_SECONDS_BETWEEN_LOOKS = 0.1  # at the stop event
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
DIED: Outcome = {"error": "Its worker process died: a crash in a plugin, or too little memory."}

Finished = Iterator[tuple[Job, Outcome]]


class InProcess:
    def __init__(self, blocks: Sequence[Block]) -> None:
        self._blocks = blocks

    def run(self, jobs: Sequence[Job], stop: threading.Event) -> Finished:
        for job in jobs:
            outcome = execute(self._blocks, job, stop)
            if stop.is_set():  # the run may have been cut short
                return
            yield job, outcome

    def close(self) -> None:
        pass


class Elsewhere:
    """The loop of every pool whose runs are futures."""

    def has_room(self, running: int) -> bool:
        raise NotImplementedError

    def start(self, job: bytes) -> Future[Outcome]:
        raise NotImplementedError

    def finish(self, future: Future[Outcome]) -> Outcome:
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError

    def run(self, jobs: Sequence[Job], stop: threading.Event) -> Finished:
        """Each job with its outcome, in the order in which they finish."""
        waiting = deque(jobs)
        running: dict[Future[Outcome], Job] = {}
        finished: list[tuple[Job, Outcome]] = []
        while True:
            while waiting and self.has_room(len(running)):  # first, so that no worker waits for the storage
                job = waiting.popleft()
                running[self.start(pack(job))] = job
            yield from finished
            if not running or stop.is_set():
                return
            done, _ = wait(running, _SECONDS_BETWEEN_LOOKS, FIRST_COMPLETED)
            finished = [(running.pop(future), self.finish(future)) for future in done]


def pack(value: object) -> bytes:
    """Functions and classes of a script or a notebook travel too."""
    try:
        return cloudpickle.dumps(value)
    except Exception as error:
        raise InputError(
            tr(
                t"An optimizer, model or function cannot be sent to another process "
                t"({describe_exception(error)}). Use @jobs 1."
            )
        ) from None


_unpack_blocks = lru_cache(maxsize=1)(pickle.loads)


def execute_packed(blocks: bytes, job: bytes) -> Outcome:
    try:
        unpacked = _unpack_blocks(blocks), pickle.loads(job)
    except Exception as error:
        return {"error": f"A worker cannot load what the run needs. {describe_exception(error)}"}
    return execute(*unpacked)


class Processes(Elsewhere):
    """Each worker has an executor to itself, so that a crash takes only its own run with it.

    loky starts a worker without importing the main module, which a script or a notebook could not bear.
    """

    def __init__(self, blocks: Sequence[Block], count: int) -> None:
        self._blocks, self._count = pack(blocks), count
        self._lifeline, self._held_end = multiprocessing.Pipe(duplex=False)
        self._idle: list[Any] = []
        self._busy: dict[Future[Outcome], Any] = {}

    def has_room(self, running: int) -> bool:
        return running < self._count

    def start(self, job: bytes) -> Future[Outcome]:
        from loky import ProcessPoolExecutor

        worker = (
            self._idle.pop()
            if self._idle
            else ProcessPoolExecutor(
                1, initializer=_begin_worker, initargs=(self._lifeline, self._blocks), env=_ONE_THREAD
            )
        )
        try:
            future = worker.submit(_execute_here, job)
        except BrokenExecutor:  # it died in its last run, or since
            worker.shutdown()
            return self.start(job)
        self._busy[future] = worker
        return future

    def finish(self, future: Future[Outcome]) -> Outcome:
        self._idle.append(self._busy.pop(future))
        try:
            return future.result()
        except BrokenExecutor:
            return DIED

    def close(self) -> None:
        for worker in *self._idle, *self._busy.values():
            worker.shutdown(kill_workers=True)
        self._held_end.close()
        self._lifeline.close()


_blocks_here = b""


def _begin_worker(lifeline: Any, blocks: bytes) -> None:
    """The lifeline's other end closes when the parent dies, however it dies; the worker then goes too."""
    global _blocks_here

    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to answer
    threading.Thread(target=watch, daemon=True).start()
    sys.stdout = sys.stderr  # a plugin's prints must not spoil --json
    _blocks_here = blocks


def _execute_here(job: bytes) -> Outcome:
    return execute_packed(_blocks_here, job)
