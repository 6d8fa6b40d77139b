"""L-SHADE, an adaptive differential evolution."""

from hybridopt import Plugin, hookimpl


@hookimpl
def hybridopt_plugins() -> list[Plugin]:
    summary = "Adaptive differential evolution with a shrinking population (Tanabe & Fukunaga 2014)"
    return [Plugin("optimizer", "lshade", summary, "hybridopt_lshade.optimizer:LSHADE")]
