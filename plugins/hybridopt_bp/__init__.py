"""The back-propagation network."""

from hybridopt import Plugin, hookimpl


@hookimpl
def hybridopt_plugins() -> list[Plugin]:
    summary = "Back-propagation network (multilayer perceptron) of any depth"
    return [Plugin("model", "bp", summary, "hybridopt_bp.model:BP")]
