"""Between a request and a view: take an entry, do an action, render the page.

A view is a module in `views` with a template of the same name. It may have `show(tab, form)`, which
returns what the template needs, `ACTIONS` and `UPLOADS` by name, and `enter` to hear of an entry.
"""

import threading
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from hybridopt.gui.forms import Form
from hybridopt.gui.language import on_the_page
from hybridopt.gui.scratch import MAX_UPLOAD_BYTES, Upload
from hybridopt.gui.tabs import MOST_MODELS, Tab, explain_failure
from hybridopt.i18n import LANGUAGES, Message
from hybridopt.reports.html import templates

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
    with tab.lock, on_the_page(tab.language):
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
    with tab.lock, on_the_page(tab.language):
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
    with tab.lock, on_the_page(tab.language):
        job = tab.running  # read once and first, or a job that ends meanwhile would leave a stale page
        form = Form(tab.entries[view])
        template, shown = view, dict[str, Any]()
        if (needed := VIEWS[view]) and not getattr(tab, needed):
            template = "welcome" if view == "data" else "not_yet"
        elif show := getattr(_module(view), "show", None):
            try:
                shown = show(tab, form)
            except Exception as error:
                template, shown = "not_yet", {"failure": explain_failure(error)}
        if view in tab.problems:
            form.complain(*tab.problems[view])
        page = templates("hybridopt.gui").get_template(f"{template}.html")
        shown |= {"languages": LANGUAGES, "upload_limit": MAX_UPLOAD_BYTES, "most_models": MOST_MODELS}
        without_folders = partial(_without_folders, tab.root)
        return page.render(shown, tab=tab, view=view, form=form, job=job, needed=needed, say=without_folders)


def _without_folders(root: Path, value: Any) -> Any:
    """A message that names an upload as the user knows it, and not by its temporary path."""
    if isinstance(value, Message):
        arguments = {name: _without_folders(root, item) for name, item in value.arguments.items()}
        return Message(value.id, arguments, value.formats, value.domain)
    if isinstance(value, list):
        return [_without_folders(root, item) for item in value]
    return Path(value).name if isinstance(value, str) and Path(value).is_relative_to(root) else value
