"""The genetic algorithm with simulated annealing."""

from hybridopt import Plugin, hookimpl, tr


@hookimpl
def hybridopt_plugins() -> list[Plugin]:
    summary = tr("Binary-coded genetic algorithm with simulated annealing")
    return [Plugin("optimizer", "ga-sa", summary, "hybridopt_ga_sa.optimizer:GASA")]
