"""A tab's table and its split, as the Data view decides them, and the command that reads them alike."""

from pathlib import Path
from typing import Any

from hybridopt.defaults import RECIPES
from hybridopt.gui.forms import declared, stated, typed
from hybridopt.gui.scratch import Upload
from hybridopt.gui.tabs import Tab
from hybridopt.options import DataOptions, ReadOptions
from hybridopt.reports.repeating import repeat_command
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


def repeating_command(
    verb: str, data: Upload | None, test: Upload | None, record: type, keywords: dict
) -> str:
    """`keywords` are those that the library was given. It is to be run in the folder of the files."""
    options = {"test": test and test.path.name, **keywords, "jobs": None}
    for name, info in declared(record).items():
        if info.type == "boolean" and name in options:  # only the value that is not the default has a flag
            options[name] = None if (options[name] == "true") == info.default else not info.default
    files = [data.path.name] if data else []
    return repeat_command([verb, *(f"./{name}" if name[0] in "-~" else name for name in files)], options)
