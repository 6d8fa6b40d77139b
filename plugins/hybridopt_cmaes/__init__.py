"""The covariance matrix adaptation evolution strategy."""

from hybridopt import Plugin, hookimpl


@hookimpl
def hybridopt_plugins() -> list[Plugin]:
    summary = "CMA-ES with restarts and growing populations (Auger & Hansen 2005)"
    return [Plugin("optimizer", "cmaes", summary, "hybridopt_cmaes.optimizer:CMAES")]
