"""The `hybridopt` command. Each subcommand is a module, NAME_command, imported only when it runs."""

import io
import os
import sys
from importlib import import_module
from typing import Any

import click

from hybridopt.cli.shared import quick_start
from hybridopt.errors import HybridoptError, InputError, unknown_name

COMMANDS = {
    "combine": "Tune and train a model on a table.",
    "predict": "Predict new rows with a saved model.",
    "inspect": "Show how a file is read.",
    "compare": "Compare optimizers and models fairly, with statistics.",
    "bench": "Compare optimizers on test functions.",
    "design": "Find the inputs that give the best output.",
    "explain": "Show what drives a model's output.",
    "export": "Write a model as ONNX, Python, MATLAB or a workbook.",
    "gui": "Do the whole job in a browser.",
    "list": "List the installed optimizers, models and fitness kinds.",
    "info": "Show a plugin's settings.",
    "plugin": "Start or check a plugin of your own.",
}
_SAFE_PATH = "PYTHONSAFEPATH"


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in COMMANDS:
            with quick_start():
                return import_module(f"hybridopt.cli.{cmd_name}_command").command
        if ctx.resilient_parsing:  # a shell is completing a word
            return None
        raise unknown_name("command", cmd_name, COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        for stream in sys.stdout, sys.stderr:
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")  # a legacy code page must not cost a run
        if _SAFE_PATH not in os.environ:  # or a worker process takes a random.py in this folder for Python's
            os.environ[_SAFE_PATH] = "1"
            ctx.call_on_close(lambda: os.environ.pop(_SAFE_PATH))
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (HybridoptError, OSError) as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(2 if isinstance(error, InputError) else 1)
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(130)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="hybridopt-toolkit", prog_name="hybridopt")
def main() -> None:
    """Tune a regression model with a metaheuristic, from a spreadsheet to a saved model.

    Try it on the bundled example: hybridopt combine --opt nrbo --model dbn
    """
