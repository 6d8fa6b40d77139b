"""click's own words in the reader's language: the frame of the help, and errors in a command line."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import click
from click.exceptions import Exit, NoArgsIsHelpError

from hybridopt.errors import unknown_name
from hybridopt.i18n import tr, translated

_OF_CLICK = tr("Options"), tr("Commands"), tr("Show this message and exit."), tr("Show the version and exit.")


class _Formatter(click.HelpFormatter):
    def write_usage(self, prog: str, args: str = "", prefix: str | None = None) -> None:
        super().write_usage(prog, args, prefix or translated("Usage: "))

    def write_heading(self, heading: str) -> None:
        super().write_heading(translated(heading) if heading in _OF_CLICK else heading)

    def write_dl(self, rows: Iterable[tuple[str, str]], col_max: int = 30, col_spacing: int = 2) -> None:
        rows = [(term, translated(text) if text in _OF_CLICK else text) for term, text in rows]
        super().write_dl(rows, col_max, col_spacing)


class Context(click.Context):
    formatter_class = _Formatter


@contextmanager
def usage_errors() -> Iterator[None]:
    """Print what click objects to, and exit as it would."""
    try:
        yield
    except NoArgsIsHelpError:
        raise
    except click.UsageError as error:
        if context := error.ctx:
            hint = tr(t"Try '{context.command_path} --help' for help.")
            click.echo(f"{context.get_usage()}\n{hint}\n", err=True)
        click.echo(str(tr(t"Error: {_reason(error)}")), err=True)
        raise Exit(error.exit_code) from None


def _reason(error: click.UsageError) -> str:
    match error:
        case click.NoSuchOption(option_name=name, possibilities=similar):
            hints = [tr(t"Did you mean '{close}'?") for close in (similar or [])[:1]]
            parts = [tr(t"There is no option {name}."), *hints]
            return tr(t"{parts:sentences}")
        case click.NoSuchCommand(ctx=click.Context(command=click.Group(commands=commands))):
            return unknown_name(tr("command"), error.command_name, commands).message
        case click.BadParameter(param=click.Parameter() as parameter):
            name, kind = parameter.get_error_hint(error.ctx), parameter.type
            if isinstance(kind, click.Choice):
                return tr(t"{name} needs one of: {kind.choices:listed}.")
            if isinstance(error, click.MissingParameter):
                return tr(t"{name} is missing.")
            if isinstance(kind, click.IntRange):
                return tr(t"{name} needs a whole number from {kind.min} to {kind.max}.")
            if isinstance(kind, click.FloatRange):
                return tr(t"{name} needs a number between {kind.min} and {kind.max}.")
            if kind is click.INT:
                return tr(t"{name} needs a whole number.")
            if kind is click.FLOAT:
                return tr(t"{name} needs a number.")
    return error.format_message()
