"""The back-propagation network."""

from hybridopt import Plugin, hookimpl, tr


@hookimpl
def hybridopt_plugins() -> list[Plugin]:
    summary = tr("Back-propagation network (multilayer perceptron) of any depth")
    return [Plugin("model", "bp", summary, "hybridopt_bp.model:BP")]
