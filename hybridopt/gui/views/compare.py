"""The Compare view: several optimizers and models on the same splits, and the verdict."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hybridopt.defaults import COMPARED_OPTIMIZERS, DEFAULT_NETWORK, RECIPES
from hybridopt.errors import InputError
from hybridopt.gui.forms import Form, as_choices, stated, typed
from hybridopt.gui.kept import Gallery, KeptModel, zipped
from hybridopt.gui.scratch import Scratch
from hybridopt.gui.tabs import Job, Tab
from hybridopt.gui.views.data import data_keywords, file_of_test, repeating_command, table_of
from hybridopt.gui.views.optimize import about_the_data, offered, summaries
from hybridopt.i18n import tr
from hybridopt.registry import Kind
from hybridopt.reports.comparison.figures import comparison_figures
from hybridopt.reports.comparison.folder import write_comparison
from hybridopt.reports.comparison.tables import headline_tables, metric_tables, selection_tables
from hybridopt.studies.compare import plan_comparison, run_comparison
from hybridopt.studies.options import CompareOptions
from hybridopt.studies.results import Comparison

_PLUGINS: list[tuple[Kind, str, Sequence[str]]] = [
    ("optimizer", tr("Optimizers"), COMPARED_OPTIMIZERS),
    ("model", tr("Models"), [DEFAULT_NETWORK]),
]
_PLAIN = "search", "select", "runs", "budget"
_FOLDED = (
    "effort",
    "population",
    "iterations",
    "folds",
    "ensemble",
    "baseline",
    "tune",
    "race",
    "winner_model",
    "jobs",
)


class Compared(Scratch):
    def __init__(self, root: Path, comparison: Comparison, command: str) -> None:
        super().__init__(root)
        self.comparison, self.command = comparison, command
        self.tables = headline_tables(comparison)
        self.metrics = list(metric_tables(comparison, comparison.problems[0]))
        self.inputs = list(selection_tables(comparison, comparison.problems[0]))
        self.gallery = Gallery(lambda: comparison_figures(comparison))
        self.files: dict[str, list[Path]] = {}  # by language


def show(tab: Tab, form: Form) -> dict[str, Any]:
    by_recipe = bool(form.entries.get("recipe"))
    data, lineup = about_the_data(tab), []
    for kind, label, usual in _PLUGINS:
        field = form.add(kind, label, () if by_recipe else usual, kind="checks", cues=[])
        field.choices = offered(kind, data.get("dataset"), field.values)
        lineup.append(field)
    about = tr("Each article's pipeline, beside its baselines.")
    recipes = form.add("recipe", tr("Recipes"), kind="checks", choices=dict.fromkeys(RECIPES, ""), help=about)
    shown: dict[str, Any] = {
        "lineup": [*lineup, recipes],
        "main": form.settings(CompareOptions, _PLAIN),
        "options": [
            form.select("fitness", as_choices(summaries("fitness")), default=tr("auto")),
            *form.settings(CompareOptions, _FOLDED),
        ],
    }
    if answer := tab.answers.get("compare"):
        shown |= {"answer": answer, "figures": tab.pictures(answer.gallery)}
    return data | shown


def _start(tab: Tab, _: str) -> None:
    entries = tab.entries["compare"]
    if not entries.get("recipe") and [] in (entries.get("optimizer"), entries.get("model")):
        raise InputError(tr("Tick at least one optimizer and one model, or a recipe."))
    names = {name: ",".join(entries.get(name, ())) for name in ("optimizer", "model", "recipe")}
    names["fitness"] = typed(entries, "fitness")
    keywords: dict[str, Any] = {name: text for name, text in names.items() if text}
    keywords |= stated(entries, CompareOptions, (*_PLAIN, *_FOLDED)) | data_keywords(tab)
    table = table_of(tab)
    experiment = plan_comparison(table, test=file_of_test(tab), **keywords)
    command = repeating_command("compare", tab.data, tab.test, CompareOptions, keywords)

    def work(job: Job) -> None:
        comparison = run_comparison(experiment, None, job.report, job.stop)
        answer = Compared(tab.root, comparison, command)
        answer.gallery.pictures(tab.language)
        if comparison.model:
            winner = KeptModel(tab.root, comparison.model, f"{comparison.winner} · {table.source}")
            tab.keep(winner, use=False)
        tab.answers["compare"] = answer

    tab.start("compare", work)


def _download(tab: Tab, ending: str) -> Path:
    answer = tab.answers["compare"]
    folder = answer.folder / tab.language / "comparison"
    files = answer.files.get(tab.language) or write_comparison(answer.comparison, folder, answer.command)
    answer.files[tab.language] = files
    return next((file for file in files if file.suffix == f".{ending}"), None) or zipped(folder)


ACTIONS = {"start": _start, "download": _download}
