"""A run's folder: keeping earlier runs safe, resuming a killed one, and writing the results."""

import json
import logging
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event

from hybridopt.errors import HybridoptError, InputError, SearchError
from hybridopt.files import (
    LOCK_FILE,
    PathLike,
    locked_folder,
    new_run_folder,
    require_not_input,
    require_writable,
    write_text,
)
from hybridopt.reports.page import Picture
from hybridopt.reports.run_page import run_page
from hybridopt.reports.run_tables import workbook_sheets
from hybridopt.reports.run_workbook import write_sheets, writer_for
from hybridopt.tuning.combine import run_plan
from hybridopt.tuning.model_file import RUN_MODEL
from hybridopt.tuning.monitor import Progress
from hybridopt.tuning.plan import Plan
from hybridopt.tuning.run import Run
from hybridopt.tuning.task import Task

MODEL, WORKBOOK, REPORT, RECORD = RUN_MODEL, "results.xlsx", "report.html", "run.json"
FIGURES, JOURNAL = "figures", "journal.sqlite"

_TABLES = ("predictions.csv", "history.csv", "starting_weights.csv")
_FIGURE_FILE = re.compile(r"(predicted_vs_actual|series|errors|convergence|importance)(-\d)?\.(png|svg)")
_log = logging.getLogger("hybridopt")


def write_run(run: Run, folder: PathLike | None = None, *, overwrite: bool = False) -> Path:
    """Write the model, workbook, figures, report.html and run.json, and return their folder.

    The default is a new numbered folder under runs/. An earlier run is replaced only with `overwrite`.
    """
    with open_run_folder(folder, run.label, overwrite=overwrite) as place:
        if place.unfinished and not overwrite:
            raise InputError(f"{place.path} holds an unfinished run. Choose another folder, or overwrite it.")
        place.write(run)
    return place.path


@contextmanager
def open_run_folder(
    folder: PathLike | None, label: str, *, overwrite: bool = False, inputs: Iterable[PathLike | None] = ()
) -> Iterator[RunFolder]:
    """Check and lock the folder before any training. The files in `inputs` are never replaced."""
    is_new = folder is None or not Path(folder).exists()
    with locked_folder(new_run_folder(label) if folder is None else folder) as path:
        place, inputs = RunFolder(path, overwrite), list(inputs)
        earlier = place.results()
        for file in earlier:
            require_not_input(file, inputs)
        if earlier and not overwrite and (path / RECORD in earlier or not place.unfinished):
            raise InputError(
                f"{path} already holds results ({earlier[0].name}). "
                "Choose another --out, or replace them with --overwrite."
            )
        if (path / FIGURES).exists():
            require_writable(path / FIGURES)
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

    def results(self) -> list[Path]:
        """The files here that have the names of a run's results."""
        named = [self.path / name for name in (RECORD, MODEL, WORKBOOK, REPORT, *_TABLES)]
        figures = (file for file in self.path.glob(f"{FIGURES}/*") if _FIGURE_FILE.fullmatch(file.name))
        return [file for file in (*named, *sorted(figures)) if file.exists()]

    def train(
        self,
        task: Task,
        plan: Plan,
        progress: Callable[[Progress], None] | None = None,
        stop: Event | None = None,
    ) -> Run:
        """`run_plan` with a journal. A killed run goes on; with `overwrite`, one that cannot is dropped."""
        resuming = self.unfinished
        if resuming:
            _log.info("Resuming the unfinished run in %s.", self.path)
        try:
            return run_plan(task, plan, progress=progress, stop=stop, journal=self.path / JOURNAL)
        except InputError, SearchError:
            if resuming and not self.overwrite:
                raise
            self._drop_journal()  # it would only make the corrected command look like a change
            if not resuming:
                raise
        _log.info("That run cannot go on with this command, so this one starts afresh.")
        return self.train(task, plan, progress, stop)

    def write(self, run: Run, command: str | None = None) -> list[str]:
        """Write the results, and return their names. The model goes first and run.json, the seal, last."""
        written = self._replace_model(run)
        try:
            written += self._write_tables_and_report(run, command)
            record = {**run.summary(), "seed": run.settings["seed"], "command": command, "files": written}
            write_text(self.path / RECORD, json.dumps(record, indent=2, ensure_ascii=False) + "\n")
        except (OSError, BrokenExecutor) as error:
            saved = f"The model is saved in {self.path}, but the" if MODEL in written else "The"
            again = " Mend that, and run the command again with this --out." if self.unfinished else ""
            raise HybridoptError(f"{saved} other results could not be written: {error}.{again}") from error
        self._drop_journal()
        return [*written, RECORD]

    def _replace_model(self, run: Run) -> list[str]:
        """An earlier run's files go only once the new model is safe."""
        written = []
        try:
            written.append(run.model.save(self.path / MODEL).name)
        except InputError as error:  # a model that is no installed plugin still gets its report
            _log.warning("No model file is written. %s", error)
        for file in self.results():
            if file.name not in (*written, WORKBOOK):  # the workbook's writer sees whether Excel has it open
                with suppress(PermissionError):  # open in another program
                    file.unlink()
        return written

    def _write_tables_and_report(self, run: Run, command: str | None) -> list[str]:
        sheets = workbook_sheets(run)
        with writer_for(sheets) as writer:
            writing = writer.submit(write_sheets, sheets, self.path / WORKBOOK)
            report = self._write_report(run, command)
            tables = writing.result()
        if tables[0] != WORKBOOK:
            _log.warning("The old %s is open in another program, so the new one is %s.", WORKBOOK, tables[0])
        return [*tables, *report]

    def _write_report(self, run: Run, command: str | None) -> list[str]:
        from hybridopt.reports.figures import FORMATS, save_figure
        from hybridopt.reports.run_figures import run_figures

        written = [REPORT]
        pictures: dict[str, list[Picture]] = {}
        for name, caption, figure, target in run_figures(run):
            picture = save_figure(figure, self.path / FIGURES / name, caption)
            pictures.setdefault(name if target is None else f"target {target}", []).append(picture)
            written += [f"{FIGURES}/{name}.{form}" for form in FORMATS]
        write_text(self.path / REPORT, run_page(run, pictures, command))
        return written

    def _drop_journal(self) -> None:
        for ending in "-wal", "-shm", "":
            (self.path / f"{JOURNAL}{ending}").unlink(missing_ok=True)
