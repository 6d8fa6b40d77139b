"""The extreme learning machine."""

from hybridopt import Plugin, hookimpl, tr


@hookimpl
def hybridopt_plugins() -> list[Plugin]:
    summary = tr("Extreme learning machine: random hidden units, and an output layer by least squares")
    return [Plugin("model", "elm", summary, "hybridopt_elm.model:ELM")]
