"""The Newton-Raphson-based optimizer."""

from hybridopt import Plugin, hookimpl, tr


@hookimpl
def hybridopt_plugins() -> list[Plugin]:
    summary = tr("Newton-Raphson-based optimizer (Sowmya, Premkumar & Jangir 2024)")
    return [Plugin("optimizer", "nrbo", summary, "hybridopt_nrbo.optimizer:NRBO")]
