"""`hybridopt compare`."""

from typing import Any

import click

from hybridopt.cli.shared import folder_option, given, json_option, options_from, set_option
from hybridopt.studies.options import NOT_FOR_COMPARE, CompareOptions


@click.command()
@click.argument("data", nargs=-1)
@click.option("--opt", "optimizer", multiple=True, metavar="A,B", help="Optimizers. Default: woa,nrbo,dbo.")
@click.option("--model", multiple=True, metavar="A,B", help="Models. Default: bp.")
@click.option("--recipe", multiple=True, metavar="A,B", help="Articles' pipelines, each with its baselines.")
@click.option("--fitness", metavar="NAME", help="How candidates are judged. Default: cv; train for weights.")
@set_option
@click.option("--test", metavar="FILE", help="A separate table of test rows; all of DATA then trains.")
@folder_option
@options_from(CompareOptions, without=NOT_FOR_COMPARE)
@json_option
@click.pass_context
def command(context: click.Context, out: str | None, as_json: bool, **choices: Any) -> None:
    """Compare every optimizer with every model on the tables DATA, or on the bundled concrete example.

    All get the same budget, splits and seeds, and each model is also run untuned and under random search.
    The same command with the same --out goes on after an interruption; with more --runs or another
    optimizer, it runs only what is new.
    """
    from hybridopt.cli.comparing import run_and_show
    from hybridopt.studies.compare import plan_comparison, run_comparison

    run_and_show(context, plan_comparison(**given(choices)), run_comparison, out, as_json)
