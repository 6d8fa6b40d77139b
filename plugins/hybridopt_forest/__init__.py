"""Random forests."""

from hybridopt import Plugin, hookimpl, tr


@hookimpl
def hybridopt_plugins() -> list[Plugin]:
    summary = tr("Random forest or extremely randomised trees")
    return [Plugin("model", "forest", summary, "hybridopt_forest.model:Forest")]
