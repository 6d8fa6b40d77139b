"""Options and output that several commands share."""

import json
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from hybridopt.settings import Settings

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object and nothing else.")


def print_json(document: Mapping[str, Any]) -> None:
    """ASCII only, so that any console and any pipe carries it unchanged."""
    click.echo(json.dumps(document, indent=2, allow_nan=False))


def options_from(record: "type[Settings]", without: Collection[str] = ()) -> Callable[[Any], Any]:
    """One option per setting of `record`. Pass the command's keywords through `given` to use them."""
    from hybridopt.settings import describe_settings, format_value

    def decorate(command: Any) -> Any:
        for info in reversed(describe_settings(record)):
            if info.name in without:
                continue
            flag = f"--{info.name.replace('_', '-')}"
            details: dict[str, Any] = {"default": None, "help": info.help}
            if info.type == "boolean":
                flag += f"/--no-{flag[2:]}" if info.default else ""
                details["is_flag"] = True
            elif info.type == "array":
                details.update(multiple=True, metavar="COL", default=())
            else:
                numeric = {"integer": int, "number": float}.get(info.type, str)
                details["type"] = click.Choice(info.choices) if info.choices else numeric
            if info.default:
                details["help"] += f" Default: {format_value(info.default)}."
            command = click.option(flag, info.name, **details)(command)
        return command

    return decorate


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that the user typed."""
    return {name: value for name, value in options.items() if value is not None and value != ()}
