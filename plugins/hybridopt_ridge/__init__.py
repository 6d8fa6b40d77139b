"""Ridge regression."""

from hybridopt import Plugin, hookimpl


@hookimpl
def hybridopt_plugins() -> list[Plugin]:
    summary = "Linear regression with a ridge penalty"
    return [Plugin("model", "ridge", summary, "hybridopt_ridge.model:Ridge")]
