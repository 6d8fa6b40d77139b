"""`hybridopt list`, `info` and `plugin`. Listing imports no plugin's code and nothing heavy."""

import inspect
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from hybridopt.cli.shared import json_option, print_json
from hybridopt.defaults import AUTO, RECIPES, Recipe
from hybridopt.errors import PluginError, unknown_name
from hybridopt.i18n import Message, tr, translated
from hybridopt.registry import KINDS, PREFIXES, Kind, installed, plugin_class
from hybridopt.reports.repeating import as_flag

_GROUPS = {
    "optimizers": tr("Optimizers (--opt)"),
    "models": tr(t"Models (--model; {AUTO} searches and blends several)"),
    "fitness": tr("Fitness kinds (--fitness)"),
    "recipes": tr("Recipes (--recipe)"),
    "broken": tr("Broken plugins"),
}
_DECLARED = tr("regression"), tr("forecasting"), tr("recipe")  # keys that `info` translates


@click.command()
@json_option
@click.pass_context
def list_command(context: click.Context, as_json: bool) -> None:
    """List the installed optimizers, models and fitness kinds, and the recipes."""
    groups = {
        group: {plugin.name: plugin.summary for plugin in installed().plugins(kind)}
        for group, kind in zip(_GROUPS, KINDS, strict=False)
    }
    groups["recipes"] = {name: _summary(recipe) for name, recipe in RECIPES.items()}
    groups["broken"] = installed().broken()
    formatter, document = context.make_formatter(), {}
    for group, entries in groups.items():
        key = "error" if group == "broken" else "summary"
        document[group] = [{"name": name, key: text} for name, text in entries.items()]
        if entries:
            with formatter.section(str(_GROUPS[group])):
                formatter.write_dl([(name.ljust(10), str(text)) for name, text in entries.items()])
    if as_json:
        return print_json(document)
    click.echo(f"{formatter.getvalue()}\n{tr('`hybridopt info NAME` shows the settings of each.')}")


def _summary(recipe: Recipe) -> str:
    optimizer, model, fitness = recipe.optimizer[0], recipe.model[0], recipe.fitness[0]
    if recipe.search == "weights":
        return tr(t"{optimizer} searches the weights of {model}, by the {fitness} fitness")
    return tr(t"{optimizer} searches the settings of {model}, by the {fitness} fitness")


@click.command()
@click.argument("name")
@json_option
def info_command(name: str, as_json: bool) -> None:
    """Show the settings of the optimizer, model, fitness kind or recipe NAME."""
    name, registry = name.strip().lower(), installed()
    found = [_plugin(kind, name) for kind, offered in registry.offers if offered == name]
    if name in RECIPES:
        found.append(_recipe(name))
    if name == AUTO:
        found.append(_portfolio())
    if not found and (reason := registry.failures.get(name)):
        raise PluginError(tr(t"The plugin '{name}' failed to load. {reason}"))
    if not found:
        raise unknown_name(tr("name"), name, sorted({AUTO, *RECIPES, *(one for _, one in registry.offers)}))
    if as_json:
        return print_json({**found[0], "others": found[1:]})  # plugins of different kinds may share a name
    for entry in found:
        _show_entry(entry)


def _plugin(kind: Kind, name: str) -> dict[str, Any]:
    from hybridopt.protocols import capabilities_of
    from hybridopt.settings import describe_settings

    plugin, declaring = installed().find(kind, name), plugin_class(kind, name)
    return {
        "name": plugin.name,
        "kind": kind,
        "summary": plugin.summary,
        "description": Message(
            inspect.cleandoc(declaring.__doc__ or ""), domain=declaring.__module__.partition(".")[0]
        ),
        "origin": installed().origin(plugin),
        "settings": [asdict(info) for info in describe_settings(declaring)],
        **({"capabilities": asdict(capabilities_of(declaring()))} if kind == "model" else {}),
    }


def _recipe(name: str) -> dict[str, Any]:
    recipe = RECIPES[name]
    options = {kind: getattr(recipe, kind)[0] for kind in KINDS} | {"population": recipe.population}
    settings = {as_flag(key): value for key, value in (options | recipe.options).items() if value is not None}
    for kind, prefix in PREFIXES.items():
        settings |= {f"{prefix}.{key}": value for key, value in getattr(recipe, kind)[1].items()}
    summary = tr(t"An article's pipeline: hybridopt combine DATA --recipe {name}. Other options override it.")
    return {"name": name, "kind": "recipe", "summary": summary, "settings": settings}


