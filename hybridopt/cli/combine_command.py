"""`hybridopt combine`."""

from typing import TYPE_CHECKING, Any

import click

from hybridopt.cli.shared import (
    command_line,
    folder_option,
    given,
    json_option,
    options_from,
    print_json,
    quick_start,
    set_option,
)
from hybridopt.i18n import tr
from hybridopt.options import RunOptions
from hybridopt.reports.repeating import pinned_choices

if TYPE_CHECKING:
    from hybridopt.reports.run_folder import RunFolder
    from hybridopt.tuning.dataset import Dataset
    from hybridopt.tuning.plan import Plan
    from hybridopt.tuning.run import Run

_NOT_REPEATED = dict.fromkeys(("out", "overwrite", "as_json", "jobs"))


@click.command()
@click.argument("data", required=False)
@click.option("--opt", "optimizer", metavar="NAME", help="The optimizer. Default: hybrid.")
@click.option("--model", metavar="NAME", help="The model. Default: auto, a blend; bp for a weight search.")
@click.option("--fitness", metavar="NAME", help="How candidates are judged. Default: cv; train for weights.")
@click.option("--recipe", metavar="NAME", help="An article's pipeline; other options override it.")
@set_option
@click.option("--test", metavar="FILE", help="A separate table of test rows; all of DATA then trains.")
@folder_option
@click.option("--overwrite", is_flag=True, help="Replace an earlier run in --out, once this one is ready.")
@options_from(RunOptions)
@json_option
@click.pass_context
def command(
    context: click.Context,
    data: str | None,
    test: str | None,
    out: str | None,
    overwrite: bool,
    as_json: bool,
    **choices: Any,
) -> None:
    """Tune and train a model on the table DATA, or on the bundled concrete example.

    Writes the model, a workbook, figures and a report. If the run is interrupted or killed, the same
    command with the same --out goes on with it. `hybridopt list` shows the names to choose from.
    """
    with quick_start():
        from hybridopt.cli import display
        from hybridopt.reports.run_folder import MODEL, REPORT, open_run_folder
        from hybridopt.tuning.dataset import prepare
        from hybridopt.tuning.plan import make_plan

    display.show_log()
    plan = make_plan(**given(choices))
    dataset = prepare(data, plan.options, test)
    if data is None:
        display.tell(
            tr("No DATA was given, so this is the bundled example (Yeh's concrete data, CC BY 4.0).")
        )
    for line in dataset.reading:
        display.tell(line)
    display.show_notes(dataset.notes)
    with open_run_folder(out, plan.label, overwrite=overwrite, inputs=(data, test)) as folder:
        display.tell(tr(t"The results go to {folder.path}"))
        try:
            run = _train(folder, dataset, plan)
            repeat = command_line(context, **pinned_choices(plan, run), **_NOT_REPEATED)
            files = folder.write(run, repeat)
        except KeyboardInterrupt:
            display.tell(tr(t"To go on from here, run: {command_line(context, out=folder.path)}"))
            raise
    display.show_notes(note for note in run.notes if note not in dataset.notes)
    if as_json:
        paths = {"model": str(folder.path / MODEL), "folder": str(folder.path), "files": files}
        print_json({**paths, **run.summary(), "command": repeat})
    else:
        display.show(tr(t"Model:  {folder.path / MODEL}"))
        display.show(tr(t"Report: {folder.path / REPORT}"))
        _show_scores(run)


def _train(folder: RunFolder, dataset: Dataset, plan: Plan) -> Run:
    from hybridopt.cli.display import progress_bar
    from hybridopt.reports.cells import format_cell
    from hybridopt.tuning.monitor import Progress

    with progress_bar(plan.label) as update:

        def report(step: Progress) -> None:
            best = f": best {format_cell(step.best)}" if step.best < float("inf") else ""
            update(step.done, step.total, f"{step.stage}{best}")

        return folder.train(dataset, plan, report)


def _show_scores(run: Run) -> None:
    from hybridopt.cli.display import show, show_frame, show_paragraph
    from hybridopt.reports import run_tables

    show()
    show_paragraph(f"{run.makeup} {run_tables.search_sentence(run)}")
    if run.start_comparison:
        show()
        show_frame(run_tables.starts_table(run), "Searched against random starting weights")
        show_paragraph(run_tables.starts_sentence(run))
    for target in run.metrics:
        show()
        show(target, "bold")
        if coverage := run_tables.coverage_sentence(run, target):
            show_paragraph(coverage)
        table, compared = run_tables.headline_table(run, target)
        show_frame(table, bold=compared)
