"""Support vector regression."""

from hybridopt import Plugin, hookimpl, tr


@hookimpl
def hybridopt_plugins() -> list[Plugin]:
    summary = tr("Support vector regression with a Gaussian kernel; its file holds training rows")
    return [Plugin("model", "svr", summary, "hybridopt_svr.model:SVR")]