def _portfolio() -> dict[str, Any]:
    from hybridopt.tuning.plan import make_plan

    models = make_plan(model=AUTO).describe()["portfolio"].split(",")
    summary = tr(t"Shares the budget among {models:listed}, and blends their best candidates.")
    return {"name": AUTO, "kind": "model", "summary": summary, "settings": []}


def _show_entry(entry: dict[str, Any]) -> None:
    from hybridopt.cli.display import show, show_paragraph, show_table
    from hybridopt.settings import format_value

    kind, settings = entry["kind"], entry["settings"]
    show(f"{entry['name']} ({translated(kind)})", "bold")
    about = [entry["summary"], *str(entry.get("description", "")).split("\n\n")]
    about += _abilities(entry["capabilities"]) if "capabilities" in entry else []
    about += [tr(t"From {origin}.")] if (origin := entry.get("origin")) else []
    for paragraph in filter(None, about):
        show_paragraph(" ".join(str(paragraph).split()))
    show()
    if kind == "recipe":
        show_table([tr("Setting"), tr("Value")], [(key, format_value(one)) for key, one in settings.items()])
    elif settings:
        rows = [(one["name"], format_value(one["default"]), _meaning(one)) for one in settings]
        show_table([tr("Setting"), tr("Default"), tr("Meaning")], rows)
        show(tr(t"Change one with --set {PREFIXES[kind]}.NAME=VALUE."))
    else:
        show(tr("It has no settings."))


def _meaning(setting: dict[str, Any]) -> str:
    return f"{setting['help']} ({setting['allowed']})" if setting["allowed"] else setting["help"]


def _abilities(declared: dict[str, Any]) -> list[str]:
    name, tasks = declared["display_name"], list(map(translated, declared["tasks"]))
    sentences = {
        "display_name": tr(t"Papers call it {name}."),
        "tasks": tr(t"Tasks: {tasks:listed}."),
        "sequence_input": tr("It reads the lags as a sequence, so it needs a series."),
        "sample_weight": tr("It can weigh rows (--weights)."),
        "predictive_spread": tr("It estimates its own uncertainty."),
        "holds_training_rows": tr("Its model file holds training rows."),
    }
    return [sentence for key, sentence in sentences.items() if declared[key]]


@click.group()
def command() -> None:
    """Start or check a plugin of your own."""


@command.command()
@click.argument("name")
@click.option("--kind", type=click.Choice(KINDS), required=True, help="What the plugin provides.")
@click.option("--out", type=Path, metavar="FOLDER", help="The package's folder. Default: hybridopt-NAME.")
@json_option
def new(name: str, kind: Kind, out: Path | None, as_json: bool) -> None:
    """Write a working package for the plugin NAME."""
    from hybridopt.cli.display import show
    from hybridopt.scaffold import trial_command, write_plugin

    name = name.strip().lower()
    paths = write_plugin(name, kind, out)
    folder = paths[0].parent
    if as_json:
        return print_json({"name": name, "kind": kind, "folder": str(folder), "files": list(map(str, paths))})
    for path in paths:
        show(tr(t"Wrote {path}"))
    show()
    show(tr(t"Install and try it, then put your own code in {kind}.py:"))
    show(f'  pip install -e "{folder.absolute()}"')
    show(f"  hybridopt plugin check {name}")
    show(f"  {trial_command(name, kind)}")


@command.command()
@click.argument("name")
@click.option("--kind", type=click.Choice(KINDS), help="Needed only if several kinds share the name.")
@json_option
@click.pass_context
def check(context: click.Context, name: str, kind: Kind | None, as_json: bool) -> None:
    """Run the contract on the installed plugin NAME. The exit status is 1 if it breaks a promise."""
    from hybridopt import testing
    from hybridopt.cli.display import show, show_paragraph, show_table, tell

    report, pull = testing.check(name, kind), None
    if not as_json:
        kept, broken = tr("kept"), tr("BROKEN")
        rows = [(one.promise, broken if one.problem else kept, one.meaning) for one in report.outcomes]
        show_table([tr("Promise"), tr("Result"), tr("Meaning")], rows)
        show()
        for line in str(report).splitlines():
            show_paragraph(line.strip())
    if report.kind == "optimizer" and not report.broken:
        tell(tr("Measuring the pull towards the origin."))
        pull = testing.origin_pull(name)
    if as_json:
        measured = pull and {**asdict(pull), "ratio": pull.ratio, "pulled": pull.pulled}
        print_json({**asdict(report), "passed": not report.broken, "origin_pull": measured})
    elif pull:
        show_paragraph(str(pull))
    context.exit(1 if report.broken else 0)
