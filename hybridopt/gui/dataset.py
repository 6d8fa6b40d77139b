"""A tab's table and its split, as the entries of the Data view decide them."""

from pathlib import Path
from typing import Any

from hybridopt.defaults import RECIPES
from hybridopt.gui.forms import stated, typed
from hybridopt.gui.tabs import Tab
from hybridopt.options import DataOptions, ReadOptions
from hybridopt.tables.table import Table
from hybridopt.tuning.dataset import Dataset, prepare, read_data

COLUMN_LISTS = "target", "inputs", "ignore"


def data_keywords(tab: Tab) -> dict[str, Any]:
    entries = tab.entries["data"]
    lists = {name: list(entries[name]) for name in COLUMN_LISTS if entries.get(name)}
    others = (name for name in DataOptions.model_fields if name not in COLUMN_LISTS)
    return {**lists, **stated(entries, DataOptions, others)}


def table_of(tab: Tab) -> Table:
    options = DataOptions(**stated(tab.entries["data"], ReadOptions, ReadOptions.model_fields))
    return tab.remembered(
        "table", (tab.data, options), lambda: read_data(tab.data and tab.data.path, options)
    )


def file_of_test(tab: Tab) -> Path | None:
    """The file that holds separate test rows, which is the data's own if only a sheet is named."""
    upload = tab.test or (tab.data if "test_sheet" in data_keywords(tab) else None)
    return upload.path if upload else None


def dataset_of(tab: Tab) -> Dataset:
    """The chosen recipe has a say in the split, as it has in `combine`."""
    recipe = RECIPES.get(typed(tab.entries["optimize"], "recipe"))
    options = DataOptions(**{"split": recipe.split if recipe else None, **data_keywords(tab)})
    return tab.remembered(
        "dataset", (tab.data, tab.test, options), lambda: prepare(table_of(tab), options, file_of_test(tab))
    )
