"""The toolkit's own optimizer."""

from hybridopt import Plugin, hookimpl, tr


@hookimpl
def hybridopt_plugins() -> list[Plugin]:
    summary = tr("Quasi-Newton, coordinate and model-assisted evolution searches in one; nothing to tune")
    return [Plugin("optimizer", "hybrid", summary, "hybridopt_hybrid.optimizer:Hybrid")]
