"""Gradient-boosted trees."""

from hybridopt import Plugin, hookimpl, tr


@hookimpl
def hybridopt_plugins() -> list[Plugin]:
    summary = tr("Gradient-boosted trees, grown by XGBoost")
    return [Plugin("model", "gbdt", summary, "hybridopt_gbdt.model:BoostedTrees")]
