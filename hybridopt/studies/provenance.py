"""Studies that outlive a release: what may differ in a stored method, and what the result then says."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from hybridopt.errors import InputError
from hybridopt.search.resuming import at_default, other_versions, require_same
from hybridopt.studies.experiment import Arm, Experiment, Outcome
from hybridopt.tuning.versions import defaults_in_use


class OtherSplitsError(InputError):
    """Only the data's digest differs, and the runs are from another release, which may split otherwise."""

    def __init__(self, place: object, outcomes: Mapping[str, list[Outcome]]) -> None:
        super().__init__(
            f"{place} holds work that was begun differently: the data has changed. "
            "Undo the change to go on with it, or choose another --out."
        )
        self.outcomes = outcomes  # by the stored key of each table


def require_same_method(earlier: Mapping[str, Any], arm: Arm, place: str, upgraded: bool) -> None:
    """A model's unstated settings and `auto`'s models belong to a release: no option brings them back."""
    now, defaults = arm.settings, at_default(arm.optimizer, "opt.")
    if arm.plan:
        defaults = defaults_in_use(replace(arm.plan, optimizer=arm.optimizer))
        if earlier["model"] != now["model"] or (upgraded and arm.plan.portfolio):
            earlier, now = _as_stated(earlier), _as_stated(now)
    require_same(earlier, now, place, defaults)


def _as_stated(settings: Mapping[str, Any]) -> dict[str, Any]:
    stated = {f"model.{name}" for name in settings["stated model settings"]}
    return {
        name: value
        for name, value in settings.items()
        if name in stated or not (name.startswith("model.") or name == "portfolio")
    }


def as_computed(
    experiment: Experiment, methods: Mapping[str, dict[str, Any]], outcomes: Collection[Outcome]
) -> Experiment:
    """The experiment with the settings that its `methods` were begun with, and the versions of its runs."""
    versions = {
        name: " and ".join(dict.fromkeys(filter(None, (one["versions"].get(name) for one in outcomes))))
        or "not recorded"
        for name in experiment.versions
    }
    arms = [replace(arm, settings=arm.settings | methods[arm.label]) for arm in experiment.arms]
    return replace(experiment, arms=arms, versions=versions)


def version_notes(outcomes: Collection[Outcome], now: Mapping[str, str]) -> list[str]:
    others = [one["versions"] for one in outcomes if other_versions([one["versions"]], now)]
    note = (
        f"{len(others)} of the {len(outcomes)} runs were computed with another version: "
        f"{other_versions(others, now)}. The results may differ from those of a study made in one go today."
    )
    return [note] if others else []
