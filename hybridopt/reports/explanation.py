"""The folder that `explain` writes: a page, a workbook and figures."""

from pathlib import Path

import pandas as pd

from hybridopt.explanation.explain import Explanation
from hybridopt.files import PathLike, new_run_folder
from hybridopt.i18n import tr
from hybridopt.reports.folders import Layout, ResultFolder, figure_files
from hybridopt.reports.html import Block, Grid, Notes, Section, write_page
from hybridopt.tables.io.write import write_workbook

PAGE, WORKBOOK, FIGURES = "explanation.html", "explanation.xlsx", "explanation_figures"
_DRAWN = "importance", "miv", "effects", "surface", "shapley"
LAYOUT = Layout(
    "an explanation",
    "explanation.json",
    usual=(PAGE, WORKBOOK, *figure_files(*(f"{FIGURES}/{name}" for name in _DRAWN))),
    rare=rf"{FIGURES}/({'|'.join(_DRAWN)})-\d+\.(png|svg)",
)

_MOST_TARGETS_DRAWN = 8
_CAUTION = (
    "This describes the model, which is as right as its test scores, and shows no causes. On rows that the "
    "model was trained on, an input that it has merely memorised can look important."
)


def write_explanation(
    explanation: Explanation, folder: PathLike | None = None, *, overwrite: bool = False
) -> Path:
    """Write the files, and return their folder. The default is a new numbered folder under runs/."""
    results = ResultFolder(new_run_folder("explain") if folder is None else Path(folder), LAYOUT)
    results.require_room(overwrite)
    with results.draft() as draft:
        _write_files(explanation, draft)
        results.publish(draft, {})
    return results.path


def _write_files(explanation: Explanation, path: Path) -> None:
    from hybridopt.reports.explanation_figures import explanation_figures
    from hybridopt.reports.figures import save_figure

    write_workbook(_sheets(explanation), path / WORKBOOK)
    notes = list(explanation.notes)
    targets = list(explanation.importance["target"].unique())
    if len(targets) > _MOST_TARGETS_DRAWN:
        notes.append(tr(t"The first {_MOST_TARGETS_DRAWN} targets are drawn; the workbook has them all."))
    sections = [Section("How to read this", [_CAUTION, Notes(notes)])]
    for number, target in enumerate(targets, 1):
        ending = f"-{number}" if len(targets) > 1 else ""
        figures = explanation_figures(explanation, target) if number <= _MOST_TARGETS_DRAWN else ()
        blocks: list[Block] = [
            save_figure(figure, path / FIGURES / f"{name}{ending}", caption)
            for name, caption, figure in figures
        ]
        sections.append(Section(target, [*blocks, Grid(ranking_table(explanation, target))]))
    write_page(
        path / PAGE, "What drives the output", sections, f"{explanation.rows:,} rows of {explanation.source}"
    )


def ranking_table(explanation: Explanation, target: str) -> pd.DataFrame:
    """One target's inputs, most important first, with headings for people."""
    rows = explanation.ranking[lambda table: table["target"] == target]
    headings = {"input": "Input", "importance": "Importance", "spread": "Spread", "miv": "MIV"}
    return rows[list(headings)].rename(columns=headings).assign(**{"MIV share %": 100 * rows["share"]})


def _sheets(explanation: Explanation) -> dict[str, pd.DataFrame]:
    sheets = {
        "importance": explanation.importance,
        "miv": explanation.impact,
        "effects": explanation.effects,
        "surface": explanation.surface,
        "shapley": explanation.shapley,
        "notes": pd.DataFrame({"note": [_CAUTION, *explanation.notes]}),
    }
    return {name: sheet for name, sheet in sheets.items() if len(sheet)}
