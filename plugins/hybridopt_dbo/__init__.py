"""The dung beetle optimizer."""

from hybridopt import Plugin, hookimpl, tr


@hookimpl
def hybridopt_plugins() -> list[Plugin]:
    summary = tr("Dung beetle optimizer (Xue & Shen 2023)")
    return [Plugin("optimizer", "dbo", summary, "hybridopt_dbo.optimizer:DBO")]
