"""The outcomes of a study's runs: those that were stored, once they are known to fit, and the new ones."""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hybridopt.errors import InputError
from hybridopt.i18n import tr
from hybridopt.search.resuming import DISTRIBUTION, at_default, changes, require_same
from hybridopt.studies.experiment import Experiment, Job, Outcome
from hybridopt.studies.provenance import OtherSplitsError, require_same_method

if TYPE_CHECKING:
    from hybridopt.studies.store import Store

FORMAT_VERSION = 1
_UNSTAMPED = {"versions": {DISTRIBUTION: "0.1.0"}}  # the one release that stored no versions with a run


class Ledger:
    """Failed runs are stored too, but not read back: the next start tries them again."""

    def __init__(self, experiment: Experiment, store: Store | None) -> None:
        self._experiment, self._store = experiment, store
        self._trials = store.trials if store else []
        finished = [(kind, attributes) for kind, succeeded, attributes in self._trials if succeeded]
        self.is_new = not finished
        if store and finished:
            _require_our_format(store)
        self._outcomes: dict[tuple[bool, str], Outcome] = {
            (kind, attributes["key"]): _UNSTAMPED | attributes["outcome"] for kind, attributes in finished
        }
        self.used: dict[tuple[bool, str], Outcome] = {}  # the outcomes that have been asked for
        self.methods = {arm.label: arm.settings for arm in experiment.arms}  # as each was begun
        self.seconds = 0.0
        if store:
            self._agree(store, {attributes["method"] for _, attributes in finished})

    def _agree(self, store: Store, begun: set[str]) -> None:
        """Refuse whatever differs from the finished runs, and note the settings of those to come."""
        experiment, earlier = self._experiment, store.header.get("methods", {})
        settings = store.header["settings"] if begun else experiment.identity
        release = experiment.versions.get(DISTRIBUTION)
        upgraded = any(one["versions"].get(DISTRIBUTION) != release for one in self._outcomes.values())
        if begun:
            defaults, keys = at_default(experiment.options), settings.get("data", [])
            other_data = upgraded and keys != experiment.identity.get("data", [])
            if other_data and not changes(settings, experiment.identity | {"data": keys}, defaults):
                runs = [(json.loads(key)[0], one) for (_, key), one in self._outcomes.items()]
                raise OtherSplitsError(store.place, {k: [one for own, one in runs if own == k] for k in keys})
            require_same(settings, experiment.identity, store.place, defaults)
        for arm in experiment.arms:
            if arm.label in begun:
                require_same_method(earlier[arm.label], arm, f"{store.place} ({arm.label})", upgraded)
                self.methods[arm.label] = earlier[arm.label]
        methods = earlier | self.methods
        store.set_header({"format_version": FORMAT_VERSION, "settings": settings, "methods": methods})

    def outcome(self, job: Job) -> Outcome | None:
        key = job.for_tuning, self._experiment.key(job)
        if key in self._outcomes:
            self.used[key] = self._outcomes[key]
        return self._outcomes.get(key)

    def settings_tried(self, label: str) -> list[dict[str, Any]]:
        """Of this method's stored tuning runs, in order; none if one failed, which misled the later ones."""
        own = [(ok, one["key"]) for kind, ok, one in self._trials if kind and one.get("method") == label]
        return [json.loads(key)[-1] for _, key in own] if all(ok for ok, _ in own) else []

    def record(self, job: Job, outcome: Outcome, ranges: Mapping[str, Any]) -> None:
        """`ranges` are Optuna's for the job's tuned settings, which a dashboard then plots."""
        began, key, label = time.perf_counter(), self._experiment.key(job), job.arm.label
        outcome = outcome | {"versions": self._experiment.versions}
        if self._store:
            shown = {f"{label}.{name}": name for name in job.tuned if name in ranges}
            self._store.add(
                job.for_tuning,
                outcome.get("score"),
                outcome.get("seconds", 0),
                params={full: job.tuned[name] for full, name in shown.items()},
                ranges={full: ranges[name] for full, name in shown.items()},
                attributes={"method": label, "key": key, "outcome": outcome},
            )
        self._outcomes[job.for_tuning, key] = outcome
        self.seconds += time.perf_counter() - began


def _require_our_format(store: Store) -> None:
    if (found := store.header.get("format_version", "not ours")) != FORMAT_VERSION:
        raise InputError(
            tr(
                t"{store.place} holds a study that this hybridopt cannot go on with (its format is {found}; "
                t"this one reads {FORMAT_VERSION}). Upgrade hybridopt-toolkit, or choose another @out."
            )
        )


@contextmanager
def open_ledger(experiment: Experiment, folder: Path | None) -> Iterator[Ledger]:
    """With neither a folder nor a storage URL, the outcomes stay in memory."""
    options = experiment.options
    if not (folder or options.storage):
        yield Ledger(experiment, None)
        return
    from hybridopt.studies.store import open_store

    began = time.perf_counter()
    with open_store(options.storage, folder, bool(options.tune)) as store:
        ledger = Ledger(experiment, store)
        ledger.seconds = time.perf_counter() - began
        yield ledger
