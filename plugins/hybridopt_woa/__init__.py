"""The whale optimization algorithm."""

from hybridopt import Plugin, hookimpl, tr


@hookimpl
def hybridopt_plugins() -> list[Plugin]:
    summary = tr("Whale optimization algorithm (Mirjalili & Lewis 2016)")
    return [Plugin("optimizer", "woa", summary, "hybridopt_woa.optimizer:WOA")]
