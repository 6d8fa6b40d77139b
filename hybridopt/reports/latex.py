"""Tables for a paper, in LaTeX with booktabs. Users' text stays text."""

import re
from collections.abc import Iterable

from hybridopt.reports.cells import format_cell, is_number
from hybridopt.reports.html import Grid

_PREAMBLE = "% Needs \\usepackage{booktabs}; Chinese names also need \\usepackage{ctex} and XeLaTeX.\n"
_ESCAPES = str.maketrans(
    {letter: f"\\{letter}" for letter in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",  # after a row's end, [ and * would be read as its options
        "]": "{]}",
        "*": "{*}",
        "²": r"\textsuperscript{2}",
        "±": r"$\pm$",
    }
)


def escape(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f\x7f]+", " ", text).translate(_ESCAPES)


def _cell(value: object, bold: bool) -> str:
    text = escape(format_cell(value))
    if is_number(value):
        text = re.sub(r"e(-?\d+)$", r"$\\times10^{\1}$", re.sub("^-", "$-$", text))
    return rf"\textbf{{{text}}}" if bold and text else text


def _table(grid: Grid) -> str:
    header = " & ".join(escape(str(name)) for name in grid.frame.columns)
    rows = (
        " & ".join(_cell(value, place in grid.bold) for value in row) for place, row in enumerate(grid.rows)
    )
    lines = [
        r"\begin{table}[htbp]",
        r"\centering\small",
        rf"\caption{{{escape(str(grid.caption))}}}",
        rf"\begin{{tabular}}{{{''.join('r' if numeric else 'l' for numeric in grid.numeric)}}}",
        r"\toprule",
        rf"{header} \\",
        r"\midrule",
        *(rf"{row} \\" for row in rows),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def latex_tables(grids: Iterable[Grid]) -> str:
    """A fragment for `\\input`, with one table environment per grid."""
    return "\n".join([_PREAMBLE, *map(_table, grids)])
