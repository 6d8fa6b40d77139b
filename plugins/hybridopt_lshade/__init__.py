"""L-SHADE, an adaptive differential evolution."""

from hybridopt import Plugin, hookimpl, tr


@hookimpl
def hybridopt_plugins() -> list[Plugin]:
    summary = tr("Adaptive differential evolution with a shrinking population (Tanabe & Fukunaga 2014)")
    return [Plugin("optimizer", "lshade", summary, "hybridopt_lshade.optimizer:LSHADE")]
