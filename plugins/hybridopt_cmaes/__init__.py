"""The covariance matrix adaptation evolution strategy."""

from hybridopt import Plugin, hookimpl, tr


@hookimpl
def hybridopt_plugins() -> list[Plugin]:
    summary = tr("CMA-ES with restarts and growing populations (Auger & Hansen 2005)")
    return [Plugin("optimizer", "cmaes", summary, "hybridopt_cmaes.optimizer:CMAES")]
