"""`hybridopt info`."""

import inspect
from dataclasses import asdict
from typing import Any

import click

from hybridopt.cli.display import show, show_paragraph, show_table
from hybridopt.cli.shared import json_option, print_json
from hybridopt.defaults import RECIPES
from hybridopt.errors import PluginError, unknown_name
from hybridopt.i18n import tr
from hybridopt.registry import PREFIXES, Kind, installed, plugin_class
from hybridopt.settings import describe_settings, format_value


@click.command()
@click.argument("name")
@json_option
def command(name: str, as_json: bool) -> None:
    """Show the settings of the optimizer, model, fitness kind or recipe NAME."""
    found = _look_up(name.strip().lower())
    if as_json:
        print_json({**found[0], "others": found[1:]})  # plugins of different kinds may share a name
        return
    for entry in found:
        show(tr(t"{entry['name']} ({entry['kind']})"), "bold")
        show_paragraph(entry["summary"])
        if entry["kind"] == "recipe":
            show()
            show_table(["Setting", "Value"], [(k, format_value(v)) for k, v in entry["settings"].items()])
        elif "origin" in entry:
            _show_plugin(entry)


def _look_up(name: str) -> list[dict[str, Any]]:
    registry = installed()
    found = [_plugin(kind, name) for kind, offered in registry.offers if offered == name]
    if name in RECIPES:
        found.append(_recipe(name))
    if name == "auto":
        found.append(_portfolio())
    if found:
        return found
    if name in registry.failures:
        raise PluginError(tr(t"The plugin '{name}' failed to load. {registry.failures[name]}"))
    raise unknown_name("name", name, sorted({"auto", *RECIPES, *(offered for _, offered in registry.offers)}))


def _plugin(kind: Kind, name: str) -> dict[str, Any]:
    plugin, declaring = installed().find(kind, name), plugin_class(kind, name)
    return {
        "name": plugin.name,
        "kind": kind,
        "summary": plugin.summary,
        "description": inspect.cleandoc(declaring.__doc__ or ""),
        "origin": installed().origin(plugin),
        "settings": [asdict(info) for info in describe_settings(declaring)],
    }


def _recipe(name: str) -> dict[str, Any]:
    recipe = RECIPES[name]
    settings = {f"--{flag}": getattr(recipe, kind)[0] for kind, flag in PREFIXES.items()}
    options = {"population": recipe.population, **recipe.options}
    settings |= {f"--{key.replace('_', '-')}": value for key, value in options.items() if value is not None}
    for kind, flag in PREFIXES.items():
        settings |= {f"{flag}.{key}": value for key, value in getattr(recipe, kind)[1].items()}
    summary = f"An article's pipeline: hybridopt combine DATA --recipe {name}. Other options override it."
    return {"name": name, "kind": "recipe", "summary": summary, "settings": settings}


def _portfolio() -> dict[str, Any]:
    from hybridopt.tuning.plan import make_plan

    models = make_plan(model="auto").describe()["portfolio"].replace(",", ", ")
    summary = f"Shares the budget among {models}, and blends their best candidates. It has no settings."
    return {"name": "auto", "kind": "model", "summary": summary, "settings": []}


def _show_plugin(entry: dict[str, Any]) -> None:
    for paragraph in [*filter(None, entry["description"].split("\n\n")), f"From {entry['origin']}."]:
        show_paragraph(" ".join(paragraph.split()))
    show()
    rows = [
        (
            info["name"],
            format_value(info["default"]),
            f"{info['help']} ({info['allowed']})" if info["allowed"] else info["help"],
        )
        for info in entry["settings"]
    ]
    if rows:
        show_table(["Setting", "Default", "Meaning"], rows)
        show(tr(t"Change one with @settings {PREFIXES[entry['kind']]}.NAME=VALUE."))
    else:
        show(tr("It has no settings."))
