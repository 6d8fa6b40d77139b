"""A trained model in a form that runs without hybridopt."""

from importlib import import_module
from pathlib import Path

from hybridopt.errors import InputError, unknown_name
from hybridopt.exporters.blueprint import Blueprint
from hybridopt.files import PathLike, require_free, write_bytes
from hybridopt.i18n import tr
from hybridopt.trained.model import TrainedModel, load

ENDINGS = {"onnx": ".onnx", "python": ".py", "matlab": ".m", "xlsx": ".xlsx"}


def export(
    model: TrainedModel | PathLike,
    format: str | None = None,
    path: PathLike | None = None,
    *,
    overwrite: bool = False,
) -> Path:
    """Write `model` as one "onnx", "python", "matlab" or "xlsx" file that takes raw inputs. Returns its path.

    Without `format`, the ending of `path` decides; without `path`, it is predict_model with the format's
    ending. A format that cannot hold the model raises InputError, which names the way out.
    """
    format = _format_of(format, path)
    file = Path(path or "predict_model")
    file = file if file.suffix or file.is_dir() else file.with_suffix(ENDINGS[format])
    require_free(file, overwrite, inputs=[] if isinstance(model, TrainedModel) else [model])
    if file.suffix.lower() != ENDINGS[format]:
        raise InputError(
            tr(t"The name of the {format} export must end in {ENDINGS[format]}, unlike {file.name}.")
        )
    blueprint = Blueprint.of(model if isinstance(model, TrainedModel) else load(model), file.stem)
    write_bytes(file, import_module(f"{__name__}.as_{format}").render(blueprint))
    return file


def _format_of(format: str | None, path: PathLike | None) -> str:
    if format is None:
        formats = {ending: name for name, ending in ENDINGS.items()}
        format = formats.get(Path(path or "").suffix.lower())
    if format is None:
        raise InputError(tr(t"Choose a @format: {', '.join(ENDINGS)}."))
    if format not in ENDINGS:
        raise unknown_name("export format", format, ENDINGS)
    return format
