"""The improved dung beetle optimizer."""

from hybridopt import Plugin, hookimpl, tr


@hookimpl
def hybridopt_plugins() -> list[Plugin]:
    summary = tr("DBO with a Chebyshev start, golden sine and dynamic weights (Cao, Qiao, Guo & Zhu)")
    return [Plugin("optimizer", "idbo", summary, "hybridopt_idbo.optimizer:IDBO")]
