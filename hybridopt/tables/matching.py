"""Finding a model's columns in another table."""

from collections.abc import Sequence

import pandas as pd

from hybridopt.errors import InputError
from hybridopt.tables.table import Column, Table


def match_columns(
    table: Table, wanted: Sequence[Column], *, by_name: bool, optional: Sequence[Column] = ()
) -> pd.DataFrame:
    if missing := [c.name for c in wanted if c.name not in table.frame]:
        raise InputError(f"{table.source} lacks the columns {', '.join(missing)}.")
    return table.frame.reindex(columns=[c.name for c in (*wanted, *optional)])
