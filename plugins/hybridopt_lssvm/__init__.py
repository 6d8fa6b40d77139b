"""The least-squares support vector machine."""

from hybridopt import Plugin, hookimpl, tr


@hookimpl
def hybridopt_plugins() -> list[Plugin]:
    summary = tr("Least-squares support vector machine (kernel ridge, KELM); its file holds training rows")
    return [Plugin("model", "lssvm", summary, "hybridopt_lssvm.model:LSSVM")]
