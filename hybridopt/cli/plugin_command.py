"""`hybridopt plugin new` and `hybridopt plugin check`."""

from dataclasses import asdict
from pathlib import Path

import click

from hybridopt.cli.display import show, show_paragraph, show_table, tell
from hybridopt.cli.shared import json_option, print_json
from hybridopt.i18n import tr
from hybridopt.registry import KINDS, Kind
from hybridopt.scaffold import trial_command, write_plugin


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
    name = name.strip().lower()
    paths = write_plugin(name, kind, out)
    folder = paths[0].parent
    if as_json:
        print_json({"name": name, "kind": kind, "folder": str(folder), "files": list(map(str, paths))})
        return
    for path in paths:
        show(tr(t"Wrote {path}"))
    show()
    show(tr(t"Install and try it, then put your own code in {kind}.py:"))
    show(tr(t'  pip install -e "{folder.absolute()}"'))
    show(tr(t"  hybridopt plugin check {name}"))
    show(tr(t"  {trial_command(name, kind)}"))


@command.command()
@click.argument("name")
@click.option("--kind", type=click.Choice(KINDS), help="Needed only if several kinds share the name.")
@json_option
@click.pass_context
def check(context: click.Context, name: str, kind: Kind | None, as_json: bool) -> None:
    """Run the contract on the installed plugin NAME. The exit status is 1 if it breaks a promise."""
    from hybridopt import testing

    report, pull = testing.check(name, kind), None
    if not as_json:
        rows = [(one.promise, "BROKEN" if one.problem else "kept", one.meaning) for one in report.outcomes]
        show_table(["Promise", "Result", "Meaning"], rows)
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
