"""Long work in a thread of its own, so that it outlives the request and the page that began it."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Any

from hybridopt.errors import HybridoptError, describe_exception

_MOST_STEPS = 1000


def explain_failure(error: Exception) -> str:
    """A failure in words. One that was not raised on purpose also goes to the terminal in full."""
    if not isinstance(error, HybridoptError):
        logging.getLogger("hybridopt").error("Unexpected failure", exc_info=error)
    return describe_exception(error)


class Job:
    """`work` gets the job, whose `stop` and `report` it passes to the library."""

    def __init__(self, view: str, work: Callable[[Job], None], failed: Callable[[str], None]) -> None:
        self.view = view
        self.stop = threading.Event()
        self.latest: Any = None
        self.steps: list[Any] = []  # an even sample of the progress reports
        self._reports, self._stride, self._began = 0, 1, time.monotonic()

        def run() -> None:
            try:
                work(self)
            except Exception as error:
                failed(explain_failure(error))

        self.thread = threading.Thread(target=run, daemon=True)
        self.thread.start()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def report(self, step: Any) -> None:
        if self._reports % self._stride == 0:
            self.steps.append(step)
        if len(self.steps) > _MOST_STEPS:
            self.steps, self._stride = self.steps[::2], 2 * self._stride
        self.latest, self._reports = step, self._reports + 1
