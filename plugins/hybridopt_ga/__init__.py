"""The real-coded genetic algorithm."""

from hybridopt import Plugin, hookimpl


@hookimpl
def hybridopt_plugins() -> list[Plugin]:
    summary = "Real-coded genetic algorithm: roulette, arithmetic crossover, non-uniform mutation"
    return [Plugin("optimizer", "ga", summary, "hybridopt_ga.optimizer:GA")]
