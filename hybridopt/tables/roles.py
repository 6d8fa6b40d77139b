"""What each column is for."""

from dataclasses import dataclass, field

from hybridopt.options import ColumnOptions
from hybridopt.tables.table import Column, Table


@dataclass
class Roles:
    inputs: list[Column]
    targets: list[Column]
    group: Column | None = None
    time: Column | None = None
    newest_first: bool = False
    reasons: dict[str, tuple[str, str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def choose_roles(table: Table, options: ColumnOptions) -> Roles:
    names = list(table.frame)
    targets = list(options.target) or names[-1:]
    rest = [table.column(n) for n in names if n not in (*targets, *options.ignore, options.group)]
    return Roles(
        [table.column(n) for n in options.inputs] or [c for c in rest if c.kind != "date"],
        [table.column(n) for n in targets],
        table.column(options.group) if options.group else None,
        next((c for c in rest if c.kind == "date"), None),
    )


def describe_reading(table: Table, roles: Roles) -> list[str]:
    return [f"{table.source}: {len(table.frame)} rows, {len(roles.inputs)} inputs"]
