"""The tree-structured Parzen estimator."""

from hybridopt import Plugin, hookimpl, tr


@hookimpl
def hybridopt_plugins() -> list[Plugin]:
    summary = tr("Tree-structured Parzen estimator, from Optuna: for small budgets of costly evaluations")
    return [Plugin("optimizer", "tpe", summary, "hybridopt_tpe.optimizer:TPE")]
