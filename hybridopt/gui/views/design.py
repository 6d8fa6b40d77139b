"""The Design view: goals and limits in, the best inputs out."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hybridopt.defaults import DEFAULT_OPTIMIZER
from hybridopt.gui.forms import Field, Form, as_choices, half_width, stated, typed
from hybridopt.gui.kept import Gallery, KeptModel
from hybridopt.gui.tabs import Job, Tab
from hybridopt.gui.views.optimize import summaries
from hybridopt.gui.views.predict import number_text
from hybridopt.gui.views.results import model_of
from hybridopt.i18n import tr
from hybridopt.inverse.design import design
from hybridopt.inverse.options import MAX_GOALS, DesignOptions
from hybridopt.inverse.result import Design
from hybridopt.reports.design import FRONT_CAPTION, pareto_figure, side_by_side
from hybridopt.reports.figures import NamedFigure
from hybridopt.tables.io.write import write_table
from hybridopt.trained.model import TrainedModel

_OPTIONS = "candidates", "explore", "extrapolate", "level", "budget", "seed"
_AIMS = {"maximize": tr("maximize"), "minimize": tr("minimize"), "match": tr("match")}
_STEPS = {"": tr("auto"), "integer": tr("whole numbers"), "continuous": tr("fractions")}


class Designed:
    def __init__(self, kept: KeptModel, result: Design) -> None:
        self.kept, self.result = kept, result
        self.gallery = Gallery(
            lambda: [NamedFigure("pareto", FRONT_CAPTION, pareto_figure(result))] if result.is_front else []
        )


def show(tab: Tab, form: Form) -> dict[str, Any]:
    kept = model_of(tab)
    shown = _fields(form, kept.trained)
    if (answer := tab.answers.get("design")) and answer.kept is kept:
        stale = tab.problems.get("design", ("",))[0] == "start"
        shown |= {"answer": answer, "figures": tab.pictures(answer.gallery), "stale": stale}
        shown["rows"] = side_by_side(answer.result)
    return shown


def _fields(form: Form, model: TrainedModel) -> dict[str, Any]:
    about = tr("One on each line, such as a / b <= 0.6 or a + b + c = 100.")
    optimizer = form.select("optimizer", as_choices(summaries("optimizer")), default=DEFAULT_OPTIMIZER)
    return {
        "goals": list(_goal_fields(form, model)),
        "inputs": list(_input_fields(form, model)),
        "where": form.add("where", kind="lines", help=about, subjects=_constraints(form)),
        "options": [*form.settings(DesignOptions, _OPTIONS), optimizer],
    }


def _goal_fields(form: Form, model: TrainedModel) -> Iterator[list[Field]]:
    """The first goal begins filled in. Each that is filled in brings up another."""
    outputs = [f"P({label})" for label in model.schema.classes] or model.targets
    first = outputs[-1] if model.schema.classes else outputs[0]  # of 0 and 1, the event
    for number in range(MAX_GOALS):
        aim = form.select(f"aim.{number}", _AIMS, tr("Aim"), initial=["maximize"])
        goal = form.add(f"goal.{number}", tr("Goal"), [first] * (not number), default=tr("optional"))
        goal.choices, goal.subjects = as_choices(outputs), goal.value.strip().splitlines()
        yield [aim, goal, *([form.add(f"value.{number}", tr("Value"))] if aim.value == "match" else [])]
        if not goal.value.strip():
            return


def _input_fields(form: Form, model: TrainedModel) -> Iterator[tuple[Field, dict[str, Field]]]:
    """For each input, a field that only takes its errors, and then its limits."""
    for place, column in enumerate(model.schema.inputs):
        name = column.name
        limits = {"fix": (fix := form.add(f"fix.{name}", tr("Hold at")))}
        if known := model.schema.categories.get(name):
            fix.kind, fix.choices, fix.default = "select", as_choices(known), tr("any")
        if column.kind == "number":
            for end, label, values in (
                ("low", tr("From"), model.domain.low),
                ("high", tr("To"), model.domain.high),
            ):
                default = number_text(model, place, values[place])
                limits[end] = form.add(f"{end}.{name}", label, default=default)
            limits["step"] = form.select(f"step.{name}", _STEPS, tr("Values"))
        yield form.add(f"input.{name}", name, subjects=[name]), limits


def _constraints(form: Form) -> list[str]:
    return list(filter(None, map(str.strip, typed(form.entries, "where").splitlines())))


def _keywords(form: Form, model: TrainedModel) -> dict[str, Any]:
    lists: dict[str, list[str]] = defaultdict(list, where=_constraints(form))
    for aim, goal, *value in _goal_fields(form, model):
        if goal.value.strip() and aim.value in _AIMS:
            lists[aim.value].append("=".join([goal.value.strip(), *(half_width(one.value) for one in value)]))
    for row, limits in _input_fields(form, model):
        texts = {
            kind: field.value if field.choices else half_width(field.value).strip()
            for kind, field in limits.items()
        }
        if texts["fix"]:
            lists["fix"].append(f"{row.label}={texts['fix']}")
        if texts.get("low") or texts.get("high"):
            lists["bound"].append(f"{row.label}={texts['low']}:{texts['high']}")
        if texts.get("step") in ("integer", "continuous"):
            lists[texts["step"]].append(row.label)
    optimizer = typed(form.entries, "optimizer") or DEFAULT_OPTIMIZER
    return {**lists, **stated(form.entries, DesignOptions, _OPTIONS), "optimizer": optimizer}


def _start(tab: Tab, _: str) -> None:
    kept = model_of(tab)
    keywords = _keywords(Form(tab.entries["design"]), kept.trained)

    def work(job: Job) -> None:
        tab.answers["design"] = Designed(kept, design(kept.trained, stop=job.stop, **keywords))

    tab.start("design", work)


def _download(tab: Tab, _: str) -> Path:
    answer = tab.answers["design"]
    return write_table(answer.result.table(), answer.kept.folder / tab.key / "candidates.xlsx")


ACTIONS = {"start": _start, "download": _download}
