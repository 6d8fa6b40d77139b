"""`hybridopt inspect`."""

from typing import Any

import click

from hybridopt.cli.shared import given, json_option, options_from, print_json, quick_start
from hybridopt.options import DataOptions


@click.command()
@click.argument("data")
@options_from(DataOptions, without=("split", "test_size", "test_sheet", "seed"))
@json_option
def command(data: str, as_json: bool, **options: Any) -> None:
    """Show how DATA is read: its format, each column's role and the reason, and every note.

    It takes the reading options of combine, and trains nothing.
    """
    with quick_start():
        from hybridopt.tables.inspection import inspect_table

    found = inspect_table(data, DataOptions(**given(options)))
    if as_json:
        return print_json(found)

    from hybridopt.cli.display import show, show_table

    for line in found["reading"]:
        show(line)
    show()
    fields = ("position", "name", "role", "why", "empty", "values")
    show_table(["#", *fields[1:]], ([column[field] for field in fields] for column in found["columns"]))
    for note in found["notes"]:
        show(f"Note: {note}", "yellow")
