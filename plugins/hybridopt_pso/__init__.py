"""Particle swarm optimization."""

from hybridopt import Plugin, hookimpl, tr


@hookimpl
def hybridopt_plugins() -> list[Plugin]:
    summary = tr("Particle swarm with constriction (Clerc & Kennedy 2002)")
    return [Plugin("optimizer", "pso", summary, "hybridopt_pso.optimizer:PSO")]
