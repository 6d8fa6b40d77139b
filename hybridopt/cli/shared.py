"""Options and output that several commands share."""

import gc
import json
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hybridopt.errors import InputError
from hybridopt.files import TABLE_ENDINGS
from hybridopt.i18n import tr
from hybridopt.reports.repeating import shell_line

if TYPE_CHECKING:
    from hybridopt.settings import Settings


def json_option(command: Callable[..., Any]) -> Callable[..., Any]:
    """With --json, standard output is `print_json`'s alone: what a plugin prints goes to standard error."""

    @click.option("--json", "as_json", is_flag=True, help="Print one JSON object and nothing else.")
    @wraps(command)
    def guarded(**parameters: Any) -> Any:
        click.get_current_context().meta["stdout"] = sys.stdout
        with redirect_stdout(sys.stderr if parameters["as_json"] else sys.stdout):
            return command(**parameters)

    return guarded


def print_json(document: Mapping[str, Any]) -> None:
    """ASCII only, so that any console and any pipe carries it unchanged."""
    click.echo(json.dumps(document, indent=2, allow_nan=False), click.get_current_context().meta["stdout"])


def _as_settings(context: click.Context, option: click.Parameter, pairs: Iterable[str]) -> dict[str, str]:
    settings = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals:
            raise InputError(
                tr(t"@settings needs NAME=VALUE, as in @settings model.epochs=200, not '{pair}'.")
            )
        settings[name.strip()] = value.strip()
    return settings


set_option = click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="NAME=VALUE",
    callback=_as_settings,
    help="A plugin's setting: opt.NAME=V, model.NAME=V or fitness.NAME=V. `hybridopt info` lists them.",
)


def as_folder(out: str) -> str:
    """Refuse an --out that was meant as the name of a file."""
    path = Path(out)
    if path.suffix.lower() in (*TABLE_ENDINGS, ".hybridopt", ".html") and not path.is_dir():
        raise InputError(tr(t"@out names a folder here, for several files. Try @out {path.with_suffix('')}"))
    return out


folder_option = click.option(
    "--out",
    metavar="FOLDER",
    callback=lambda context, option, out: out and as_folder(out),
    help="Where the results go. Default: a new folder under runs/.",
)


def options_from(record: type[Settings], without: Collection[str] = ()) -> Callable[[Any], Any]:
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


@contextmanager
def quick_start() -> Iterator[None]:
    """For a block that mostly imports: looking for garbage there, and again at exit, costs a quarter more."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def command_line(context: click.Context, **changes: Any) -> str:
    """The running command as one would type it, with `changes` to its parameters; None drops one."""
    values = given({**context.params, **changes})
    words = ["hybridopt", str(context.info_name)]
    for parameter in context.command.params:
        value = values.get(parameter.name or "", ())
        if isinstance(value, bool):
            words += parameter.opts[:1] if value else parameter.secondary_opts[:1]
            continue
        if isinstance(value, dict):
            value = tuple(f"{name}={text}" for name, text in value.items())
        flag = parameter.opts[:1] if isinstance(parameter, click.Option) else []
        for item in value if isinstance(value, tuple) else [value]:
            words += [*flag, str(item)]
    return shell_line(words)
