"""The Scores view: the model beside its baselines, and the run's figures."""

from typing import Any

from hybridopt.errors import InputError
from hybridopt.gui.forms import Form, as_choices
from hybridopt.gui.kept import KeptModel
from hybridopt.gui.tabs import Tab
from hybridopt.i18n import tr
from hybridopt.reports import run_tables
from hybridopt.reports.html import Grid


def model_of(tab: Tab) -> KeptModel:
    if tab.model is None:
        raise InputError(tr("There is no model yet."))
    return tab.model


def show(tab: Tab, form: Form) -> dict[str, Any]:
    kept = model_of(tab)
    if not (run := kept.run):
        return {}
    targets = run.model.targets
    choice = form.select("target", as_choices(targets), initial=targets[:1], verbatim=True)
    target = choice.value if choice.value in targets else targets[0]
    table, compared = run_tables.headline_table(run, target)
    return {
        "run": run,
        "target": target,
        "scores": run_tables.headline_scores(run, target),
        "table": Grid(table, bold=compared),
        "coverage": run_tables.coverage_sentence(run, target),
        "figures": kept.galleries[target].shown_in(tab),
        "settings": Grid(run_tables.settings_table(run)),
    }
