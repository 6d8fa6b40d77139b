"""A run's folder: keeping earlier runs safe, resuming a killed one, and writing the results."""

import logging
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event

from hybridopt.errors import HybridoptError, InputError, SearchError
from hybridopt.files import LOCK_FILE, PathLike, locked_folder, new_run_folder, write_text
from hybridopt.i18n import tr
from hybridopt.reports.folders import Layout, ResultFolder, figure_files
from hybridopt.reports.html import Picture
from hybridopt.reports.run_page import run_page
from hybridopt.reports.run_tables import workbook_sheets
from hybridopt.reports.run_workbook import write_sheets, writer_for
from hybridopt.search.journal import require_journal
from hybridopt.trained.model import RUN_MODEL
from hybridopt.tuning.combine import run_plan
from hybridopt.tuning.dataset import Dataset
from hybridopt.tuning.monitor import Progress
from hybridopt.tuning.plan import Plan
from hybridopt.tuning.run import Run

MODEL, WORKBOOK, REPORT, RECORD = RUN_MODEL, "results.xlsx", "report.html", "run.json"
FIGURES, JOURNAL = "figures", "journal.sqlite"

_DRAWN = "predicted_vs_actual", "series", "errors", "convergence", "importance"
_LAYOUT = Layout(
    "results",
    RECORD,
    usual=(MODEL, WORKBOOK, REPORT, *figure_files(*(f"{FIGURES}/{name}" for name in _DRAWN))),
    rare=rf"(predictions|history|starting_weights)\.csv|{FIGURES}/({'|'.join(_DRAWN)})-\d+\.(png|svg)",
)
_log = logging.getLogger("hybridopt")


def write_run(run: Run, folder: PathLike | None = None, *, overwrite: bool = False) -> Path:
    """Write the model, workbook, figures, report.html and run.json, and return their folder.

    The default is a new numbered folder under runs/. An earlier run is replaced only with `overwrite`.
    """
    with open_run_folder(folder, run.label, overwrite=overwrite) as place:
        if place.unfinished and not overwrite:
            raise InputError(
                tr(t"{place.path} holds an unfinished run. Choose another folder, or overwrite it.")
            )
        place.write(run)
    return place.path


@contextmanager
def open_run_folder(
    folder: PathLike | None, label: str, *, overwrite: bool = False, inputs: Iterable[PathLike | None] = ()
) -> Iterator[RunFolder]:
    """Check and lock the folder before any training. The files in `inputs` are never replaced."""
    is_new = folder is None or not Path(folder).exists()
    with locked_folder(new_run_folder(label) if folder is None else folder) as path:
        place = RunFolder(path, overwrite)
        require_journal(path / JOURNAL)
        goes_on = place.unfinished and not (path / RECORD).exists()  # then any files are this run's own
        place.results.require_room(overwrite or goes_on, inputs)
        place.results.clear_drafts()
        try:
            yield place
        finally:
            if is_new and all(file.name == LOCK_FILE for file in path.iterdir()):
                with suppress(OSError):  # Windows keeps a held lock's file
                    (path / LOCK_FILE).unlink()
                    path.rmdir()


@dataclass(frozen=True)
class RunFolder:
    """A checked and locked folder, as `open_run_folder` yields it: `train`, then `write`."""

    path: Path
    overwrite: bool

    @property
    def unfinished(self) -> bool:
        return (self.path / JOURNAL).exists()

    @property
    def results(self) -> ResultFolder:
        return ResultFolder(self.path, _LAYOUT)

    def train(
        self,
        dataset: Dataset,
        plan: Plan,
        progress: Callable[[Progress], None] | None = None,
        stop: Event | None = None,
    ) -> Run:
        """`run_plan` with a journal. A killed run goes on; with `overwrite`, one that cannot is dropped."""
        resuming = self.unfinished
        if resuming:
            _log.info("Resuming the unfinished run in %s.", self.path)
        try:
            return run_plan(dataset, plan, progress=progress, stop=stop, journal=self.path / JOURNAL)
        except InputError, SearchError:
            if resuming and not self.overwrite:
                raise
            self._drop_journal()  # it would only make the corrected command look like a change
            if not resuming:
                raise
        _log.info(tr("That run cannot go on with this command, so this one starts afresh."))
        return self.train(dataset, plan, progress, stop)

    def write(self, run: Run, command: str | None = None) -> list[str]:
        """Write the results, and return their names. An earlier run is replaced as a whole, or not at all."""
        results, saved = self.results, list[str]()
        results.require_room(overwrite=True)  # the folder may have changed during the training
        # With no earlier run to mix with, the model goes first, so that a full disk does not cost it.
        is_first = set(results.owned()) <= {MODEL, _LAYOUT.unfinished_record}
        try:
            if is_first and _save_model(run, self.path):
                saved.append(MODEL)
                results.claim(MODEL)
            with results.draft() as draft:
                if not is_first:
                    _save_model(run, draft)
                _write_tables_and_report(run, command, draft)
                facts = {**run.summary(), "seed": run.settings["seed"], "command": command}
                names = results.publish(draft, facts, kept=saved)
        except (OSError, BrokenExecutor) as error:
            lost = (
                "The results" if is_first else f"The earlier run in {self.path} is kept, as the new results"
            )
            lost = f"The model is saved in {self.path}, but the other results" if saved else lost
            again = " Mend that, and run the command again with this --out." if self.unfinished else ""
            raise HybridoptError(tr(t"{lost} could not be written: {error}.{again}")) from error
        self._drop_journal()
        return list(names.values())

    def _drop_journal(self) -> None:
        for ending in "-wal", "-shm", "":
            (self.path / f"{JOURNAL}{ending}").unlink(missing_ok=True)


def _save_model(run: Run, folder: Path) -> bool:
    try:
        run.model.save(folder / MODEL)
    except InputError as error:  # a model that is no installed plugin still gets its report
        _log.warning("No model file is written. %s", error)
        return False
    return True


def _write_tables_and_report(run: Run, command: str | None, folder: Path) -> None:
    sheets = workbook_sheets(run)
    with writer_for(sheets) as writer:
        writing = writer.submit(write_sheets, sheets, folder / WORKBOOK)
        _write_report(run, command, folder)
        writing.result()


def _write_report(run: Run, command: str | None, folder: Path) -> None:
    from hybridopt.reports.figures import save_figure
    from hybridopt.reports.run_figures import run_figures

    pictures: dict[str, list[Picture]] = {}
    for name, caption, figure, target in run_figures(run):
        picture = save_figure(figure, folder / FIGURES / name, caption)
        pictures.setdefault(name if target is None else f"target {target}", []).append(picture)
    write_text(folder / REPORT, run_page(run, pictures, command))
