"""What the server remembers for each browser tab. The key in the tab's address finds it again."""

import logging
import secrets
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextvars import copy_context
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from hybridopt.errors import HybridoptError, InputError, describe_exception
from hybridopt.gui.scratch import Upload
from hybridopt.i18n import Message, tr

if TYPE_CHECKING:
    from hybridopt.gui.kept import Gallery, KeptModel
    from hybridopt.reports.html import Picture

MOST_TABS = 12
MOST_MODELS = 6  # in one tab
_MOST_OFFERS, _MOST_STEPS = 10, 1000

Entries = dict[str, list[str]]  # what was typed or ticked, by field


def explain_failure(error: Exception) -> Message:
    """A failure in words. One that was not raised on purpose also goes to the terminal in full."""
    if not isinstance(error, HybridoptError):
        logging.getLogger("hybridopt").error(tr("Unexpected failure"), exc_info=error)
    return describe_exception(error)


class Job:
    """Work in a thread, which outlives the request. `work` passes `stop` and `report` to the library."""

    def __init__(self, view: str, work: Callable[[Job], None], failed: Callable[[Message], None]) -> None:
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

        self.thread = threading.Thread(target=run, daemon=True, context=copy_context())  # with the language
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


@dataclass(eq=False)
class Tab:
    root: Path  # of the temporary files
    language: str
    key: str = field(default_factory=lambda: secrets.token_urlsafe(16))
    entries: dict[str, Entries] = field(default_factory=lambda: defaultdict(dict))  # by view
    has_data: bool = False
    data: Upload | None = None  # None is the bundled example
    test: Upload | None = None
    models: list[KeptModel] = field(default_factory=list)  # newest first
    model: KeptModel | None = None  # the one in use
    answers: dict[str, Any] = field(default_factory=dict)  # the latest of each view that makes one
    problems: dict[str, tuple[str, Message]] = field(default_factory=dict)  # by view: the action, and why
    notice: str = ""
    job: Job | None = None
    offered: dict[str, Path] = field(default_factory=dict)
    galleries: WeakValueDictionary[str, Gallery] = field(default_factory=WeakValueDictionary)
    lock: threading.RLock = field(default_factory=threading.RLock)
    _memo: dict[str, tuple[object, Any]] = field(default_factory=dict)

    @property
    def running(self) -> Job | None:
        return self.job if self.job and self.job.thread.is_alive() else None

    @property
    def is_empty(self) -> bool:
        return not (self.has_data or self.models)

    def start(self, view: str, work: Callable[[Job], None]) -> None:
        if self.running:
            raise InputError(tr("This tab is still working. Wait, stop it, or open another tab."))
        self.job = Job(view, work, lambda why: self.problems.update({view: ("start", why)}))

    def keep(self, model: KeptModel, use: bool = True) -> None:
        with self.lock:
            self.models = [model, *self.models][:MOST_MODELS]
            if use or self.model not in self.models:
                self.model = model

    def offer(self, path: Path) -> str:
        """The token under which a file can be downloaded."""
        token = secrets.token_urlsafe(8)
        self.offered = dict([*self.offered.items(), (token, path)][-_MOST_OFFERS:])
        return token

    def pictures(self, gallery: Gallery) -> dict[str, Picture]:
        """The gallery's pictures by their addresses."""
        self.galleries[gallery.key] = gallery
        folder = f"/{self.key}/figure/{gallery.key}/{self.language}"
        return {f"{folder}/{number}": one for number, one in enumerate(gallery.pictures(self.language))}

    def remembered[Value](self, what: str, depends_on: object, compute: Callable[[], Value]) -> Value:
        """`compute()`, which is called again only when `depends_on` has changed."""
        if what not in self._memo or self._memo[what][0] != depends_on:
            self._memo[what] = depends_on, compute()
        return self._memo[what][1]


class Tabs:
    """At most `MOST_TABS` with work in them, and as many without. The longest unused idle one goes."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._tabs: dict[str, Tab] = {}  # the most recently used last
        self._lock = threading.Lock()

    def find(self, key: str) -> Tab | None:
        with self._lock:
            if tab := self._tabs.pop(key, None):
                self._tabs[key] = tab
            return tab

    def open(self, language: str) -> Tab:
        return self._add(Tab(self._root, language))

    def copy(self, tab: Tab) -> Tab:
        """The same data, entries and results under a new key. A running job stays with the original."""
        with tab.lock:
            shared = {name: getattr(tab, name) for name in ("has_data", "data", "test", "models", "model")}
            twin = Tab(
                self._root, tab.language, entries=deepcopy(tab.entries), answers=dict(tab.answers), **shared
            )
        return self._add(twin)

    def stop_jobs(self) -> None:
        with self._lock:
            for job in filter(None, (tab.running for tab in self._tabs.values())):
                job.stop.set()

    def _add(self, tab: Tab) -> Tab:
        with self._lock:
            self._tabs[tab.key] = tab
            for empty in True, False:
                idle = [one for one in self._tabs.values() if one.is_empty == empty and not one.running]
                for old in idle[:-MOST_TABS]:
                    del self._tabs[old.key]
        return tab
