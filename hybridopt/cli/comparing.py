"""What `compare` and `bench` do alike: run in a folder, show progress, and show the result."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from hybridopt.cli import display
from hybridopt.cli.shared import command_line, print_json
from hybridopt.files import locked_folder, new_run_folder
from hybridopt.i18n import tr
from hybridopt.reports.comparison_folder import LAYOUT, write_comparison
from hybridopt.reports.comparison_tables import contrasts_table, headline_tables
from hybridopt.reports.folders import ResultFolder

if TYPE_CHECKING:
    from hybridopt.studies.comparison import Comparison
    from hybridopt.studies.experiment import Experiment
    from hybridopt.studies.session import StudyProgress

# These change nothing in the result, and a storage URL can hold a password.
_NOT_REPEATED = dict.fromkeys(("out", "as_json", "jobs", "scheduler", "storage"))


def run_and_show(
    context: click.Context,
    experiment: Experiment,
    run: Callable[..., Comparison],
    out: str | None,
    as_json: bool,
) -> None:
    for line in *experiment.reading, experiment.summary:
        display.tell(line)
    display.show_notes(experiment.notes)
    with locked_folder(out or new_run_folder(str(context.info_name))) as folder:
        results, inputs = ResultFolder(folder, LAYOUT), context.params
        # A new study refuses all earlier results, so those that are replaced are this study's own.
        results.require_room(overwrite=True, inputs=[*inputs.get("data", ()), inputs.get("test")])
        results.clear_drafts()
        display.tell(tr(t"The results go to {folder}"))
        try:
            with display.progress_bar("Runs") as update:
                comparison = run(
                    experiment, folder, lambda step: update(step.done, step.total, _detail(step))
                )
            repeat = command_line(context, **_NOT_REPEATED)
            files = write_comparison(comparison, folder, repeat, overwrite=True)
        except KeyboardInterrupt:
            display.tell(tr(t"Finished runs are kept. To go on, run the same command with @out {folder}"))
            raise
    display.show_notes(note for note in comparison.notes if note not in experiment.notes)
    if as_json:
        models = list(map(str, comparison.model_files))
        paths = {
            "folder": str(folder),
            "files": [*map(str, files), *models],
            "model": next(iter(models), None),
        }
        print_json({**comparison.summary(), **paths})
        return
    grids = headline_tables(comparison)
    if experiment.on_data and len(comparison.problems) > 1:
        grids[-1:-1] = [contrasts_table(comparison, problem) for problem in comparison.problems]
    for grid in grids:
        display.show()
        display.show_frame(grid.frame, grid.caption, grid.bold)
    display.show()
    display.show_paragraph(comparison.verdict)
    display.show()
    display.show(tr(t"Report: {files[0]}"))
    for path in comparison.model_files:
        display.show(tr(t"Model:  {path}"))


def _detail(step: StudyProgress) -> str:
    return {"tuning": "tuning ", "winner": "training the winner, "}.get(step.stage, "") + step.method
