"""The Save view: downloads, exports, the command, and opening a saved model."""

from pathlib import Path

from hybridopt.exporters import ENDINGS, export
from hybridopt.gui.kept import KeptModel, zipped
from hybridopt.gui.scratch import Upload
from hybridopt.gui.tabs import Tab
from hybridopt.gui.views.results import model_of
from hybridopt.reports.run_folder import MODEL, REPORT, WORKBOOK
from hybridopt.trained.model import load


def _model_file(tab: Tab, _: str) -> Path:
    kept = model_of(tab)
    return kept.trained.save(kept.folder / MODEL)


def _export(tab: Tab, form: str) -> Path:
    kept = model_of(tab)
    return export(kept.trained, form, kept.folder / "predict_model", overwrite=True)


def _open(tab: Tab, upload: Upload) -> None:
    tab.keep(KeptModel(tab.root, load(upload.path), upload.path.name))


ACTIONS = {
    "model": _model_file,
    "workbook": lambda tab, _: model_of(tab).results_folder(tab.language) / WORKBOOK,
    "report": lambda tab, _: model_of(tab).results_folder(tab.language) / REPORT,
    "everything": lambda tab, _: zipped(model_of(tab).results_folder(tab.language)),
    **{f"export-{form}": lambda tab, _, form=form: _export(tab, form) for form in ENDINGS},
}
UPLOADS = {"open": _open}
