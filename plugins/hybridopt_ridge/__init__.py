"""Ridge regression."""

from hybridopt import Plugin, hookimpl, tr


@hookimpl
def hybridopt_plugins() -> list[Plugin]:
    summary = tr("Linear regression with a ridge penalty")
    return [Plugin("model", "ridge", summary, "hybridopt_ridge.model:Ridge")]
