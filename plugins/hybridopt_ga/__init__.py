"""The real-coded genetic algorithm."""

from hybridopt import Plugin, hookimpl, tr


@hookimpl
def hybridopt_plugins() -> list[Plugin]:
    summary = tr("Real-coded genetic algorithm: roulette, arithmetic crossover, non-uniform mutation")
    return [Plugin("optimizer", "ga", summary, "hybridopt_ga.optimizer:GA")]
