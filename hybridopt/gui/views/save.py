"""The Save view: downloads, exports, the command, and opening or updating a model."""

from pathlib import Path
from typing import Any

from hybridopt.exporters import ENDINGS, export
from hybridopt.gui.forms import Form, stated
from hybridopt.gui.kept import KeptModel, zipped
from hybridopt.gui.scratch import Upload
from hybridopt.gui.tabs import Job, Tab
from hybridopt.gui.views.results import model_of
from hybridopt.i18n import tr
from hybridopt.options import ReadOptions
from hybridopt.reports.run_folder import MODEL, REPORT, WORKBOOK
from hybridopt.reports.run_tables import new_scores_table, worded
from hybridopt.tables.io.read import read_table
from hybridopt.trained.model import load
from hybridopt.tuning.update import OLD_SCORES, update_on


def show(tab: Tab, form: Form) -> dict[str, Any]:
    shown: dict[str, Any] = {"reading": form.settings(ReadOptions, ReadOptions.model_fields)}
    shown["newer"] = tab.answers.get("newer")
    old, new, result = tab.answers.get("update", (None, None, None))
    if result and new is tab.model:
        shown["updated"] = result
        shown["old_scores"] = worded(new_scores_table(old.trained, result.old_metrics), OLD_SCORES)
    return shown


def _use_newer_rows(tab: Tab, upload: Upload) -> None:
    tab.answers["newer"] = upload
    tab.entries["save"].clear()


def _update(tab: Tab, _: str) -> None:
    old, upload = model_of(tab), tab.answers["newer"]
    reading = ReadOptions(**stated(tab.entries["save"], ReadOptions, ReadOptions.model_fields))

    def work(_: Job) -> None:
        result = update_on(old.trained, read_table(upload.path, reading))
        new = KeptModel(tab.root, result.model, str(tr(t"updated on {result.source}")))
        tab.answers["update"] = old, new, result
        tab.keep(new)

    tab.start("save", work)


def _model_file(tab: Tab, _: str) -> Path:
    kept = model_of(tab)
    return kept.trained.save(kept.folder / MODEL)


def _export(tab: Tab, form: str) -> Path:
    kept = model_of(tab)
    return export(kept.trained, form, kept.folder / "predict_model", overwrite=True)


def _open(tab: Tab, upload: Upload) -> None:
    tab.keep(KeptModel(tab.root, load(upload.path), upload.path.name))


ACTIONS = {
    "start": _update,
    "model": _model_file,
    "workbook": lambda tab, _: model_of(tab).results_folder(tab.language) / WORKBOOK,
    "report": lambda tab, _: model_of(tab).results_folder(tab.language) / REPORT,
    "everything": lambda tab, _: zipped(model_of(tab).results_folder(tab.language)),
    **{f"export-{form}": lambda tab, _, form=form: _export(tab, form) for form in ENDINGS},
}
UPLOADS = {"open": _open, "newer": _use_newer_rows}
