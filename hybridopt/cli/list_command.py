"""`hybridopt list`. It imports no plugin's code and nothing heavy."""

import click

from hybridopt.cli.shared import json_option, print_json
from hybridopt.defaults import RECIPES
from hybridopt.registry import KINDS, installed

_GROUPS = {
    "optimizers": "Optimizers (--opt)",
    "models": "Models (--model; auto searches and blends several)",
    "fitness": "Fitness kinds (--fitness)",
    "recipes": "Recipes (--recipe)",
    "broken": "Broken plugins",
}


@click.command()
@json_option
@click.pass_context
def command(context: click.Context, as_json: bool) -> None:
    """List the installed optimizers, models and fitness kinds, and the recipes."""
    registry = installed()
    groups = {
        group: {plugin.name: plugin.summary for plugin in registry.plugins(kind)}
        for group, kind in zip(_GROUPS, KINDS, strict=False)
    }
    groups["recipes"] = {
        name: f"{recipe.optimizer[0]} searches the {'weights' if recipe.search == 'weights' else 'settings'} "
        f"of {recipe.model[0]}, by the {recipe.fitness[0]} fitness"
        for name, recipe in RECIPES.items()
    }
    groups["broken"] = registry.broken()
    if as_json:
        print_json(
            {
                group: [
                    {"name": name, "error" if group == "broken" else "summary": text}
                    for name, text in entries.items()
                ]
                for group, entries in groups.items()
            }
        )
        return
    formatter = context.make_formatter()
    for group, entries in groups.items():
        if entries:
            with formatter.section(_GROUPS[group]):
                formatter.write_dl([(name.ljust(10), text) for name, text in entries.items()])
    click.echo(f"{formatter.getvalue()}\n`hybridopt info NAME` shows the settings of each.")
