"""Between a request and a view: take an entry, do an action, render the page.

A view is a module in `views` with a template of the same name. It has `show(tab, form)`, which returns what
the template needs, and may have `ACTIONS` and `UPLOADS` by name, and `enter` to hear of an entry.
"""

import os
import re
import threading
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import jinja2

from hybridopt.gui.forms import Form
from hybridopt.gui.jobs import explain_failure
from hybridopt.gui.language import LANGUAGES, message, text
from hybridopt.gui.scratch import MAX_UPLOAD_BYTES, Upload
from hybridopt.gui.tabs import MOST_MODELS, Tab
from hybridopt.reports.cells import format_cell

# What each view cannot do without.
VIEWS = {
    "data": "has_data",
    "optimize": "has_data",
    "results": "model",
    "predict": "model",
    "compare": "has_data",
    "design": "model",
    "save": "",
}
_importing = threading.Lock()  # two threads that import pandas at once can each get half of it


def _module(view: str) -> ModuleType:
    with _importing:
        return import_module(f"hybridopt.gui.views.{view}")


def load_ahead() -> None:
    """Import what the first clicks need, while the user is still looking for a file."""
    _module("data")
    _module("optimize").load_ahead()


def enter(tab: Tab, view: str, name: str, values: list[str]) -> None:
    with tab.lock:
        tab.problems.pop(view, None)
        if name == "kept-model":
            tab.model = next((model for model in tab.models if [model.key] == values), tab.model)
        elif hear := getattr(_module(view), "enter", None):
            hear(tab, name, values)
        else:
            tab.entries[view][name] = values


def act(tab: Tab, view: str, action: str, argument: str | Upload) -> Path | None:
    """Returns a file if the action made one to download."""
    if action == "stop":
        if job := tab.running:
            job.stop.set()
        return None
    with tab.lock:
        if action == "language":
            tab.language = argument if isinstance(argument, str) and argument in LANGUAGES else tab.language
            return None
        tab.problems.pop(view, None)
        tab.notice = ""
        try:
            actions = getattr(_module(view), "UPLOADS" if isinstance(argument, Upload) else "ACTIONS")
            return actions[action](tab, argument)
        except Exception as error:
            tab.problems[view] = action, explain_failure(error)
            return None


def render(tab: Tab, view: str) -> str:
    with tab.lock:
        job = tab.running  # read once and first, or a job that ends meanwhile would leave a stale page
        form = Form(tab.entries[view])
        template, shown = view, dict[str, Any]()
        if (needed := VIEWS[view]) and not getattr(tab, needed):
            template = "welcome" if view == "data" else "not_yet"
        else:
            try:
                shown = _module(view).show(tab, form)
            except Exception as error:
                template, shown = "not_yet", {"failure": explain_failure(error)}
        if view in tab.problems:
            form.complain(*tab.problems[view])
        say = partial(_told, tab)
        page = _templates(tab.language).get_template(f"{template}.html")
        return page.render(shown, tab=tab, view=view, form=form, job=job, needed=needed, say=say)


def _told(tab: Tab, said: object) -> str:
    """The library's words for this tab, naming an upload without its temporary folder."""
    folder = re.escape(f"{tab.root}{os.sep}") + r"\w+" + re.escape(os.sep)
    return message(tab.language, re.sub(folder, "", str(said)))


@cache
def _templates(language: str) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hybridopt.gui", "templates"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters["cell"] = format_cell
    environment.globals.update(
        _=partial(text, language), languages=LANGUAGES, upload_limit=MAX_UPLOAD_BYTES, most_models=MOST_MODELS
    )
    return environment
