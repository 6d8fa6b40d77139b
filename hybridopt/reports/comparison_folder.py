"""Writing a comparison's workbook, LaTeX tables, figures and report."""

import json
from collections.abc import Sequence
from pathlib import Path

from hybridopt.errors import InputError
from hybridopt.files import PathLike, write_text
from hybridopt.reports import comparison_tables as tables
from hybridopt.reports.latex import latex_tables
from hybridopt.reports.page import Block, Code, Notes, Picture, Section, write_page
from hybridopt.studies.comparison import Comparison
from hybridopt.tables.writing import write_workbook

REPORT = "comparison.html"
_READING_CONTRASTS = (
    "A negative difference, or a ratio under 1, favours the method. The p-values allow for the number of "
    "contrasts in their table; the intervals do not, so one can exclude zero although the finding is unclear."
)


def write_comparison(
    comparison: Comparison, folder: PathLike, command: str | None = None, *, overwrite: bool = False
) -> list[Path]:
    """Write comparison.html, .xlsx, .tex and .json, which are returned, and figures/comparison_*."""
    from hybridopt.reports.comparison_figures import comparison_figures
    from hybridopt.reports.figures import save_figure

    path = Path(folder)
    if not overwrite and (earlier := next(path.glob("comparison.*"), None)):
        raise InputError(f"{earlier} exists already. Choose another folder, or pass overwrite=True.")
    record, latex = path / "comparison.json", path / "comparison.tex"
    write_text(record, json.dumps(comparison.summary(), indent=1, ensure_ascii=False) + "\n")
    workbook = write_workbook(tables.workbook_sheets(comparison), path / "comparison.xlsx")
    metrics = [grid for problem in comparison.problems for grid in tables.metric_tables(comparison, problem)]
    write_text(latex, latex_tables([*metrics, *tables.headline_tables(comparison)]))
    pictures = [
        save_figure(one.figure, path / "figures" / f"comparison_{one.name}", one.caption)
        for one in comparison_figures(comparison)
    ]
    sections = _sections(comparison, metrics, pictures, command)
    title = "Comparison" if comparison.experiment.on_data else "Benchmark"
    return [
        write_page(path / REPORT, title, sections, comparison.experiment.summary),
        workbook,
        latex,
        record,
    ]


def _sections(
    comparison: Comparison, metrics: Sequence[Block], pictures: list[Picture], command: str | None
) -> list[Section]:
    problems = comparison.problems
    details = [
        Section(
            problem,
            [tables.scores_table(comparison, problem), tables.contrasts_table(comparison, problem)],
            folded=not comparison.experiment.on_data,
        )
        for problem in (problems if len(problems) > 1 else ())
    ]
    record: list[Block] = [*comparison.experiment.reading, *([Code(command)] if command else ())]
    return [
        Section("Verdict", [comparison.verdict, Notes(comparison.notes)]),
        Section("Scores and contrasts", [*tables.headline_tables(comparison), _READING_CONTRASTS]),
        Section("Figures", pictures),
        Section("Training and test metrics", metrics),
        *details,
        Section("Data and settings", [*record, tables.settings_table(comparison)], folded=True),
    ]
