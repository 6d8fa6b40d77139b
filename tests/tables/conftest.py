import pandas as pd
import pytest
import xlwt

from hybridopt.options import ReadOptions
from hybridopt.tables.io.read import read_table


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tables")


@pytest.fixture(scope="session")
def read(folder):
    """Read text or bytes as a file."""

    def read(content, **options):
        path = folder / "data.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, ReadOptions(**options))

    return read


@pytest.fixture(scope="session")
def save_sheets(folder):
    """Save lists of rows as the sheets of a workbook."""

    def save(sheets, form="xlsx"):
        path = folder / f"book.{form}"
        if form == "xls":
            book = xlwt.Workbook()
            for name, rows in sheets.items():
                sheet = book.add_sheet(name)
                for r, row in enumerate(rows):
                    for c, cell in enumerate(row):
                        sheet.write(r, c, cell)
            book.save(path)
            return path
        with pd.ExcelWriter(path, engine={"xlsx": "xlsxwriter", "ods": "odf"}[form]) as book:
            for name, rows in sheets.items():
                pd.DataFrame([dict(enumerate(row)) for row in rows], dtype=object).to_excel(
                    book, sheet_name=name, header=False, index=False
                )
        return path

    return save
